/* A tree puts a category's levels in the order of their mean target, and then splits them as
 * numbers. It goes by its own rows alone, so that the others can still measure it. */
#ifndef EVOLVD_FOREST_LEVELS_H
#define EVOLVD_FOREST_LEVELS_H

#include "learn/forest/rows.h"

/* Appends each level's rank to `out`, as a byte, and fills `ranks`, which starts zeroed and is to
 * be cleared even after a failure. A level with too few of the `drawn` rows ranks as missing. With
 * classes, the mean is the share of one class, which `seed` picks. */
bool ev_rank_levels(const ev_forest_rows *rows, size_t column, const ev_tree_row *drawn,
                    size_t count, uint64_t seed, ev_buffer *out, ev_ranks *ranks, ev_error *error);

#endif
