/* Jobs coming in and going out: submission, recovery at start, cancelling, and reports. */
#include "sched/internal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool choose_devices(const ev_sched *sched, ev_job *job, const json_t *request,
                           ev_error *error) {
    const char *wanted = ev_member_text(request, "device");
    wanted = wanted ? wanted : "auto";
    if (job->rank_count > 1) {
        job->cpu_only = true;
        job->devices = ev_device_bit(EV_CLUSTER);
        return ev_cluster_admits(sched, job->rank_count, wanted, error);
    }
    job->cpu_only = strcmp(wanted, "cpu") == 0 || sched->no_gpu.code;
    /* A prediction that leaves the choice to us starts on the CPU, until its size is known. */
    bool undecided = job->kind == &ev_prediction_job && !ev_is_gpu_name(wanted);
    return ev_devices_select(sched, wanted, &job->devices, error) &&
           (!undecided || ev_devices_select(sched, "cpu", &job->devices, error) ||
            ev_devices_select(sched, "all", &job->devices, error));
}

static ev_job *new_job(const ev_sched *sched, const json_t *request, ev_error *error) {
    ev_job *job = EV_NEW(ev_job, 1, error);
    if (!job) {
        return NULL;
    }
    const char *kind = ev_member_text(request, "kind");
    const json_t *limit = json_object_get(request, "time_limit");
    job->kind = kind && strcmp(kind, "predict") == 0 ? &ev_prediction_job : &ev_training_job;
    job->priority = json_integer_value(json_object_get(request, "priority"));
    job->rank_count = (size_t)json_integer_value(json_object_get(request, "ranks"));
    job->time_limit = json_is_number(limit) ? json_number_value(limit) : INFINITY;
    job->eta_seconds = NAN;
    if (!choose_devices(sched, job, request, error)) {
        free(job);
        return NULL;
    }
    return job;
}

void ev_unlink_job(ev_job **list, const ev_job *job) {
    while (*list != job) {
        list = &(*list)->next;
    }
    *list = job->next;
}

void ev_wake_workers(ev_sched *sched, ev_device_set devices) {
    for (size_t i = 0; i <= EV_CLUSTER; i++) {
        if ((devices & ev_device_bit(i)) && sched->devices[i].idle_workers > 0) {
            pthread_cond_broadcast(&sched->devices[i].work_arrived);
        }
    }
}

bool ev_sched_submit(ev_sched *sched, const ev_new_job *job, ev_id *id, ev_error *error) {
    /* Made first, so that nothing can fail once the job is stored. */
    ev_job *live = new_job(sched, job->request, error);
    bool created = false;
    bool ok = live && ev_store_add_job(sched->store, job, id, &created, error);
    if (!ok || !created) {
        free(live);
        return ok;
    }
    live->id = *id;
    ev_report_state(sched, id->text, "queued");
    pthread_mutex_lock(&sched->lock);
    ev_waiting_add(&sched->queued, live);
    ev_wake_workers(sched, live->devices);
    pthread_mutex_unlock(&sched->lock);
    return true;
}

static bool store_end(ev_sched *sched, const char *id, const ev_job_end *end, ev_error *error) {
    json_t *brief = ev_report_brief(sched, id);
    if (!ev_store_end_job(sched->store, id, end, error)) {
        json_decref(brief);
        return false;
    }
    ev_report_end(sched, id, brief, end);
    json_decref(brief);
    pthread_mutex_lock(&sched->lock);
    ev_job_listener *listener = sched->listener;
    pthread_mutex_unlock(&sched->lock);
    if (listener) {
        listener(sched->listener_context, id);
    }
    return true;
}

bool ev_job_end_with(ev_sched *sched, ev_job *job, ev_job_end end, ev_error *error) {
    pthread_mutex_lock(&sched->lock);
    ev_progress last = job->progress;
    pthread_mutex_unlock(&sched->lock);
    last.fraction = end.result ? 1 : last.fraction;
    json_t *progress = ev_json_checked(ev_progress_to_json(last, end.result ? 0 : NAN), error);
    end.progress = progress;
    if (end.result) {
        ev_progress_post(sched, job, last, 0);
    }
    bool ok = progress && store_end(sched, job->id.text, &end, error);
    json_decref(progress);
    return ok;
}

