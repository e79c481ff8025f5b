/* Products with a sparse grid's matrix B, where B[point][row] is the point's basis function at the
 * row, and W holds the rows' weights. See docs/performance.md. */
#ifndef EVOLVD_GRID_KERNELS_H
#define EVOLVD_GRID_KERNELS_H

#include "evolvd/device.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    EV_GRID_BLOCK_ROWS = 256,
    EV_GRID_MAX_LEVEL = 24, /* a float tells no finer cells apart */
};

typedef enum ev_grid_basis { EV_GRID_LINEAR, EV_GRID_MODIFIED } ev_grid_basis;
typedef enum ev_grid_precision { EV_GRID_SINGLE, EV_GRID_DOUBLE } ev_grid_precision;
typedef enum ev_grid_method { EV_GRID_AUTO, EV_GRID_STREAMING, EV_GRID_SUBSPACE } ev_grid_method;

/* Distinct points in any order, at least one, with all of their parents. */
typedef struct ev_grid {
    ev_grid_basis basis;
    size_t dimensions, points;
    const uint8_t *levels;   /* [point * dimensions + dimension], from 1 */
    const uint32_t *indices; /* likewise; odd, and below 2^level */
} ev_grid;

typedef struct ev_grid_matrix {
    size_t dimensions, rows;
    const float *values; /* [dimension * stride + row], cut to [0, 1]; NaN counts as 0 */
    size_t stride;
    const float *weights; /* not negative; NULL for ones */
} ev_grid_matrix;

/* `first` is a multiple of EV_GRID_BLOCK_ROWS. Arrays by row are indexed from row 0, whatever the
 * range, and only the range's part is touched. */
typedef struct ev_grid_range {
    size_t first, count;
} ev_grid_range;

typedef struct ev_grid_rows ev_grid_rows;
typedef struct ev_grid_operator ev_grid_operator;

/* Sums over rows are written to `sums`, one for each point, as integers: the sum times `scale`.
 * On one kind of device, those of ranges add up to the same bits as those of their union. */
typedef struct ev_grid_kernels {
    /* Copies the matrix. Any number of threads may use the result at once. */
    ev_grid_rows *(*rows_open)(ev_stream *stream, const ev_grid_matrix *matrix, ev_error *error);
    void (*rows_close)(ev_grid_rows *rows); /* from any thread; accepts NULL */

    /* Borrows nothing from the grid. It serves any rows of its device with as many dimensions, on
     * any number of threads at once. EV_GRID_AUTO chooses by shape and precision alone. */
    ev_grid_operator *(*grid_open)(ev_stream *stream, const ev_grid *grid, ev_grid_method method,
                                   ev_grid_precision precision, ev_error *error);
    void (*grid_close)(ev_grid_operator *grid); /* from any thread; accepts NULL */
    ev_grid_method (*method_of)(const ev_grid_operator *grid);

    /* outputs = B^T u */
    bool (*evaluate)(ev_stream *stream, const ev_grid_operator *grid, const ev_grid_rows *rows,
                     ev_grid_range range, const double *u, double *outputs, ev_error *error);

    /* B v, without the weights. No sum exceeds ev_grid_peak times the sum of |v|. */
    bool (*transposed)(ev_stream *stream, const ev_grid_operator *grid, const ev_grid_rows *rows,
                       ev_grid_range range, const double *v, double scale, int64_t *sums,
                       ev_error *error);

    /* The diagonal of B W B^T. No sum exceeds the total weight times ev_grid_peak squared. */
    bool (*diagonal)(ev_stream *stream, const ev_grid_operator *grid, const ev_grid_rows *rows,
                     ev_grid_range range, double scale, int64_t *sums, ev_error *error);

    /* B W B^T u. For u of all ones, no sum exceeds the diagonal's bound times the number of points.
     * No entry of the matrix is negative, so the largest of those sums, times the largest |u|, is a
     * much tighter bound for every other u: find it once for each grid. */
    bool (*product)(ev_stream *stream, const ev_grid_operator *grid, const ev_grid_rows *rows,
                    ev_grid_range range, const double *u, double scale, int64_t *sums,
                    ev_error *error);
} ev_grid_kernels;

const ev_grid_kernels *ev_grid_kernels_for(const ev_device *device);

/* The most that any of the grid's basis functions can be. */
double ev_grid_peak(const ev_grid *grid);

/* The scale, a power of two, for sums whose magnitudes over all the rows are at most `bound`. It
 * leaves a factor of two to spare. */
double ev_grid_scale(double bound);

/* Fills `order` with the rows' numbers along a space-filling curve. The subspace kernels are much
 * faster on a matrix laid out in this order, because neighbouring rows then share their points. */
bool ev_grid_order_rows(const ev_grid_matrix *matrix, size_t *order, ev_error *error);

#ifdef __cplusplus
}
#endif
#endif
