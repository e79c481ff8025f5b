/* The CPU as a device, and the choice between it and CUDA. */
#include "backend.h"
#include "cpu/gp.h"
#include "cpu/grid.h"
#include "cpu/layered_coding.h"
#include "cpu/linear_coding.h"
#include "cpu/mixture.h"

#include <stdio.h>
#include <uv.h>

void ev_cpu_describe(ev_device *device) {
    uint64_t installed = uv_get_total_memory();
    uint64_t allowed = uv_get_constrained_memory();
    *device = (ev_device){.kind = EV_DEVICE_CPU,
                          .name = "cpu",
                          .memory_bytes = allowed > 0 && allowed < installed ? allowed : installed};
    (void)snprintf(device->description, sizeof device->description, "%s",
                   ev_simd_name(ev_simd_current()));
}

bool ev_stream_open(const ev_device *device, ev_stream *stream, ev_error *error) {
    *stream = (ev_stream){.device = device};
    if (device->kind == EV_DEVICE_CPU) {
        return true;
    }
    stream->cuda = ev_cuda_stream_open(device, error);
    return stream->cuda != NULL;
}

void ev_stream_close(ev_stream *stream) {
    ev_cuda_stream_close(stream->cuda);
    stream->cuda = NULL;
}

bool ev_stream_is_lost(const ev_stream *stream) {
    return stream->cuda && ev_cuda_stream_is_lost(stream->cuda);
}

const ev_gp_kernels *ev_gp_kernels_for(const ev_device *device) {
    return device->kind == EV_DEVICE_CPU ? &ev_cpu_gp_kernels : ev_cuda_gp_kernels();
}

const ev_coding_kernels *ev_coding_kernels_for(const ev_device *device,
                                               ev_coding_superposition superposition) {
    if (superposition == EV_CODING_LINEAR) {
        return ev_linear_coding_kernels_for(device);
    }
    return device->kind == EV_DEVICE_CPU ? &ev_cpu_layered_coding_kernels
                                         : ev_cuda_layered_coding_kernels();
}

const ev_grid_kernels *ev_grid_kernels_for(const ev_device *device) {
    return device->kind == EV_DEVICE_CPU ? &ev_cpu_grid_kernels : ev_cuda_grid_kernels();
}

const ev_mixture_kernels *ev_mixture_kernels_for(const ev_device *device) {
    return device->kind == EV_DEVICE_CPU ? &ev_cpu_mixture_kernels : ev_cuda_mixture_kernels();
}

const ev_coding_kernels *ev_linear_coding_kernels_for(const ev_device *device) {
    return device->kind == EV_DEVICE_CPU ? &ev_cpu_linear_coding_kernels
                                         : ev_cuda_linear_coding_kernels();
}
