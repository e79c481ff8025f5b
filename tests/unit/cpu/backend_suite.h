/* Runs the same tests on each level of the CPU and on the first GPU. A test begins with
 * `backend_or_skip()`; on a backend that this machine lacks, it shows as skipped. */
#ifndef EVOLVD_TESTS_BACKEND_SUITE_H
#define EVOLVD_TESTS_BACKEND_SUITE_H

#include "check.h"
#include "workload.h"

typedef struct backend {
    ev_device device;
    ev_stream stream;
    const ev_gp_kernels *kernels;
} backend;

backend *backend_or_skip(void);

/* Returns the number of failures. */
int run_on_every_backend(const struct CMUnitTest *tests, size_t count);

/* Each opens, scores and closes. Results start poisoned, and are released with free(). */
double *aucs_of(backend *on, const labelled_rows *rows, const int8_t *sides, ev_auc_method method,
                const population *programs);
ev_gradient_histogram *histograms_of(backend *on, const labelled_rows *rows,
                                     const drawn_sample *sample, const population *programs);

/* `count` random programs of 1 to 40 nodes, with room for a few more. */
population mixed_population(size_t count, size_t features);

#endif
