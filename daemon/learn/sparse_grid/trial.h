/* One fit of every member, on one grid and with one lambda, an iteration at a time.
 *
 * The grid is solved as a whole, or by the combination technique as components: full grids that
 * are subsets of it, whose solutions add up with binomial weights. The squared hinge takes several
 * short solves for each member, which are the steps of Newton's method. */
#ifndef EVOLVD_SPARSE_GRID_TRIAL_H
#define EVOLVD_SPARSE_GRID_TRIAL_H

#include "learn/sparse_grid/points.h"
#include "learn/sparse_grid/solver.h"

/* Coefficients for a prefix of the points. It starts zeroed. */
typedef struct ev_grid_solution {
    size_t points;
    double lambda;
    double loss;          /* on the rows that choose */
    double *coefficients; /* [member * points + point] */
} ev_grid_solution;

/* Replaces `copy`, giving it `points` points, of which the new ones are zero. */
bool ev_grid_solution_copy(const ev_grid_solution *solution, size_t members, size_t points,
                           ev_grid_solution *copy, ev_error *error);
void ev_grid_solution_save(const ev_grid_solution *solution, size_t members, ev_buffer *out);
bool ev_grid_solution_load(ev_grid_solution *solution, size_t members, ev_bytes *saved,
                           ev_error *error);

/* It starts zeroed. */
typedef struct ev_grid_trial {
    ev_grid_solution solution;
    struct {
        size_t rows;
        size_t component; /* the first point of its finest subspace */
        size_t member;
        size_t spent;                 /* by the member's earlier solves */
        size_t iterations, cut_short; /* in all; the solves that the limit on iterations ended */
    } at;
    ev_grid_solve solve;
    ev_grid_system *system; /* these two are the component's, and are not saved */
    size_t *subset;
} ev_grid_trial;

/* Fits the first `rows` rows on the first `points` points, starting from `start`. */
bool ev_grid_trial_begin(ev_grid_trial *trial, const ev_grid_problem *problem,
                         const ev_grid_solution *start, size_t points, size_t rows, double lambda,
                         ev_error *error);

/* Makes a few passes over the rows at most. */
bool ev_grid_trial_advance(ev_grid_trial *trial, ev_grid_crew *crew, const ev_points *points,
                           ev_error *error);

static inline bool ev_grid_trial_is_done(const ev_grid_trial *trial) {
    return trial->at.component == trial->solution.points;
}

double ev_grid_trial_fraction(const ev_grid_trial *trial, const ev_grid_problem *problem);

void ev_grid_trial_save(const ev_grid_trial *trial, size_t members, ev_buffer *out);
bool ev_grid_trial_load(ev_grid_trial *trial, const ev_grid_problem *problem, ev_bytes *saved,
                        ev_error *error);
void ev_grid_trial_clear(ev_grid_trial *trial);

#endif
