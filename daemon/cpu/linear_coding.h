/* The CPU's E-steps for linear sparse coding. */
#ifndef EVOLVD_CPU_LINEAR_CODING_H
#define EVOLVD_CPU_LINEAR_CODING_H

#include "cpu/simd.h"
#include "scoring/coding_plan.h"

extern const ev_coding_kernels ev_cpu_linear_coding_kernels;

enum {
    EV_CODING_BLOCK_ROWS = 256,
    /* Not a power of two, at which a tile's products would all fall in a few sets of the cache. */
    EV_CODING_BLOCK_STRIDE = EV_CODING_BLOCK_ROWS + EV_MAX_LANES,
};

/* Up to EV_CODING_BLOCK_ROWS rows, packed. Arrays that are not wanted are NULL. */
typedef struct ev_coding_block {
    size_t rows;
    bool choose, expect;
    bool share_factors;
    const float *cells; /* only if some are missing */
    float *products;    /* [cause * EV_CODING_BLOCK_STRIDE + row], aligned for any vector */
    float *weights;
    uint64_t *keys;
    uint16_t *chosen;
    ev_coding_state *states;
    float *evidence, *codes, *activity;
    double *sums; /* added to: `active`, and the lower half of `second` */
    float *work;  /* ev_coding_block_work floats, aligned likewise, that start as zeros */
} ev_coding_block;

static inline size_t ev_coding_block_work(const ev_coding_plan *plan) {
    return EV_MAX_LANES * (ev_coding_work_count(plan) + ev_coding_table_count(plan) +
                           plan->factor_count + 3 * (size_t)plan->causes);
}

typedef void ev_coding_block_kernel(const ev_coding_plan *plan, const ev_coding_block *block);
EV_SIMD_DECLARE(ev_coding_block_kernel, ev_code_block);

#endif
