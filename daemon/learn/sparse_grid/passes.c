#include "learn/sparse_grid/passes.h"

#include "evolvd/parallel.h"

#include <math.h>
#include <stdlib.h>

typedef struct device_copy {
    const ev_grid_kernels *kernels;
    const ev_grid_rows *rows;
    ev_grid_rows *reweighed; /* or NULL */
    ev_grid_operator *grid;
} device_copy;

struct ev_grid_passes {
    ev_grid_crew *crew;
    size_t points, rows;
    double peak, total_weight;
    double unit_bound;  /* on the product's sums when no |u| is above 1; 0 until it is needed */
    float *own_weights; /* or NULL */
    int64_t *fixed;
    double *unit;
    device_copy copies[EV_MAX_DEVICES]; /* by shard */
};

static size_t devices_of(const ev_grid_crew *crew) {
    return crew->step->team ? crew->step->team->stream_count : 1;
}

static ev_stream *stream_of(const ev_grid_crew *crew, size_t index) {
    return crew->step->team ? &crew->step->team->streams[index] : crew->step->stream;
}

typedef struct opening {
    ev_grid_passes *passes;
    const ev_grid *grid;
} opening;

static bool open_copy(void *context, size_t index, ev_error *error) {
    const opening *work = context;
    const ev_grid_problem *problem = work->passes->crew->problem;
    ev_stream *stream = stream_of(work->passes->crew, index);
    device_copy *copy = &work->passes->copies[index];
    copy->kernels = ev_grid_kernels_for(stream->device);
    copy->rows = ev_resident_on(problem->on_devices, stream, error);
    copy->grid = copy->rows ? copy->kernels->grid_open(stream, work->grid, problem->settings.kernel,
                                                       problem->settings.precision, error)
                            : NULL;
    return copy->grid != NULL;
}

ev_grid_passes *ev_grid_passes_open(ev_grid_crew *crew, const ev_grid *grid, size_t rows,
                                    ev_error *error) {
    ev_grid_passes *passes = EV_NEW(ev_grid_passes, 1, error);
    if (!passes) {
        return NULL;
    }
    *passes = (ev_grid_passes){.crew = crew,
                               .points = grid->points,
                               .rows = rows,
                               .peak = ev_grid_peak(grid),
                               .fixed = EV_NEW(int64_t, grid->points, error),
                               .unit = EV_NEW(double, grid->points, error)};
    double total = 0;
    for (size_t row = 0; row < rows; row++) {
        total += crew->problem->weights[row];
    }
    passes->total_weight = total;
    if (!passes->fixed || !passes->unit ||
        !ev_parallel_for(devices_of(crew), open_copy, &(opening){passes, grid}, error)) {
        ev_grid_passes_close(passes);
        return NULL;
    }
    return passes;
}

void ev_grid_passes_close(ev_grid_passes *passes) {
    if (passes) {
        for (size_t index = 0; index < EV_MAX_DEVICES; index++) {
            const device_copy *copy = &passes->copies[index];
            if (copy->kernels) {
                copy->kernels->grid_close(copy->grid);
                copy->kernels->rows_close(copy->reweighed);
            }
        }
        free(passes->own_weights);
        free(passes->fixed);
        free(passes->unit);
        free(passes);
    }
}

double ev_grid_total_weight(const ev_grid_passes *passes) {
    return passes->total_weight;
}

typedef enum pass_kind { EVALUATE, TRANSPOSED, DIAGONAL, PRODUCT } pass_kind;

typedef struct pass {
    const ev_grid_passes *passes;
    pass_kind kind;
    const double *input;
    double scale;
} pass;

static bool run_shard(void *context, const ev_shard *shard, void *partial, ev_error *error) {
    const pass *work = context;
    const device_copy *on = &work->passes->copies[shard->index];
    ev_grid_range range = {shard->first, shard->count};
    switch (work->kind) {
    case EVALUATE:
        return on->kernels->evaluate(shard->stream, on->grid, on->rows, range, work->input, partial,
                                     error);
    case TRANSPOSED:
        return on->kernels->transposed(shard->stream, on->grid, on->rows, range, work->input,
                                       work->scale, partial, error);
    case DIAGONAL:
        return on->kernels->diagonal(shard->stream, on->grid, on->rows, range, work->scale, partial,
                                     error);
    default:
        return on->kernels->product(shard->stream, on->grid, on->rows, range, work->input,
                                    work->scale, partial, error);
    }
}

static bool run(pass work, size_t rows, void *values, size_t count, ev_error *error) {
    ev_grid_crew *crew = work.passes->crew;
    ev_shards *shards = work.kind == PRODUCT ? &crew->products : &crew->others;
    shards->rows = rows;
    shards->block_rows = EV_GRID_BLOCK_ROWS;
    return ev_shards_sum(shards, crew->step, EV_SUM_INTEGERS, values, count, run_shard, &work,
                         error);
}

