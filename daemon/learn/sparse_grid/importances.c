/* A column changes only the points that vary with it. So each is measured on a part of the grid:
 * the dimensions in which those points vary, and the points that vary in no others. In a wide table
 * that is a tiny part. */
#include "learn/sparse_grid/importances.h"

#include "evolvd/parallel.h"
#include "evolvd/random.h"
#include "learn/sparse_grid/predict.h"
#include "learn/sparse_grid/raised.h"

#include <stdlib.h>

enum { SAMPLE_ROWS = 512 };

typedef struct sample {
    ev_grid_model *model;
    ev_raised raised; /* of its first grid */
    ev_grid_matrix places;
    double *values; /* [function * SAMPLE_ROWS + row] */
    size_t output_count;
    double *outputs;
} sample;

/* A choice among the dimensions or the points. */
typedef struct choice {
    size_t count;
    size_t *chosen;
} choice;

static bool has_axis(const ev_scaling *scaling, size_t column) {
    size_t dimension = 0;
    while (dimension < scaling->dimensions && scaling->axes[dimension].column != column) {
        dimension++;
    }
    return dimension < scaling->dimensions;
}

static void choose_dimensions(const sample *drawn, size_t column, bool *kept, choice *dimensions) {
    const ev_grid_model *model = drawn->model;
    const ev_axis *axes = model->scaling->axes;
    const size_t *starts = drawn->raised.starts;
    for (size_t point = 0; point < model->grids[0].points; point++) {
        bool varies = false;
        for (size_t at = starts[point]; at < starts[point + 1]; at++) {
            varies |= axes[drawn->raised.dimensions[at]].column == column;
        }
        for (size_t at = starts[point]; varies && at < starts[point + 1]; at++) {
            kept[drawn->raised.dimensions[at]] = true;
        }
    }
    bool whole = model->grid_count > 1 || model->grids[0].basis == EV_GRID_LINEAR;
    for (size_t dimension = 0; dimension < model->scaling->dimensions; dimension++) {
        if (whole || kept[dimension] || axes[dimension].column == column) {
            dimensions->chosen[dimensions->count++] = dimension;
        }
    }
}

static void choose_points(const sample *drawn, const bool *kept, choice *points) {
    const size_t *starts = drawn->raised.starts;
    for (size_t point = 0; point < drawn->model->grids[0].points; point++) {
        bool within = true;
        for (size_t at = starts[point]; at < starts[point + 1]; at++) {
            within &= kept[drawn->raised.dimensions[at]];
        }
        if (within) {
            points->chosen[points->count++] = point;
        }
    }
}

/* The rows were drawn at random, so each may take the next one's cell. */
static bool values_with_swap(const sample *drawn, const ev_grid_model *part, choice dimensions,
                             size_t column, double *values, ev_error *error) {
    float *places = EV_NEW(float, (dimensions.count * SAMPLE_ROWS), error);
    for (size_t i = 0; places && i < dimensions.count; i++) {
        const float *own = drawn->places.values + dimensions.chosen[i] * SAMPLE_ROWS;
        bool swapped = drawn->model->scaling->axes[dimensions.chosen[i]].column == column;
        for (size_t row = 0; row < SAMPLE_ROWS; row++) {
            places[i * SAMPLE_ROWS + row] = own[(row + swapped) % SAMPLE_ROWS];
        }
    }
    ev_grid_matrix matrix = {dimensions.count, SAMPLE_ROWS, places, SAMPLE_ROWS, NULL};
    bool ok = places && ev_grid_model_values_at(part, &matrix, values, error);
    free(places);
    return ok;
}

/* It has only the grid and the functions, without their offsets. */
static ev_grid_model *part_of(const ev_grid_model *model, choice dimensions, choice points,
                              ev_error *error) {
    const ev_grid *whole = &model->grids[0];
    size_t cells = points.count * dimensions.count;
    uint8_t *levels = EV_NEW(uint8_t, cells, error);
    uint32_t *indices = EV_NEW(uint32_t, cells, error);
    ev_grid_model *part = ev_grid_model_bare(model->function_count, error);
    bool ok = levels && indices && part;
    for (size_t at = 0; ok && at < cells; at++) {
        size_t cell = points.chosen[at / dimensions.count] * whole->dimensions +
                      dimensions.chosen[at % dimensions.count];
        levels[at] = whole->levels[cell];
        indices[at] = whole->indices[cell];
    }
    ev_grid grid = {whole->basis, dimensions.count, points.count, levels, indices};
    ok = ok && ev_grid_model_add_grid(part, &grid, error);
    for (size_t i = 0; ok && i < model->function_count; i++) {
        double *own = part->functions[i].coefficients = EV_NEW(double, points.count, error);
        ok = own != NULL;
        for (size_t at = 0; ok && at < points.count; at++) {
            own[at] = model->functions[i].coefficients[points.chosen[at]];
        }
    }
    free(levels);
    free(indices);
    if (!ok) {
        ev_grid_model_free(part);
    }
    return ok ? part : NULL;
}

