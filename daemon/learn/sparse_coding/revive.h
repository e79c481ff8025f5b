/* Moves the causes that do nothing, or what another does, to where the model is worst. */
#ifndef EVOLVD_SPARSE_CODING_REVIVE_H
#define EVOLVD_SPARSE_CODING_REVIVE_H

#include "learn/sparse_coding/expectation.h"

/* After an M-step. It acts only every few iterations, and leaves the last ones alone. */
bool ev_coding_revive(ev_coding_run *run, const ev_expectation *done, ev_error *error);

#endif
