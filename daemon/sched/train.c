/* A job that trains: from its stored tables to a stored model. */
#include "evolvd/parallel.h"
#include "evolvd/training.h"
#include "sched/ranks.h"

#include <stdlib.h>
#include <string.h>

typedef struct training_job {
    ev_prepared *prepared;
    json_t *origin;
    ev_store *store;
} training_job;

typedef struct timings {
    double fit;
    double score;
    double store;
} timings;

static bool contains(const json_t *array, const json_t *value) {
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (json_equal(json_array_get(array, i), value)) {
            return true;
        }
    }
    return false;
}

/* A group or an order may as well be text, so doubts about its type do not matter. The job looks
 * for ids itself, among its inputs, and reads groups and classes with all their digits. */
static bool is_beside_the_point(const json_t *request, const json_t *warning) {
    const json_t *column = json_object_get(warning, "column");
    bool sorts = json_equal(column, ev_member(request, "order_by")) ||
                 json_equal(column, ev_member(request, "group"));
    const char *code = ev_member_text(warning, "code");
    bool as_text = json_equal(column, ev_member(request, "group")) ||
                   (json_equal(column, ev_member(request, "target")) &&
                    ev_task_of(request) == EV_CLASSIFICATION);
    return contains(json_object_get(request, "ignore"), column) ||
           (sorts && strstr(code, "_as_categories")) || strcmp(code, "id_like_column") == 0 ||
           (as_text && strcmp(code, "digits_lost") == 0);
}

/* Whoever sends a table along with the job sees no other reply that could carry its warnings. */
static bool repeat_warnings(const ev_job *job, const json_t *dataset, ev_error *error) {
    const json_t *warnings = json_object_get(dataset, "warnings");
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(warnings); i++) {
        json_t *warning = json_array_get(warnings, i);
        ok = contains(job->warnings, warning) || is_beside_the_point(job->request, warning) ||
             ev_json_push(job->warnings, json_incref(warning), error);
    }
    return ok;
}

static bool prepare(ev_sched *sched, ev_job *job, training_job *training, ev_error *error) {
    ev_request_tables tables = {0};
    if (ev_request_tables_open(sched->store, job->request, NULL, 0, &tables, error)) {
        json_t *digest = json_object_get(tables.stored[0].record, "sha256");
        training->origin =
            ev_json_checked(json_pack("{ss sO}", "job", job->id.text, "sha256", digest), error);
    }
    bool on_ranks = job->rank_count > 1;
    if (training->origin && (!on_ranks || ev_ranks_start(sched, job, &tables, error))) {
        training->prepared = ev_prepare(job->request, &tables.sources, job->warnings, error);
    }
    bool ok = training->prepared && repeat_warnings(job, tables.stored[0].record, error) &&
              (!on_ranks || ev_ranks_await_loading(job, error));
    ev_request_tables_close(&tables);
    return ok;
}

static void post_curve_point(void *context, const ev_curve_point *point) {
    const ev_job *job = context;
    const training_job *training = job->context;
    ev_store_post_curve_point(training->store, job->id.text, ev_curve_point_to_json(point));
}

/* A job that names no GPU goes to the CPU, if the GPUs lack a library that it needs. */
static bool settle_devices(ev_sched *sched, ev_job *job, ev_error *error) {
    ev_device_set cpus = 0;
    ev_error cause;
    if (job->cpu_only || ev_load_gpu_libraries(job->request, &cause)) {
        return true;
    }
    const char *wanted = ev_member_text(job->request, "device");
    if ((wanted && ev_is_gpu_name(wanted)) || !ev_devices_select(sched, "cpu", &cpus, error)) {
        *error = cause;
        return false;
    }
    pthread_mutex_lock(&sched->lock);
    job->devices = cpus;
    pthread_mutex_unlock(&sched->lock);
    return ev_warn(job->warnings, error, "trained_on_cpu", NULL,
                   "the job ran on the CPU, since %s; %s", cause.message, cause.hint);
}

