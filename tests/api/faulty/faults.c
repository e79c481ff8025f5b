/* Puts a method of its own around each training job's, to carry out the orders of faulty.h. */
#include "evolvd/log.h"
#include "evolvd/training.h"
#include "faulty.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

__typeof__(ev_prepare) __real_ev_prepare;

typedef struct outer_fit {
    const ev_method *method;
    void *inner;
    uint64_t seed;
    long earlier_fits;
    atomic_long gpu_steps;
    atomic_long short_steps;
} outer_fit;

typedef struct outer_task {
    outer_fit *fit;
    void *inner;
    bool begun; /* before that, it has no state to save */
} outer_task;

static atomic_long open_fits, fits_so_far;
static atomic_bool met_fatal_fault;

/* A fold's fit has its own training, but shares the job's signature. */
static const ev_method *own_method(const ev_training *training) {
    const char *start = (const char *)training->signature - offsetof(ev_prepared, signature);
    return ev_method_of(((const ev_prepared *)start)->learner, training->params);
}

static void path_of(const char *name, char path[PATH_MAX]) {
    const char *folder = getenv("EVOLVD_FAULTS");
    (void)snprintf(path, PATH_MAX, "%s/%s", folder ? folder : "/nonexistent", name);
}

bool is_ordered(const char *name) {
    char path[PATH_MAX];
    path_of(name, path);
    return access(path, F_OK) == 0;
}

enum { ORDER_BYTES = 32, STALL_MILLISECONDS = 3 };

static bool read_order(uint64_t seed, const char *suffix, char path[PATH_MAX],
                       char text[ORDER_BYTES]) {
    (void)snprintf(text, ORDER_BYTES, "%" PRIu64 "%s", seed, suffix);
    path_of(text, path);
    FILE *file = fopen(path, "re");
    if (!file) {
        return false;
    }
    bool read = fgets(text, ORDER_BYTES, file) != NULL;
    (void)fclose(file);
    return read;
}

static bool take_order(uint64_t seed, bool once, long steps, char fault[ORDER_BYTES]) {
    char path[PATH_MAX];
    if (!read_order(seed, once ? ".once" : "", path, fault)) {
        return false;
    }
    char *rest = fault + strcspn(fault, " ");
    bool due = steps >= strtol(rest, NULL, 10);
    *rest = '\0';
    return due && (!once || unlink(path) == 0);
}

static bool meet(const char *fault, ev_stream *stream, ev_error *error) {
#ifdef EVOLVD_HAS_CUDA
    if (!is_ordered("pretend_gpu")) {
        return real_fault(fault, stream, error);
    }
#endif
    (void)stream;
    return pretend_fault(fault, error);
}

static bool obey(outer_fit *fit, ev_stream *stream, ev_error *error) {
    char fault[ORDER_BYTES];
    long steps = fit->gpu_steps++;
    if (!take_order(fit->seed, true, steps, fault) && !take_order(fit->seed, false, steps, fault)) {
        return true;
    }
    ev_log("info", "faulty: seed %" PRIu64 " meets %s", fit->seed, fault);
    if (strcmp(fault, "hold") == 0) {
        while (!met_fatal_fault && !is_ordered("go_on")) {
            uv_sleep(1);
        }
        return true;
    }
    bool ok = meet(fault, stream, error);
    if (strcmp(fault, "memory") != 0) {
        met_fatal_fault = true;
    }
    return ok;
}

static bool stalls(outer_fit *fit, ev_step *step) {
    char path[PATH_MAX];
    char text[ORDER_BYTES];
    if (!read_order(fit->seed, ".stall", path, text)) {
        return false;
    }
    char *rest = NULL;
    long steps = strtol(text, &rest, 10);
    if ((*rest && fit->method->plan(fit->inner).fraction_end <= strtod(rest, &rest)) ||
        fit->earlier_fits < strtol(rest, NULL, 10)) {
        return false;
    }
    uv_sleep(STALL_MILLISECONDS);
    step->seconds = 1e-9;
    long left = steps - fit->short_steps++;
    if (left == 0) {
        ev_log("info", "faulty: seed %" PRIu64 " stalls", fit->seed);
    }
    return left <= 0;
}

