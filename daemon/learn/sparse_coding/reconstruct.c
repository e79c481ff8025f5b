#include "learn/sparse_coding/reconstruct.h"

#include "evolvd/dense.h"
#include "evolvd/memory.h"

#include <stdlib.h>

bool ev_coding_infer(ev_stream *stream, const ev_coding_parameters *parameters,
                     const ev_coding_matrix *matrix, ev_coding_pass pass, ev_error *error) {
    const ev_coding_kernels *kernels =
        ev_coding_kernels_for(stream->device, parameters->superposition);
    ev_coding_model *model = kernels->model_open(stream, parameters, error);
    ev_coding_rows *rows = model ? kernels->rows_open(stream, matrix, error) : NULL;
    pass.range = (ev_coding_range){.count = matrix->rows};
    bool ok = rows && kernels->expect(stream, model, rows, &pass, error);
    kernels->rows_close(rows);
    kernels->model_close(model);
    return ok;
}

bool ev_coding_reconstruct(ev_coding_parameters parameters, const ev_coding_matrix *matrix,
                           float *expected, ev_error *error) {
    static const ev_device cpu = {.kind = EV_DEVICE_CPU};
    ev_stream stream = {.device = &cpu};
    parameters.temperature = 1;
    if (parameters.superposition != EV_CODING_LINEAR) {
        return ev_coding_infer(&stream, &parameters, matrix,
                               (ev_coding_pass){.reconstruction = expected}, error);
    }
    if (parameters.inference == EV_CODING_EVOLUTION) { /* it would start with no good states */
        parameters.inference = EV_CODING_TRUNCATION;
        parameters.candidates = ev_min_size(parameters.causes, 8);
        parameters.most_active = ev_min_size(parameters.causes, 5);
    }
    size_t cells = parameters.causes * parameters.dimensions;
    float *dictionary = EV_NEW(float, cells, error);
    float *codes = ev_allocate(matrix->rows, parameters.causes * sizeof(float), error);
    for (size_t i = 0; dictionary && i < cells; i++) {
        dictionary[i] = (float)parameters.dictionary[i];
    }
    ev_product shape = {matrix->rows, parameters.dimensions, .depth = parameters.causes};
    bool ok =
        dictionary && codes &&
        ev_coding_infer(&stream, &parameters, matrix, (ev_coding_pass){.codes = codes}, error) &&
        ev_multiply_floats(shape, codes, dictionary, expected, error);
    free(codes);
    free(dictionary);
    return ok;
}
