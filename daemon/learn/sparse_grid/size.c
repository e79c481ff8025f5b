#include "learn/sparse_grid/size.h"

#include "evolvd/headroom.h"
#include "learn/sparse_grid/penalty.h"
#include "learn/sparse_grid/points.h"

#include <math.h>
#include <stdio.h>

enum {
    USUAL_MOST_POINTS = 250000,
    USUAL_MOST_CELLS = 10000000, /* points times the dimensions and members */
    MOST_DIMENSIONS = 4096,
    MOST_LINEAR_DIMENSIONS = 32, /* a hat in each leaves about 1e-14 of a function */
    USUAL_MOST_FIRST_POINTS = 6000,
    USUAL_HIGHEST_LEVEL = 6,
    ROWS_PER_FIRST_POINT = 32,
    ROWS_PER_POINT = 4,
};

/* With fewer points than level 2 has, a fit would never see the later columns. */
static size_t widest_budget(const ev_grid_problem *problem) {
    size_t dimensions = problem->scaling->dimensions;
    size_t by_cells = ev_max_size(USUAL_MOST_CELLS / (dimensions + problem->members),
                                  (size_t)ev_regular_size(dimensions, 2));
    return problem->settings.penalty == EV_PENALTY_GRADIENT
               ? EV_GRADIENT_MOST_POINTS
               : ev_min_size(USUAL_MOST_POINTS, by_cells);
}

static size_t highest_level(size_t dimensions, size_t points) {
    size_t level = 1;
    while (level < EV_GRID_MAX_LEVEL && ev_regular_size(dimensions, level + 1) <= (double)points) {
        level++;
    }
    return level;
}

/* Level 1 is a constant, so level 2 is taken however few the rows. */
static size_t usual_level(const ev_grid_problem *problem, size_t budget) {
    size_t dimensions = problem->scaling->dimensions;
    size_t rows_per_point =
        problem->settings.refinements > 0 ? ROWS_PER_FIRST_POINT : ROWS_PER_POINT;
    size_t level = highest_level(
        dimensions, ev_min_size(USUAL_MOST_FIRST_POINTS, problem->fitted_rows / rows_per_point));
    level = ev_min_size(level, USUAL_HIGHEST_LEVEL);
    return ev_min_size(ev_max_size(level, 2), highest_level(dimensions, budget));
}

static bool refuse_level(const ev_grid_problem *problem, size_t budget, ev_error *error) {
    size_t dimensions = problem->scaling->dimensions;
    size_t level = problem->settings.level;
    size_t lower = highest_level(dimensions, budget);
    (void)EV_FAIL_FIELD(error, "params.level",
                        "a grid of level %zu in %zu dimensions has %.15g points, and the limit is "
                        "%zu",
                        level, dimensions, ev_regular_size(dimensions, level), budget);
    double size = ev_regular_size(dimensions, level);
    bool gradient = problem->settings.penalty == EV_PENALTY_GRADIENT;
    ev_error_hint(error,
                  "start from level %zu (%.0f points) and let it refine, or ignore columns%s",
                  lower, ev_regular_size(dimensions, lower),
                  size > EV_GRID_MOST_POINTS                   ? ""
                  : gradient && size > EV_GRADIENT_MOST_POINTS ? ", or use the identity penalty"
                                                               : ", or raise params.max_points");
    return false;
}

/* A point's place in the kernels' plan, and its coefficient and sum there. */
static uint64_t planned_bytes(const ev_grid_problem *problem) {
    return 48 + 10 * (uint64_t)problem->scaling->dimensions;
}

uint64_t ev_grid_device_bytes(const ev_grid_problem *problem) {
    size_t copies = problem->settings.loss == EV_GRID_SQUARED ? 1 : 2;
    uint64_t row_bytes =
        copies * (problem->scaling->dimensions + 1) * sizeof(float) + sizeof(double);
    return problem->rows * row_bytes + problem->settings.max_points * planned_bytes(problem);
}

/* The three sets of coefficients and their checkpoint, the solver's vectors, and the points. */
static bool check_room(const ev_grid_problem *problem, ev_error *error) {
    const ev_grid_settings *settings = &problem->settings;
    uint64_t points = settings->max_points;
    uint64_t bytes = ev_grid_device_bytes(problem) + problem->rows * 5 * sizeof(double) +
                     points * (6 * problem->members + 10) * sizeof(double) +
                     points * planned_bytes(problem);
    if (settings->penalty == EV_PENALTY_GRADIENT) {
        bytes += points * points / 2 * (sizeof(double) + sizeof(uint32_t));
    }
    char what[96];
    (void)snprintf(what, sizeof what, "a grid of up to %zu points in %zu dimensions",
                   settings->max_points, problem->scaling->dimensions);
    return ev_headroom_check(bytes, what, "lower params.max_points or params.level", error);
}

bool ev_grid_settle_size(ev_grid_problem *problem, ev_error *error) {
    ev_grid_settings *settings = &problem->settings;
    size_t dimensions = problem->scaling->dimensions;
    if (dimensions > MOST_DIMENSIONS) {
        ev_error_set(error, EV_ERR_TOO_LARGE,
                     "the columns make %zu dimensions, and a sparse grid takes at most %d",
                     dimensions, MOST_DIMENSIONS);
        ev_error_hint(error, "ignore columns, or use the forest learner");
        return false;
    }
    if (settings->basis == EV_GRID_LINEAR && dimensions > MOST_LINEAR_DIMENSIONS) {
        (void)EV_FAIL_FIELD(error, "params.basis",
                            "the columns make %zu dimensions, and in over %d the linear basis is "
                            "all but zero at every row",
                            dimensions, MOST_LINEAR_DIMENSIONS);
        ev_error_hint(error, "use the modified basis, or ignore columns");
        return false;
    }
    size_t budget = settings->max_points ? settings->max_points : widest_budget(problem);
    settings->level = settings->level ? settings->level : usual_level(problem, budget);
    double start = ev_regular_size(dimensions, settings->level);
    if (start > (double)budget) {
        return refuse_level(problem, budget, error);
    }
    if (settings->refinements == 0) {
        budget = (size_t)start;
    } else if (!settings->max_points && settings->refinements == SIZE_MAX) {
        /* Without held-out rows, nothing else would end the refinement. */
        size_t by_rows =
            problem->held_out ? 2 * problem->fitted_rows : problem->fitted_rows / ROWS_PER_POINT;
        budget = ev_max_size((size_t)start, ev_min_size(budget, by_rows));
    }
    settings->max_points = budget;
    return check_room(problem, error);
}