/* `position` becomes the job's place in the queue, from 1, or 0 if it is open. */
static ev_job *find_job(const ev_sched *sched, const char *id, size_t *position) {
    *position = 0;
    for (ev_job *job = sched->open; job; job = job->next) {
        if (strcmp(job->id.text, id) == 0) {
            return job;
        }
    }
    return ev_waiting_find(&sched->queued, id, position);
}

/* So that nobody is shown more progress than a cancelled job will be stored with. */
static json_t *freeze_progress(ev_sched *sched, const char *id) {
    size_t position = 0;
    pthread_mutex_lock(&sched->lock);
    ev_job *job = find_job(sched, id, &position);
    json_t *progress = NULL;
    if (job) {
        job->progress_frozen = true;
        progress = ev_progress_to_json(job->progress, NAN);
    }
    pthread_mutex_unlock(&sched->lock);
    return progress;
}

bool ev_sched_cancel(ev_sched *sched, const char *id, ev_error *error) {
    json_t *progress = freeze_progress(sched, id);
    ev_job_end end = {.state = "cancelled", .progress = progress};
    bool ended = store_end(sched, id, &end, error);
    json_decref(progress);

    size_t position = 0;
    pthread_mutex_lock(&sched->lock);
    ev_job *job = find_job(sched, id, &position);
    if (job && !ended) {
        job->progress_frozen = false;
    } else if (job && position > 0) {
        ev_waiting_remove(&sched->queued, job);
        free(job);
    } else if (job) {
        job->fate = EV_FATE_ENDED;
    }
    ev_wake_workers(sched, EV_EVERY_DEVICE);
    pthread_mutex_unlock(&sched->lock);
    return ended ||
           (error->code == EV_ERR_CONFLICT && ev_store_has(sched->store, EV_JOBS, id, error));
}

static bool has_state(const json_t *job, const char *state) {
    const char *actual = ev_member_text(job, "state");
    return actual && strcmp(actual, state) == 0;
}

static bool is_done(const json_t *job) {
    return !has_state(job, "queued") && !has_state(job, "running");
}

/* For a job that has left the scheduler since its row was read. */
static bool read_again(ev_sched *sched, json_t *job, ev_error *error) {
    const char *id = ev_member_text(job, "id");
    json_t *fresh = ev_store_get(sched->store, EV_JOBS, id, error);
    bool ok = fresh ? json_object_update(job, fresh) == 0 || EV_OUT_OF_MEMORY(error)
                    : error->code == EV_ERR_NOT_FOUND;
    json_decref(fresh);
    return ok;
}

bool ev_sched_annotate(ev_sched *sched, json_t *job, ev_error *error) {
    size_t position = 0;
    bool ok = true;
    if (!is_done(job)) {
        pthread_mutex_lock(&sched->lock);
        const ev_job *live = find_job(sched, ev_member_text(job, "id"), &position);
        json_t *progress = live ? ev_progress_to_json(live->progress, live->eta_seconds) : NULL;
        pthread_mutex_unlock(&sched->lock);
        ok = live ? ev_json_set(job, "progress", progress, error) : read_again(sched, job, error);
    }
    if (ok && json_is_null(json_object_get(job, "progress"))) {
        ok = ev_json_set(job, "progress", ev_progress_to_json((ev_progress){0}, NAN), error);
    }
    json_int_t place = (json_int_t)ev_max_size(position, 1);
    return ok && ev_json_set(job, "done", json_boolean(is_done(job)), error) &&
           ev_json_set(job, "queue_position",
                       has_state(job, "queued") ? json_integer(place) : json_null(), error);
}

static ev_progress stored_progress(const json_t *progress) {
    return (ev_progress){json_number_value(json_object_get(progress, "fraction")),
                         (size_t)json_integer_value(json_object_get(progress, "tasks_done")),
                         (size_t)json_integer_value(json_object_get(progress, "tasks_total"))};
}

