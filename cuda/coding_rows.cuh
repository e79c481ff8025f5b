/* The rows that both kinds of sparse coding E-step read on a GPU, and their passes' memory. */
#ifndef EVOLVD_CUDA_CODING_ROWS_CUH
#define EVOLVD_CUDA_CODING_ROWS_CUH

#include "stream.cuh"

#include "evolvd/memory.h"
#include "scoring/coding_plan.h"

#include <cstdlib>
#include <pthread.h>

namespace ev::coding {

struct workspace {
    char *memory;
    size_t bytes;
};

struct device_rows {
    int ordinal;
    char *memory;
    const float *values;
    const uint64_t *keys;
    ev_coding_lengths lengths;
    /* Kept between passes. As scratch, it would stay with every stream that a fit had visited. */
    mutable workspace spare;
};

inline void rows_close(ev_coding_rows *opened) {
    if (auto *rows = reinterpret_cast<device_rows *>(opened)) {
        release(rows->ordinal, rows->memory);
        release(rows->ordinal, rows->spare.memory);
        ev_coding_lengths_free(&rows->lengths);
        free(rows);
    }
}

inline bool upload_rows(ev_cuda_stream *stream, const ev_coding_matrix &matrix, device_rows *rows,
                        ev_error *error) {
    if (rows->lengths.observed) {
        return EV_FAIL(error, EV_ERR_INTERNAL, "rows with missing cells are coded on the CPU");
    }
    rows->values = matrix.values;
    rows->keys = matrix.keys;
    auto each_array = [&](auto visit) {
        visit(rows->values, matrix.rows * matrix.dimensions);
        if (matrix.keys) {
            visit(rows->keys, matrix.rows);
        }
    };
    return upload_arrays(stream, each_array, &rows->memory, error);
}

inline ev_coding_rows *rows_open(ev_stream *stream, const ev_coding_matrix *matrix,
                                 ev_error *error) {
    auto *rows = EV_NEW(device_rows, 1, error);
    auto *opened = reinterpret_cast<ev_coding_rows *>(rows);
    if (!rows) {
        return nullptr;
    }
    rows->ordinal = stream->cuda->ordinal;
    if (!ev_coding_lengths_make(matrix, &rows->lengths, error) ||
        !upload_rows(stream->cuda, *matrix, rows, error)) {
        rows_close(opened);
        return nullptr;
    }
    return opened;
}

inline workspace swap_spare(const device_rows &rows, workspace given) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    workspace taken = rows.spare;
    rows.spare = given;
    pthread_mutex_unlock(&lock);
    return taken;
}

/* Calls run(memory), which must wait for all that it queues. Passes that run at once get a
 * workspace each. */
template <typename Run>
bool with_workspace(ev_cuda_stream *stream, const device_rows &rows, size_t pinned_bytes,
                    size_t bytes, Run run, ev_error *error) {
    if (!prepare(stream, pinned_bytes, 0, error)) {
        return false;
    }
    workspace space = swap_spare(rows, {});
    if (space.bytes < bytes) {
        release(rows.ordinal, space.memory);
        space.bytes = bytes;
        /* Another stream may be the next to use it, even if this pass has no rows. */
        if (!finish(stream, allocate(stream, bytes, &space.memory, error), error)) {
            release(rows.ordinal, space.memory);
            return false;
        }
    }
    bool ok = run(space.memory);
    release(rows.ordinal, swap_spare(rows, space).memory);
    return ok;
}

} // namespace ev::coding
#endif
