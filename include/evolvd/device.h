/* Devices, and the streams through which workers use them. */
#ifndef EVOLVD_DEVICE_H
#define EVOLVD_DEVICE_H

#include "evolvd/error.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum ev_device_kind { EV_DEVICE_CPU, EV_DEVICE_CUDA } ev_device_kind;

enum { EV_MAX_DEVICES = 32 };

typedef struct ev_device {
    ev_device_kind kind;
    int ordinal;           /* CUDA's number for it; 0 for the CPU */
    char name[16];         /* "cpu", "cuda:0" */
    char description[256]; /* the GPU's name, or the CPU's vector instructions */
    uint64_t memory_bytes;
} ev_device;

/* A worker's way to a device. One thread uses it at a time, not always the same one. Every kernel
 * call has finished when it returns, so that a task may take its next step on another stream. */
typedef struct ev_stream {
    const ev_device *device;
    struct ev_cuda_stream *cuda; /* the CUDA stream and its scratch memory; NULL on the CPU */
} ev_stream;

/* Whether a stage that keeps `bytes` on a device fits there beside `reserved`. */
static inline bool ev_device_has_room(const ev_device *device, uint64_t reserved, uint64_t bytes) {
    /* The rest is for the streams' scratch memory and the driver. */
    uint64_t capacity = device->memory_bytes / 10 * 9;
    return bytes == 0 || (bytes <= capacity && reserved <= capacity - bytes);
}

/* Breeding runs on the host, so one stream cannot keep a GPU busy. */
static inline size_t ev_streams_to_fill(const ev_device *device, size_t cores) {
    const size_t most_on_a_gpu = 16;
    return device->kind == EV_DEVICE_CUDA && cores > most_on_a_gpu ? most_on_a_gpu : cores;
}

void ev_cpu_describe(ev_device *device);

/* False in a build made without nvcc. */
bool ev_cuda_compiled(void);

/* Fills `devices` with the usable GPUs. When there are none, `reason` says why. */
size_t ev_cuda_list(ev_device *devices, size_t capacity, ev_error *reason);

/* The first call may take a second. A failure lasts until the process ends. */
bool ev_cuda_load_blas(ev_error *error);

/* `device` must outlive the stream. */
bool ev_stream_open(const ev_device *device, ev_stream *stream, ev_error *error);
void ev_stream_close(ev_stream *stream);

/* After a failure: whether it was fatal, so that only a new process can use the device again. It
 * waits for all of the device's work. */
bool ev_stream_is_lost(const ev_stream *stream);

#ifdef __cplusplus
}
#endif
#endif
