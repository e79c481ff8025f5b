/* A tree puts a category's levels in the order of their mean target, and then splits them as
 * numbers. It goes by its own rows alone, so that the others can still measure it. */
#ifndef EVOLVD_FOREST_LEVELS_H
#define EVOLVD_FOREST_LEVELS_H

#include "learn/forest/rows.h"

/* Gives each of the column's levels its rank, and `bins` how many ranks there are. A level with too
 * few of the tree's rows ranks as missing. With classes, the mean is the share of one class. */
bool ev_order_levels(const ev_forest_rows *rows, size_t tree, size_t column, const ev_bag *bag,
                     uint8_t *by_level, uint8_t *bins, ev_error *error);

/* Appends those ranks to `out`, and fills in `ranks` for the tree's rows. It starts zeroed, and is
 * to be cleared even after a failure. */
bool ev_rank_levels(const ev_forest_rows *rows, size_t tree, size_t column, const ev_bag *bag,
                    ev_buffer *out, ev_ranks *ranks, ev_error *error);

#endif
