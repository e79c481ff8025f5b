/* GET /metrics, for Prometheus. */
#include "call.h"
#include "evolvd/log.h"

#include <stdio.h>
#include <sys/resource.h>

static double figure(const json_t *census, const char *name) {
    return json_number_value(json_object_get(census, name));
}

static void expose_store(const json_t *census, ev_exposition *out) {
    static const char *const states[] = {"queued", "running", "succeeded", "failed", "cancelled"};
    ev_expose_family(out, "evolvd_jobs", "Stored jobs.");
    for (size_t i = 0; i < EV_COUNT_OF(states); i++) {
        char labels[32];
        (void)snprintf(labels, sizeof labels, "state=\"%s\"", states[i]);
        ev_expose_sample(out, labels, figure(json_object_get(census, "jobs"), states[i]));
    }
    ev_expose_value(out, "evolvd_oldest_queued_job_seconds", "The age of the oldest queued job.",
                    figure(census, "oldest_queued"));
    ev_expose_value(out, "evolvd_datasets", "Stored datasets.", figure(census, "datasets"));
    ev_expose_value(out, "evolvd_models", "Stored models.", figure(census, "models"));
    ev_expose_value(out, "evolvd_aliases", "Aliases.", figure(census, "aliases"));
    if (ev_member(census, "free_bytes")) {
        ev_expose_value(out, "evolvd_disk_free_bytes", "Room on the data directory's disk.",
                        figure(census, "free_bytes"));
    }
}

static void expose_calls(ev_api *api, ev_exposition *out) {
    pthread_mutex_lock(&api->lock);
    size_t waiting = api->waiting_count;
    pthread_mutex_unlock(&api->lock);
    ev_expose_value(out, "evolvd_http_open_requests", "Requests in progress.",
                    (double)api->open_calls);
    ev_expose_value(out, "evolvd_http_waiting_requests", "Those that wait for a job or its events.",
                    (double)waiting);
    ev_expose_value(out, "evolvd_http_pending_requests",
                    "Slow ones that have or await a request worker.", (double)api->pending_calls);
}

static double seconds_of(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void expose_process(const ev_api *api, ev_exposition *out) {
    ev_expose_family(out, "evolvd_build_info", "The daemon's version.");
    ev_expose_sample(out, "version=\"" EVOLVD_VERSION "\"", 1);
    ev_expose_value(out, "evolvd_log_dropped_lines_total", "Lines that the log could not take.",
                    (double)ev_log_lines_dropped());
    ev_expose_value(out, "process_start_time_seconds", "When the daemon started, in Unix time.",
                    (double)api->started);
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) == 0) {
        ev_expose_value(out, "process_cpu_seconds_total", "User and system time.",
                        seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime));
    }
    size_t resident = 0;
    if (uv_resident_set_memory(&resident) == 0) {
        ev_expose_value(out, "process_resident_memory_bytes", "Resident memory.", (double)resident);
    }
}

bool ev_get_metrics(ev_call *call, ev_error *error) {
    ev_api *api = call->api;
    ev_exposition out = {0};
    /* The rest is most needed when the database is in trouble. */
    ev_error ignored;
    json_t *census = ev_store_census(api->store, &ignored);
    ev_expose_value(&out, "evolvd_database_readable", "1 if the database answered.",
                    census != NULL);
    if (census) {
        expose_store(census, &out);
    }
    json_decref(census);
    ev_sched_expose(api->sched, &out);
    ev_traffic_expose(api, &out);
    expose_calls(api, &out);
    expose_process(api, &out);
    return ev_reply_bytes(call, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", &out.text,
                          error);
}
