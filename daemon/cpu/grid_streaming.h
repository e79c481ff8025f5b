/* The streaming kernel: every point at every row of a block, without branches. */
#ifndef EVOLVD_CPU_GRID_STREAMING_H
#define EVOLVD_CPU_GRID_STREAMING_H

#include "cpu/grid_vector.h"

/* The batch's functions, without their lifts, at the WIDTH rows that begin at `columns`. */
EV_INLINE void batch_values(const ev_grid_batches *batches, size_t batch, const float *columns,
                            reals *values) {
    for (int member = 0; member < EV_GRID_BATCH; member++) {
        values[member] = splat(1);
    }
    for (uint32_t at = batches->starts[batch]; at < batches->starts[batch + 1]; at++) {
        const ev_grid_factor *factor = &batches->factors[at];
        reals x = load_column(columns + (size_t)factor->dimension * EV_GRID_BLOCK_ROWS);
        for (int member = 0; member < EV_GRID_BATCH; member++) {
            reals distance = magnitude(x * factor->scales[member] - factor->centres[member]);
            values[member] *= 1 - lesser(distance, splat(1));
        }
    }
}

static void stream_outputs(const ev_grid_work *work, const float *columns, real *outputs) {
    const ev_grid_batches *batches = &work->plan->batches;
    for (size_t batch = 0; batch < batches->count; batch++) {
        const real *coefficients = (const real *)work->coefficients + batch * EV_GRID_BATCH;
        for (size_t row = 0; row < EV_GRID_BLOCK_ROWS; row += WIDTH) {
            reals values[EV_GRID_BATCH];
            batch_values(batches, batch, columns + row, values);
            reals total = *(reals *)(outputs + row);
            for (int member = 0; member < EV_GRID_BATCH; member++) {
                total += values[member] * coefficients[member];
            }
            *(reals *)(outputs + row) = total;
        }
    }
}

static void stream_sums(const ev_grid_work *work, const float *columns, const real *amounts,
                        bool squared) {
    const ev_grid_batches *batches = &work->plan->batches;
    for (size_t batch = 0; batch < batches->count; batch++) {
        alignas(reals) real partial[EV_GRID_BATCH][EV_MAX_LANES] = {{0}};
        for (size_t row = 0; row < EV_GRID_BLOCK_ROWS; row += WIDTH) {
            reals values[EV_GRID_BATCH];
            batch_values(batches, batch, columns + row, values);
            reals amount = *(const reals *)(amounts + row);
            for (int member = 0; member < EV_GRID_BATCH; member++) {
                reals value = squared ? values[member] * values[member] : values[member];
                *(reals *)(partial[member] + row % EV_MAX_LANES) += value * amount;
            }
        }
        for (size_t member = 0; member < EV_GRID_BATCH; member++) {
            size_t slot = batch * EV_GRID_BATCH + member;
            real total = 0;
            for (int lane = 0; lane < EV_MAX_LANES; lane++) {
                total += partial[member][lane];
            }
            real lift = batches->lifts[slot];
            work->sums[slot] += to_fixed(total * (squared ? lift * lift : lift));
        }
    }
}

#endif
