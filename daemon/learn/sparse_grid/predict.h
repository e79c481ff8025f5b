/* Evaluating a model with the kernels that fitted it. */
#ifndef EVOLVD_SPARSE_GRID_PREDICT_H
#define EVOLVD_SPARSE_GRID_PREDICT_H

#include "learn/sparse_grid/model.h"

/* Opens a grid for prediction on the CPU, and closes it. */
ev_grid_operator *ev_grid_open_on_cpu(const ev_grid *grid, ev_error *error);
void ev_grid_close_on_cpu(ev_grid_operator *grid);

/* Writes values[function * rows + row] for rows that are already in the unit cube. */
bool ev_grid_model_values_at(const ev_grid_model *model, const ev_grid_matrix *places,
                             double *values, ev_error *error);

/* From such values to rows x outputs numbers. */
void ev_grid_model_decode(const ev_grid_model *model, const double *values, size_t rows,
                          double *outputs);

#endif
