/* Curves and operating points, made from a model's outputs on rows whose answers are known. Every
 * result has `rows_used`: {source, rows, optimistic}. Any thread may call these. */
#ifndef EVOLVD_DECISIONS_H
#define EVOLVD_DECISIONS_H

#include "evolvd/model.h"

typedef struct ev_scores ev_scores;

/* EV_ERR_INVALID if the model has none. All that follows is for one that has. */
bool ev_require_target(const ev_model *model, ev_error *error);

/* EV_ERR_INVALID if a model's scores or curves are empty, as an imported one's may be. */
bool ev_require_held_out(ev_bytes blob, ev_error *error);

/* The model's held-out rows, from the blob that was published with it. */
ev_scores *ev_scores_load(const ev_model *model, ev_bytes bytes, ev_error *error);

/* The rows of another table, which must have the target. `dataset` is its id, for `rows_used`. */
ev_scores *ev_scores_of_table(const ev_model *model, const ev_source *source, const char *dataset,
                              ev_error *error);
void ev_scores_free(ev_scores *scores);

typedef enum ev_curve_kind {
    EV_CURVE_ROC,              /* {positive, auc, points[{threshold, fpr, tpr}]} */
    EV_CURVE_PRECISION_RECALL, /* {positive, average_precision, points[{threshold, precision,
                                  recall}]} */
    EV_CURVE_CALIBRATION, /* {positive, ece, points[{from, to, predicted, observed, weight}]} */
} ev_curve_kind;

/* Appends the JSON text {rows_used, curves[]}, with one curve for each class. `max_points` thins
 * each curve; 0 keeps every point. EV_ERR_INVALID for a regression model, here and below. */
bool ev_curves_write(const ev_model *model, const ev_scores *scores, ev_curve_kind kind,
                     size_t max_points, ev_buffer *out, ev_error *error);

/* The same for the ROC curves of the binary subproblems on another table. Those on the held-out
 * rows are published with the model. */
bool ev_subproblem_curves_write(const ev_model *model, const ev_source *source, const char *dataset,
                                ev_buffer *out, ev_error *error);

/* Checks `body` and returns the operating point: what was asked, the threshold and its figures.
 * Store it whole, under its `name`; prediction takes it back. A `dataset` in the body is allowed,
 * and it is the caller who chooses `scores` by it. */
json_t *ev_operating_point_make(const ev_signature *signature, const ev_scores *scores,
                                const json_t *body, ev_error *error);

#endif
