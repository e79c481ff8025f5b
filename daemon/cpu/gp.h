/* The CPU's side of gp_kernels.h: gp.c holds the data and shares out the programs, and the two
 * kernels here score a group of them. */
#ifndef EVOLVD_CPU_GP_H
#define EVOLVD_CPU_GP_H

#include "cpu/interpret.h"
#include "scoring/sides.h"

extern const ev_gp_kernels ev_cpu_gp_kernels;

typedef struct ev_cpu_rows {
    ev_feature_matrix matrix;
    ev_tile tail; /* a padded copy of the rows after the last whole tile */
} ev_cpu_rows;

/* Padding repeats the first row, without its gradient. */
typedef struct ev_cpu_sample {
    float *values; /* values[feature * stride + row] */
    size_t stride;
    size_t rows;
    size_t features;
    uint64_t *gradients; /* gradient * 2^32 + hessian, so that one addition sums both */
} ev_cpu_sample;

typedef struct ev_auc_problem {
    const ev_cpu_rows *rows;
    ev_sides sides;
    ev_auc_method method;
    ev_tile probes;
} ev_auc_problem;

/* Idle threads help a group by taking spans of its rows. */
enum { EV_MOST_GROUP_PROGRAMS = 128, EV_SPAN_ROWS = 8 * EV_TILE_ROWS };

static inline size_t ev_span_count(size_t rows) {
    return (rows + EV_SPAN_ROWS - 1) / EV_SPAN_ROWS;
}

typedef bool ev_auc_kernel(const ev_auc_problem *problem, const ev_program *programs, size_t count,
                           double *aucs, ev_error *error);
EV_SIMD_DECLARE(ev_auc_kernel, ev_cpu_auc);

typedef bool ev_gradient_kernel(const ev_cpu_sample *sample, ev_program program,
                                ev_gradient_histogram *histogram, ev_error *error);
EV_SIMD_DECLARE(ev_gradient_kernel, ev_cpu_gradients);

#endif
