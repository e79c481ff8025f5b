/* The devices that the daemon uses, their workers' streams, and which of them a job gets. */
#include "evolvd/log.h"
#include "evolvd/parallel.h"
#include "sched/internal.h"

#include <stdlib.h>
#include <string.h>

/* Enough for three jobs that each fail for their own reasons. More points to the hardware. */
enum { MAX_FAULTS_IN_A_ROW = 8 };

static bool answers_to(const ev_device *device, const char *name, size_t length) {
    const char *family = device->kind == EV_DEVICE_CUDA ? "cuda" : "cpu";
    return (strlen(device->name) == length && strncmp(device->name, name, length) == 0) ||
           (strlen(family) == length && strncmp(family, name, length) == 0);
}

/* The devices of this machine, and how often --devices names each. */
typedef struct inventory {
    ev_device present[EV_MAX_DEVICES];
    size_t mentions[EV_MAX_DEVICES];
    size_t count;
} inventory;

/* After a fatal GPU error the daemon goes on with the devices that are left. */
static bool may_do_without(const ev_sched *sched, const ev_error *cause) {
    if (sched->settings.faults_in_a_row > 0) {
        ev_log("error", "going on without a device: %s", cause->message);
    }
    return sched->settings.faults_in_a_row > 0;
}

static bool count_mentions(const ev_sched *sched, inventory *found, ev_error *error) {
    bool every = strcmp(sched->settings.devices, "auto") == 0;
    size_t total = 0;
    for (const char *name = sched->settings.devices; name;) {
        size_t length = strcspn(name, ",");
        size_t before = total;
        for (size_t i = 0; i < found->count; i++) {
            bool named = every || answers_to(&found->present[i], name, length);
            found->mentions[i] += named;
            total += named;
        }
        if (total == before) {
            ev_error_set(error, EV_ERR_NO_DEVICE, "--devices: there is no device \"%.*s\"%s%s",
                         (int)length, name, sched->no_gpu.code ? "; " : "", sched->no_gpu.message);
            if (!may_do_without(sched, error)) {
                return false;
            }
        }
        name = name[length] ? name + length + 1 : NULL;
    }
    return total <= EV_MAX_DEVICES ||
           EV_FAIL(error, EV_ERR_INVALID, "--devices may name at most %d", EV_MAX_DEVICES);
}

static size_t workers_for(const ev_sched *sched, const ev_device *device) {
    return sched->settings.workers ? sched->settings.workers
                                   : ev_streams_to_fill(device, uv_available_parallelism());
}

static bool take_inventory(ev_sched *sched, inventory *found, ev_error *error) {
    /* A daemon that is told to keep to the CPU does not so much as load the driver. */
    if (strcmp(sched->settings.devices, "cpu") == 0) {
        ev_error_set(&sched->no_gpu, EV_ERR_NO_DEVICE, "the daemon was started with --devices cpu");
    } else if (sched->settings.faults_in_a_row >= MAX_FAULTS_IN_A_ROW) {
        ev_error_set(&sched->no_gpu, EV_ERR_NO_DEVICE,
                     "the GPUs were given up after %d fatal errors in a row; check them with "
                     "nvidia-smi, and start the daemon again",
                     MAX_FAULTS_IN_A_ROW);
    } else {
        found->count = ev_cuda_list(found->present, EV_MAX_DEVICES - 1, &sched->no_gpu);
    }
    if (found->count > 0) {
        sched->no_gpu = (ev_error){0};
    }
    ev_cpu_describe(&found->present[found->count++]);
    return count_mentions(sched, found, error);
}

/* A device that is named several times is as many devices, which share its memory equally. */
static bool add_device(ev_sched *sched, const ev_device *device, size_t sharers, ev_error *error) {
    ev_device_state *state = &sched->devices[sched->device_count];
    state->device = *device;
    state->device.memory_bytes /= sharers;
    state->workers = workers_for(sched, device);
    ev_worker *workers = &sched->workers[sched->worker_count];
    for (size_t made = 0; made < state->workers; made++) {
        workers[made] = (ev_worker){
            .request.data = &workers[made], .sched = sched, .device = sched->device_count};
        if (!ev_stream_open(&state->device, &workers[made].streams[sched->device_count], error)) {
            while (made > 0) {
                ev_stream_close(&workers[--made].streams[sched->device_count]);
            }
            return EV_FAIL(error, error->code, "%s cannot be used: %s", device->name,
                           error->message);
        }
    }
    pthread_cond_init(&state->work_arrived, NULL);
    sched->worker_count += state->workers;
    sched->device_count++;
    ev_log("info", "using %s (%s) with %zu workers", device->name, device->description,
           state->workers);
    return true;
}

