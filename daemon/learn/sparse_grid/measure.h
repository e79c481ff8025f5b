/* How well a solution does on the fitted rows and on the held-out ones. */
#ifndef EVOLVD_SPARSE_GRID_MEASURE_H
#define EVOLVD_SPARSE_GRID_MEASURE_H

#include "learn/sparse_grid/model.h"
#include "learn/sparse_grid/trial.h"

/* Sets the solution's loss: the mean squared error of the held-out rows, or of the fitted ones if
 * there are none. A classifier's outputs are first cut to [-1, 1], so being sure costs nothing. */
bool ev_grid_measure(ev_grid_crew *crew, const ev_points *points, ev_grid_solution *solution,
                     ev_grid_step *figures, ev_error *error);

#endif
