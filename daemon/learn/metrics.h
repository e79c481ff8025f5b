/* How good a model's outputs are. Every figure is weighted by the rows' weights. */
#ifndef EVOLVD_LEARN_METRICS_H
#define EVOLVD_LEARN_METRICS_H

#include "evolvd/learner.h"
#include "learn/roc.h"

/* Outputs beside the right answers; everything is borrowed. */
typedef struct ev_scored_rows {
    size_t rows;
    size_t class_count;    /* 0 for regression */
    const double *outputs; /* rows x classes of probabilities, or one number for each row */
    const int32_t *labels; /* below 0 for a class that the model does not have */
    const double *targets;
    const double *weights;    /* NULL when all rows weigh 1 */
    const int32_t *decisions; /* the classes predicted; NULL for the likeliest */
} ev_scored_rows;

ev_scored_rows ev_scored_examples(const ev_signature *signature, const ev_examples *examples,
                                  const double *outputs);

static inline double ev_scored_weight(const ev_scored_rows *scored, size_t row) {
    return scored->weights ? scored->weights[row] : 1.0;
}

/* Turns finite scores into probabilities in place, without overflow, and returns the logarithm of
 * the sum of their exponentials. */
double ev_softmax(double *scores, size_t count);

/* The index of the largest value; of several, the first. */
size_t ev_likeliest(const double *values, size_t count);

/* Each is NaN without rows. An unknown class is always wrong, and is left out of the log loss,
 * which takes no probability to be under 1e-15. */
double ev_accuracy(const ev_scored_rows *scored);
double ev_log_loss(const ev_scored_rows *scored);
double ev_rmse(const ev_scored_rows *scored);
double ev_r2(const ev_scored_rows *scored);

/* A new object with every metric of the task; one that the rows do not define is null. */
json_t *ev_metrics(const ev_scored_rows *scored, ev_error *error);

/* {ece, points[{from, to, predicted, observed, weight}]} over ten equal bins of one class's
 * probability, or with EV_LIKELIEST_CLASS, of each row's largest. Empty bins are left out. */
#define EV_LIKELIEST_CLASS SIZE_MAX
json_t *ev_calibration(const ev_scored_rows *scored, size_t class_index, ev_error *error);

/* The ROC curve of one class's probability against all other rows. */
bool ev_class_roc(const ev_scored_rows *scored, size_t class_index, ev_roc *roc, ev_error *error);

/* [true][predicted], with whole amounts as integers. */
json_t *ev_confusion_to_json(const double *confusion, size_t class_count, ev_error *error);

#endif
