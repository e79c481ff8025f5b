#include "learn/gp/boosted/model.h"

#include "learn/gp/explanation.h"

#include <stdlib.h>

ev_formula_sum ev_boosted_model_as_sum(const void *state) {
    const ev_boosted_model *model = state;
    return (ev_formula_sum){.count = model->count,
                            .formulas = model->terms,
                            .fills = model->fills,
                            .width = ev_output_count(model->signature),
                            .weights = model->weights,
                            .intercepts = model->intercepts,
                            .softmax = model->signature->task == EV_CLASSIFICATION};
}

void ev_boosted_model_compute(const void *state, ev_computation *computation) {
    const ev_boosted_model *model = state;
    ev_formula_sum sum = ev_boosted_model_as_sum(model);
    ev_compute_formula_sum(computation, &sum, model->signature->inputs);
}

bool ev_boosted_model_predict(const void *state, const ev_table *table, size_t first, size_t count,
                              double *outputs, ev_error *error) {
    ev_formula_sum sum = ev_boosted_model_as_sum(state);
    return ev_formula_sum_predict(&sum, table, first, count, outputs, error);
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
