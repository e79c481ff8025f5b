#include "scoring/grid_pass.h"

#include <string.h>

static bool run(ev_stream *stream, const ev_grid_operator *grid, const ev_grid_pass *pass,
                ev_error *error) {
    ev_grid_range range = pass->range;
    if (pass->rows->dimensions != grid->plan.dimensions || range.first % EV_GRID_BLOCK_ROWS != 0 ||
        range.first > pass->rows->count || range.count > pass->rows->count - range.first) {
        return EV_FAIL(error, EV_ERR_INTERNAL, "the grid or the range does not fit the rows");
    }
    if (range.count == 0 && pass->sums) {
        memset(pass->sums, 0, grid->plan.points * sizeof *pass->sums);
    }
    return range.count == 0 || grid->run(stream, grid, pass, error);
}

ev_grid_method ev_grid_method_of(const ev_grid_operator *grid) {
    return grid->plan.method;
}

bool ev_grid_pass_evaluate(ev_stream *stream, const ev_grid_operator *grid,
                           const ev_grid_rows *rows, ev_grid_range range, const double *u,
                           double *outputs, ev_error *error) {
    return run(stream, grid, &(ev_grid_pass){rows, range, .u = u, .outputs = outputs}, error);
}

bool ev_grid_pass_transposed(ev_stream *stream, const ev_grid_operator *grid,
                             const ev_grid_rows *rows, ev_grid_range range, const double *v,
                             double scale, int64_t *sums, ev_error *error) {
    return run(stream, grid, &(ev_grid_pass){rows, range, .v = v, .scale = scale, .sums = sums},
               error);
}

bool ev_grid_pass_diagonal(ev_stream *stream, const ev_grid_operator *grid,
                           const ev_grid_rows *rows, ev_grid_range range, double scale,
                           int64_t *sums, ev_error *error) {
    return run(stream, grid, &(ev_grid_pass){rows, range, .scale = scale, .sums = sums}, error);
}

bool ev_grid_pass_product(ev_stream *stream, const ev_grid_operator *grid, const ev_grid_rows *rows,
                          ev_grid_range range, const double *u, double scale, int64_t *sums,
                          ev_error *error) {
    return run(stream, grid, &(ev_grid_pass){rows, range, .u = u, .scale = scale, .sums = sums},
               error);
}
