/* Finding GPUs, and opening streams on them. */
#include "stream.cuh"

#include "blas.cuh"
#include "evolvd/memory.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace ev {

bool check(cudaError_t status, const char *call, ev_error *error) {
    if (status == cudaSuccess) {
        return true;
    }
    (void)cudaGetLastError(); /* or the next launch on this thread would report it again */
    if (status == cudaErrorMemoryAllocation) {
        return EV_FAIL(error, EV_ERR_NO_MEMORY, "there is not enough memory for the GPU's work");
    }
    return EV_FAIL(error, EV_ERR_DEVICE, "%s, in %s", cudaGetErrorString(status), call);
}

/* Closing has nobody to tell. A lasting fault shows in the next call that has. */
static void discard(cudaError_t status) {
    ev_error unheard;
    check(status, "closing", &unheard);
}

bool allocate(ev_cuda_stream *stream, size_t bytes, char **memory, ev_error *error) {
    void *allocated = nullptr;
    bool ok = EV_CUDA(cudaMallocAsync(&allocated, ev_max_size(bytes, 1), stream->handle), error);
    *memory = ok ? static_cast<char *>(allocated) : nullptr;
    return ok;
}

void release(int ordinal, void *memory) {
    if (memory) {
        discard(cudaSetDevice(ordinal));
        discard(cudaFreeAsync(memory, cudaStreamPerThread));
    }
}

static size_t with_room_to_grow(size_t bytes) {
    return ev_max_size(bytes + bytes / 2, size_t{1} << 20U);
}

static bool grow_pinned(ev_cuda_stream *stream, size_t bytes, ev_error *error) {
    void *larger = nullptr;
    if (!EV_CUDA(cudaHostAlloc(&larger, bytes, cudaHostAllocMapped), error)) {
        return false;
    }
    char *smaller = stream->pinned;
    stream->pinned = static_cast<char *>(larger);
    stream->pinned_bytes = bytes;
    return !smaller || EV_CUDA(cudaFreeHost(smaller), error);
}

static bool grow_scratch(ev_cuda_stream *stream, size_t bytes, ev_error *error) {
    release(stream->ordinal, stream->scratch);
    bool ok = allocate(stream, bytes, &stream->scratch, error);
    stream->scratch_bytes = ok ? bytes : 0;
    return ok;
}

bool prepare(ev_cuda_stream *stream, size_t pinned_bytes, size_t scratch_bytes, ev_error *error) {
    return EV_CUDA(cudaSetDevice(stream->ordinal), error) &&
           (pinned_bytes <= stream->pinned_bytes ||
            grow_pinned(stream, with_room_to_grow(pinned_bytes), error)) &&
           (scratch_bytes <= stream->scratch_bytes ||
            grow_scratch(stream, with_room_to_grow(scratch_bytes), error));
}

bool finish(ev_cuda_stream *stream, bool queued, ev_error *error) {
    ev_error later;
    return EV_CUDA(cudaStreamSynchronize(stream->handle), queued ? error : &later) && queued;
}

static bool usable(const cudaDeviceProp &gpu, ev_error *reason) {
    constexpr int oldest = std::min({__CUDA_ARCH_LIST__});
    if (100 * gpu.major + 10 * gpu.minor < oldest) {
        return EV_FAIL(reason, EV_ERR_NO_DEVICE,
                       "%s has compute capability %d.%d, and this build needs %d.%d", gpu.name,
                       gpu.major, gpu.minor, oldest / 100, oldest % 100 / 10);
    }
    return (gpu.memoryPoolsSupported && gpu.unifiedAddressing) ||
           EV_FAIL(reason, EV_ERR_NO_DEVICE, "%s lacks memory pools or unified addressing",
                   gpu.name);
}

static bool describe(int ordinal, ev_device *device, ev_error *reason) {
    cudaDeviceProp gpu;
    if (!EV_CUDA(cudaGetDeviceProperties(&gpu, ordinal), reason) || !usable(gpu, reason)) {
        return false;
    }
    *device = {EV_DEVICE_CUDA, ordinal, "", "", gpu.totalGlobalMem};
    (void)snprintf(device->name, sizeof device->name, "cuda:%hu", uint16_t(ordinal));
    (void)snprintf(device->description, sizeof device->description, "%s", gpu.name);
    return true;
}

/* Workers may outnumber cores, so one that waits for the GPU yields. The pool keeps some freed
 * memory, or each sample would go back to the driver for it. */
static bool set_up_device(int ordinal, ev_error *error) {
    uint64_t kept_bytes = uint64_t{512} << 20U;
    cudaMemPool_t pool = nullptr;
    return EV_CUDA(cudaSetDevice(ordinal), error) &&
           EV_CUDA(cudaSetDeviceFlags(cudaDeviceScheduleYield), error) &&
           EV_CUDA(cudaDeviceGetDefaultMemPool(&pool, ordinal), error) &&
           EV_CUDA(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes),
                   error);
}

} // namespace ev

bool ev_cuda_compiled(void) {
    return true;
}

size_t ev_cuda_list(ev_device *devices, size_t capacity, ev_error *reason) {
    int present = 0;
    cudaError_t status = cudaGetDeviceCount(&present);
    ev::discard(status);
    if (status == cudaErrorInsufficientDriver) {
        ev_error_set(reason, EV_ERR_NO_DEVICE, "no NVIDIA driver for CUDA %d is loaded",
                     CUDART_VERSION / 1000);
        return 0;
    }
    ev_error_set(reason, EV_ERR_NO_DEVICE, "no GPU was found (%s)", cudaGetErrorString(status));
    size_t count = 0;
    for (int ordinal = 0; status == cudaSuccess && ordinal < present && count < capacity;
         ordinal++) {
        count += ev::describe(ordinal, &devices[count], reason);
    }
    return count;
}

ev_cuda_stream *ev_cuda_stream_open(const ev_device *device, ev_error *error) {
    ev_cuda_stream *stream = EV_NEW(ev_cuda_stream, 1, error);
    if (!stream) {
        return nullptr;
    }
    int ordinal = stream->ordinal = device->ordinal;
    if (ev::set_up_device(ordinal, error) &&
        EV_CUDA(cudaDeviceGetAttribute(&stream->multiprocessors, cudaDevAttrMultiProcessorCount,
                                       ordinal),
                error) &&
        EV_CUDA(cudaDeviceGetAttribute(&stream->shared_bytes,
                                       cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal),
                error) &&
        EV_CUDA(cudaStreamCreateWithFlags(&stream->handle, cudaStreamNonBlocking), error)) {
        return stream;
    }
    free(stream);
    return nullptr;
}

/* Which errors are fatal varies with the driver, but they all fail a call that has no other way to.
 */
bool ev_cuda_stream_is_lost(const ev_cuda_stream *stream) {
    ev_error unheard;
    return !EV_CUDA(cudaSetDevice(stream->ordinal), &unheard) ||
           !EV_CUDA(cudaDeviceSynchronize(), &unheard);
}

void ev_cuda_stream_close(ev_cuda_stream *stream) {
    if (!stream) {
        return;
    }
    ev::discard(cudaSetDevice(stream->ordinal));
    ev::close_blas(stream);
    ev::release(stream->ordinal, stream->scratch);
    ev::discard(cudaFreeHost(stream->pinned));
    ev::discard(cudaStreamDestroy(stream->handle));
    free(stream);
}
