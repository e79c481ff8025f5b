/* What the folds of a cross-validation measured. Results are new references. */
#ifndef EVOLVD_LEARN_FOLD_METRICS_H
#define EVOLVD_LEARN_FOLD_METRICS_H

#include "learn/folds.h"

/* Scores the fit's model on the fold's own rows. */
json_t *ev_fold_measure(const ev_prepared *prepared, const ev_fold *fold,
                        const ev_fit_result *fitted, ev_error *error);

/* {split, rows, mean, std, folds}, from an array of the above. */
json_t *ev_folds_summarise(const ev_prepared *prepared, json_t *measured, ev_error *error);

#endif
