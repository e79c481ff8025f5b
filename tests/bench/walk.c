/* Times a stored forest from a loaded table to outputs in new host memory, on all the CPU's threads
 * and on the GPU, and checks that they agree to the bit. It prints JSON, for forest_speed.py.
 *
 *     bench_walk MODEL_FILE TABLE_FILE */
#include "timing.h"

#include "evolvd/parallel.h"
#include "learn/labelled.h"
#include "learn/scores.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GPU_RUNS = 6 };

static ev_buffer read_file(const char *path) {
    ev_buffer bytes = {0};
    FILE *file = fopen(path, "re");
    require(file || EV_FAIL(&bench_error, EV_ERR_INVALID, "cannot open %s", path));
    char piece[BUFSIZ];
    for (size_t size = 1; file && size > 0;) {
        size = fread(piece, 1, sizeof piece, file);
        ev_buffer_append(&bytes, piece, size);
    }
    require(file && fclose(file) == 0 && ev_buffer_check(&bytes, &bench_error));
    return bytes;
}

static ev_model *load_model(const char *path) {
    ev_buffer file = read_file(path);
    ev_bytes rest = ev_buffer_bytes(&file);
    ev_bytes blob;
    require(ev_bytes_take_part(&rest, &blob, &bench_error));
    ev_model *model = ev_model_load(blob, &bench_error);
    require(model && (model->method->gpu_predictor ||
                      EV_FAIL(&bench_error, EV_ERR_INVALID, "the model is not a forest")));
    ev_buffer_free(&file);
    return model;
}

static ev_table *load_table(const char *path, const ev_signature *signature) {
    ev_buffer file = read_file(path);
    ev_wanted_column *wanted = ev_wanted_inputs(signature, 0, &bench_error);
    require(wanted);
    ev_read_options options = {.wanted = wanted, .wanted_count = signature->input_count};
    ev_table *table = ev_table_read(ev_buffer_bytes(&file), &options, &bench_error);
    require(table);
    free(wanted);
    ev_buffer_free(&file);
    return table;
}

/* As a job does. */
static double *new_outputs(size_t bytes) {
    double *outputs = ev_allocate(bytes, 1, &bench_error);
    require(outputs);
    ev_prefer_huge_pages(outputs, bytes);
    return outputs;
}

/* A call that finishes no row is part of the upload. */
static void time_gpu(const ev_model *model, ev_gpu_prediction work, const void *expected,
                     size_t bytes) {
    const ev_gpu_predictor *predictor = model->method->gpu_predictor;
    double start = ev_clock_seconds();
    double uploaded = start;
    work.outputs = new_outputs(bytes);
    while (work.rows_done < work.table->rows) {
        require(predictor->advance(model->fitted, &work, &bench_error));
        uploaded = work.rows_done == 0 ? ev_clock_seconds() : uploaded;
    }
    predictor->release(work.kept);
    double end = ev_clock_seconds();
    require(memcmp(work.outputs, expected, bytes) == 0 ||
            EV_FAIL(&bench_error, EV_ERR_INTERNAL, "the GPU's outputs are not the CPU's"));
    printf("{\"whole\": %f, \"walk\": %f}", end - start, end - uploaded);
    free(work.outputs);
}

int main(int argc, char **argv) {
    require(argc == 3 ||
            EV_FAIL(&bench_error, EV_ERR_INVALID, "usage: bench_walk MODEL_FILE TABLE_FILE"));
    ev_model *model = load_model(argv[1]);
    ev_table *table = load_table(argv[2], &model->signature);
    size_t bytes = table->rows * ev_output_count(&model->signature) * sizeof(double);
    double start = ev_clock_seconds();
    double *expected = new_outputs(bytes);
    require(ev_predict_rows(model, table, 0, table->rows, expected, &bench_error));
    double seconds = ev_clock_seconds() - start;
    printf("{\"cpu\": %f, \"pays\": %d, \"gpu\": [", seconds,
           model->method->gpu_predictor->pays(model->fitted, table->rows));
    ev_device device;
    if (ev_cuda_list(&device, 1, &bench_error)) {
        ev_stream stream;
        require(ev_stream_open(&device, &stream, &bench_error));
        for (size_t run = 0; run < GPU_RUNS; run++) {
            printf("%s", run ? ", " : "");
            time_gpu(model, (ev_gpu_prediction){.table = table, .stream = &stream}, expected,
                     bytes);
        }
        ev_stream_close(&stream);
    }
    printf("]}\n");
    free(expected);
    ev_table_free(table);
    ev_model_free(model);
    return 0;
}
