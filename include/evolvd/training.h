/* The two ends of a job that trains: from tables to what a learner takes, and from what it gives
 * to bytes that can be stored. */
#ifndef EVOLVD_TRAINING_H
#define EVOLVD_TRAINING_H

#include "evolvd/model.h"

typedef struct ev_folds ev_folds;

/* Owns all that it points to, and does not change once it is made. */
typedef struct ev_prepared {
    json_t *request;
    const ev_learner *learner;
    const ev_method *method;
    ev_training training; /* for the method's fit_open */

    ev_signature signature;
    ev_examples *examples;
    ev_examples *validation;
    ev_examples *test; /* or NULL; its label is EV_UNKNOWN_LABEL if no training row had it */
    ev_folds *folds;   /* NULL without cross-validation */
    double *class_weights;
    json_t *missing; /* the dataset's spellings of a missing cell, or NULL for the usual ones */
} ev_prepared;

/* `request` has passed ev_request_check_training; it is copied, and the sources are not needed
 * afterwards. The same arguments give the same rows. `warnings` is an array, or NULL. */
ev_prepared *ev_prepare(const json_t *request, const ev_sources *sources, json_t *warnings,
                        ev_error *error);
void ev_prepared_free(ev_prepared *prepared);

/* What to fit with: `method`, or with folds, one that first fits it to each. Its fit_open must be
 * given `&prepared->training` itself, and the models that it finishes with are `method`'s. */
const ev_method *ev_fitting_method(const ev_prepared *prepared);

/* Scores the candidates and makes the request's operating points. Call it before the fit is closed.
 * The members of `origin` (such as sha256 and created_at) join the model's description. An
 * operating point that the held-out rows cannot support becomes a warning, not a lost model.
 * `out` starts as {0}, and is left so on failure. */
bool ev_publish(const ev_prepared *prepared, const ev_fit_result *result, const json_t *origin,
                json_t *warnings, ev_published *out, ev_error *error);

/* Releases all that `finish` handed over, whether it succeeded or not. */
void ev_fit_result_free(const ev_method *method, ev_fit_result *result);

#endif