static bool task_step(void *opaque, ev_step *step, ev_error *error) {
    outer_task *task = opaque;
    if (step->stream->device->kind != EV_DEVICE_CPU &&
        !(obey(task->fit, step->stream, error) && pretend_gpu_works(error))) {
        return false;
    }
    if (stalls(task->fit, step)) {
        return true;
    }
    task->begun = true;
    return task->fit->method->task_step(task->inner, step, error);
}

static void *fit_open(const ev_training *training, ev_bytes saved, ev_error *error) {
    outer_fit *fit = EV_NEW(outer_fit, 1, error);
    void *inner = fit ? own_method(training)->fit_open(training, saved, error) : NULL;
    if (!inner) {
        free(fit);
        return NULL;
    }
    *fit = (outer_fit){.method = own_method(training),
                       .inner = inner,
                       .seed = training->seed,
                       .earlier_fits = fits_so_far++};
    ev_log("info", "faulty: seed %" PRIu64 " opens beside %ld", fit->seed, open_fits++);
    return fit;
}

static ev_stage plan(const void *opaque) {
    const outer_fit *fit = opaque;
    return fit->method->plan(fit->inner);
}

static bool absorb(void *opaque, const ev_bytes *results, bool hurry, ev_error *error) {
    const outer_fit *fit = opaque;
    return fit->method->absorb(fit->inner, results, hurry, error);
}

static void fit_save(const void *opaque, ev_buffer *out) {
    const outer_fit *fit = opaque;
    fit->method->fit_save(fit->inner, out);
}

static bool finish(void *opaque, ev_fit_result *result, ev_error *error) {
    const outer_fit *fit = opaque;
    return fit->method->finish(fit->inner, result, error);
}

static void fit_close(void *opaque) {
    outer_fit *fit = opaque;
    fit->method->fit_close(fit->inner);
    free(fit);
    open_fits--;
}

static void *task_open(void *opaque, size_t index, ev_bytes saved, ev_error *error) {
    outer_fit *fit = opaque;
    outer_task *task = EV_NEW(outer_task, 1, error);
    void *inner = task ? fit->method->task_open(fit->inner, index, saved, error) : NULL;
    if (!inner) {
        free(task);
        return NULL;
    }
    *task = (outer_task){fit, inner, saved.size > 0};
    return task;
}

static void task_save(const void *opaque, ev_buffer *out) {
    const outer_task *task = opaque;
    if (task->begun) {
        task->fit->method->task_save(task->inner, out);
    }
}

static void task_close(void *opaque) {
    outer_task *task = opaque;
    task->fit->method->task_close(task->inner);
    free(task);
}

static ev_method around(const ev_method *inner) {
    ev_method outer = *inner;
    outer.fit_open = fit_open;
    outer.plan = plan;
    outer.absorb = absorb;
    outer.fit_save = fit_save;
    outer.finish = finish;
    outer.fit_close = fit_close;
    outer.task_open = task_open;
    outer.task_step = task_step;
    outer.task_save = task_save;
    outer.task_close = task_close;
    return outer;
}

static const ev_method *outer_method(const ev_method *inner) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct {
        const ev_method *inner;
        ev_method outer;
    } made[64];
    pthread_mutex_lock(&lock);
    size_t slot = 0;
    while (made[slot].inner && made[slot].inner != inner) {
        slot++;
    }
    if (!made[slot].inner) {
        made[slot].inner = inner;
        made[slot].outer = around(inner);
    }
    pthread_mutex_unlock(&lock);
    return &made[slot].outer;
}

ev_prepared *__wrap_ev_prepare(const json_t *request, const ev_sources *sources, json_t *warnings,
                               ev_error *error) {
    ev_prepared *prepared = __real_ev_prepare(request, sources, warnings, error);
    if (prepared) {
        prepared->method = outer_method(prepared->method);
    }
    return prepared;
}
