#include "blas.cuh"

#include <cstdio>
#include <cstring>
#include <dlfcn.h>

namespace ev {
namespace {

/* Declared here, so that building needs no more than the compiler and the runtime. Statuses and
 * operations are enumerations, in which 0 is success and "not transposed". */
struct cublas {
    int (*create)(void **handle);
    int (*destroy)(void *handle);
    int (*set_stream)(void *handle, cudaStream_t stream);
    int (*multiply)(void *handle, int transpose_a, int transpose_b, int m, int n, int k,
                    const float *alpha, const float *a, int lda, long long step_a, const float *b,
                    int ldb, long long step_b, const float *beta, float *c, int ldc,
                    long long step_c, int batch);
    ev_error failure;
};

template <typename Function> bool find(void *library, const char *name, Function *function) {
    *function = reinterpret_cast<Function>(dlsym(library, name));
    return *function != nullptr;
}

cublas load() {
    constexpr int version = CUDART_VERSION / 1000;
    char path[64];
    (void)snprintf(path, sizeof path, "/usr/local/cuda/lib64/libcublas.so.%d", version);
    const char *name = strrchr(path, '/') + 1;
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    library = library ? library : dlopen(path, RTLD_NOW | RTLD_LOCAL);
    cublas blas = {};
    if (!library || !find(library, "cublasCreate_v2", &blas.create) ||
        !find(library, "cublasDestroy_v2", &blas.destroy) ||
        !find(library, "cublasSetStream_v2", &blas.set_stream) ||
        !find(library, "cublasSgemmStridedBatched", &blas.multiply)) {
        ev_error_set(&blas.failure, EV_ERR_NO_DEVICE, "cuBLAS could not be loaded: %s", dlerror());
        ev_error_hint(&blas.failure,
                      "install %s (NVIDIA's package libcublas-%d-%d), and restart evolvd", name,
                      version, CUDART_VERSION % 1000 / 10);
    }
    return blas;
}

const cublas &loaded() {
    static const cublas blas = load();
    return blas;
}

bool succeeded(int status, const char *call, ev_error *error) {
    constexpr int allocation_failed = 3;
    if (status == allocation_failed) {
        return check(cudaErrorMemoryAllocation, call, error);
    }
    return status == 0 ||
           EV_FAIL(error, EV_ERR_DEVICE, "cuBLAS failed with status %d, in %s", status, call);
}

/* A handle for each stream has its own workspace, without which results may vary between runs. */
bool open_blas(ev_cuda_stream *stream, ev_error *error) {
    const cublas &blas = loaded();
    void *handle = nullptr;
    if (!ev_cuda_load_blas(error) || !succeeded(blas.create(&handle), "cublasCreate", error)) {
        return false;
    }
    stream->blas = handle;
    if (!succeeded(blas.set_stream(handle, stream->handle), "cublasSetStream", error)) {
        close_blas(stream);
    }
    return stream->blas != nullptr;
}

} // namespace

/* cuBLAS stores by columns, so it is asked for the transpose: right' * left'. */
bool multiply(ev_cuda_stream *stream, product_shape shape, strided<const float> left,
              strided<const float> right, strided<float> out, ev_error *error) {
    const float one = 1;
    const float none = 0;
    using step = long long;
    return (stream->blas || open_blas(stream, error)) &&
           succeeded(loaded().multiply(stream->blas, shape.right_transposed, 0, int(shape.columns),
                                       int(shape.rows), int(shape.depth), &one, right.values,
                                       int(right.stride), step(right.step), left.values,
                                       int(left.stride), step(left.step), &none, out.values,
                                       int(out.stride), step(out.step), int(shape.batch)),
                     "cublasSgemmStridedBatched", error);
}

void close_blas(ev_cuda_stream *stream) {
    if (stream->blas) {
        (void)loaded().destroy(stream->blas); /* closing has nobody to tell */
        stream->blas = nullptr;
    }
}

} // namespace ev

bool ev_cuda_load_blas(ev_error *error) {
    const ev_error &failure = ev::loaded().failure;
    if (failure.code != EV_OK) {
        *error = failure;
    }
    return failure.code == EV_OK;
}
