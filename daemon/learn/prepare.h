/* The steps of ev_prepare that each fold of a cross-validation repeats on its own rows. */
#ifndef EVOLVD_LEARN_PREPARE_H
#define EVOLVD_LEARN_PREPARE_H

#include "evolvd/training.h"

/* Far from the small indices from which learners derive their own seeds. */
enum { EV_TEST_STREAM = 0x7e570000, EV_VALIDATION_STREAM, EV_FOLD_STREAM };

/* Moves a share of `examples` to the result. */
ev_examples *ev_split_off(ev_examples *examples, double share, uint64_t seed, ev_error *error);

/* Sets `*weights` to a new array if the request has a `class_weight`; it is freed even on failure.
 */
bool ev_weigh_classes(const ev_prepared *prepared, const ev_examples *examples, double **weights,
                      ev_error *error);

#endif
