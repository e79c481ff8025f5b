/* Passes over a problem's rows with one grid, shared among a step's devices and processes. Sums are
 * integers on their way, so they do not depend on who took which rows. */
#ifndef EVOLVD_SPARSE_GRID_PASSES_H
#define EVOLVD_SPARSE_GRID_PASSES_H

#include "learn/shards.h"
#include "learn/sparse_grid/problem.h"

/* Who does a task's passes. The speeds that it measures outlive each grid. */
typedef struct ev_grid_crew {
    const ev_grid_problem *problem;
    const ev_step *step; /* the current one */
    ev_shards products;  /* these are timed apart from the rarer passes */
    ev_shards others;
} ev_grid_crew;

typedef struct ev_grid_passes ev_grid_passes;

/* Sums run over the first `rows` rows. It borrows the crew, and nothing from the grid. */
ev_grid_passes *ev_grid_passes_open(ev_grid_crew *crew, const ev_grid *grid, size_t rows,
                                    ev_error *error);
void ev_grid_passes_close(ev_grid_passes *passes); /* accepts NULL */

double ev_grid_total_weight(const ev_grid_passes *passes);

/* B^T u, for all of the problem's rows. */
bool ev_grid_evaluate(ev_grid_passes *passes, const double *u, double *outputs, ev_error *error);

/* From now on, W is zero for the rows whose outputs are already beyond the member's targets. */
bool ev_grid_drop_sure_rows(ev_grid_passes *passes, size_t member, const double *outputs,
                            ev_error *error);

/* B W y, for the member's targets. */
bool ev_grid_right_side(ev_grid_passes *passes, size_t member, double *sums, ev_error *error);

/* The diagonal of B W B^T, and that matrix times u. */
bool ev_grid_diagonal(ev_grid_passes *passes, double *sums, ev_error *error);
bool ev_grid_product(ev_grid_passes *passes, const double *u, double *sums, ev_error *error);

#endif
