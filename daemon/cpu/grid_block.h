/* One block of rows in a pass, by either method, in the precision that grid_vector.h was given. */
#ifndef EVOLVD_CPU_GRID_BLOCK_H
#define EVOLVD_CPU_GRID_BLOCK_H

#include "cpu/grid_streaming.h"
#include "cpu/grid_subspace.h"
#include "evolvd/memory.h"

/* Takes the outputs of `count` rows from `first` on. Either hands them to the caller, or replaces
 * them with the amounts that those rows give to the sums, which is nothing past the range. */
static void use_outputs(const ev_grid_pass *pass, const float *weights, size_t first, size_t count,
                        real *values) {
    size_t end = pass->range.first + pass->range.count;
    for (size_t at = 0; at < count; at++) {
        if (first + at >= end) {
            values[at] = 0;
        } else if (pass->outputs) {
            pass->outputs[first + at] = values[at];
        } else if (pass->v) {
            values[at] = (real)(pass->v[first + at] * pass->scale);
        } else {
            values[at] = (real)(pass->scale * weights[at] * (pass->u ? values[at] : 1));
        }
    }
}

static void run_block(const ev_grid_work *work, size_t block) {
    const ev_grid_pass *pass = work->pass;
    size_t dimensions = work->plan->dimensions;
    const float *columns = pass->rows->blocks + block * ev_grid_block_floats(dimensions);
    const float *weights = columns + dimensions * EV_GRID_BLOCK_ROWS;
    size_t first = block * EV_GRID_BLOCK_ROWS;
    bool squared = !pass->u && !pass->v;
    alignas(reals) real values[EV_GRID_BLOCK_ROWS] = {0};
    unsigned before = ev_flush_subnormals();
    if (work->plan->method == EV_GRID_STREAMING) {
        if (pass->u) {
            stream_outputs(work, columns, values);
        }
        use_outputs(pass, weights, first, EV_GRID_BLOCK_ROWS, values);
        if (pass->sums) {
            stream_sums(work, columns, values, squared);
        }
    } else {
        size_t rows =
            ev_min_size(EV_GRID_BLOCK_ROWS, pass->range.first + pass->range.count - first);
        for (size_t row = 0; row < rows; row += EV_GRID_TILE_ROWS) {
            size_t length = walk_tile(work, columns + row, values);
            use_outputs(pass, weights + row, first + row, EV_GRID_TILE_ROWS, values);
            if (pass->sums) {
                add_along_trail(work, length, values, squared);
            }
        }
    }
    ev_restore_subnormals(before);
}

#endif
