/* The four products of grid_kernels.h as one kind of request, which is all that a backend runs. */
#ifndef EVOLVD_SCORING_GRID_PASS_H
#define EVOLVD_SCORING_GRID_PASS_H

#include "scoring/grid_plan.h"

#ifdef __cplusplus
extern "C" {
#endif

/* With `u`, rows are evaluated. With `sums`, each row then gives every point its function there
 * times an amount: v if there is one, otherwise the weight times the row's output. With neither u
 * nor v, it gives the weight times the function's square. */
typedef struct ev_grid_pass {
    const ev_grid_rows *rows;
    ev_grid_range range; /* not empty */
    const double *u, *v;
    double *outputs;
    double scale;
    int64_t *sums;
} ev_grid_pass;

struct ev_grid_rows {
    size_t dimensions, count;
    /* [block][dimension][row in the block], with the weights as one more dimension */
    float *blocks;
    int ordinal; /* of the GPU, if that is where they are */
};

struct ev_grid_operator {
    ev_grid_plan plan;
    bool (*run)(ev_stream *stream, const ev_grid_operator *grid, const ev_grid_pass *pass,
                ev_error *error);
};

static inline size_t ev_grid_blocks(size_t rows) {
    return (rows + EV_GRID_BLOCK_ROWS - 1) / EV_GRID_BLOCK_ROWS;
}

static inline size_t ev_grid_block_floats(size_t dimensions) {
    return (dimensions + 1) * EV_GRID_BLOCK_ROWS;
}

/* In the host's memory. */
ev_grid_rows *ev_grid_rows_pack(ev_stream *stream, const ev_grid_matrix *matrix, ev_error *error);
void ev_grid_rows_free(ev_grid_rows *rows);

/* The members of ev_grid_kernels that every backend shares. */
ev_grid_method ev_grid_method_of(const ev_grid_operator *grid);
bool ev_grid_pass_evaluate(ev_stream *stream, const ev_grid_operator *grid,
                           const ev_grid_rows *rows, ev_grid_range range, const double *u,
                           double *outputs, ev_error *error);
bool ev_grid_pass_transposed(ev_stream *stream, const ev_grid_operator *grid,
                             const ev_grid_rows *rows, ev_grid_range range, const double *v,
                             double scale, int64_t *sums, ev_error *error);
bool ev_grid_pass_diagonal(ev_stream *stream, const ev_grid_operator *grid,
                           const ev_grid_rows *rows, ev_grid_range range, double scale,
                           int64_t *sums, ev_error *error);
bool ev_grid_pass_product(ev_stream *stream, const ev_grid_operator *grid, const ev_grid_rows *rows,
                          ev_grid_range range, const double *u, double scale, int64_t *sums,
                          ev_error *error);

#ifdef __cplusplus
}
#endif
#endif
