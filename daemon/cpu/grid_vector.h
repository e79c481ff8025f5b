/* Vectors in either precision, for the sparse grid kernels. The file that includes this defines
 * EV_GRID_REAL, and EV_GRID_REAL_BITS as the integer type of the same size. */
#ifndef EVOLVD_CPU_GRID_VECTOR_H
#define EVOLVD_CPU_GRID_VECTOR_H

#include "cpu/grid.h"
#include "cpu/vector.h"

typedef EV_GRID_REAL real;
enum { WIDTH = sizeof(ev_floats) / sizeof(real) };

/* These may lie over arrays of their elements. */
#define EV_GRID_VECTOR(type) __attribute__((vector_size(WIDTH * sizeof(type))))
typedef real reals EV_GRID_VECTOR(real);
typedef EV_GRID_REAL_BITS masks EV_GRID_VECTOR(real);
typedef float floats EV_GRID_VECTOR(float);
typedef uint32_t wide_slots __attribute__((vector_size(sizeof(ev_floats)))); /* EV_LANES of them */

EV_INLINE reals load_column(const float *from) {
#ifdef __AVX512F__
    /* GCC would convert it in two halves. */
    if (sizeof(real) == sizeof(double)) {
        return (reals)_mm512_cvtps_pd(_mm256_loadu_ps(from));
    }
#endif
    floats values;
    memcpy(&values, from, sizeof values);
    return __builtin_convertvector(values, reals);
}

EV_INLINE reals splat(real value) {
    return value - (reals){0};
}

EV_INLINE reals only_where(masks mask, reals values) {
    return (reals)(mask & (masks)values);
}

EV_INLINE reals magnitude(reals values) {
    return only_where(~(masks)splat((real)-0.0), values);
}

EV_INLINE reals lesser(reals a, reals b) {
    if (sizeof(real) == sizeof(float)) {
        return (reals)ev_min((ev_floats)a, (ev_floats)b);
    }
#if defined(__AVX512F__)
    return (reals)_mm512_min_pd((__m512d)a, (__m512d)b);
#elif defined(__AVX2__)
    return (reals)_mm256_min_pd((__m256d)a, (__m256d)b);
#else
    masks first = a < b;
    return (reals)((first & (masks)a) | (~first & (masks)b));
#endif
}

EV_INLINE bool any_lane(wide_slots values) {
#if defined(__AVX512F__)
    return _mm512_test_epi32_mask((__m512i)values, (__m512i)values) != 0;
#elif defined(__AVX2__)
    return !_mm256_testz_si256((__m256i)values, (__m256i)values);
#else
    return (values[0] | values[1] | values[2] | values[3]) != 0;
#endif
}

EV_INLINE uint64_t to_fixed(real value) {
    return (uint64_t)(int64_t)value;
}

#endif
