/* Fitting the axes of one column. Each function appends ev_axis items, which `axes` then owns. */
#ifndef EVOLVD_SPARSE_GRID_AXES_H
#define EVOLVD_SPARSE_GRID_AXES_H

#include "learn/sparse_grid/scaling.h"

bool ev_add_number_axes(const ev_table *table, size_t column, ev_scaling_kind kind, ev_buffer *axes,
                        ev_error *error);
bool ev_add_level_axes(const ev_signature *signature, const ev_examples *examples, size_t column,
                       ev_buffer *axes, ev_error *error);

/* Copies the axis's arrays. */
bool ev_add_axis(ev_buffer *axes, ev_axis axis, ev_error *error);

#endif
