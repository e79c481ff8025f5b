/* Checking a grid, and choosing its kernel. */
#include "scoring/grid_plan.h"

#include "evolvd/memory.h"

#include <math.h>
#include <stdlib.h>

/* In single precision, a step of the walk costs about as much as streaming this many factors. In
 * double precision, streaming is slower for any grid. */
enum { FACTORS_PER_SUBSPACE = 4 };

static size_t raised_levels(const ev_grid *grid, size_t point) {
    size_t raised = 0;
    for (size_t dimension = 0; dimension < grid->dimensions; dimension++) {
        raised += grid->levels[point * grid->dimensions + dimension] > 1;
    }
    return raised;
}

static bool check_grid(const ev_grid *grid, ev_error *error) {
    if (grid->points == 0 || grid->dimensions == 0 || grid->dimensions > UINT16_MAX ||
        grid->points > INT32_MAX / 4 / grid->dimensions) {
        return EV_FAIL(error, EV_ERR_INVALID, "a grid cannot have %zu points in %zu dimensions",
                       grid->points, grid->dimensions);
    }
    for (size_t at = 0; at < grid->points * grid->dimensions; at++) {
        unsigned level = grid->levels[at];
        uint32_t index = grid->indices[at];
        if (level > EV_GRID_MAX_LEVEL || index % 2 == 0 || index >> level != 0) {
            return EV_FAIL(error, EV_ERR_INVALID, "a grid point cannot have level %u and index %u",
                           level, index);
        }
    }
    return true;
}

static bool streams_faster(const ev_grid *grid, const ev_grid_plan *plan) {
    size_t factors = 0;
    size_t limit = plan->precision == EV_GRID_SINGLE ? FACTORS_PER_SUBSPACE * plan->tree.count : 0;
    for (size_t point = 0; point < grid->points && factors < limit; point++) {
        factors += grid->basis == EV_GRID_LINEAR ? grid->dimensions : raised_levels(grid, point);
    }
    return factors < limit;
}

bool ev_grid_plan_make(const ev_grid *grid, ev_grid_method method, ev_grid_precision precision,
                       ev_grid_plan *plan, ev_error *error) {
    const ev_grid_plan empty = {.method = EV_GRID_SUBSPACE,
                                .precision = precision,
                                .basis = grid->basis,
                                .dimensions = grid->dimensions,
                                .points = grid->points};
    *plan = empty;
    if (!check_grid(grid, error) || !ev_grid_plan_tree(grid, plan, error)) {
        return false;
    }
    if (method == EV_GRID_SUBSPACE || (method == EV_GRID_AUTO && !streams_faster(grid, plan))) {
        return true;
    }
    ev_grid_plan_free(plan);
    *plan = empty;
    plan->method = EV_GRID_STREAMING;
    return ev_grid_plan_batches(grid, plan, error);
}

void ev_grid_plan_free(ev_grid_plan *plan) {
    free(plan->slot_of);
    free(plan->batches.starts);
    free(plan->batches.factors);
    free(plan->batches.lifts);
    free(plan->tree.subspaces);
    free(plan->tree.children);
}

double ev_grid_peak(const ev_grid *grid) {
    size_t most = 0;
    for (size_t point = 0; grid->basis == EV_GRID_MODIFIED && point < grid->points; point++) {
        most = ev_max_size(most, raised_levels(grid, point));
    }
    return ldexp(1, (int)most);
}

double ev_grid_scale(double bound) {
    int exponent = 0;
    (void)frexp(fmin(fmax(bound, 1e-200), 1e200), &exponent);
    return ldexp(1, 62 - exponent);
}
