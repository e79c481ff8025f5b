/* The host's dense algebra, by OpenBLAS, which is loaded on first use. Matrices are stored by rows,
 * and a stride is the distance between rows. Any thread may call these, a loop's body too. Large
 * work is shared among the cores in blocks that depend only on the sizes, and so do the results. */
#ifndef EVOLVD_DENSE_H
#define EVOLVD_DENSE_H

#include "evolvd/error.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Summed in order, and without the library. */
static inline double ev_dot(const double *a, const double *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += a[i] * b[i];
    }
    return sum;
}

/* Fails if the library is not installed. Those below call it themselves. */
bool ev_dense_load(ev_error *error);

/* out (rows x columns) = left (rows x depth) times right (depth x columns). A factor that is
 * `transposed` is stored the other way round. A stride of 0 means that rows lie end to end. */
typedef struct ev_product {
    size_t rows, columns, depth;
    bool left_transposed, right_transposed;
    bool add; /* to what `out` holds */
    size_t left_stride, right_stride, out_stride;
} ev_product;

bool ev_multiply_floats(ev_product shape, const float *left, const float *right, float *out,
                        ev_error *error);
bool ev_multiply_doubles(ev_product shape, const double *left, const double *right, double *out,
                         ev_error *error);

/* Replaces the lower triangle of a symmetric size x size matrix, which is all that it reads, with
 * its Cholesky factor. If the matrix is not positive `definite`, the triangle is left spoiled. */
bool ev_cholesky_factor(size_t size, double *matrix, bool *definite, ev_error *error);

/* Replaces `sides`, size x count, with the factored matrix's inverse times it. */
bool ev_cholesky_solve(size_t size, const double *factor, size_t count, double *sides,
                       ev_error *error);

#ifdef __cplusplus
}
#endif
#endif