static bool open_training(ev_sched *sched, ev_job *job, ev_error *error) {
    training_job *training = job->context = EV_NEW(training_job, 1, error);
    if (!training || !settle_devices(sched, job, error) || !prepare(sched, job, training, error)) {
        return false;
    }
    training->store = sched->store;
    training->prepared->training.watcher = (ev_curve_watcher){post_curve_point, job};
    job->method = ev_fitting_method(training->prepared);
    job->fit_started = ev_clock_seconds();
    return (!job->checkpoint_discarded ||
            ev_warn(job->warnings, error, "checkpoint_discarded", NULL,
                    "the fit started again because its checkpoint was unusable")) &&
           ev_checkpoint_resume(sched, job, &training->prepared->training, error);
}

static json_t *describe_run(const ev_job *job, const ev_fit_result *fitted, timings seconds,
                            ev_error *error) {
    const ev_history *history = &job->history;
    bool mixed =
        (history->hardware & 1U) && history->hardware != 1 && !job->round.plan.same_on_any_device;
    json_t *stats =
        json_pack("{so sf sf sf sf sb sb}", "devices", ev_hardware_names(history->hardware),
                  "fit_seconds", seconds.fit, "load_seconds", job->fit_started - job->opened_at,
                  "score_seconds", seconds.score, "store_seconds", seconds.store, "reproducible",
                  !history->hurried && !mixed, "resumed", job->resumed);
    if (stats && fitted->stats && json_object_update_missing(stats, fitted->stats) != 0) {
        json_decref(stats);
        stats = NULL;
    }
    return ev_json_checked(stats, error);
}

static bool store_success(ev_sched *sched, ev_job *job, const ev_fit_result *fitted,
                          const ev_new_model *model, timings seconds, ev_error *error) {
    json_t *stats = describe_run(job, fitted, seconds, error);
    json_t *result =
        ev_json_checked(json_pack("{ss ss? sO?}", "model", model->id.text, "stop_reason",
                                  job->history.hurried ? "time_limit" : fitted->stop_reason,
                                  "metrics", json_object_get(model->record, "metrics")),
                        error);
    ev_job_end end = {.state = "succeeded",
                      .result = result,
                      .stats = stats,
                      .warnings = job->warnings,
                      .model = model};
    bool ok = stats && result && ev_job_end_with(sched, job, end, error);
    json_decref(stats);
    json_decref(result);
    return ok;
}

static bool conclude_training(ev_sched *sched, ev_job *job, ev_error *error) {
    const training_job *training = job->context;
    ev_fit_result fitted = {0};
    ev_published published = {0};
    ev_new_model model = {0};

    if (job->ranks) {
        ev_ranks_dismiss(job);
    }
    bool ok = job->method->finish(job->fit, &fitted, error) &&
              (!fitted.warnings || json_array_extend(job->warnings, fitted.warnings) == 0 ||
               EV_OUT_OF_MEMORY(error));
    timings seconds = {.fit = ev_fit_seconds(job)};
    double fitted_at = ev_clock_seconds();
    ok = ok && ev_publish(training->prepared, &fitted, training->origin, job->warnings, &published,
                          error);
    double scored_at = ev_clock_seconds();
    ok = ok && ev_model_draft(sched->store, &published, &model, error);
    seconds.score = scored_at - fitted_at;
    seconds.store = ev_clock_seconds() - scored_at;
    ok = ok && store_success(sched, job, &fitted, &model, seconds, error);

    ev_draft_close(model.file);
    ev_published_free(&published);
    ev_fit_result_free(training->prepared->method, &fitted);
    return ok;
}

static void close_training(ev_sched *sched, ev_job *job) {
    (void)sched;
    training_job *training = job->context;
    ev_ranks_close(job);
    if (job->fit) {
        job->method->fit_close(job->fit);
    }
    if (training) {
        ev_prepared_free(training->prepared);
        json_decref(training->origin);
        free(training);
    }
}

const ev_job_kind ev_training_job = {open_training, conclude_training, close_training};
