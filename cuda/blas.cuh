/* Dense products by cuBLAS. It is loaded on first use, so that the daemon starts without it. */
#ifndef EVOLVD_CUDA_BLAS_CUH
#define EVOLVD_CUDA_BLAS_CUH

#include "stream.cuh"

namespace ev {

/* Stored by rows, `stride` apart. In a batch, matrices are `step` apart. */
template <typename Item> struct strided {
    Item *values;
    size_t stride;
    size_t step = 0;
};

struct product_shape {
    size_t rows, columns, depth; /* each below 2^31, as strides are */
    bool right_transposed;
    size_t batch = 1;
};

/* Queues out = left * right in full single precision, on the current device. */
bool multiply(ev_cuda_stream *stream, product_shape shape, strided<const float> left,
              strided<const float> right, strided<float> out, ev_error *error);

void close_blas(ev_cuda_stream *stream);

} // namespace ev
#endif
