/* Trees compare small integers: each cell's rank, which is its bin's place in the column. */
#ifndef EVOLVD_FOREST_RANKS_H
#define EVOLVD_FOREST_RANKS_H

#include "learn/forest/settings.h"

typedef struct ev_ranks {
    uint32_t bins;   /* also the rank of a missing cell */
    uint8_t *narrow; /* one per row, if `bins` fits a byte ... */
    uint32_t *wide;  /* ... and otherwise this */
    double *centres; /* of each bin; NULL for a category, whose bins are evenly spaced */
    double *cuts;    /* a bin holds the numbers up to its cut; the last has none */
} ev_ranks;

static inline uint32_t ev_rank_at(const ev_ranks *ranks, size_t row) {
    return ranks->narrow ? ranks->narrow[row] : ranks->wide[row];
}

/* Gives each different number a bin if `most_bins` allows, and otherwise makes the bins about
 * equally full. `out` starts zeroed, and is to be cleared even after a failure. */
bool ev_rank_numbers(const double *numbers, size_t rows, size_t most_bins, ev_ranks *out,
                     ev_error *error);

void ev_ranks_clear(ev_ranks *ranks);

/* The last bin on the left of a point that lies `share` of the way from the bin `low` to the higher
 * bin `high`. It is below `high`. */
uint32_t ev_cut_between(const ev_ranks *ranks, uint32_t low, uint32_t high, double share);

#endif
