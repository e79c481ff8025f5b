/* The CPU's side of grid_kernels.h: grid.c shares out blocks of rows, and a kernel does one. */
#ifndef EVOLVD_CPU_GRID_H
#define EVOLVD_CPU_GRID_H

#include "cpu/simd.h"
#include "scoring/grid_pass.h"

extern const ev_grid_kernels ev_cpu_grid_kernels;

enum { EV_GRID_TILE_ROWS = 32 }; /* the rows that walk the subspaces together */

/* One thread's view of a pass. */
typedef struct ev_grid_work {
    const ev_grid_plan *plan;
    const ev_grid_pass *pass;
    const void *coefficients; /* by slot, in the plan's precision */
    uint64_t *sums;           /* by slot; the thread's own, which wrap around */
    void *trail;              /* for each subspace, a tile's slots and values */
} ev_grid_work;

typedef void ev_grid_block_kernel(const ev_grid_work *work, size_t block);
EV_SIMD_DECLARE(ev_grid_block_kernel, ev_grid_block_single);
EV_SIMD_DECLARE(ev_grid_block_kernel, ev_grid_block_double);

#endif
