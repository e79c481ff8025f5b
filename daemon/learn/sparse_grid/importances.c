#include "learn/sparse_grid/importances.h"

#include "evolvd/parallel.h"
#include "evolvd/random.h"
#include "learn/sparse_grid/predict.h"

#include <stdlib.h>

enum { SAMPLE_ROWS = 512 };

typedef struct sample {
    ev_grid_model *model;
    ev_grid_matrix places;
    size_t output_count;
    double *outputs;
} sample;

/* The rows were drawn at random, so each may take the next one's cell. */
static bool swap_column(const sample *drawn, size_t column, float *values) {
    const ev_scaling *scaling = drawn->model->scaling;
    bool has_axis = false;
    for (size_t i = 0; i < scaling->dimensions * SAMPLE_ROWS; i++) {
        size_t dimension = i / SAMPLE_ROWS;
        bool swapped = scaling->axes[dimension].column == column;
        values[i] = drawn->places.values[dimension * SAMPLE_ROWS + (i + swapped) % SAMPLE_ROWS];
        has_axis = has_axis || swapped;
    }
    return has_axis;
}

static bool measure_column(void *context, size_t column, ev_error *error) {
    const sample *drawn = context;
    ev_grid_matrix places = drawn->places;
    float *values = EV_NEW(float, (places.dimensions * SAMPLE_ROWS), error);
    double *outputs = EV_NEW(double, drawn->output_count, error);
    bool ok = values && outputs;
    if (ok && swap_column(drawn, column, values)) {
        places.values = values;
        ok = ev_grid_model_predict_at(drawn->model, &places, outputs, error);
        for (size_t i = 0; ok && i < drawn->output_count; i++) {
            drawn->model->importances[column] +=
                fabs(outputs[i] - drawn->outputs[i]) / (double)drawn->output_count;
        }
    }
    free(values);
    free(outputs);
    return ok;
}

bool ev_grid_measure_importances(ev_grid_model *model, const ev_table *table, ev_error *error) {
    size_t dimensions = model->scaling->dimensions;
    size_t columns = model->signature->input_count;
    float *values = EV_NEW(float, (dimensions * SAMPLE_ROWS), error);
    sample drawn = {.model = model,
                    .places = {dimensions, SAMPLE_ROWS, values, SAMPLE_ROWS, NULL},
                    .output_count = SAMPLE_ROWS * ev_output_count(model->signature)};
    drawn.outputs = EV_NEW(double, drawn.output_count, error);
    bool ok = values && drawn.outputs;
    ev_random random = ev_random_stream(0, 0);
    for (size_t i = 0; ok && i < SAMPLE_ROWS; i++) {
        ev_scaling_apply(model->scaling, table, ev_random_below(&random, table->rows), 1,
                         values + i, SAMPLE_ROWS);
    }
    ok = ok && ev_grid_model_predict_at(model, &drawn.places, drawn.outputs, error) &&
         ev_parallel_for(columns, measure_column, &drawn, error);
    double total = 0;
    for (size_t column = 0; column < columns; column++) {
        total += model->importances[column];
    }
    for (size_t column = 0; total > 0 && column < columns; column++) {
        model->importances[column] /= total;
    }
    free(values);
    free(drawn.outputs);
    return ok;
}
