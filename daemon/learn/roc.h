/* Exact ROC curves for rules of the form `score >= threshold`, and the choice of a threshold. */
#ifndef EVOLVD_LEARN_ROC_H
#define EVOLVD_LEARN_ROC_H

#include "evolvd/memory.h"

/* A two-sided view of labelled rows; everything is borrowed. */
typedef struct ev_binary_rows {
    size_t rows;
    const double *scores; /* a NaN counts as the lowest score */
    size_t stride;        /* from one row's score to the next; 0 means 1 */
    const int32_t *labels;
    const int8_t *sides;   /* by label: 1, -1, or 0 to leave it out; a label below 0 is negative */
    const double *weights; /* NULL when all rows weigh 1 */
} ev_binary_rows;

typedef struct ev_roc_point {
    double threshold; /* INFINITY for the point that accepts nothing */
    double fp, tp;    /* the weight of the negative and of the positive rows accepted */
} ev_roc_point;

/* The point that accepts nothing, then one for each distinct score, highest first. */
typedef struct ev_roc {
    ev_roc_point *points;
    size_t count;
    double negatives, positives; /* total weights */
} ev_roc;

bool ev_roc_make(const ev_binary_rows *rows, ev_roc *roc, ev_error *error);
void ev_roc_free(ev_roc *roc);

/* Ties count half. Each is NaN if a side that it needs has no rows. */
double ev_roc_auc(const ev_roc *roc);
double ev_roc_average_precision(const ev_roc *roc);

/* The area alone, and 0.5 if a side has no rows. */
bool ev_auc(const ev_binary_rows *rows, double *auc, ev_error *error);

typedef struct ev_costs {
    double false_positive, false_negative;
    double prior; /* of the positive side; NaN for its observed share */
} ev_costs;

/* (1 - prior) * cost_fp * FPR + prior * cost_fn * FNR. A side with no rows adds nothing. */
double ev_roc_risk(const ev_roc *roc, size_t point, ev_costs costs);

/* The index of the point of least risk; of several, the one that accepts least. */
size_t ev_roc_least_risk(const ev_roc *roc, ev_costs costs);

/* Keeps at most `max_points` (2 or more) of the points: both ends, then the corners of the convex
 * hull, which hold the least risk for any costs, then others evenly along the curve. With
 * `keep_hull`, every corner stays even if they are more. */
bool ev_roc_thin(ev_roc *roc, size_t max_points, bool keep_hull, ev_error *error);

#endif
