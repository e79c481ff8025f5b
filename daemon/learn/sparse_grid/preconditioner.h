/* An approximate inverse of a grid's system, T D^-1 T^T, made from its diagonal alone.
 *
 * A basis function overlaps its parents, and the overlaps multiply over the dimensions, which the
 * diagonal by itself does nothing about. T takes from each function part of its projection on its
 * parent, one dimension after another. D is the square root of the diagonal: dividing by all of it
 * would spread out the many eigenvalues that the penalty alone holds together. */
#ifndef EVOLVD_SPARSE_GRID_PRECONDITIONER_H
#define EVOLVD_SPARSE_GRID_PRECONDITIONER_H

#include "learn/sparse_grid/points.h"

typedef struct ev_preconditioner ev_preconditioner;

/* `grid` is a prefix of `points`. Neither is borrowed. */
ev_preconditioner *ev_preconditioner_open(const ev_points *points, const ev_grid *grid,
                                          ev_error *error);
void ev_preconditioner_close(ev_preconditioner *preconditioner); /* accepts NULL */

/* Before use: takes the diagonals of B W B^T and of the whole system. */
void ev_preconditioner_set(ev_preconditioner *preconditioner, const double *of_rows,
                           const double *of_system);

/* In place. */
void ev_precondition(const ev_preconditioner *preconditioner, double *residual);

#endif
