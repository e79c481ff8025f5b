/* How much each input column matters to a model made of formulas. */
#ifndef EVOLVD_GP_IMPORTANCE_H
#define EVOLVD_GP_IMPORTANCE_H

#include "learn/gp/formula.h"

typedef struct ev_weighted_formula {
    const ev_formula *formula;
    double strength; /* how far it moves the model's scores; not negative */
} ev_weighted_formula;

/* Divides each formula's strength among its columns, by how far shuffling each column moves the
 * formula on the rows of `probes`, a small table. Returns a new object with a share for each input.
 * The shares add up to 1, or are all 0 if no column has any effect. */
json_t *ev_column_importances(const ev_weighted_formula *formulas, size_t count,
                              const ev_signature *signature, ev_formula_inputs probes,
                              ev_error *error);

#endif
