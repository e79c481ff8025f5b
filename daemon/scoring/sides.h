/* The rows on each side of a binary problem. */
#ifndef EVOLVD_SCORING_SIDES_H
#define EVOLVD_SCORING_SIDES_H

#include "scoring/bins.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { EV_NEGATIVE, EV_POSITIVE, EV_SIDES };

/* Consecutive rows on one side. */
typedef struct ev_row_run {
    size_t first;
    size_t end;
    unsigned side;
} ev_row_run;

typedef struct ev_sides {
    ev_row_run *runs; /* in order of row; released with free() */
    size_t run_count;
    size_t rows[EV_SIDES];
    size_t probes[EV_AUC_PROBES]; /* see bins.h; unset if a side is empty */
} ev_sides;

/* `class_sides` is as for score_auc. */
bool ev_sides_find(const ev_feature_matrix *matrix, const int8_t *class_sides, ev_sides *sides,
                   ev_error *error);

/* If a side is empty, gives every program 0.5 and returns true. */
bool ev_sides_settle_empty(const ev_sides *sides, double *aucs, size_t count);

/* `half_wins` counts 2 for each pair of rows that is in order and 1 for each tie. */
static inline double ev_sides_auc(const ev_sides *sides, uint64_t half_wins) {
    return (double)half_wins /
           (2 * (double)sides->rows[EV_NEGATIVE] * (double)sides->rows[EV_POSITIVE]);
}

/* The kernels count rows in 32 bits, and pairs of them in 64. */
bool ev_check_matrix(const ev_feature_matrix *matrix, ev_error *error);
bool ev_check_picks(const ev_feature_matrix *matrix, const size_t *picks, size_t count,
                    ev_error *error);

#ifdef __cplusplus
}
#endif
#endif
