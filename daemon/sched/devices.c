/* The devices that the daemon uses, their workers' streams, and which of them a job gets. */
#include "evolvd/log.h"
#include "evolvd/parallel.h"
#include "sched/internal.h"

#include <stdlib.h>
#include <string.h>

/* Breeding runs on the host, so one stream cannot keep a GPU busy. */
enum { MAX_GPU_WORKERS = 16 };

static bool answers_to(const ev_device *device, const char *name, size_t length) {
    const char *family = device->kind == EV_DEVICE_CUDA ? "cuda" : "cpu";
    return (strlen(device->name) == length && strncmp(device->name, name, length) == 0) ||
           (strlen(family) == length && strncmp(family, name, length) == 0);
}

static bool parse_device_list(const char *list, const ev_device *present, size_t count,
                              const ev_error *no_gpu, ev_device_set *set, ev_error *error) {
    *set = strcmp(list, "auto") == 0 ? ev_device_bit(count) - 1 : 0;
    for (const char *name = *set ? NULL : list; name;) {
        size_t length = strcspn(name, ",");
        ev_device_set matches = 0;
        for (size_t i = 0; i < count; i++) {
            matches |= answers_to(&present[i], name, length) ? ev_device_bit(i) : 0;
        }
        if (!matches) {
            return EV_FAIL(error, EV_ERR_NO_DEVICE, "--devices: there is no device \"%.*s\"%s%s",
                           (int)length, name, no_gpu->code ? "; " : "", no_gpu->message);
        }
        *set |= matches;
        name = name[length] ? name + length + 1 : NULL;
    }
    return true;
}

static size_t workers_for(const ev_sched *sched, const ev_device *device) {
    size_t cores = uv_available_parallelism();
    if (sched->settings.workers) {
        return sched->settings.workers;
    }
    return device->kind == EV_DEVICE_CUDA ? ev_min_size(cores, MAX_GPU_WORKERS) : cores;
}

static bool find_devices(ev_sched *sched, ev_error *error) {
    ev_device present[EV_MAX_DEVICES] = {0};
    size_t count = 0;
    /* A daemon that is told to keep to the CPU does not so much as load the driver. */
    if (strcmp(sched->settings.devices, "cpu") == 0) {
        ev_error_set(&sched->no_gpu, EV_ERR_NO_DEVICE, "the daemon was started with --devices cpu");
    } else {
        count = ev_cuda_list(present, EV_MAX_DEVICES - 1, &sched->no_gpu);
    }
    if (count > 0) {
        sched->no_gpu = (ev_error){0};
    }
    ev_cpu_describe(&present[count++]);
    ev_device_set chosen = 0;
    if (!parse_device_list(sched->settings.devices, present, count, &sched->no_gpu, &chosen,
                           error)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (chosen & ev_device_bit(i)) {
            ev_device_state *state = &sched->devices[sched->device_count++];
            state->device = present[i];
            state->workers = workers_for(sched, &present[i]);
            pthread_cond_init(&state->work_arrived, NULL);
        }
    }
    return true;
}

bool ev_devices_open(ev_sched *sched, ev_error *error) {
    if (!find_devices(sched, error)) {
        return false;
    }
    size_t total = 0;
    for (size_t i = 0; i < sched->device_count; i++) {
        total += sched->devices[i].workers;
    }
    sched->workers = EV_NEW(ev_worker, total, error);
    if (!sched->workers) {
        return false;
    }
    for (size_t i = 0; i < sched->device_count; i++) {
        const ev_device_state *state = &sched->devices[i];
        for (size_t made = 0; made < state->workers; made++) {
            ev_worker *worker = &sched->workers[sched->worker_count];
            *worker = (ev_worker){.request.data = worker, .sched = sched, .device = i};
            if (!ev_stream_open(&state->device, &worker->stream, error)) {
                return false;
            }
            sched->worker_count++;
        }
        ev_log("info", "using %s (%s) with %zu workers", state->device.name,
               state->device.description, state->workers);
    }
    if (sched->no_gpu.code) {
        ev_log("info", "no GPU is in use: %s", sched->no_gpu.message);
    }
    return true;
}

void ev_devices_close(ev_sched *sched) {
    for (size_t i = 0; i < sched->worker_count; i++) {
        ev_stream_close(&sched->workers[i].stream);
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

bool ev_is_gpu_name(const char *wanted) {
    return strncmp(wanted, "cuda", strlen("cuda")) == 0;
}

bool ev_device_has_room(const ev_device *device, uint64_t reserved, uint64_t bytes) {
    /* The rest is for the streams' scratch memory and the driver. */
    uint64_t capacity = device->memory_bytes / 10 * 9;
    return bytes == 0 || (bytes <= capacity && reserved <= capacity - bytes);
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
    return json_pack("{ss ss ss sI sI sI sI}", "name", device->name, "kind",
                     device->kind == EV_DEVICE_CUDA ? "cuda" : "cpu", "description",
                     device->description, "memory_bytes", (json_int_t)device->memory_bytes,
                     "reserved_bytes", (json_int_t)state->reserved, "workers",
                     (json_int_t)state->workers, "idle_workers", (json_int_t)state->idle_workers);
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
