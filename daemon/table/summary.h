/* The statistics of a column of numbers. They do not depend on the number of threads. */
#ifndef EVOLVD_TABLE_SUMMARY_H
#define EVOLVD_TABLE_SUMMARY_H

#include "evolvd/memory.h"

enum { EV_MOST_BINS = 20, EV_QUANTILE_COUNT = 5 };

extern const double ev_quantile_shares[EV_QUANTILE_COUNT];

/* `least` is above `most` if no number is present. */
typedef struct ev_range {
    double least, most;
} ev_range;

ev_range ev_range_of(const double *numbers, size_t rows);

/* Only `range` means anything if `present` is 0. */
typedef struct ev_summary {
    ev_range range;
    size_t present;
    bool whole;
    size_t distinct;
    bool distinct_estimated;
    double mean;
    double deviation; /* with n - 1; 0 for a single number */
    double quantiles[EV_QUANTILE_COUNT];
    size_t stride; /* the quantiles are of one present number in each this many */
    size_t bin_count;
    double edges[EV_MOST_BINS + 1]; /* a bin has its lower edge, and the last also its upper */
    size_t counts[EV_MOST_BINS];
} ev_summary;

bool ev_summarise(const double *numbers, size_t rows, ev_summary *out, ev_error *error);

#endif
