#include "learn/gp/boosted/model.h"

#include "learn/gp/explanation.h"
#include "learn/metrics.h"

#include <stdlib.h>

enum { BLOCK_ROWS = 512 };

/* Formulas are finite, but their weighted sum need not be. */
static double made_finite(double score) {
    return isnan(score) ? 0 : fmax(-1e300, fmin(1e300, score));
}

/* `scores` is scratch: [output * BLOCK_ROWS + row]. */
static bool predict_block(const ev_boosted_model *model, const ev_table *table, size_t first,
                          size_t count, double *scores, double *outputs, ev_error *error) {
    size_t width = ev_output_count(model->signature);
    for (size_t output = 0; output < width; output++) {
        for (size_t row = 0; row < count; row++) {
            scores[output * BLOCK_ROWS + row] = model->intercepts[output];
        }
    }
    ev_formula_inputs inputs = {table, model->fills};
    for (size_t term = 0; term < model->count; term++) {
        double values[BLOCK_ROWS];
        if (!ev_formula_evaluate(&model->terms[term], inputs, first, count, values, error)) {
            return false;
        }
        for (size_t output = 0; output < width; output++) {
            double weight = model->weights[term * width + output];
            for (size_t row = 0; weight != 0 && row < count; row++) {
                scores[output * BLOCK_ROWS + row] += weight * values[row];
            }
        }
    }
    for (size_t row = 0; row < count; row++, outputs += width) {
        for (size_t output = 0; output < width; output++) {
            outputs[output] = made_finite(scores[output * BLOCK_ROWS + row]);
        }
        if (model->signature->task == EV_CLASSIFICATION) {
            (void)ev_softmax(outputs, width);
        }
    }
    return true;
}

bool ev_boosted_model_predict(const void *state, const ev_table *table, size_t first, size_t count,
                              double *outputs, ev_error *error) {
    const ev_boosted_model *model = state;
    size_t width = ev_output_count(model->signature);
    double *scores = EV_NEW(double, width *BLOCK_ROWS, error);
    bool ok = scores != NULL;
    for (size_t done = 0; ok && done < count; done += BLOCK_ROWS) {
        ok = predict_block(model, table, first + done, ev_min_size(BLOCK_ROWS, count - done),
                           scores, outputs + done * width, error);
    }
    free(scores);
    return ok;
}

json_t *ev_boosted_model_explain(const void *state, const ev_table *table, size_t row,
                                 ev_error *error) {
    const ev_boosted_model *model = state;
    double *values = EV_NEW(double, model->count + ev_output_count(model->signature), error);
    if (!values) {
        return NULL;
    }
    double *outputs = values + model->count;
    ev_formula_inputs inputs = {table, model->fills};
    bool ok = ev_boosted_model_predict(model, table, row, 1, outputs, error);
    for (size_t term = 0; ok && term < model->count; term++) {
        ok = ev_formula_evaluate(&model->terms[term], inputs, row, 1, &values[term], error);
    }
    ev_row_terms terms = {model->count, values, values, model->weights, model->intercepts, outputs};
    json_t *explanation = ok ? ev_explain_terms(model->signature, terms, error) : NULL;
    free(values);
    return explanation;
}