static bool recover_job(ev_sched *sched, const json_t *row, ev_error *error) {
    const char *id = ev_member_text(row, "id");
    size_t attempts = (size_t)json_integer_value(json_object_get(row, "attempts"));
    ev_error cause;
    ev_error_set(&cause, EV_ERR_INTERNAL,
                 "the daemon died %zu times in a row while it ran this job, with no checkpoint "
                 "in between",
                 attempts);
    ev_job *job = attempts < sched->settings.max_attempts
                      ? new_job(sched, json_object_get(row, "request"), &cause)
                      : NULL;
    if (!job) {
        json_t *reason = ev_json_checked(ev_error_to_json(&cause), error);
        bool ok = reason &&
                  store_end(sched, id, &(ev_job_end){.state = "failed", .error = reason}, error);
        json_decref(reason);
        return ok;
    }
    (void)snprintf(job->id.text, sizeof job->id.text, "%s", id);
    job->suspect = attempts > sched->settings.max_attempts / 2;
    job->faults = (size_t)json_integer_value(json_object_get(row, "faults"));
    job->isolated = json_integer_value(json_object_get(row, "isolated")) && !job->cpu_only;
    job->progress = stored_progress(json_object_get(row, "progress"));
    ev_waiting_add(&sched->queued, job);
    return true;
}

/* A page at a time, since the requests of a long queue would take far more memory than its jobs. */
static bool recover_queue(ev_sched *sched, ev_error *error) {
    bool ok = true;
    for (int64_t after = 0, count = 1; ok && count > 0;) {
        json_t *rows = ev_store_queued_jobs(sched->store, after, error);
        ok = rows != NULL;
        count = (int64_t)json_array_size(rows);
        for (size_t i = 0; ok && i < json_array_size(rows); i++) {
            const json_t *row = json_array_get(rows, i);
            after = json_integer_value(json_object_get(row, "position"));
            ok = recover_job(sched, row, error);
        }
        json_decref(rows);
    }
    return ok;
}

ev_sched *ev_sched_open(const ev_sched_settings *settings, ev_store *store, ev_model_cache *models,
                        ev_error *error) {
    ev_sched *sched = EV_NEW(ev_sched, 1, error);
    if (!sched) {
        return NULL;
    }
    sched->settings = *settings;
    sched->store = store;
    sched->models = models;
    pthread_mutex_init(&sched->lock, NULL);
    pthread_cond_init(&sched->devices[EV_CLUSTER].work_arrived, NULL);
    if (!ev_devices_open(sched, error) || !ev_cluster_open(sched, error) ||
        !recover_queue(sched, error)) {
        ev_sched_close(sched);
        return NULL;
    }
    return sched;
}

size_t ev_sched_worker_count(const ev_sched *sched) {
    return sched->worker_count;
}

void ev_sched_start(ev_sched *sched, uv_loop_t *loop, ev_job_listener *listener, void *context) {
    pthread_mutex_lock(&sched->lock);
    sched->listener = listener;
    sched->listener_context = context;
    pthread_mutex_unlock(&sched->lock);
    for (size_t i = 0; i < sched->worker_count; i++) {
        /* It fails only for a NULL function. */
        (void)uv_queue_work(loop, &sched->workers[i].request, ev_worker_run, NULL);
    }
}

void ev_sched_stop(ev_sched *sched) {
    pthread_mutex_lock(&sched->lock);
    sched->stopping = true;
    ev_wake_workers(sched, EV_EVERY_DEVICE);
    pthread_mutex_unlock(&sched->lock);
}

void ev_sched_close(ev_sched *sched) {
    if (!sched) {
        return;
    }
    while (sched->queued.root) {
        ev_job *job = sched->queued.root;
        ev_waiting_remove(&sched->queued, job);
        free(job);
    }
    ev_devices_close(sched);
    pthread_cond_destroy(&sched->devices[EV_CLUSTER].work_arrived);
    pthread_mutex_destroy(&sched->lock);
    free(sched);
}
