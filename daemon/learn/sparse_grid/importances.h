/* How much each column moves a sparse grid's outputs. */
#ifndef EVOLVD_SPARSE_GRID_IMPORTANCES_H
#define EVOLVD_SPARSE_GRID_IMPORTANCES_H

#include "learn/sparse_grid/model.h"

/* Sets each column's share of the mean absolute change in the outputs when a sample of the rows
 * swap that column's cells among themselves. */
bool ev_grid_measure_importances(ev_grid_model *model, const ev_table *table, ev_error *error);

#endif
