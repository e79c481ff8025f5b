/* What the sparse grid's two kernels share: a pass as the GPU sees it. See scoring/grid_pass.h. */
#ifndef EVOLVD_CUDA_GRID_CUH
#define EVOLVD_CUDA_GRID_CUH

#include "scoring/grid_pass.h"
#include "stream.cuh"

namespace ev {

using fixed_sum = unsigned long long; /* which wraps around, and has an atomicAdd */

/* For launch bounds: doubles take twice the registers. */
template <typename Real> constexpr unsigned resident_blocks = sizeof(Real) == sizeof(float) ? 2 : 1;

/* Neighbours in memory, which are moved by the widest loads and stores. */
template <typename Item> struct alignas(16) four {
    Item items[4];

    __device__ Item &operator[](unsigned at) {
        return items[at];
    }

    __device__ Item operator[](unsigned at) const {
        return items[at];
    }
};

/* Free in the instruction that uses it, unlike fabsf, which also flushes subnormal numbers. */
__device__ inline float magnitude(float value) {
#ifdef __CUDA_ARCH__
    asm("abs.f32 %0, %0;" : "+f"(value));
    return value;
#else
    return fabsf(value);
#endif
}

__device__ inline double magnitude(double value) {
    return fabs(value);
}

/* Rows are counted from the start of the range. Any of the last four arrays may be absent. */
template <typename Real> struct grid_pass {
    const float *blocks;
    unsigned dimensions;
    size_t rows;
    double scale;
    const Real *coefficients; /* by slot */
    const double *v;
    double *outputs;
    fixed_sum *sums; /* by slot */

    __device__ const float *columns_at(size_t row) const {
        return blocks + row / EV_GRID_BLOCK_ROWS * (dimensions + 1) * EV_GRID_BLOCK_ROWS +
               row % EV_GRID_BLOCK_ROWS;
    }

    __device__ bool squares() const {
        return !coefficients && !v;
    }

    /* What the row gives to the sums, for each unit of a function's value there. */
    __device__ Real amount(size_t row, Real output) const {
        if (row >= rows) {
            return 0;
        }
        if (v) {
            return Real(v[row] * scale);
        }
        float weight = columns_at(row)[dimensions * EV_GRID_BLOCK_ROWS];
        return Real(scale * weight * (coefficients ? output : 1));
    }

    __device__ void add(unsigned slot, Real term) const {
        atomicAdd(&sums[slot], fixed_sum(static_cast<long long>(term)));
    }
};

} // namespace ev
#endif
