/* The matrix C of a penalty u^T C u on a grid's coefficients. */
#ifndef EVOLVD_SPARSE_GRID_PENALTY_H
#define EVOLVD_SPARSE_GRID_PENALTY_H

#include "learn/sparse_grid/settings.h"

/* The gradient's matrix is stored, and has an entry for every two points whose supports meet. */
enum { EV_GRADIENT_MOST_POINTS = 8192 };

typedef struct ev_penalty_matrix ev_penalty_matrix;

ev_penalty_matrix *ev_penalty_open(ev_grid_penalty penalty, const ev_grid *grid, ev_error *error);
void ev_penalty_close(ev_penalty_matrix *matrix); /* accepts NULL */

double ev_penalty_diagonal(const ev_penalty_matrix *matrix, size_t point);

/* sums += weight C u */
void ev_penalty_add(const ev_penalty_matrix *matrix, double weight, const double *u, double *sums);

#endif