/* The sums come back multiplied by `factor`. */
static bool sum_rows(ev_grid_passes *passes, pass_kind kind, const double *input, double bound,
                     double factor, double *sums, ev_error *error) {
    pass work = {passes, kind, input, ev_grid_scale(bound)};
    if (!run(work, passes->rows, passes->fixed, passes->points, error)) {
        return false;
    }
    double unit = factor / work.scale;
    for (size_t point = 0; point < passes->points; point++) {
        sums[point] = (double)passes->fixed[point] * unit;
    }
    return true;
}

/* One shard writes each output and the others leave zeros, so adding their bits gathers them. */
bool ev_grid_evaluate(ev_grid_passes *passes, const double *u, double *outputs, ev_error *error) {
    size_t rows = passes->crew->problem->rows;
    return run((pass){passes, EVALUATE, u, 0}, rows, outputs, rows, error);
}

static bool reweigh_copy(void *context, size_t index, ev_error *error) {
    ev_grid_passes *passes = context;
    device_copy *copy = &passes->copies[index];
    ev_grid_matrix matrix = ev_grid_matrix_of(passes->crew->problem);
    matrix.weights = passes->own_weights;
    copy->kernels->rows_close(copy->reweighed);
    copy->rows = copy->reweighed =
        copy->kernels->rows_open(stream_of(passes->crew, index), &matrix, error);
    return copy->rows != NULL;
}

bool ev_grid_drop_sure_rows(ev_grid_passes *passes, size_t member, const double *outputs,
                            ev_error *error) {
    const ev_grid_problem *problem = passes->crew->problem;
    if (!passes->own_weights) {
        passes->own_weights = EV_NEW(float, problem->rows, error);
    }
    bool ok = passes->own_weights != NULL;
    for (size_t row = 0; ok && row < problem->rows; row++) {
        bool unsure = outputs[row] * ev_grid_target(problem, member, row) < 1;
        passes->own_weights[row] = problem->weights[row] * (float)unsure;
    }
    passes->unit_bound = 0;
    return ok && ev_parallel_for(devices_of(passes->crew), reweigh_copy, passes, error);
}

bool ev_grid_right_side(ev_grid_passes *passes, size_t member, double *sums, ev_error *error) {
    const ev_grid_problem *problem = passes->crew->problem;
    const float *weights = passes->own_weights ? passes->own_weights : problem->weights;
    double *v = EV_NEW(double, passes->rows, error);
    if (!v) {
        return false;
    }
    double total = 0;
    for (size_t row = 0; row < passes->rows; row++) {
        v[row] = weights[row] * ev_grid_target(problem, member, row);
        total += fabs(v[row]);
    }
    /* The scale must fit a float even if nothing is left to fit. */
    bool ok = sum_rows(passes, TRANSPOSED, v, passes->peak * fmax(total, 1), 1, sums, error);
    free(v);
    return ok;
}

static double diagonal_bound(const ev_grid_passes *passes) {
    return passes->total_weight * passes->peak * passes->peak;
}

bool ev_grid_diagonal(ev_grid_passes *passes, double *sums, ev_error *error) {
    return sum_rows(passes, DIAGONAL, NULL, diagonal_bound(passes), 1, sums, error);
}

static double largest_magnitude(const double *values, size_t count) {
    double largest = 0;
    for (size_t at = 0; at < count; at++) {
        double size = fabs(values[at]);
        largest = size > largest ? size : largest;
    }
    return largest;
}

static bool find_unit_bound(ev_grid_passes *passes, double *sums, ev_error *error) {
    for (size_t point = 0; point < passes->points; point++) {
        passes->unit[point] = 1;
    }
    double loose = diagonal_bound(passes) * (double)passes->points;
    if (!sum_rows(passes, PRODUCT, passes->unit, loose, 1, sums, error)) {
        return false;
    }
    double rounding = (double)passes->rows / ev_grid_scale(loose);
    passes->unit_bound = largest_magnitude(sums, passes->points) + rounding;
    return true;
}

/* The solver's directions shrink without limit, so they are brought back into a float's range. */
bool ev_grid_product(ev_grid_passes *passes, const double *u, double *sums, ev_error *error) {
    if (passes->unit_bound == 0 && !find_unit_bound(passes, sums, error)) {
        return false;
    }
    int exponent = 0;
    (void)frexp(fmax(largest_magnitude(u, passes->points), 1e-200), &exponent);
    double shrink = ldexp(1, -exponent);
    for (size_t point = 0; point < passes->points; point++) {
        passes->unit[point] = u[point] * shrink;
    }
    return sum_rows(passes, PRODUCT, passes->unit, passes->unit_bound, 1 / shrink, sums, error);
}
