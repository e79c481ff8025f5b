/* Checked CUDA calls, memory, and what a stream keeps between calls. GPU memory comes from the
 * device's pool in stream order, since cudaMalloc and cudaFree would stall every other stream. */
#ifndef EVOLVD_CUDA_STREAM_CUH
#define EVOLVD_CUDA_STREAM_CUH

#include "backend.h"

#include <cuda_runtime.h>

struct ev_cuda_stream {
    int ordinal;
    int multiprocessors;
    int shared_bytes; /* the most that one block may have */
    cudaStream_t handle;
    void *blas; /* cuBLAS's handle, from its first use; see blas.cuh */
    /* These only grow, and hold nothing from one call to the next. */
    char *pinned; /* host memory that kernels can read and write */
    size_t pinned_bytes;
    char *scratch; /* GPU memory */
    size_t scratch_bytes;
};

namespace ev {

constexpr unsigned warp_lanes = 32;
constexpr unsigned all_lanes = 0xffffffffU;

bool check(cudaError_t status, const char *call, ev_error *error);
#define EV_CUDA(call, error) ev::check(call, #call, error)

/* Makes the stream's device this thread's, and its two buffers at least this large. */
bool prepare(ev_cuda_stream *stream, size_t pinned_bytes, size_t scratch_bytes, ev_error *error);

/* Waits for the stream, after a failure too: queued work may still be using its buffers. */
bool finish(ev_cuda_stream *stream, bool queued, ev_error *error);

bool allocate(ev_cuda_stream *stream, size_t bytes, char **memory, ev_error *error);

/* From any thread, once no queued work uses the memory. Accepts NULL. */
void release(int ordinal, void *memory);

inline bool upload(ev_cuda_stream *stream, void *to, const void *from, size_t bytes,
                   ev_error *error) {
    return EV_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream->handle), error);
}

inline bool download(ev_cuda_stream *stream, void *to, const void *from, size_t bytes,
                     ev_error *error) {
    return EV_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream->handle), error);
}

inline bool zero(ev_cuda_stream *stream, void *memory, size_t bytes, ev_error *error) {
    return EV_CUDA(cudaMemsetAsync(memory, 0, bytes, stream->handle), error);
}

struct launch_shape {
    size_t blocks;
    size_t threads;
    size_t shared_bytes = 0;
};

template <typename... Parameters, typename... Arguments>
bool launch(ev_cuda_stream *stream, void (*kernel)(Parameters...), launch_shape shape,
            ev_error *error, Arguments... arguments) {
    kernel<<<unsigned(shape.blocks), unsigned(shape.threads), shape.shared_bytes, stream->handle>>>(
        arguments...);
    return check(cudaGetLastError(), "a kernel launch", error);
}

__host__ __device__ constexpr size_t groups_of(size_t size, size_t items) {
    return (items + size - 1) / size;
}

/* An array's place in a buffer, which may have a copy on either side. */
template <typename Item> struct region {
    size_t offset;

    Item *in(char *buffer) const {
        return reinterpret_cast<Item *>(buffer + offset);
    }
};

/* Lays arrays end to end, each aligned for the widest load. */
struct layout {
    size_t bytes = 0;

    template <typename Item> region<Item> add(size_t count) {
        static_assert(alignof(Item) <= sizeof(float4));
        region<Item> added{bytes};
        bytes += groups_of(sizeof(float4), count * sizeof(Item)) * sizeof(float4);
        return added;
    }
};

/* Copies arrays into one new block of GPU memory, and points each at its copy. each_array(visit)
 * must call visit(pointer, count) for all of them. The caller releases `memory`, even on failure.
 */
template <typename EachArray>
bool upload_arrays(ev_cuda_stream *stream, EachArray each_array, char **memory, ev_error *error) {
    layout whole;
    each_array([&](auto *array, size_t count) { whole.add<char>(count * sizeof *array); });
    bool ok = prepare(stream, 0, 0, error) && allocate(stream, whole.bytes, memory, error);
    layout placed;
    each_array([&](auto *&array, size_t count) {
        size_t bytes = count * sizeof *array;
        if (ok) {
            char *copy = placed.add<char>(bytes).in(*memory);
            ok = upload(stream, copy, array, bytes, error);
            array = reinterpret_cast<decltype(+array)>(copy);
        }
    });
    return finish(stream, ok, error);
}

/* Every lane gets the result, which does not depend on timing. */
template <typename Value, typename Combine>
__device__ Value warp_reduce(Value value, Combine combine) {
    for (unsigned distance = warp_lanes / 2; distance > 0; distance /= 2) {
        value = combine(value, __shfl_xor_sync(all_lanes, value, distance));
    }
    return value;
}

template <typename Value> __device__ Value warp_sum(Value value) {
    return warp_reduce(value, [](Value a, Value b) { return a + b; });
}

__device__ inline float warp_min(float value) {
    return warp_reduce(value, [](float a, float b) { return fminf(a, b); });
}

__device__ inline float warp_max(float value) {
    return warp_reduce(value, [](float a, float b) { return fmaxf(a, b); });
}

/* Unsigned numbers in the order of the floats, for atomicMax. Zero stands for no value. */
__device__ inline uint32_t to_ordered_bits(float value) {
    uint32_t bits = __float_as_uint(value);
    return bits >> 31U ? ~bits : bits | 0x80000000U;
}

__device__ inline float from_ordered_bits(uint32_t bits) {
    return __uint_as_float(bits >> 31U ? bits & 0x7fffffffU : ~bits);
}

__device__ inline size_t thread_index() {
    return size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ inline unsigned lane_index() {
    return threadIdx.x % warp_lanes;
}

/* The shuffle tells the compiler that the lanes agree, so that it branches for the whole warp. */
__device__ inline unsigned warp_index() {
    return __shfl_sync(all_lanes, threadIdx.x / warp_lanes, 0);
}

/* The sum up to and including this lane, for the lanes below `lanes`. */
template <typename Value> __device__ Value warp_scan(Value value, unsigned lanes = warp_lanes) {
    for (unsigned distance = 1; distance < lanes; distance *= 2) {
        Value lower = __shfl_up_sync(all_lanes, value, distance);
        value += lane_index() >= distance ? lower : 0;
    }
    return value;
}

} // namespace ev
#endif
