/* A finished boosted model: formulas in the user's units, each with a weight for each class. The
 * class scores are the intercepts plus the weighted formulas, and their softmax is the
 * probabilities. A regression has one score, which is its prediction. */
#ifndef EVOLVD_BOOSTED_MODEL_H
#define EVOLVD_BOOSTED_MODEL_H

#include "learn/gp/formula.h"

typedef struct ev_boosted_model {
    const ev_signature *signature;
    size_t count;
    ev_formula *terms;
    double *weights; /* [term * outputs + output] */
    double *intercepts;
    double *fills;
    json_t *importances;
} ev_boosted_model;

/* With room for `capacity` terms, and none yet. */
ev_boosted_model *ev_boosted_model_create(const ev_signature *signature, size_t capacity,
                                          ev_error *error);
size_t ev_boosted_model_nodes(const ev_boosted_model *model);

/* As in ev_method. */
void ev_boosted_model_save(const void *state, ev_buffer *out);
void *ev_boosted_model_load(const ev_signature *signature, ev_bytes saved, ev_error *error);
void ev_boosted_model_free(void *state);
json_t *ev_boosted_model_summarise(const void *state, ev_error *error);
bool ev_boosted_model_predict(const void *state, const ev_table *table, size_t first, size_t count,
                              double *outputs, ev_error *error);
ev_formula_sum ev_boosted_model_as_sum(const void *state);
void ev_boosted_model_compute(const void *state, ev_computation *computation);
json_t *ev_boosted_model_explain(const void *state, const ev_table *table, size_t row,
                                 ev_error *error);

#endif
