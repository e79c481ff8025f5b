/* Real faults, reported through the daemon's own checks. */
#include "faulty.h"
#include "stream.cuh"

#include <cstring>
#include <vector>

static __global__ void trap() {
    __trap();
}

static __global__ void write_to(volatile int *address) {
    *address = 1;
}

/* Fills the GPU with plain allocations, and then asks the daemon's allocator for more than the
 * gaps and its pool can hold. */
static bool allocate_when_full(ev_cuda_stream *stream, ev_error *error) {
    constexpr size_t gibibyte = size_t{1} << 30U;
    std::vector<void *> held;
    for (size_t bytes = 64 * gibibyte; bytes >= gibibyte / 2 && held.size() < 100;) {
        void *memory = nullptr;
        if (EV_CUDA(cudaMalloc(&memory, bytes), error)) {
            held.push_back(memory);
        } else {
            bytes /= 2;
        }
    }
    char *more = nullptr;
    bool ok = ev::finish(stream, ev::allocate(stream, 4 * gibibyte, &more, error), error);
    ev::release(stream->ordinal, more);
    for (void *memory : held) {
        ok = EV_CUDA(cudaFree(memory), error) && ok;
    }
    return ok;
}

static bool provoke(const char *fault, ev_cuda_stream *stream, ev_error *error) {
    if (strcmp(fault, "memory") == 0) {
        return allocate_when_full(stream, error);
    }
    volatile int *nowhere = nullptr;
    bool queued = strcmp(fault, "trap") == 0 ? ev::launch(stream, trap, {1, 1}, error)
                                             : ev::launch(stream, write_to, {1, 1}, error, nowhere);
    return ev::finish(stream, queued, error);
}

bool real_fault(const char *fault, ev_stream *stream, ev_error *error) {
    return ev::prepare(stream->cuda, 0, 0, error) && provoke(fault, stream->cuda, error) &&
           EV_FAIL(error, EV_ERR_INTERNAL, "the test's fault \"%s\" did not happen", fault);
}
