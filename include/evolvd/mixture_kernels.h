/* Expectation-maximisation of a mixture of classes, as AutoClass does it, on one device.
 *
 * A try is a set of classes, each held as its sufficient statistics. A cycle turns those into
 * coefficients, passes once over the rows to find their memberships and sum the next statistics,
 * and scores the result. Memberships are never stored. On one kind of device, a try's course
 * depends on nothing but the try and the rows. */
#ifndef EVOLVD_MIXTURE_KERNELS_H
#define EVOLVD_MIXTURE_KERNELS_H

#include "evolvd/any_device.h"
#include "evolvd/device.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { EV_MIXTURE_TILE_ROWS = 128, EV_MIXTURE_MOST_CLASSES = 100 };

/* Columns come in this order. */
typedef enum ev_mixture_kind {
    EV_MIXTURE_NORMAL,
    EV_MIXTURE_GAPPED, /* a normal whose cells may be NaN */
    EV_MIXTURE_LEVELS,
    EV_MIXTURE_BLOCK, /* correlated normals */
    EV_MIXTURE_KINDS
} ev_mixture_kind;

/* See scoring/mixture_terms.h. */
typedef struct ev_normal_prior {
    double log_error;
    double least_variance, most_variance;
    double spread;      /* the variance of the prior on a class's mean */
    double constant;    /* the part of the marginal that no class changes */
    double known_share; /* of the table's cells; 1 if none can be missing */
} ev_normal_prior;

/* A class's statistics are sums over its rows: of 1, and then for each term
 *   a normal   1, x and x^2, over the known cells
 *   levels     1 for each level
 *   a block    each x_i, then the lower triangle of x_i x_j */
typedef struct ev_mixture_term {
    ev_mixture_kind kind;
    uint32_t size;         /* its levels, or a block's columns */
    ev_normal_prior prior; /* of either kind of normal */
    /* Where its parts start; see ev_mixture_lay_out. */
    uint32_t column, statistic, coefficient, whitener;
} ev_mixture_term;

typedef union ev_mixture_cell {
    float real; /* its column has mean 0 and range 1 */
    uint32_t level;
} ev_mixture_cell;

/* The terms and the rows. It borrows its arrays. */
typedef struct ev_mixture {
    const ev_mixture_term *terms;
    uint32_t term_count;
    const double *errors; /* of measurement, by column; blocks use them */
    /* [tile][column][row], with the rows' weights as one more column. The last tile is filled up
     * with zeros. */
    const ev_mixture_cell *cells;
    size_t rows;
    double weight; /* of all rows; 3 or more */
    /* From ev_mixture_lay_out. */
    uint32_t kind_ends[EV_MIXTURE_KINDS]; /* among the terms */
    uint32_t columns, statistics, coefficients, whiteners;
} ev_mixture;

/* The head of a block of ev_mixture_try_bytes, which holds no pointers. After it come each class's
 * statistics, and then a number for each that follows its convergence. */
typedef struct ev_mixture_try {
    double score, log_likelihood;
    double bar;    /* it gives up once it is rising too slowly to reach this score; or -infinity */
    uint32_t room; /* the classes that it started with */
    uint32_t classes; /* that are left; each weighs more than 2.1 */
    uint32_t cycles, most_cycles;
    uint32_t calm_cycles; /* in a row */
    uint32_t done;
} ev_mixture_try;

EV_ANY_DEVICE size_t ev_mixture_try_bytes(const ev_mixture *mixture, size_t room) {
    return sizeof(ev_mixture_try) + room * ((size_t)mixture->statistics + 1) * sizeof(double);
}

EV_ANY_DEVICE double *ev_mixture_class(const ev_mixture *mixture, const ev_mixture_try *attempt,
                                       size_t index) {
    return (double *)(attempt + 1) + index * mixture->statistics;
}

EV_ANY_DEVICE size_t ev_mixture_tiles(size_t rows) {
    return (rows + EV_MIXTURE_TILE_ROWS - 1) / EV_MIXTURE_TILE_ROWS;
}

EV_ANY_DEVICE size_t ev_mixture_cell_count(const ev_mixture *mixture) {
    return ev_mixture_tiles(mixture->rows) * EV_MIXTURE_TILE_ROWS * (mixture->columns + 1);
}

/* The place of a cell among the mixture's. */
EV_ANY_DEVICE size_t ev_mixture_place(const ev_mixture *mixture, size_t row, size_t column) {
    size_t tile = row / EV_MIXTURE_TILE_ROWS;
    return (tile * (mixture->columns + 1) + column) * EV_MIXTURE_TILE_ROWS +
           row % EV_MIXTURE_TILE_ROWS;
}

/* Given each term's kind, size and prior, fills in the rest of them and of `mixture`'s layout. */
void ev_mixture_lay_out(ev_mixture *mixture, ev_mixture_term *terms, size_t count);

/* A mixture on a device. Any number of streams may use it at once. */
typedef struct ev_mixture_rows ev_mixture_rows;

typedef struct ev_mixture_kernels {
    /* `mixture` must outlive the result. */
    ev_mixture_rows *(*rows_open)(ev_stream *stream, const ev_mixture *mixture, ev_error *error);
    void (*rows_close)(ev_mixture_rows *rows); /* from any thread */

    /* Takes each try through `cycles` more cycles over all rows, or until it is done. */
    bool (*advance)(ev_stream *stream, const ev_mixture_rows *rows, ev_mixture_try *const *tries,
                    size_t count, size_t cycles, ev_error *error);

    /* The middle of one cycle, for a share of the rows that starts a tile, and ends one or the
     * table. `sums` gets ev_mixture_sum_count numbers for each try in turn. Once those of all
     * shares are added up, ev_mixture_end_cycle does the rest. No try may be done. */
    bool (*pass)(ev_stream *stream, const ev_mixture_rows *rows, size_t first_row, size_t row_count,
                 ev_mixture_try *const *tries, size_t count, double *sums, ev_error *error);
} ev_mixture_kernels;

const ev_mixture_kernels *ev_mixture_kernels_for(const ev_device *device);

size_t ev_mixture_sum_count(const ev_mixture *mixture, const ev_mixture_try *attempt);
bool ev_mixture_end_cycle(const ev_mixture *mixture, ev_mixture_try *attempt, const double *sums,
                          ev_error *error);

#ifdef __cplusplus
}
#endif
#endif
