#include "learn/sparse_grid/predict.h"

#include "evolvd/parallel.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_CELLS = 1 << 20,   /* coordinates and values held at once */
    POINTS_TO_ORDER = 2000, /* with fewer, sorting the rows takes longer than it saves */
};

static const ev_device cpu = {.kind = EV_DEVICE_CPU, .name = "cpu"};

/* A model's grids on one device. */
typedef struct evaluator {
    const ev_grid_model *model;
    ev_stream *stream;
    ev_grid_operator *const *operators;
} evaluator;

/* Exported code does the subspace kernel's operations, in its order. */
static ev_grid_operator *open_grid(ev_stream *stream, const ev_grid *grid, ev_error *error) {
    return ev_grid_kernels_for(stream->device)
        ->grid_open(stream, grid, EV_GRID_SUBSPACE, EV_GRID_DOUBLE, error);
}

ev_grid_operator *ev_grid_open_on_cpu(const ev_grid *grid, ev_error *error) {
    return open_grid(&(ev_stream){.device = &cpu}, grid, error);
}

void ev_grid_close_on_cpu(ev_grid_operator *grid) {
    ev_grid_kernels_for(&cpu)->grid_close(grid);
}

/* Opens the rows in the order that suits the kernel, which it writes to `order`. */
static ev_grid_rows *open_rows(evaluator on, const ev_grid_matrix *places, size_t *order,
                               ev_error *error) {
    const ev_grid_kernels *kernels = ev_grid_kernels_for(on.stream->device);
    size_t count = places->rows;
    if (ev_grid_model_points(on.model) < POINTS_TO_ORDER) {
        for (size_t row = 0; row < count; row++) {
            order[row] = row;
        }
        return kernels->rows_open(on.stream, places, error);
    }
    float *values = EV_NEW(float, (places->dimensions * count), error);
    ev_grid_rows *rows = NULL;
    if (values && ev_grid_order_rows(places, order, error)) {
        for (size_t dimension = 0; dimension < places->dimensions; dimension++) {
            for (size_t row = 0; row < count; row++) {
                values[dimension * count + row] =
                    places->values[dimension * places->stride + order[row]];
            }
        }
        ev_grid_matrix ordered = {places->dimensions, count, values, count, NULL};
        rows = kernels->rows_open(on.stream, &ordered, error);
    }
    free(values);
    return rows;
}

/* Writes values[(function - first) * rows + row] for `count` functions. */
static bool evaluate(evaluator on, const ev_grid_matrix *places, size_t first, size_t count,
                     double *values, ev_error *error) {
    const ev_grid_kernels *kernels = ev_grid_kernels_for(on.stream->device);
    size_t *order = EV_NEW(size_t, places->rows, error);
    double *sums = EV_NEW(double, places->rows, error);
    ev_grid_rows *rows = order && sums ? open_rows(on, places, order, error) : NULL;
    bool ok = rows != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        const ev_grid_sum *function = &on.model->functions[first + i];
        ok = kernels->evaluate(on.stream, on.operators[function->grid], rows,
                               (ev_grid_range){0, places->rows}, function->coefficients, sums,
                               error);
        for (size_t row = 0; ok && row < places->rows; row++) {
            values[i * places->rows + order[row]] = ev_made_finite(sums[row] + function->offset);
        }
    }
    kernels->rows_close(rows);
    free(order);
    free(sums);
    return ok;
}

void ev_grid_model_decode(const ev_grid_model *model, const double *values, size_t rows,
                          double *outputs) {
    for (size_t row = 0; row < rows; row++) {
        if (model->decoder) {
            ev_grid_decode(model->decoder, values + row, rows,
                           outputs + row * model->signature->class_count);
        } else {
            outputs[row] = values[row];
        }
    }
}

static bool predict_at(evaluator on, const ev_grid_matrix *places, double *outputs,
                       ev_error *error) {
    const ev_grid_model *model = on.model;
    double *values = EV_NEW(double, (model->function_count * places->rows), error);
    bool ok = values && evaluate(on, places, 0, model->function_count, values, error);
    if (ok) {
        ev_grid_model_decode(model, values, places->rows, outputs);
    }
    free(values);
    return ok;
}

bool ev_grid_model_values_at(const ev_grid_model *model, const ev_grid_matrix *places,
                             double *values, ev_error *error) {
    ev_stream stream = {.device = &cpu};
    return evaluate((evaluator){model, &stream, model->operators}, places, 0, model->function_count,
                    values, error);
}

