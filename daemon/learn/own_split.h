/* The rows that a learner holds out itself, when the request names no validation rows. */
#ifndef EVOLVD_LEARN_OWN_SPLIT_H
#define EVOLVD_LEARN_OWN_SPLIT_H

#include "evolvd/examples.h"

#define EV_OWN_HELD_OUT_SHARE 0.125

/* Both are NULL until it is made. */
typedef struct ev_own_split {
    ev_examples *fitted;
    ev_examples *held_out; /* it has no rows if the table is too small to spare any */
} ev_own_split;

bool ev_own_split_make(ev_own_split *split, const ev_examples *examples, uint64_t seed,
                       ev_error *error);
void ev_own_split_clear(ev_own_split *split);

#endif
