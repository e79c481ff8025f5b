/* The M-steps, and the row cut that goes with a truncated Bernoulli prior. */
#ifndef EVOLVD_SPARSE_CODING_UPDATE_H
#define EVOLVD_SPARSE_CODING_UPDATE_H

#include "learn/sparse_coding/run.h"

/* From an E-step's sums. */
bool ev_coding_update(ev_coding_run *run, const ev_coding_problem *problem, const double *sums,
                      ev_error *error);

/* The evidence under which a row is left out of the run's next sums; it may be minus infinity. */
bool ev_coding_find_cut(const ev_coding_run *run, const ev_coding_problem *problem,
                        const double *evidence, double *cut, ev_error *error);

#endif
