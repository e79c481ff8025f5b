#include "learn/sparse_grid/refine.h"

#include "learn/sorting.h"

#include <math.h>
#include <stdlib.h>

enum { FEWEST_ADDED = 16 };

static double merit_of(const ev_grid_problem *problem, const ev_grid_solution *solution,
                       const ev_points *points, size_t point) {
    double squares = 0;
    for (size_t member = 0; member < problem->members; member++) {
        double coefficient = solution->coefficients[member * solution->points + point];
        squares += coefficient * coefficient;
    }
    bool by_volume = problem->settings.refinement == EV_REFINE_VOLUME;
    return ldexp(sqrt(squares), by_volume ? -(int)ev_point_depth(points, point) : 0);
}

bool ev_grid_refine(const ev_grid_problem *problem, const ev_grid_solution *solution,
                    ev_points *points, ev_error *error) {
    size_t count = solution->points;
    ev_keyed_row *merits = EV_NEW(ev_keyed_row, 2 * count, error);
    if (!merits) {
        return false;
    }
    for (size_t point = 0; point < count; point++) {
        merits[point].key = ev_falling_key(merit_of(problem, solution, points, point));
        merits[point].row = point;
    }
    const ev_keyed_row *ranked = ev_sort_by_key(merits, merits + count, count);
    size_t asked = problem->settings.refine_points;
    size_t picks_left = asked ? asked : count;
    size_t grown = asked ? SIZE_MAX : count + ev_max_size(count / 2, FEWEST_ADDED);
    size_t enough = ev_min_size(grown, points->limit);
    bool ok = true;
    for (size_t at = 0; ok && at < count && picks_left > 0 && points->count < enough; at++) {
        size_t newest = 0;
        ok = ev_points_add_children(points, ranked[at].row, &newest, error);
        /* A pick counts if it lacked a child, even one that an earlier pick has now brought in. */
        picks_left -= newest >= count;
    }
    free(merits);
    return ok;
}
