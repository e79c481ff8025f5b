/* The folds of a cross-validation: which rows each scores, and what its fit is given. */
#ifndef EVOLVD_LEARN_FOLDS_H
#define EVOLVD_LEARN_FOLDS_H

#include "evolvd/training.h"

enum { EV_MAX_FOLDS = 100, EV_NEVER_SCORED = UINT8_MAX };

struct ev_folds {
    size_t count;
    uint8_t *marks;    /* each row's fold, or EV_NEVER_SCORED */
    ev_examples *rows; /* a copy, if validation rows are to leave the job's examples; or NULL */
};

/* Refuses a request whose folds could not be filled, or kept apart, given these usable rows. */
bool ev_folds_check(const json_t *request, const ev_examples *examples, const uint8_t *unusable,
                    ev_error *error);

/* Sets `folds` if the request asks for any: after the test rows have left `examples`, and before
 * the validation rows do. */
bool ev_folds_deal(ev_prepared *prepared, json_t *warnings, ev_error *error);
void ev_folds_free(ev_folds *folds);

/* What a job of the same request would have, with the fold as its test rows. Starts as {0}, and may
 * be closed in any state. */
typedef struct ev_fold {
    ev_training training;
    ev_examples *examples, *validation, *scored;
    double *class_weights;
} ev_fold;

bool ev_fold_open(const ev_prepared *prepared, size_t index, ev_fold *fold, ev_error *error);
void ev_fold_close(ev_fold *fold);

#endif
