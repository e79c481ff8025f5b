/* Turning a column of numbers into ranks. */
#ifndef EVOLVD_FOREST_RANKS_H
#define EVOLVD_FOREST_RANKS_H

#include "learn/forest/settings.h"

static inline uint32_t ev_rank_at(const ev_ranks *ranks, size_t row) {
    return ranks->narrow ? ranks->narrow[row] : ranks->wide[row];
}

/* Gives each different number a bin if `most_bins` allows, and otherwise makes the bins about
 * equally full, going by a sample if the column is very long. `out` starts zeroed, and is to be
 * cleared even after a failure. */
bool ev_rank_numbers(const double *numbers, size_t rows, size_t most_bins, ev_ranks *out,
                     ev_error *error);

void ev_ranks_clear(ev_ranks *ranks);

#endif