static size_t rows_at_once(const ev_grid_model *model) {
    return ev_max_size(MOST_CELLS / (model->scaling->dimensions + model->function_count),
                       EV_GRID_BLOCK_ROWS);
}

/* Writes the model's outputs, or if `function` is not NULL, the values of that one. */
static bool run(evaluator on, const size_t *function, const ev_table *table, ev_grid_range range,
                double *outputs, ev_error *error) {
    const ev_scaling *scaling = on.model->scaling;
    size_t most = ev_min_size(rows_at_once(on.model), range.count);
    size_t width = function ? 1 : ev_output_count(on.model->signature);
    float *values = EV_NEW(float, (scaling->dimensions * most), error);
    bool ok = values != NULL;
    for (size_t done = 0; ok && done < range.count; done += most) {
        size_t rows = ev_min_size(most, range.count - done);
        ev_scaling_apply(scaling, table, range.first + done, rows, values, rows);
        ev_grid_matrix places = {scaling->dimensions, rows, values, rows, NULL};
        ok = function ? evaluate(on, &places, *function, 1, outputs + done, error)
                      : predict_at(on, &places, outputs + done * width, error);
    }
    free(values);
    return ok;
}

bool ev_grid_model_predict(const void *state, const ev_table *table, size_t first, size_t count,
                           double *outputs, ev_error *error) {
    const ev_grid_model *model = state;
    ev_stream stream = {.device = &cpu};
    return run((evaluator){model, &stream, model->operators}, NULL, table,
               (ev_grid_range){first, count}, outputs, error);
}

const int8_t *ev_grid_model_sides(const void *state, size_t index) {
    const ev_grid_model *model = state;
    return model->decoder && index < model->function_count
               ? ev_code_sides(&model->decoder->code, index)
               : NULL;
}

bool ev_grid_model_outputs(const void *state, size_t index, const ev_table *table, double *outputs,
                           ev_error *error) {
    const ev_grid_model *model = state;
    ev_stream stream = {.device = &cpu};
    return run((evaluator){model, &stream, model->operators}, &index, table,
               (ev_grid_range){0, table->rows}, outputs, error);
}

/* Rough costs, in seconds. One thread scales and sorts the rows that go to a GPU. */
static bool pays_on_gpu(const void *state, size_t rows) {
    const double cpu_coefficient = 5e-11;
    const double gpu_start = 0.01;
    const double point_sent = 3e-7;
    const double cell_sent = 4e-8;
    const ev_grid_model *model = state;
    size_t cells = rows * (model->scaling->dimensions + model->function_count);
    return (double)rows * (double)ev_grid_model_coefficients(model) * cpu_coefficient /
               (double)ev_parallel_threads() >
           gpu_start + (double)ev_grid_model_points(model) * point_sent + (double)cells * cell_sent;
}

typedef struct gpu_grids {
    const ev_grid_kernels *kernels;
    size_t count;
    ev_grid_operator *operators[EV_CODE_MAX_MEMBERS];
} gpu_grids;

/* Each call opens one grid, until all are there. */
static bool advance_on_gpu(const void *state, ev_gpu_prediction *prediction, ev_error *error) {
    const double most_pairs = 2e10; /* of a row and a coefficient */
    const ev_grid_model *model = state;
    prediction->kept = prediction->kept ? prediction->kept : EV_NEW(gpu_grids, 1, error);
    gpu_grids *kept = prediction->kept;
    if (!kept) {
        return false;
    }
    if (kept->count < model->grid_count) {
        kept->kernels = ev_grid_kernels_for(prediction->stream->device);
        ev_grid_operator *opened = open_grid(prediction->stream, &model->grids[kept->count], error);
        kept->operators[kept->count++] = opened;
        return opened != NULL;
    }
    size_t first = prediction->rows_done;
    size_t most = ev_min_size(rows_at_once(model),
                              1 + (size_t)(most_pairs / (double)ev_grid_model_coefficients(model)));
    ev_grid_range range = {first, ev_min_size(most, prediction->table->rows - first)};
    bool ok = run((evaluator){model, prediction->stream, kept->operators}, NULL, prediction->table,
                  range, prediction->outputs + first * ev_output_count(model->signature), error);
    prediction->rows_done += ok ? range.count : 0;
    return ok;
}

static void release_gpu(void *state) {
    gpu_grids *kept = state;
    for (size_t i = 0; kept && i < kept->count; i++) {
        kept->kernels->grid_close(kept->operators[i]);
    }
    free(kept);
}

const ev_gpu_predictor ev_grid_gpu_predictor = {pays_on_gpu, advance_on_gpu, release_gpu};
