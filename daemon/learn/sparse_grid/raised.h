/* The dimensions in which each of a grid's points is above level 1. There are few, however wide the
 * grid, and a modified basis function is constant in all the others. */
#ifndef EVOLVD_SPARSE_GRID_RAISED_H
#define EVOLVD_SPARSE_GRID_RAISED_H

#include "evolvd/grid_kernels.h"

typedef struct ev_raised {
    size_t *starts;     /* of each point's run, and then the end of the last */
    size_t *dimensions; /* rising within a run */
} ev_raised;

/* `raised` is for ev_raised_free whether this fails or not. */
bool ev_raised_find(const ev_grid *grid, ev_raised *raised, ev_error *error);
void ev_raised_free(ev_raised *raised);

#endif
