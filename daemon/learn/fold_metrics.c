#include "learn/fold_metrics.h"

#include "evolvd/json.h"
#include "learn/scores.h"

#include <math.h>
#include <stdlib.h>

static json_t *score(const ev_prepared *prepared, void *fitted, const ev_examples *rows,
                     ev_error *error) {
    ev_model model = {NULL, prepared->signature, prepared->method, fitted};
    double *outputs = ev_predict_table(&model, rows->inputs, error);
    ev_scored_rows scored = ev_scored_examples(&model.signature, rows, outputs);
    json_t *metrics = outputs ? ev_metrics(&scored, error) : NULL;
    free(outputs);
    /* A fold is too few rows for ten bins. */
    json_object_del(metrics, "calibration");
    /* With rows of one class it is 1 for any model, and would only raise the mean. */
    bool unranked = json_is_null(json_object_get(metrics, "auc"));
    return ev_json_if(!unranked || ev_json_set(metrics, "average_precision", json_null(), error),
                      metrics);
}

json_t *ev_fold_measure(const ev_prepared *prepared, const ev_fold *fold,
                        const ev_fit_result *fitted, ev_error *error) {
    if (fitted->candidate_count == 0) {
        ev_error_set(error, EV_ERR_INTERNAL, "a fold's fit gave no model");
        return NULL;
    }
    const ev_candidate *model = &fitted->candidates[fitted->candidate_count - 1];
    json_t *metrics = score(prepared, model->model, fold->scored, error);
    if (!metrics) {
        return NULL;
    }
    json_t *measured = json_pack("{sI sI sI ss*}", "rows", (json_int_t)fold->scored->inputs->rows,
                                 "training_rows", (json_int_t)fold->examples->inputs->rows, "nodes",
                                 (json_int_t)model->nodes, "stop_reason", fitted->stop_reason);
    bool ok = json_object_update_new(measured, metrics) == 0 || EV_OUT_OF_MEMORY(error);
    return ev_json_if(ok, measured);
}

/* Over the folds that define the metric. Nothing is squared, since an rmse may be near 1e300. */
static bool add_spread(json_t *summary, const json_t *measured, const char *name, ev_error *error) {
    double values[EV_MAX_FOLDS];
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(measured) && count < EV_MAX_FOLDS; i++) {
        const json_t *value = ev_member(json_array_get(measured, i), name);
        if (value) {
            values[count++] = json_number_value(value);
        }
    }
    double mean = count > 0 ? values[0] : NAN;
    for (size_t i = 1; i < count; i++) {
        mean += (values[i] - mean) / (double)(i + 1);
    }
    double deviation = count > 1 ? 0 : NAN;
    for (size_t i = 0; count > 1 && i < count; i++) {
        deviation = hypot(deviation, (values[i] - mean) / sqrt((double)(count - 1)));
    }
    return ev_json_set(json_object_get(summary, "mean"), name, ev_json_number(mean), error) &&
           ev_json_set(json_object_get(summary, "std"), name, ev_json_number(deviation), error);
}

static const char *name_of_split(const ev_examples *examples) {
    if (examples->order) {
        return "ordered";
    }
    return examples->groups ? "grouped" : examples->labels ? "stratified" : "random";
}

json_t *ev_folds_summarise(const ev_prepared *prepared, json_t *measured, ev_error *error) {
    static const char *const averaged[] = {
        "accuracy", "balanced_accuracy", "auc", "average_precision", "log_loss", "rmse", "r2"};
    json_int_t rows = 0;
    for (size_t i = 0; i < json_array_size(measured); i++) {
        rows += json_integer_value(json_object_get(json_array_get(measured, i), "rows"));
    }
    json_t *summary =
        ev_json_checked(json_pack("{ss sI s{} s{} sO}", "split", name_of_split(prepared->examples),
                                  "rows", rows, "mean", "std", "folds", measured),
                        error);
    bool ok = summary != NULL;
    for (size_t i = 0; ok && i < EV_COUNT_OF(averaged); i++) {
        ok = !json_object_get(json_array_get(measured, 0), averaged[i]) ||
             add_spread(summary, measured, averaged[i], error);
    }
    return ev_json_if(ok, summary);
}
