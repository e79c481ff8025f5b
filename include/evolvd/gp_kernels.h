/* The kernels that score programs, with one implementation for each kind of device.
 *
 * On a given device, a program's result depends only on that program and the rows: not on the other
 * programs in the call, the stream or the number of threads. An output that is not a number counts
 * as the lowest; whether min and max pass such an operand on depends on the device. A malformed
 * program or sample is EV_ERR_INTERNAL. Arguments are borrowed for the call unless a comment says
 * otherwise. */
#ifndef EVOLVD_GP_KERNELS_H
#define EVOLVD_GP_KERNELS_H

#include "evolvd/device.h"
#include "evolvd/program.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Finite features, column by column. Rows are sorted by class and, within one, in random order, so
 * that evenly spaced rows are a fair sample. Rows without classes are one class. */
typedef struct ev_feature_matrix {
    const float *values; /* values[feature * rows + row] */
    size_t rows;
    size_t features;
    const size_t *class_starts; /* class_count + 1 entries; a class may be empty */
    size_t class_count;
} ev_feature_matrix;

/* A matrix on one device. All of that device's streams may read it at once. */
typedef struct ev_gp_rows ev_gp_rows;

/* Some of those rows with their gradients, used by one stream of that device at a time. */
typedef struct ev_gp_sample ev_gp_sample;

typedef enum ev_auc_method {
    EV_AUC_FINE,  /* fine histograms over a range that outliers do not move; ties count half */
    EV_AUC_PAPER, /* 11 even thresholds from the smallest output to the largest */
} ev_auc_method;

enum { EV_PAIRS_MAX_CLASSES = 64 };

/* The pairs among so many classes. That of classes i > j is number ev_pair_count(i) + j. */
static inline size_t ev_pair_count(size_t classes) {
    return classes * (classes - 1) / 2;
}

enum { EV_GRADIENT_BINS = 32, EV_SAMPLE_MAX_ROWS = 16384 };

/* In fixed point, so that sums do not depend on their order. Over a sample, the hessians are not
 * negative, and they and the gradients' magnitudes each add up to less than 2^31. */
typedef struct ev_gradient {
    int32_t gradient;
    int32_t hessian;
} ev_gradient;

/* Even bins of a program's output from `low` to `high`, the end bins taking what lies beyond. The
 * range is the mean give or take three standard deviations, cut to the outputs' own range. If the
 * output is constant or anywhere not finite, everything is zero. */
typedef struct ev_gradient_histogram {
    float low;
    float high;
    ev_gradient bins[EV_GRADIENT_BINS];
} ev_gradient_histogram;

typedef struct ev_gp_kernels {
    /* The matrix and what it points to must outlive the result, which may borrow them. */
    ev_gp_rows *(*rows_open)(ev_stream *stream, const ev_feature_matrix *matrix, ev_error *error);
    /* Any thread may close rows or a sample. Accepts NULL. */
    void (*rows_close)(ev_gp_rows *rows);

    /* Each program's AUC for the classes whose side is 1 against those whose side is -1, leaving
     * out those whose side is 0. It is 0.5 for a constant output or an empty side. */
    bool (*score_auc)(ev_stream *stream, const ev_gp_rows *rows, const int8_t *sides,
                      ev_auc_method method, const ev_program *programs, size_t count, double *aucs,
                      ev_error *error);

    /* From one evaluation, each program's AUC for every class against every earlier one, which is
     * ev_pair_count numbers a program. All classes share the program's bins or thresholds. The rows
     * have 2 to EV_PAIRS_MAX_CLASSES classes. */
    bool (*score_pairs)(ev_stream *stream, const ev_gp_rows *rows, ev_auc_method method,
                        const ev_program *programs, size_t count, double *aucs, ev_error *error);

    /* 1 to EV_SAMPLE_MAX_ROWS rows, with one gradient each. `rows` must outlive the sample. */
    ev_gp_sample *(*sample_open)(ev_stream *stream, const ev_gp_rows *rows, const size_t *picks,
                                 const ev_gradient *gradients, size_t count, ev_error *error);
    void (*sample_close)(ev_gp_sample *sample);

    bool (*score_gradients)(ev_stream *stream, ev_gp_sample *sample, const ev_program *programs,
                            size_t count, ev_gradient_histogram *histograms, ev_error *error);
} ev_gp_kernels;

const ev_gp_kernels *ev_gp_kernels_for(const ev_device *device);

#ifdef __cplusplus
}
#endif
#endif