static bool values_from_part(const sample *drawn, const bool *kept, choice dimensions,
                             size_t column, double *values, ev_error *error) {
    size_t count = drawn->model->function_count * SAMPLE_ROWS;
    choice points = {0, EV_NEW(size_t, drawn->model->grids[0].points, error)};
    double *before = EV_NEW(double, count, error);
    ev_grid_model *part = NULL;
    if (points.chosen && before) {
        choose_points(drawn, kept, &points);
        part = part_of(drawn->model, dimensions, points, error);
    }
    bool ok = part && values_with_swap(drawn, part, dimensions, SIZE_MAX, before, error) &&
              values_with_swap(drawn, part, dimensions, column, values, error);
    for (size_t i = 0; ok && i < count; i++) {
        values[i] = ev_made_finite(drawn->values[i] + (values[i] - before[i]));
    }
    ev_grid_model_free(part);
    free(points.chosen);
    free(before);
    return ok;
}

static bool measure_column(void *context, size_t column, ev_error *error) {
    const sample *drawn = context;
    const ev_grid_model *model = drawn->model;
    if (!has_axis(model->scaling, column)) {
        return true;
    }
    bool *kept = EV_NEW(bool, drawn->places.dimensions, error);
    choice dimensions = {0, EV_NEW(size_t, drawn->places.dimensions, error)};
    double *values = EV_NEW(double, (model->function_count * SAMPLE_ROWS), error);
    double *outputs = EV_NEW(double, drawn->output_count, error);
    bool ok = kept && dimensions.chosen && values && outputs;
    if (ok) {
        choose_dimensions(drawn, column, kept, &dimensions);
        ok = dimensions.count < drawn->places.dimensions
                 ? values_from_part(drawn, kept, dimensions, column, values, error)
                 : values_with_swap(drawn, model, dimensions, column, values, error);
    }
    if (ok) {
        ev_grid_model_decode(model, values, SAMPLE_ROWS, outputs);
        for (size_t i = 0; i < drawn->output_count; i++) {
            model->importances[column] +=
                fabs(outputs[i] - drawn->outputs[i]) / (double)drawn->output_count;
        }
    }
    free(kept);
    free(dimensions.chosen);
    free(values);
    free(outputs);
    return ok;
}

bool ev_grid_measure_importances(ev_grid_model *model, const ev_table *table, ev_error *error) {
    size_t dimensions = model->scaling->dimensions;
    size_t columns = model->signature->input_count;
    float *places = EV_NEW(float, (dimensions * SAMPLE_ROWS), error);
    sample drawn = {.model = model,
                    .places = {dimensions, SAMPLE_ROWS, places, SAMPLE_ROWS, NULL},
                    .values = EV_NEW(double, (model->function_count * SAMPLE_ROWS), error),
                    .output_count = SAMPLE_ROWS * ev_output_count(model->signature)};
    drawn.outputs = EV_NEW(double, drawn.output_count, error);
    bool ok = places && drawn.values && drawn.outputs &&
              ev_raised_find(&model->grids[0], &drawn.raised, error);
    ev_random random = ev_random_stream(0, 0);
    for (size_t i = 0; ok && i < SAMPLE_ROWS; i++) {
        ev_scaling_apply(model->scaling, table, ev_random_below(&random, table->rows), 1,
                         places + i, SAMPLE_ROWS);
    }
    ok = ok && ev_grid_model_values_at(model, &drawn.places, drawn.values, error);
    if (ok) {
        ev_grid_model_decode(model, drawn.values, SAMPLE_ROWS, drawn.outputs);
        ok = ev_parallel_for(columns, measure_column, &drawn, error);
    }
    double total = 0;
    for (size_t column = 0; column < columns; column++) {
        total += model->importances[column];
    }
    for (size_t column = 0; total > 0 && column < columns; column++) {
        model->importances[column] /= total;
    }
    ev_raised_free(&drawn.raised);
    free(places);
    free(drawn.values);
    free(drawn.outputs);
    return ok;
}
