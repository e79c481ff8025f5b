/* Why a model of weighted formulas gave one row its prediction. */
#ifndef EVOLVD_GP_EXPLANATION_H
#define EVOLVD_GP_EXPLANATION_H

#include "evolvd/learner.h"

typedef struct ev_row_terms {
    size_t count;
    const double *values;  /* of each formula on the row */
    const double *factors; /* what each formula's weights multiply: its value, or its vote */
    const double *weights; /* [term * outputs + output] */
    const double *intercepts;
    const double *outputs; /* the prediction */
} ev_row_terms;

/* A softmax sees only differences, so the likeliest `class` is explained `against` the next: the
 * intercept and the contributions add up to the logarithm of the ratio of their probabilities. For
 * a regression they add up to the prediction. Terms with no say in it are left out. */
json_t *ev_explain_terms(const ev_signature *signature, ev_row_terms row, ev_error *error);

#endif
