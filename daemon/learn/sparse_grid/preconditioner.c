#include "learn/sparse_grid/preconditioner.h"

#include <math.h>
#include <stdlib.h>

/* Over evenly spread rows, a function's inner product with its parent is 3/4 of its own squared
 * norm, or 5/4 where both extrapolate to one edge. Uneven rows do better with less than all. */
static const double usual_overlap = 0.75 * 0.7;
static const double edge_overlap = 1.25 * 0.7;

/* Uneven rows can make the estimate of a correlation exceed 1. */
static const double most_correlation = 0.9;

typedef struct projection {
    uint32_t child, parent;
    float overlap, share;
} projection;

struct ev_preconditioner {
    size_t points, count;
    projection *projections;  /* by dimension, and then by child */
    double *inverse_diagonal; /* of D */
};

static double overlap_of(const ev_grid *grid, size_t cell) {
    unsigned level = grid->levels[cell];
    bool at_edge = grid->indices[cell] == 1 || grid->indices[cell] + 1 == 1U << level;
    return grid->basis == EV_GRID_MODIFIED && level > 2 && at_edge ? edge_overlap : usual_overlap;
}

static bool link_parents(ev_preconditioner *made, const ev_points *points, const ev_grid *grid,
                         size_t dimension, ev_error *error) {
    uint32_t *parents = ev_points_parents(points, grid->points, dimension, error);
    for (uint32_t child = 0; parents && child < grid->points; child++) {
        if (parents[child] != child) {
            float overlap = (float)overlap_of(grid, child * grid->dimensions + dimension);
            made->projections[made->count++] = (projection){child, parents[child], overlap, 0};
        }
    }
    bool ok = parents != NULL;
    free(parents);
    return ok;
}

ev_preconditioner *ev_preconditioner_open(const ev_points *points, const ev_grid *grid,
                                          ev_error *error) {
    ev_preconditioner *made = EV_NEW(ev_preconditioner, 1, error);
    if (!made) {
        return NULL;
    }
    size_t with_parents = 0;
    for (size_t cell = 0; cell < grid->points * grid->dimensions; cell++) {
        with_parents += grid->levels[cell] > 1;
    }
    *made = (ev_preconditioner){.points = grid->points,
                                .projections = EV_NEW(projection, with_parents, error),
                                .inverse_diagonal = EV_NEW(double, grid->points, error)};
    bool ok = made->projections && made->inverse_diagonal;
    for (size_t dimension = 0; ok && dimension < grid->dimensions; dimension++) {
        ok = link_parents(made, points, grid, dimension, error);
    }
    if (!ok) {
        ev_preconditioner_close(made);
        return NULL;
    }
    return made;
}

void ev_preconditioner_close(ev_preconditioner *preconditioner) {
    if (preconditioner) {
        free(preconditioner->projections);
        free(preconditioner->inverse_diagonal);
        free(preconditioner);
    }
}

void ev_preconditioner_set(ev_preconditioner *preconditioner, const double *of_rows,
                           const double *of_system) {
    double *inverse = preconditioner->inverse_diagonal;
    /* Without a penalty, a point that no row touches stays where it is. */
    for (size_t point = 0; point < preconditioner->points; point++) {
        inverse[point] = of_system[point] > 1e-100 ? 1 / sqrt(of_system[point]) : 0;
    }
    for (size_t at = 0; at < preconditioner->count; at++) {
        projection *own = &preconditioner->projections[at];
        double ratio = inverse[own->parent] * inverse[own->child];
        double correlation = fmin(own->overlap * of_rows[own->child] * ratio, most_correlation);
        own->share = (float)(correlation * of_system[own->child] * ratio);
    }
}

/* Parents come before their children, so each loop reads values that it has not yet changed in that
 * dimension. */
void ev_precondition(const ev_preconditioner *preconditioner, double *residual) {
    const projection *projections = preconditioner->projections;
    for (size_t at = preconditioner->count; at-- > 0;) {
        residual[projections[at].child] -= projections[at].share * residual[projections[at].parent];
    }
    for (size_t point = 0; point < preconditioner->points; point++) {
        residual[point] *= preconditioner->inverse_diagonal[point];
    }
    for (size_t at = 0; at < preconditioner->count; at++) {
        residual[projections[at].parent] -= projections[at].share * residual[projections[at].child];
    }
}
