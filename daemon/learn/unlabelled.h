/* Measuring a model that has no target: its metrics are the means of some of its outputs. */
#ifndef EVOLVD_LEARN_UNLABELLED_H
#define EVOLVD_LEARN_UNLABELLED_H

#include "evolvd/training.h"

/* Adds them to `metrics`. Rows whose weight is zero do not count. */
bool ev_add_mean_outputs(const ev_model *model, const ev_examples *examples, const double *outputs,
                         json_t *metrics, ev_error *error);

/* Gives a new model's description its `classes` and `metrics`. */
bool ev_describe_unlabelled(const ev_prepared *prepared, const ev_model *model, ev_error *error);

#endif
