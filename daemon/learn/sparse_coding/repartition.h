/* Brings rows with the same candidates together, so that they share their states' factors. */
#ifndef EVOLVD_SPARSE_CODING_REPARTITION_H
#define EVOLVD_SPARSE_CODING_REPARTITION_H

#include "evolvd/coding_kernels.h"

/* Starts zeroed. */
typedef struct ev_row_groups {
    size_t count;
    size_t *rows;  /* group by group */
    size_t *costs; /* of the rows before each, and then of all; a group's first row costs more */
} ev_row_groups;

/* Groups the rows from `first` on by chosen[row * candidates + i]. */
bool ev_group_rows(ev_row_groups *groups, const uint16_t *chosen, size_t candidates, size_t first,
                   size_t count, ev_error *error);
void ev_row_groups_clear(ev_row_groups *groups);

/* The rows whose costs begin in this part of the whole. Equal parts are then equal work, and split
 * the groups that are too large for one. */
ev_coding_range ev_row_groups_part(const ev_row_groups *groups, size_t first_cost, size_t cost);

#endif
