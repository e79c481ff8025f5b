/* The CPU's side of mixture_kernels.h: mixture.c shares out tries and rows, and a kernel passes
 * over some. */
#ifndef EVOLVD_CPU_MIXTURE_H
#define EVOLVD_CPU_MIXTURE_H

#include "cpu/simd.h"
#include "scoring/mixture_cycle.h"

extern const ev_mixture_kernels ev_cpu_mixture_kernels;

/* Adds to `sums`. `first_row` starts a tile. */
typedef void ev_mixture_pass_kernel(const ev_mixture_cycle *cycle, size_t first_row, size_t end_row,
                                    double *sums);
EV_SIMD_DECLARE(ev_mixture_pass_kernel, ev_mixture_pass);

#endif
