/* What the scheduler tells the operator: a line of the log for each change of a job's state, and
 * its share of the metrics. */
#include "evolvd/log.h"
#include "sched/internal.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *const kinds[EV_JOB_KINDS] = {"train", "predict"};
static const char *const endings[EV_JOB_ENDINGS] = {"succeeded", "failed", "cancelled"};
static const double bounds[EV_BUCKETS] = {0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000, 1e4, 3e4};

static double seconds_in(const json_t *brief, const char *name) {
    const json_t *seconds = ev_member(brief, name);
    return seconds ? json_number_value(seconds) : NAN;
}

static void log_state(const char *id, const json_t *brief, const ev_job_end *change) {
    const char *cause = ev_member_text(change->error, "message");
    bool queued = strcmp(change->state, "queued") == 0;
    bool ended = !queued && strcmp(change->state, "running") != 0;
    ev_log_facts facts = {
        "job",
        {EV_LOG_TEXT("job", id), EV_LOG_TEXT("state", change->state),
         EV_LOG_TEXT("kind", ev_member_text(brief, "kind")),
         EV_LOG_TEXT("name", ev_member_text(brief, "name")),
         EV_LOG_NUMBER("wait_seconds", queued ? NAN : seconds_in(brief, "waited")),
         EV_LOG_NUMBER("run_seconds", ended ? seconds_in(brief, "ran") : NAN),
         EV_LOG_TEXT("model", ev_member_text(change->result, "model")),
         EV_LOG_TEXT("error", ev_member_text(change->error, "code"))}};
    ev_log_event(cause ? "warning" : "info", &facts, "job %s %s%s%s", id, change->state,
                 cause ? ": " : "", cause ? cause : "");
}

json_t *ev_report_brief(ev_sched *sched, const char *id) {
    ev_error ignored; /* the report will only say less */
    return ev_store_job_brief(sched->store, id, &ignored);
}

void ev_report_state(ev_sched *sched, const char *id, const char *state) {
    json_t *brief = ev_report_brief(sched, id);
    log_state(id, brief, &(ev_job_end){.state = state});
    json_decref(brief);
}

void ev_report_end(ev_sched *sched, const char *id, const json_t *brief, const ev_job_end *end) {
    log_state(id, brief, end);
    const char *kind = ev_member_text(brief, "kind");
    pthread_mutex_lock(&sched->lock);
    ev_job_tally *tally = &sched->tallies[kind && strcmp(kind, kinds[1]) == 0];
    for (size_t i = 0; i < EV_JOB_ENDINGS; i++) {
        tally->ended[i] += strcmp(end->state, endings[i]) == 0;
    }
    if (ev_member(brief, "ran")) {
        ev_histogram_add(&tally->waited, bounds, seconds_in(brief, "waited"));
        ev_histogram_add(&tally->ran, bounds, seconds_in(brief, "ran"));
    }
    pthread_mutex_unlock(&sched->lock);
}

static void expose_times(const ev_sched *sched, bool running, ev_exposition *out) {
    for (size_t kind = 0; kind < EV_JOB_KINDS; kind++) {
        const ev_job_tally *tally = &sched->tallies[kind];
        char labels[32];
        (void)snprintf(labels, sizeof labels, "kind=\"%s\"", kinds[kind]);
        ev_expose_histogram(out, labels, bounds, running ? &tally->ran : &tally->waited);
    }
}

static void expose_jobs(const ev_sched *sched, ev_exposition *out) {
    ev_expose_family(out, "evolvd_jobs_finished_total", "Jobs that have ended.");
    for (size_t kind = 0; kind < EV_JOB_KINDS; kind++) {
        for (size_t i = 0; i < EV_JOB_ENDINGS; i++) {
            char labels[64];
            (void)snprintf(labels, sizeof labels, "kind=\"%s\",state=\"%s\"", kinds[kind],
                           endings[i]);
            ev_expose_sample(out, labels, (double)sched->tallies[kind].ended[i]);
        }
    }
    ev_expose_histogram_family(out, "evolvd_job_wait_seconds",
                               "From a job's submission to its first start.");
    expose_times(sched, false, out);
    ev_expose_histogram_family(out, "evolvd_job_run_seconds",
                               "From a job's first start to its end.");
    expose_times(sched, true, out);
    ev_expose_value(out, "evolvd_checkpoint_failures_total", "Checkpoints that were not stored.",
                    (double)sched->failed_checkpoints);
}

typedef enum device_figure {
    WORKERS,
    BUSY_SECONDS,
    STEPS,
    MEMORY,
    RESERVED,
    FIGURES
} device_figure;

/* A device that --devices names twice is one series. */
static void expose_device(const ev_sched *sched, size_t first, device_figure figure,
                          ev_exposition *out) {
    const char *name = sched->devices[first].device.name;
    double sum = 0;
    for (size_t i = 0; i < sched->device_count; i++) {
        const ev_device_state *state = &sched->devices[i];
        if (strcmp(state->device.name, name) != 0) {
            continue;
        }
        if (i < first) {
            return;
        }
        const double figures[FIGURES] = {[WORKERS] = (double)state->workers,
                                         [BUSY_SECONDS] = state->busy_seconds,
                                         [STEPS] = (double)state->steps,
                                         [MEMORY] = (double)state->device.memory_bytes,
                                         [RESERVED] = (double)state->reserved};
        sum += figures[figure];
    }
    char labels[32];
    (void)snprintf(labels, sizeof labels, "device=\"%s\"", name);
    ev_expose_sample(out, labels, sum);
}

static void expose_devices(const ev_sched *sched, ev_exposition *out) {
    static const char *const families[FIGURES][2] = {
        [WORKERS] = {"evolvd_device_workers", "Workers on the device."},
        [BUSY_SECONDS] = {"evolvd_device_busy_seconds_total", "Its workers' time spent on jobs."},
        [STEPS] = {"evolvd_device_steps_total", "Steps of tasks that they have taken."},
        [MEMORY] = {"evolvd_device_memory_bytes", "The device's memory."},
        [RESERVED] = {"evolvd_device_reserved_bytes", "What running jobs have reserved of it."}};
    for (device_figure figure = WORKERS; figure < FIGURES; figure++) {
        ev_expose_family(out, families[figure][0], families[figure][1]);
        for (size_t i = 0; i < sched->device_count; i++) {
            expose_device(sched, i, figure, out);
        }
    }
    ev_expose_value(out, "evolvd_gpu_usable", "1 if a GPU is in use.", !sched->no_gpu.code);
}

void ev_sched_expose(ev_sched *sched, ev_exposition *out) {
    pthread_mutex_lock(&sched->lock);
    expose_jobs(sched, out);
    expose_devices(sched, out);
    pthread_mutex_unlock(&sched->lock);
}
