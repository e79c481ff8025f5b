/* Multinomial logistic regression with a ridge penalty, by L-BFGS, one iteration at a time. The
 * result does not depend on the number of threads, or on where the fit was saved and resumed. */
#ifndef EVOLVD_LEARN_LOGISTIC_H
#define EVOLVD_LEARN_LOGISTIC_H

#include "evolvd/memory.h"

/* Labelled rows of inputs between -1 and 1; everything is borrowed. */
typedef struct ev_dense_rows {
    size_t rows; /* 1 or more */
    size_t inputs;
    size_t classes;
    const float *values; /* [input * rows + row] */
    const int32_t *labels;
    const double *weights;
} ev_dense_rows;

typedef struct ev_logistic ev_logistic;

/* Minimises the summed log loss, with weights scaled to a mean of 1, plus ridge / 2 times the
 * squared coefficients. It copies the values; the labels and weights must outlive it. `saved` is
 * empty, or what ev_logistic_save wrote for the same problem. */
ev_logistic *ev_logistic_open(const ev_dense_rows *rows, double ridge, ev_bytes saved,
                              ev_error *error);

/* `*fraction` is an estimate of the work done, and 1 exactly when no iteration is left. */
bool ev_logistic_iterate(ev_logistic *fit, double *fraction, ev_error *error);

/* Writes an intercept for each class, and coefficients[input * classes + class]. */
void ev_logistic_read(const ev_logistic *fit, double *intercepts, double *coefficients);

void ev_logistic_save(const ev_logistic *fit, ev_buffer *out);
void ev_logistic_close(ev_logistic *fit);

#endif
