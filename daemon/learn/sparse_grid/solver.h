/* Preconditioned conjugate gradients for (B W B^T + lambda M C) u = B W y, where M is the total
 * weight. */
#ifndef EVOLVD_SPARSE_GRID_SOLVER_H
#define EVOLVD_SPARSE_GRID_SOLVER_H

#include "learn/sparse_grid/passes.h"
#include "learn/sparse_grid/points.h"

/* The matrix. It holds nothing that must be saved. */
typedef struct ev_grid_system ev_grid_system;

/* For the first `count` points and the first `rows` rows. */
ev_grid_system *ev_grid_system_open(ev_grid_crew *crew, const ev_points *points, size_t count,
                                    size_t rows, double lambda, ev_error *error);
void ev_grid_system_close(ev_grid_system *system); /* accepts NULL */

/* The squared hinge needs this before each solve: near u, it is the squared error of those rows
 * that u leaves short of their targets. */
bool ev_grid_system_focus(ev_grid_system *system, size_t member, const double *u, ev_error *error);

/* And this after it: moves the same u towards the solve's result, as far as that pays. */
bool ev_grid_system_approach(ev_grid_system *system, size_t member, const double *goal, double *u,
                             ev_error *error);

/* One member's solution on its way. It starts zeroed. */
typedef struct ev_grid_solve {
    struct {
        size_t points; /* 0 before it has begun */
        size_t iterations;
        double goal;      /* for the residual's squared norm */
        double alignment; /* of the residual with its preconditioned self */
        double remaining; /* the residual's squared norm */
    } at;
    double *u; /* then the residual, the direction and the right-hand side, in one block */
} ev_grid_solve;

/* `start` may be NULL for zeros. */
bool ev_grid_solve_begin(ev_grid_solve *solve, ev_grid_system *system, size_t member,
                         const double *start, ev_error *error);
bool ev_grid_solve_iterate(ev_grid_solve *solve, ev_grid_system *system, ev_error *error);

static inline bool ev_grid_solve_converged(const ev_grid_solve *solve) {
    return solve->at.remaining <= solve->at.goal;
}

void ev_grid_solve_save(const ev_grid_solve *solve, ev_buffer *out);
bool ev_grid_solve_load(ev_grid_solve *solve, ev_bytes *saved, ev_error *error);
void ev_grid_solve_clear(ev_grid_solve *solve);

#endif
