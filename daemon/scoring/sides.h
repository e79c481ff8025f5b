/* The rows on each side of a comparison: the two of a binary problem, or one for each class. */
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
    unsigned count;
    size_t rows[EV_PAIRS_MAX_CLASSES];
    size_t probes[EV_AUC_PROBES]; /* see bins.h; unset unless two sides have rows */
} ev_sides;

/* `class_sides` is as for score_auc. */
bool ev_sides_find(const ev_feature_matrix *matrix, const int8_t *class_sides, ev_sides *sides,
                   ev_error *error);

/* For score_pairs: each class is a side. */
bool ev_sides_of_classes(const ev_feature_matrix *matrix, ev_sides *sides, ev_error *error);

/* Unless two sides have rows, gives every pair of `count` programs 0.5 and returns true. */
bool ev_sides_settle_empty(const ev_sides *sides, double *aucs, size_t count);

/* One program's AUC for each pair of sides. `half_wins` counts 2 for each pair of rows that is in
 * order and 1 for each tie. */
void ev_sides_aucs(const ev_sides *sides, const uint64_t *half_wins, double *aucs);

/* The kernels count rows in 32 bits, and pairs of them in 64. */
bool ev_check_matrix(const ev_feature_matrix *matrix, ev_error *error);
bool ev_check_picks(const ev_feature_matrix *matrix, const size_t *picks, size_t count,
                    ev_error *error);

#ifdef __cplusplus
}
#endif
#endif
