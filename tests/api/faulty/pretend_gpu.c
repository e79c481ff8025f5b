/* A GPU that runs the CPU's kernels, and stays spoilt after a fatal fault as a real one does. */
#include "backend.h"
#include "cpu/gp.h"
#include "cpu/grid.h"
#include "cpu/layered_coding.h"
#include "cpu/linear_coding.h"
#include "cpu/mixture.h"
#include "evolvd/forest_kernels.h"
#include "faulty.h"
#include "learn/forest/model.h"

#include <stdatomic.h>
#include <string.h>

__typeof__(ev_forest_advance_on_gpu) __real_ev_forest_advance_on_gpu;
__typeof__(ev_cuda_list) __real_ev_cuda_list;
__typeof__(ev_cuda_load_blas) __real_ev_cuda_load_blas;
__typeof__(ev_cuda_stream_open) __real_ev_cuda_stream_open;
__typeof__(ev_cuda_stream_close) __real_ev_cuda_stream_close;
__typeof__(ev_cuda_stream_is_lost) __real_ev_cuda_stream_is_lost;
__typeof__(ev_cuda_gp_kernels) __real_ev_cuda_gp_kernels;
__typeof__(ev_cuda_grid_kernels) __real_ev_cuda_grid_kernels;
__typeof__(ev_cuda_mixture_kernels) __real_ev_cuda_mixture_kernels;
__typeof__(ev_cuda_linear_coding_kernels) __real_ev_cuda_linear_coding_kernels;
__typeof__(ev_cuda_layered_coding_kernels) __real_ev_cuda_layered_coding_kernels;
__typeof__(ev_cuda_forest_kernels) __real_ev_cuda_forest_kernels;

static bool pretending;
static atomic_bool spoilt;

bool pretend_gpu_works(ev_error *error) {
    return !spoilt || EV_FAIL(error, EV_ERR_DEVICE, "a pretend illegal address");
}

bool pretend_fault(const char *fault, ev_error *error) {
    if (strcmp(fault, "memory") == 0) {
        return EV_FAIL(error, EV_ERR_NO_MEMORY, "the pretend GPU's memory is full");
    }
    spoilt = true;
    return pretend_gpu_works(error);
}

size_t __wrap_ev_cuda_list(ev_device *devices, size_t capacity, ev_error *reason) {
    pretending = is_ordered("pretend_gpu");
    if (!pretending) {
        return __real_ev_cuda_list(devices, capacity, reason);
    }
    ev_error_set(reason, EV_ERR_NO_DEVICE, "the pretend GPU is gone");
    devices[0] = (ev_device){EV_DEVICE_CUDA, 0, "cuda:0", "pretend", (uint64_t)8 << 30U};
    return !is_ordered("no_gpu");
}

bool __wrap_ev_cuda_load_blas(ev_error *error) {
    if (!pretending) {
        return __real_ev_cuda_load_blas(error);
    }
    return !is_ordered("no_cublas") ||
           EV_FAIL(error, EV_ERR_NO_DEVICE, "cuBLAS could not be loaded: it is a pretend GPU");
}

struct ev_cuda_stream *__wrap_ev_cuda_stream_open(const ev_device *device, ev_error *error) {
    if (!pretending) {
        return __real_ev_cuda_stream_open(device, error);
    }
    ev_error_set(error, EV_ERR_DEVICE, "the pretend GPU does not answer");
    return is_ordered("no_streams") ? NULL : (struct ev_cuda_stream *)&pretending;
}

void __wrap_ev_cuda_stream_close(struct ev_cuda_stream *stream) {
    __real_ev_cuda_stream_close(pretending ? NULL : stream);
}

bool __wrap_ev_cuda_stream_is_lost(const struct ev_cuda_stream *stream) {
    return pretending ? spoilt : __real_ev_cuda_stream_is_lost(stream);
}

const ev_gp_kernels *__wrap_ev_cuda_gp_kernels(void) {
    return pretending ? &ev_cpu_gp_kernels : __real_ev_cuda_gp_kernels();
}

bool __wrap_ev_forest_advance_on_gpu(const void *model, ev_gpu_prediction *prediction,
                                     ev_error *error) {
    if (!pretending) {
        return __real_ev_forest_advance_on_gpu(model, prediction, error);
    }
    prediction->rows_done = prediction->table->rows;
    return pretend_gpu_works(error) &&
           ev_forest_predict(model, prediction->table, 0, prediction->rows_done,
                             prediction->outputs, error);
}

const ev_grid_kernels *__wrap_ev_cuda_grid_kernels(void) {
    return pretending ? &ev_cpu_grid_kernels : __real_ev_cuda_grid_kernels();
}

const ev_mixture_kernels *__wrap_ev_cuda_mixture_kernels(void) {
    return pretending ? &ev_cpu_mixture_kernels : __real_ev_cuda_mixture_kernels();
}

const ev_coding_kernels *__wrap_ev_cuda_linear_coding_kernels(void) {
    return pretending ? &ev_cpu_linear_coding_kernels : __real_ev_cuda_linear_coding_kernels();
}

const ev_coding_kernels *__wrap_ev_cuda_layered_coding_kernels(void) {
    return pretending ? &ev_cpu_layered_coding_kernels : __real_ev_cuda_layered_coding_kernels();
}

/* Without kernels, a batch's trees are grown one after another by the CPU's builder. */
const ev_forest_kernels *__wrap_ev_cuda_forest_kernels(void) {
    return pretending ? NULL : __real_ev_cuda_forest_kernels();
}
