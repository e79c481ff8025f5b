/* The line search of a Newton step on the squared hinge. Without it, the steps can go in circles.
 */
#ifndef EVOLVD_SPARSE_GRID_HINGE_H
#define EVOLVD_SPARSE_GRID_HINGE_H

#include "learn/sparse_grid/problem.h"

/* A step from one set of coefficients to another. */
typedef struct ev_hinge_step {
    size_t member, rows;
    const double *from, *to;                 /* each row's output */
    double penalty_slope, penalty_curvature; /* of half the penalty, at the start */
} ev_hinge_step;

/* The share of the step, from 0 to 1, that leaves the least penalised loss. */
double ev_hinge_step_length(const ev_grid_problem *problem, const ev_hinge_step *step);

#endif
