/* Stands in for this folder in a CPU-only build. */
#include "backend.h"

#include "evolvd/forest_kernels.h"
#include "evolvd/formula_sum.h"
#include "evolvd/tree_walk.h"

static void explain(ev_error *error) {
    ev_error_set(error, EV_ERR_NO_DEVICE, "this build of evolvd is CPU-only: it has no CUDA code");
    ev_error_hint(error, "install the CUDA toolkit, put nvcc on the PATH and build afresh");
}

bool ev_cuda_compiled(void) {
    return false;
}

size_t ev_cuda_list(ev_device *devices, size_t capacity, ev_error *reason) {
    (void)devices;
    (void)capacity;
    explain(reason);
    return 0;
}

bool ev_cuda_load_blas(ev_error *error) {
    explain(error);
    return false;
}

struct ev_cuda_stream *ev_cuda_stream_open(const ev_device *device, ev_error *error) {
    (void)device;
    explain(error);
    return NULL;
}

void ev_cuda_stream_close(struct ev_cuda_stream *stream) {
    (void)stream;
}

bool ev_cuda_stream_is_lost(const struct ev_cuda_stream *stream) {
    (void)stream;
    return false;
}

const ev_grid_kernels *ev_cuda_grid_kernels(void) {
    return NULL;
}

const ev_mixture_kernels *ev_cuda_mixture_kernels(void) {
    return NULL;
}

const ev_coding_kernels *ev_cuda_linear_coding_kernels(void) {
    return NULL;
}

const ev_forest_kernels *ev_cuda_forest_kernels(void) {
    return NULL;
}

const ev_gp_kernels *ev_cuda_gp_kernels(void) {
    return NULL;
}

const ev_coding_kernels *ev_cuda_layered_coding_kernels(void) {
    return NULL;
}

bool ev_forest_advance_on_gpu(const void *model, ev_gpu_prediction *prediction, ev_error *error) {
    (void)model, (void)prediction;
    explain(error);
    return false;
}

void ev_forest_release_gpu(void *kept) {
    (void)kept;
}

bool ev_formula_sum_predict_on_gpu(ev_stream *stream, const ev_formula_sum *sum,
                                   const ev_table *table, size_t first, size_t count,
                                   double *outputs, ev_error *error) {
    (void)stream, (void)sum, (void)table, (void)first, (void)count, (void)outputs;
    explain(error);
    return false;
}
