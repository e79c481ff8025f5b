/* Starting the daemon's parts, and stopping them. */
#include "evolvd/headroom.h"
#include "evolvd/log.h"
#include "restart.h"
#include "settings.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

enum { MAX_POOL_THREADS = 1024, STOP_MILLISECONDS = 4000, LAST_RESORT_MILLISECONDS = 4400 };

/* What signal handlers and workers tell the loop through. */
static struct {
    uv_async_t bell;
    atomic_bool heeded; /* false while there is nothing to stop in good order */
    atomic_bool signalled;
} alarms;

typedef struct service {
    char *const *arguments;
    uv_loop_t loop;
    uv_timer_t watchdog;
    ev_store *store;
    ev_model_cache *models;
    ev_sched *sched;
    ev_api *api;
    bool stopping;
    ev_inheritance bequest; /* filled once a restart is due */
} service;

static sigset_t stop_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    return signals;
}

static void ring(void) {
    (void)uv_async_send(&alarms.bell);
}

static void set_last_resort(int milliseconds) {
    struct itimerval timer = {.it_value = {milliseconds / 1000, milliseconds % 1000 * 1000L}};
    (void)setitimer(ITIMER_REAL, &timer, NULL);
}

/* The watchdog needs the loop, which may itself be stuck, or have ended before a close that is. */
static void on_last_resort(int number) {
    (void)number;
    _exit(EXIT_SUCCESS);
}

/* Leaving while the daemon starts or restarts is as safe as any crash. */
static void on_stop_signal(int number) {
    (void)number;
    bool repeated = atomic_exchange(&alarms.signalled, true);
    if (!alarms.heeded) {
        _exit(EXIT_SUCCESS);
    }
    if (!repeated) {
        set_last_resort(LAST_RESORT_MILLISECONDS);
    }
    ring();
}

static void catch_signals(void) {
    /* A closed connection and a file size limit are reported by the calls that meet them. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGALRM, on_last_resort);
    /* Until the API watches for it, a request to read the tokens again must not end the daemon. */
    (void)signal(SIGHUP, SIG_IGN);
    struct sigaction action = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};
    (void)sigaction(SIGTERM, &action, NULL);
    (void)sigaction(SIGINT, &action, NULL);
    sigset_t signals = stop_signals();
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

/* Returns if no restart is due, or a signal has overruled it. */
static void restart_if_due(const service *parts) {
    if (!parts->bequest.faults_in_a_row) {
        return;
    }
    /* A signal that comes from now on ends this process, or else waits for the next one. */
    sigset_t signals = stop_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    alarms.heeded = false;
    if (!alarms.signalled) {
        ev_restart(parts->arguments, parts->bequest);
    }
}

/* Reading a large table cannot be interrupted. Leaving in the middle is as safe as any crash. */
static void on_stop_overdue(uv_timer_t *watchdog) {
    ev_log("warning", "stopping without waiting for work in progress");
    restart_if_due(watchdog->loop->data);
    _exit(EXIT_SUCCESS);
}

static void on_bell(uv_async_t *bell) {
    service *parts = bell->loop->data;
    if (parts->stopping) {
        return;
    }
    parts->stopping = true;
    if (!alarms.signalled) {
        parts->bequest = (ev_inheritance){ev_api_stop_accepting(parts->api),
                                          ev_sched_faults_in_a_row(parts->sched)};
    }
    ev_log("info", parts->bequest.faults_in_a_row ? "restarting" : "stopping");
    ev_api_drain(parts->api);
    ev_sched_stop(parts->sched);
    (void)uv_timer_start(&parts->watchdog, on_stop_overdue, STOP_MILLISECONDS, 0);
}

/* These handles do not keep the loop running: the workers and the API do. */
static bool set_alarms(service *parts, ev_error *error) {
    int status = uv_timer_init(&parts->loop, &parts->watchdog);
    status = status ? status : uv_async_init(&parts->loop, &alarms.bell, on_bell);
    if (status != 0) {
        return EV_FAIL(error, EV_ERR_INTERNAL, "cannot watch for signals: %s", uv_strerror(status));
    }
    uv_unref((uv_handle_t *)&parts->watchdog);
    uv_unref((uv_handle_t *)&alarms.bell);
    return true;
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
    if (!parts->sched || !set_alarms(parts, error) ||
        !size_pool(ev_sched_worker_count(parts->sched) + settings->request_workers, error)) {
        return false;
    }
    parts->api =
        ev_api_open(&settings->api, &parts->loop, parts->store, parts->models, parts->sched, error);
    if (!parts->api) {
        return false;
    }
    alarms.heeded = true;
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

bool ev_serve(const ev_settings *given, char *const *arguments, ev_error *error) {
    catch_signals();
    ev_inheritance inheritance = ev_inherit();
    ev_settings settings = *given;
    settings.api.listener = inheritance.listener;
    settings.sched.faults_in_a_row = inheritance.faults_in_a_row;
    settings.sched.on_lost = ring;
    service parts = {.arguments = arguments};
    int status = uv_loop_init(&parts.loop);
    if (status != 0) {
        return EV_FAIL(error, EV_ERR_INTERNAL, "cannot make the loop: %s", uv_strerror(status));
    }
    parts.loop.data = &parts;
    bool started = start(&parts, &settings, error);
    if (started) {
        uv_run(&parts.loop, UV_RUN_DEFAULT);
    }
    ev_api_close(parts.api);
    restart_if_due(&parts);
    ev_sched_close(parts.sched);
    ev_model_cache_close(parts.models);
    ev_store_close(parts.store);
    alarms.heeded = false;
    set_last_resort(0);
    uv_walk(&parts.loop, close_handle, NULL);
    uv_run(&parts.loop, UV_RUN_DEFAULT);
    (void)uv_loop_close(&parts.loop);
    return started;
}
