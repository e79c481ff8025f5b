/* Parameter expansion, for Laplace and Cauchy codes. Where the noise is low, the codes follow the
 * dictionary so closely that EM hardly turns or scales it. So codes are sampled for some rows, and
 * the causes are mixed to make those codes look more like the prior. */
#ifndef EVOLVD_SPARSE_CODING_EXPANSION_H
#define EVOLVD_SPARSE_CODING_EXPANSION_H

#include "learn/sparse_coding/run.h"

/* After an M-step, on every process of the team. It fades as annealing ends. */
bool ev_coding_expand(ev_coding_run *run, const ev_coding_problem *problem, const float *values,
                      const ev_step *step, ev_error *error);

#endif
