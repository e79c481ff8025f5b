/* A grid's points in batches, for streaming. Points that vary in the same dimensions are put
 * together, and a batch leaves out the dimensions in which all of its functions are 1. */
#include "scoring/grid_plan.h"

#include "evolvd/memory.h"

#include <stdlib.h>

static bool varies(const ev_grid *grid, size_t point, size_t dimension) {
    return grid->basis == EV_GRID_LINEAR || grid->levels[point * grid->dimensions + dimension] > 1;
}

static int compare_points(const void *left, const void *right, void *context) {
    const ev_grid *grid = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    for (size_t dimension = 0; dimension < grid->dimensions; dimension++) {
        int order = varies(grid, a, dimension) - varies(grid, b, dimension);
        if (order != 0) {
            return order;
        }
    }
    return (a > b) - (a < b);
}

/* Returns whether any of the points varies in the factor's dimension. */
static bool fill_factor(const ev_grid *grid, const uint32_t *points, size_t count,
                        ev_grid_factor *factor, float *lifts) {
    bool needed = false;
    for (size_t member = 0; member < count; member++) {
        if (!varies(grid, points[member], factor->dimension)) {
            continue;
        }
        size_t cell = points[member] * grid->dimensions + factor->dimension;
        uint32_t scale = 1U << grid->levels[cell];
        uint32_t centre = grid->indices[cell];
        if (grid->basis == EV_GRID_MODIFIED && (centre == 1 || centre == scale - 1)) {
            scale /= 2;
            centre = centre == 1 ? 0 : scale;
            lifts[member] *= 2;
        }
        factor->scales[member] = (float)scale;
        factor->centres[member] = (float)centre;
        needed = true;
    }
    return needed;
}

static bool fill_batches(const ev_grid *grid, const uint32_t *order, ev_grid_batches *batches,
                         ev_error *error) {
    ev_buffer factors = {0};
    uint32_t total = 0;
    for (size_t batch = 0; batch < batches->count; batch++) {
        size_t first = batch * EV_GRID_BATCH;
        size_t count = ev_min_size(EV_GRID_BATCH, grid->points - first);
        for (size_t member = 0; member < count; member++) {
            batches->lifts[first + member] = 1;
        }
        for (uint32_t dimension = 0; dimension < grid->dimensions; dimension++) {
            ev_grid_factor factor = {.dimension = dimension};
            /* Kernels count on a first factor, which the root alone would not have. */
            if (fill_factor(grid, order + first, count, &factor, batches->lifts + first) ||
                grid->points == 1) {
                EV_BUFFER_PUT(&factors, factor);
                total++;
            }
        }
        batches->starts[batch + 1] = total;
    }
    batches->factors = (ev_grid_factor *)factors.data;
    return ev_buffer_check(&factors, error);
}

bool ev_grid_plan_batches(const ev_grid *grid, ev_grid_plan *plan, ev_error *error) {
    ev_grid_batches *batches = &plan->batches;
    batches->count = (grid->points + EV_GRID_BATCH - 1) / EV_GRID_BATCH;
    plan->slots = batches->count * EV_GRID_BATCH;
    plan->slot_of = EV_NEW(uint32_t, plan->slots, error);
    batches->starts = EV_NEW(uint32_t, batches->count + 1, error);
    batches->lifts = EV_NEW(float, plan->slots, error);
    uint32_t *order = EV_NEW(uint32_t, plan->slots, error);
    bool ok = plan->slot_of && batches->starts && batches->lifts && order;
    if (ok) {
        for (uint32_t slot = 0; slot < plan->slots; slot++) {
            order[slot] = slot;
        }
        qsort_r(order, grid->points, sizeof *order, compare_points, (void *)grid);
        for (uint32_t slot = 0; slot < plan->slots; slot++) {
            plan->slot_of[order[slot]] = slot;
        }
        ok = fill_batches(grid, order, batches, error);
    }
    free(order);
    return ok;
}