bool ev_devices_open(ev_sched *sched, ev_error *error) {
    inventory found = {0};
    if (!take_inventory(sched, &found, error)) {
        return false;
    }
    const ev_device *cpu = &found.present[found.count - 1];
    size_t most_workers = workers_for(sched, cpu) + 1; /* the cluster's */
    for (size_t i = 0; i < found.count; i++) {
        most_workers += found.mentions[i] * workers_for(sched, &found.present[i]);
    }
    sched->workers = EV_NEW(ev_worker, most_workers, error);
    bool ok = sched->workers != NULL;
    ev_error failure = {0};
    for (size_t i = 0; ok && i < found.count; i++) {
        for (size_t copy = 0; ok && copy < found.mentions[i]; copy++) {
            ok = add_device(sched, &found.present[i], found.mentions[i], &failure) ||
                 may_do_without(sched, &failure) || (*error = failure, false);
        }
    }
    /* With every GPU gone, stored models are still served, and jobs still get an answer. */
    if (!ok || (sched->device_count == 0 && !add_device(sched, cpu, 1, error))) {
        return false;
    }
    if (!sched->no_gpu.code && sched->devices[0].device.kind != EV_DEVICE_CUDA) {
        ev_error_set(&sched->no_gpu, EV_ERR_NO_DEVICE, "%s",
                     failure.code ? failure.message : "--devices names none that is here");
    }
    if (sched->no_gpu.code) {
        ev_log("info", "no GPU is in use: %s", sched->no_gpu.message);
    }
    return true;
}

void ev_devices_close(ev_sched *sched) {
    for (size_t i = 0; i < sched->worker_count; i++) {
        for (size_t device = 0; device < sched->device_count; device++) {
            ev_stream_close(&sched->workers[i].streams[device]);
        }
    }
    free(sched->workers);
    for (size_t i = 0; i < sched->device_count; i++) {
        pthread_cond_destroy(&sched->devices[i].work_arrived);
    }
}

static ev_device_set devices_named(const ev_sched *sched, const char *name) {
    ev_device_set set = 0;
    for (size_t i = 0; i < sched->device_count; i++) {
        set |= answers_to(&sched->devices[i].device, name, strlen(name)) ? ev_device_bit(i) : 0;
    }
    return set;
}

bool ev_devices_select(const ev_sched *sched, const char *wanted, ev_device_set *set,
                       ev_error *error) {
    ev_device_set every = ev_device_bit(sched->device_count) - 1;
    ev_device_set gpus = devices_named(sched, "cuda");
    if (strcmp(wanted, "auto") == 0) {
        *set = gpus ? gpus : every;
    } else {
        *set = strcmp(wanted, "all") == 0 ? every : devices_named(sched, wanted);
    }
    if (*set) {
        return true;
    }
    ev_error_set(error, EV_ERR_NO_DEVICE, "this server has no device \"%s\"%s%s", wanted,
                 gpus ? "" : ": ", sched->no_gpu.message);
    ev_error_field(error, "device");
    ev_error_hint(error, "GET /devices lists them");
    return false;
}

uint64_t ev_hardware_bit(const ev_device *device) {
    return ev_device_bit(device->kind == EV_DEVICE_CPU ? 0 : (size_t)device->ordinal % 63 + 1);
}

json_t *ev_hardware_names(uint64_t hardware) {
    json_t *names = json_array();
    bool ok = true;
    for (size_t gpu = 0; ok && gpu < 63; gpu++) {
        ok = !(hardware & ev_device_bit(gpu + 1)) ||
             json_array_append_new(names, json_sprintf("cuda:%zu", gpu)) == 0;
    }
    if (!ok || ((hardware & 1U) && json_array_append_new(names, json_string("cpu")) != 0)) {
        json_decref(names);
        return NULL;
    }
    return names;
}

static json_t *describe_device(const ev_device_state *state) {
    const ev_device *device = &state->device;
    return json_pack("{ss ss ss sI sI sI sI sI}", "name", device->name, "kind",
                     device->kind == EV_DEVICE_CUDA ? "cuda" : "cpu", "description",
                     device->description, "memory_bytes", (json_int_t)device->memory_bytes,
                     "reserved_bytes", (json_int_t)state->reserved, "workers",
                     (json_int_t)state->workers, "idle_workers", (json_int_t)state->idle_workers,
                     "steps", (json_int_t)state->steps);
}

json_t *ev_sched_describe_devices(ev_sched *sched, ev_error *error) {
    json_t *answer = ev_json_checked(
        json_pack("{s[] s{sb sb ss?}}", "items", "cuda", "compiled", ev_cuda_compiled(), "usable",
                  !sched->no_gpu.code, "reason", sched->no_gpu.code ? sched->no_gpu.message : NULL),
        error);
    bool ok = answer != NULL;
    pthread_mutex_lock(&sched->lock);
    for (size_t i = 0; ok && i < sched->device_count; i++) {
        ok = ev_json_push(json_object_get(answer, "items"), describe_device(&sched->devices[i]),
                          error);
    }
    pthread_mutex_unlock(&sched->lock);
    if (!ok) {
        json_decref(answer);
        return NULL;
    }
    return answer;
}
