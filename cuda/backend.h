/* What daemon/cpu/device.c needs from this folder, with or without nvcc. */
#ifndef EVOLVD_CUDA_BACKEND_H
#define EVOLVD_CUDA_BACKEND_H

#include "evolvd/coding_kernels.h"
#include "evolvd/gp_kernels.h"
#include "evolvd/grid_kernels.h"
#include "evolvd/mixture_kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

struct ev_cuda_stream *ev_cuda_stream_open(const ev_device *device, ev_error *error);
void ev_cuda_stream_close(struct ev_cuda_stream *stream); /* accepts NULL */
bool ev_cuda_stream_is_lost(const struct ev_cuda_stream *stream);

/* NULL in a build without CUDA, which lists no device to ask it for. */
const ev_gp_kernels *ev_cuda_gp_kernels(void);
const ev_grid_kernels *ev_cuda_grid_kernels(void);
const ev_coding_kernels *ev_cuda_linear_coding_kernels(void);
const ev_mixture_kernels *ev_cuda_mixture_kernels(void);
const ev_coding_kernels *ev_cuda_layered_coding_kernels(void);

#ifdef __cplusplus
}
#endif
#endif
