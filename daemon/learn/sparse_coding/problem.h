/* The training rows as the kernels take them, and what a fit needs to know of them. */
#ifndef EVOLVD_SPARSE_CODING_PROBLEM_H
#define EVOLVD_SPARSE_CODING_PROBLEM_H

#include "learn/sparse_coding/learner.h"

/* Starts zeroed. Cells, and all that is fitted to them, are in multiples of `unit`. */
typedef struct ev_coding_problem {
    const ev_training *training;
    ev_coding_settings settings;
    size_t rows;
    double unit;    /* a power of two, so that single precision suits any table */
    float *values;  /* [row * dimensions + dimension]; a missing cell has its column's mean */
    float *weights; /* with a mean of 1 */
    double *means;
    double deviation;   /* the mean of the columns' */
    double mean_square; /* of the cells */
    size_t *holes;      /* the places of missing cells in `values`, ascending */
    size_t hole_count;
} ev_coding_problem;

/* It is to be cleared after a failure too. */
bool ev_coding_problem_open(ev_coding_problem *problem, const ev_training *training,
                            ev_error *error);
void ev_coding_problem_clear(ev_coding_problem *problem);

/* The first hole in this row or a later one, or their count. */
size_t ev_coding_first_hole(const ev_coding_problem *problem, size_t row);

uint64_t ev_coding_device_bytes(const ev_coding_problem *problem);

#endif
