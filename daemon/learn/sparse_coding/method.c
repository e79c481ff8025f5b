/* A sparse coding fit is one task, whose rows are shared among all of the job's devices. */
#include "evolvd/json.h"
#include "learn/sparse_coding/model.h"
#include "learn/sparse_coding/search.h"

#include <stdlib.h>

static const double searching_share = 0.98; /* of the work */

typedef struct coding_fit {
    ev_coding_problem problem;
    ev_coding_outcome outcome; /* zeroed until the task is done */
} coding_fit;

static void fit_close(void *state) {
    coding_fit *fit = state;
    ev_coding_run_clear(&fit->outcome.best);
    ev_coding_problem_clear(&fit->problem);
    free(fit);
}

static bool absorb(void *state, const ev_bytes *results, bool hurry, ev_error *error) {
    (void)hurry;
    coding_fit *fit = state;
    ev_bytes saved = results[0];
    return ev_coding_outcome_load(&fit->outcome, &fit->problem, &saved, error) &&
           (fit->outcome.at.ended || EV_FAIL(error, EV_ERR_DAMAGED, "the search has not ended"));
}

static void *fit_open(const ev_training *training, ev_bytes saved, ev_error *error) {
    coding_fit *fit = EV_NEW(coding_fit, 1, error);
    if (fit && !(ev_coding_problem_open(&fit->problem, training, error) &&
                 (saved.size == 0 || absorb(fit, &saved, false, error)))) {
        fit_close(fit);
        return NULL;
    }
    return fit;
}

static void fit_save(const void *state, ev_buffer *out) {
    const coding_fit *fit = state;
    if (fit->outcome.at.ended) {
        ev_coding_outcome_save(&fit->outcome, &fit->problem, out);
    }
}

static ev_stage plan(const void *state) {
    const coding_fit *fit = state;
    ev_stage search = {.task_count = 1,
                       .fraction_end = searching_share,
                       .device_bytes = ev_coding_device_bytes(&fit->problem),
                       .sharded = true};
    ev_stage last = {.fraction_start = searching_share, .fraction_end = 1};
    return fit->outcome.at.ended ? last : search;
}

static void *make_model(const ev_coding_problem *problem, const ev_coding_run *run,
                        ev_error *error) {
    ev_coding_parts parts = {.signature = problem->training->signature,
                             .parameters = ev_coding_run_parameters(run, problem),
                             .curve_length = run->at.iteration};
    size_t cells = parts.parameters.causes * parts.parameters.dimensions;
    double *dictionary = EV_NEW(double, cells, error);
    ev_coding_point *curve = EV_NEW(ev_coding_point, parts.curve_length, error);
    void *model = NULL;
    if (dictionary && curve) {
        for (size_t i = 0; i < cells; i++) {
            dictionary[i] =
                run->masks && run->masks[i] == 0 ? 0 : run->dictionary[i] * problem->unit;
        }
        for (size_t i = 0; i < parts.curve_length; i++) {
            curve[i] = (ev_coding_point){ev_coding_free_energy(run, problem, i),
                                         ev_coding_temperature(&problem->settings, i)};
        }
        for (size_t i = 0; i < EV_COUNT_OF(parts.shape); i++) {
            parts.shape[i] = problem->settings.shape[i];
        }
        parts.parameters.dictionary = dictionary;
        parts.parameters.variance *= problem->unit * problem->unit;
        parts.curve = curve;
        model = ev_dictionary_model_new(&parts, error);
    }
    free(curve);
    free(dictionary);
    return model;
}

static json_t *describe_search(const ev_coding_outcome *outcome, ev_error *error) {
    const ev_coding_costs *costs = &outcome->at.costs;
    return ev_json_checked(
        json_pack("{sI sI sI sI sf}", "tries", (json_int_t)outcome->at.tries, "iterations",
                  (json_int_t)outcome->at.iterations, "revivals",
                  (json_int_t)outcome->best.at.revivals, "traffic_bytes_per_iteration",
                  (json_int_t)(costs->traffic_bytes / ev_max_size(outcome->at.iterations, 1)),
                  "repartition_seconds", costs->repartition_seconds),
        error);
}

static bool finish(void *state, ev_fit_result *result, ev_error *error) {
    const coding_fit *fit = state;
    const ev_coding_parameters *model = &fit->problem.settings.model;
    result->stop_reason = ev_coding_outcome_is_settled(&fit->outcome) ? "converged" : "tries";
    result->stats = describe_search(&fit->outcome, error);
    result->warnings = ev_json_checked(json_array(), error);
    result->candidates = EV_NEW(ev_candidate, 1, error);
    if (!result->stats || !result->warnings || !result->candidates) {
        return false;
    }
    result->candidates[0] =
        (ev_candidate){.model = make_model(&fit->problem, &fit->outcome.best, error),
                       .terms = model->causes,
                       .nodes = model->causes * model->dimensions};
    result->candidate_count = result->candidates[0].model != NULL;
    return result->candidate_count > 0 &&
           (!fit->outcome.best.at.crowded ||
            ev_warn(result->warnings, error, "dense_codes", NULL,
                    "the rows seem to have more causes than params.most_active, %zu; raise it, or "
                    "use sampling or evolution",
                    model->most_active));
}

static void *task_open(void *state, size_t index, ev_bytes saved, ev_error *error) {
    (void)index;
    return ev_coding_search_open(&((const coding_fit *)state)->problem, saved, error);
}

const ev_method ev_sparse_coding_method = {
    .fit_open = fit_open,
    .plan = plan,
    .absorb = absorb,
    .fit_save = fit_save,
    .finish = finish,
    .fit_close = fit_close,
    .task_open = task_open,
    .task_step = ev_coding_search_step,
    .task_save = ev_coding_search_save,
    .task_close = ev_coding_search_close,
    EV_DICTIONARY_MODEL_METHODS,
};
