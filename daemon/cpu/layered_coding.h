/* The CPU's E-steps for maximum and occlusion. */
#ifndef EVOLVD_CPU_LAYERED_CODING_H
#define EVOLVD_CPU_LAYERED_CODING_H

#include "cpu/simd.h"
#include "scoring/layered_plan.h"

extern const ev_coding_kernels ev_cpu_layered_coding_kernels;

typedef struct ev_layered_part {
    const ev_layered_plan *plan;
    const float *values;        /* the matrix's */
    const ev_coding_pass *pass; /* its evidence and sums are added to */
    uint16_t *chosen;           /* for a pass that only chooses */
    float *work;                /* ev_layered_work floats, aligned for any vector */
} ev_layered_part;

static inline size_t ev_layered_work(const ev_layered_plan *plan) {
    return EV_MAX_LANES * ((2 + (size_t)plan->base.candidates) * plan->base.dimensions +
                           3 * (size_t)plan->base.causes + 4 * (size_t)plan->state_count);
}

typedef void ev_layered_kernel(const ev_layered_part *part);
EV_SIMD_DECLARE(ev_layered_kernel, ev_code_layers);

#endif
