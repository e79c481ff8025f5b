/* Cross-validation as a method that wraps any other: one fit for each fold, and then the fit of the
 * job's own model, one after another. Its stages are theirs, so progress, cancelling, devices and
 * checkpoints need to know nothing of folds. Of a finished fold only the metrics are kept. */
#include "evolvd/json.h"
#include "learn/blob.h"
#include "learn/fold_metrics.h"

#include <math.h>
#include <stdlib.h>

typedef struct series {
    const ev_prepared *prepared;
    json_t *measured; /* an array, with an item for each finished fold */
    ev_fold fold;     /* the current one; all zeros once they are finished */
    void *fit;
} series;

typedef struct task {
    const ev_method *method;
    void *inner;
} task;

static size_t fits_done(const series *run) {
    return json_array_size(run->measured);
}

static bool is_at_a_fold(const series *run) {
    return fits_done(run) < run->prepared->folds->count;
}

static bool open_fit(series *run, ev_bytes saved, ev_error *error) {
    const ev_prepared *prepared = run->prepared;
    if (is_at_a_fold(run) && !ev_fold_open(prepared, fits_done(run), &run->fold, error)) {
        return false;
    }
    run->fit = prepared->method->fit_open(
        is_at_a_fold(run) ? &run->fold.training : &prepared->training, saved, error);
    return run->fit != NULL;
}

static void close_fit(series *run) {
    if (run->fit) {
        run->prepared->method->fit_close(run->fit);
    }
    run->fit = NULL;
    ev_fold_close(&run->fold);
}

static void report_fold(const series *run, const json_t *measured) {
    const char *metric = run->prepared->signature.task == EV_CLASSIFICATION ? "accuracy" : "rmse";
    const json_t *value = ev_member(measured, metric);
    ev_curve_report(run->prepared->training.watcher,
                    (ev_curve_point){.metric = metric,
                                     .axis = "fold",
                                     .step = fits_done(run) + 1,
                                     .train = NAN,
                                     .validation = value ? json_number_value(value) : NAN});
}

static bool finish_fold(series *run, ev_error *error) {
    const ev_method *method = run->prepared->method;
    ev_fit_result fitted = {0};
    json_t *measured = method->finish(run->fit, &fitted, error)
                           ? ev_fold_measure(run->prepared, &run->fold, &fitted, error)
                           : NULL;
    ev_fit_result_free(method, &fitted);
    if (!measured) {
        return false;
    }
    report_fold(run, measured);
    close_fit(run);
    return ev_json_push(run->measured, measured, error);
}

/* A stage without tasks would end the job, so only the last fit may be left at one. */
static bool move_on(series *run, ev_error *error) {
    bool ok = true;
    while (ok && is_at_a_fold(run) && run->prepared->method->plan(run->fit).task_count == 0) {
        ok = finish_fold(run, error) && open_fit(run, (ev_bytes){0}, error);
    }
    return ok;
}

static void fit_close(void *state) {
    series *run = state;
    close_fit(run);
    json_decref(run->measured);
    free(run);
}

/* The finished folds as JSON, after its size; then the current fit. */
static void fit_save(const void *state, ev_buffer *out) {
    const series *run = state;
    ev_blob_put_json(out, run->measured);
    ev_buffer inner = {0};
    run->prepared->method->fit_save(run->fit, &inner);
    ev_blob_move(out, &inner);
}

static bool restore(series *run, ev_bytes saved, ev_bytes *inner, ev_error *error) {
    json_t *earlier = ev_blob_take_json(&saved, error);
    if (!earlier || !ev_bytes_take_part(&saved, inner, error)) {
        json_decref(earlier);
        return false;
    }
    bool ok = json_array_extend(run->measured, earlier) == 0 &&
              fits_done(run) <= run->prepared->folds->count;
    json_decref(earlier);
    return ok || EV_FAIL(error, EV_ERR_DAMAGED, "the checkpoint is not one of these folds");
}

static void *fit_open(const ev_training *training, ev_bytes saved, ev_error *error) {
    series *run = EV_NEW(series, 1, error);
    if (!run) {
        return NULL;
    }
    run->prepared = (const ev_prepared *)((const char *)training - offsetof(ev_prepared, training));
    run->measured = ev_json_checked(json_array(), error);
    ev_bytes inner = {0};
    if (!run->measured || (saved.size > 0 && !restore(run, saved, &inner, error)) ||
        !open_fit(run, inner, error) || !move_on(run, error)) {
        fit_close(run);
        return NULL;
    }
    return run;
}

static ev_stage plan(const void *state) {
    const series *run = state;
    ev_stage stage = run->prepared->method->plan(run->fit);
    double done = (double)fits_done(run);
    double fits = (double)run->prepared->folds->count + 1;
    stage.fraction_start = (done + stage.fraction_start) / fits;
    stage.fraction_end = (done + stage.fraction_end) / fits;
    return stage;
}

/* Equal shares, so that the folds measure a model like the job's own, and leave it its time. */
static double time_share(const void *state) {
    const series *run = state;
    return (double)(fits_done(run) + 1) / (double)(run->prepared->folds->count + 1);
}

static bool absorb(void *state, const ev_bytes *results, bool hurry, ev_error *error) {
    series *run = state;
    return run->prepared->method->absorb(run->fit, results, hurry, error) && move_on(run, error);
}

static bool finish(void *state, ev_fit_result *result, ev_error *error) {
    series *run = state;
    if (!run->prepared->method->finish(run->fit, result, error)) {
        return false;
    }
    result->cross_validation = ev_folds_summarise(run->prepared, run->measured, error);
    return result->cross_validation != NULL;
}

static void *task_open(void *state, size_t index, ev_bytes saved, ev_error *error) {
    const series *run = state;
    task *work = EV_NEW(task, 1, error);
    if (!work) {
        return NULL;
    }
    work->method = run->prepared->method;
    work->inner = work->method->task_open(run->fit, index, saved, error);
    if (!work->inner) {
        free(work);
        return NULL;
    }
    return work;
}

static bool task_step(void *state, ev_step *step, ev_error *error) {
    const task *work = state;
    return work->method->task_step(work->inner, step, error);
}

static void task_save(const void *state, ev_buffer *out) {
    const task *work = state;
    work->method->task_save(work->inner, out);
}

static void task_close(void *state) {
    task *work = state;
    work->method->task_close(work->inner);
    free(work);
}

const ev_method *ev_fitting_method(const ev_prepared *prepared) {
    static const ev_method cross_validating = {.fit_open = fit_open,
                                               .plan = plan,
                                               .absorb = absorb,
                                               .fit_save = fit_save,
                                               .finish = finish,
                                               .fit_close = fit_close,
                                               .time_share = time_share,
                                               .task_open = task_open,
                                               .task_step = task_step,
                                               .task_save = task_save,
                                               .task_close = task_close};
    return prepared->folds ? &cross_validating : prepared->method;
}
