/* Starting the daemon's parts, and stopping them. */
#include "evolvd/headroom.h"
#include "evolvd/log.h"
#include "settings.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_POOL_THREADS = 1024, STOP_MILLISECONDS = 4000 };

static const int stop_signals[] = {SIGTERM, SIGINT};

typedef struct service {
    uv_loop_t loop;
    uv_signal_t signals[EV_COUNT_OF(stop_signals)];
    uv_timer_t watchdog;
    ev_store *store;
    ev_model_cache *models;
    ev_sched *sched;
    ev_api *api;
    bool stopping;
} service;

/* Reading a large table cannot be interrupted. Leaving in the middle is as safe as any crash. */
static void on_stop_overdue(uv_timer_t *watchdog) {
    (void)watchdog;
    ev_log("warning", "stopping without waiting for work in progress");
    _exit(EXIT_SUCCESS);
}

static void on_stop_signal(uv_signal_t *handle, int number) {
    (void)number;
    service *parts = handle->loop->data;
    if (parts->stopping) {
        return;
    }
    parts->stopping = true;
    ev_log("info", "stopping");
    ev_api_drain(parts->api);
    ev_sched_stop(parts->sched);
    (void)uv_timer_start(&parts->watchdog, on_stop_overdue, STOP_MILLISECONDS, 0);
}

/* These handles do not keep the loop running: the workers and the API do. */
static bool watch_signals(service *parts, ev_error *error) {
    /* A closed connection and a file size limit are reported by the calls that meet them. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    int status = uv_timer_init(&parts->loop, &parts->watchdog);
    uv_unref((uv_handle_t *)&parts->watchdog);
    for (size_t i = 0; status == 0 && i < EV_COUNT_OF(stop_signals); i++) {
        status = uv_signal_init(&parts->loop, &parts->signals[i]);
        if (status == 0) {
            uv_unref((uv_handle_t *)&parts->signals[i]);
            status = uv_signal_start(&parts->signals[i], on_stop_signal, stop_signals[i]);
        }
    }
    return status == 0 ||
           EV_FAIL(error, EV_ERR_INTERNAL, "cannot watch for signals: %s", uv_strerror(status));
}

/* Every connection may also have a spooled body. If the limit stays low, requests say so. */
static void raise_file_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* libuv reads the size from the environment when its pool is first used. */
static bool size_pool(size_t threads, ev_error *error) {
    char text[24];
    (void)snprintf(text, sizeof text, "%zu", threads);
    if (threads > MAX_POOL_THREADS) {
        return EV_FAIL(error, EV_ERR_INVALID,
                       "%zu workers in all are more than %d; lower --workers", threads,
                       MAX_POOL_THREADS);
    }
    return setenv("UV_THREADPOOL_SIZE", text, 1) == 0 || EV_OUT_OF_MEMORY(error);
}

static bool start(service *parts, const ev_settings *settings, ev_error *error) {
    raise_file_limit();
    ev_headroom_set_limit(settings->max_memory);
    parts->store = ev_store_open(settings->data_dir, error);
    if (!parts->store) {
        return false;
    }
    parts->models = ev_model_cache_open(parts->store, settings->cached_models, error);
    if (!parts->models) {
        return false;
    }
    parts->sched = ev_sched_open(&settings->sched, parts->store, parts->models, error);
    if (!parts->sched || !watch_signals(parts, error) ||
        !size_pool(ev_sched_worker_count(parts->sched) + settings->request_workers, error)) {
        return false;
    }
    parts->api =
        ev_api_open(&settings->api, &parts->loop, parts->store, parts->models, parts->sched, error);
    if (!parts->api) {
        return false;
    }
    ev_sched_start(parts->sched, &parts->loop, ev_api_job_ended, parts->api);
    ev_log("info", "evolvd %s keeps its data in %s", EVOLVD_VERSION, settings->data_dir);
    (void)printf("listening on %s://%s\n", ev_api_scheme(parts->api), ev_api_address(parts->api));
    (void)fflush(stdout);
    return true;
}

static void close_handle(uv_handle_t *handle, void *unused) {
    (void)unused;
    if (!uv_is_closing(handle)) {
        uv_close(handle, NULL);
    }
}

bool ev_serve(const ev_settings *settings, ev_error *error) {
    service parts = {0};
    int status = uv_loop_init(&parts.loop);
    if (status != 0) {
        return EV_FAIL(error, EV_ERR_INTERNAL, "cannot make the loop: %s", uv_strerror(status));
    }
    parts.loop.data = &parts;
    bool started = start(&parts, settings, error);
    if (started) {
        uv_run(&parts.loop, UV_RUN_DEFAULT);
    }
    ev_api_close(parts.api);
    ev_sched_close(parts.sched);
    ev_model_cache_close(parts.models);
    ev_store_close(parts.store);
    uv_walk(&parts.loop, close_handle, NULL);
    uv_run(&parts.loop, UV_RUN_DEFAULT);
    (void)uv_loop_close(&parts.loop);
    return started;
}
