/* How large a problem's grid starts, and how large it may grow. */
#ifndef EVOLVD_SPARSE_GRID_SIZE_H
#define EVOLVD_SPARSE_GRID_SIZE_H

#include "learn/sparse_grid/problem.h"

/* Settles `level` and `max_points`, or refuses a grid that is over the budget or the memory. */
bool ev_grid_settle_size(ev_grid_problem *problem, ev_error *error);

/* The most that the fit keeps on a device. */
uint64_t ev_grid_device_bytes(const ev_grid_problem *problem);

#endif
