/* Choosing the points to add to a grid. */
#ifndef EVOLVD_SPARSE_GRID_REFINE_H
#define EVOLVD_SPARSE_GRID_REFINE_H

#include "learn/sparse_grid/trial.h"

/* Adds children to `points`, all of which `solution` is for. */
bool ev_grid_refine(const ev_grid_problem *problem, const ev_grid_solution *solution,
                    ev_points *points, ev_error *error);

#endif
