/* Vectors of EV_LANES floats for NAME_simd.c files; see simd.h. C's operators work on them, with a
 * scalar on one side too, and a comparison gives an ev_ints mask. */
#ifndef EVOLVD_CPU_VECTOR_H
#define EVOLVD_CPU_VECTOR_H

#include "cpu/simd.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#include <immintrin.h>
#define EV_LANES 16
#define EV_INTRINSIC(name) _mm512_##name##_ps
#elif defined(__AVX2__)
#include <immintrin.h>
#define EV_LANES 8
#define EV_INTRINSIC(name) _mm256_##name##_ps
#elif defined(__SSE2__)
#include <xmmintrin.h>
#define EV_LANES 4
#define EV_INTRINSIC(name) _mm_##name##_ps
#else
#define EV_LANES 4
#endif

#define EV_INLINE static inline __attribute__((always_inline))

typedef float ev_floats __attribute__((vector_size(EV_LANES * sizeof(float))));
typedef int32_t ev_ints __attribute__((vector_size(EV_LANES * sizeof(int32_t))));

/* Loads and stores need no alignment. */
EV_INLINE ev_floats ev_load(const float *from) {
    ev_floats values;
    memcpy(&values, from, sizeof values);
    return values;
}

EV_INLINE void ev_store(float *to, ev_floats values) {
    memcpy(to, &values, sizeof values);
}

EV_INLINE void ev_store_ints(int32_t *to, ev_ints values) {
    memcpy(to, &values, sizeof values);
}

EV_INLINE ev_floats ev_splat(float value) {
    return value - (ev_floats){0};
}

EV_INLINE ev_floats ev_select(ev_ints mask, ev_floats yes, ev_floats no) {
    return (ev_floats)((mask & (ev_ints)yes) | (~mask & (ev_ints)no));
}

EV_INLINE ev_floats ev_abs(ev_floats a) {
    return (ev_floats)((ev_ints)a & INT32_MAX);
}

/* ev_min and ev_max give b if either is not a number. */
#ifdef EV_INTRINSIC
EV_INLINE ev_floats ev_min(ev_floats a, ev_floats b) {
    return EV_INTRINSIC(min)(a, b);
}

EV_INLINE ev_floats ev_max(ev_floats a, ev_floats b) {
    return EV_INTRINSIC(max)(a, b);
}

EV_INLINE ev_floats ev_sqrt(ev_floats a) {
    return EV_INTRINSIC(sqrt)(a);
}
#else
EV_INLINE ev_floats ev_min(ev_floats a, ev_floats b) {
    return ev_select(a < b, a, b);
}

EV_INLINE ev_floats ev_max(ev_floats a, ev_floats b) {
    return ev_select(a > b, a, b);
}

EV_INLINE ev_floats ev_sqrt(ev_floats a) {
    for (int lane = 0; lane < EV_LANES; lane++) {
        a[lane] = sqrtf(a[lane]);
    }
    return a;
}
#endif

/* What is not a number stays so. */
EV_INLINE ev_floats ev_clamp(ev_floats a, float low, float high) {
    return ev_min(ev_splat(high), ev_max(ev_splat(low), a));
}

/* Subnormal numbers can cost a hundred cycles each. Between these two calls, this thread takes
 * them for zero, as the GPU does. */
EV_INLINE unsigned ev_flush_subnormals(void) {
#ifdef __SSE2__
    const unsigned flush_results_and_operands = 0x8040;
    unsigned before = _mm_getcsr();
    _mm_setcsr(before | flush_results_and_operands);
    return before;
#else
    return 0;
#endif
}

EV_INLINE void ev_restore_subnormals(unsigned before) {
#ifdef __SSE2__
    _mm_setcsr(before);
#else
    (void)before;
#endif
}

#endif
