/* Missing training cells are hidden variables. Every few iterations they are drawn anew, from what
 * the model expects given the rest of their rows, plus its noise. */
#ifndef EVOLVD_SPARSE_CODING_HOLES_H
#define EVOLVD_SPARSE_CODING_HOLES_H

#include "learn/sparse_coding/run.h"

static inline bool ev_coding_refills(const ev_coding_run *run) {
    return run->at.iteration % 3 == 2;
}

/* Replaces the missing cells of these rows in `values`, on every process of the team. */
bool ev_coding_refill(const ev_coding_run *run, const ev_coding_problem *problem,
                      const ev_step *step, ev_coding_range range, float *values, ev_error *error);

#endif
