/* One source for several instruction sets. A file NAME_simd.c is compiled once for each level. It
 * computes with vector.h and names what it exports with EV_SIMD:
 *
 *     typedef float sum_kernel(const float *values, size_t count);        in a header
 *     EV_SIMD_DECLARE(sum_kernel, ev_sum);
 *     float EV_SIMD(ev_sum)(const float *values, size_t count) { ... }    in sum_simd.c
 *     EV_SIMD_PICK(ev_sum)(values, count)                                 in the caller
 *
 * No level fuses a multiplication with an addition, so all give the same bits as long as sums run
 * over EV_MAX_LANES partial sums (or a multiple) whatever the level's own width. */
#ifndef EVOLVD_CPU_SIMD_H
#define EVOLVD_CPU_SIMD_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum ev_simd_level { EV_SIMD_PORTABLE, EV_SIMD_AVX2, EV_SIMD_AVX512 } ev_simd_level;

enum { EV_MAX_LANES = 16 };

/* The best level that this processor has and that the limit allows. */
ev_simd_level ev_simd_current(void);

/* For tests and benchmarks; EV_SIMD_AVX512 lifts the limit. */
void ev_simd_limit(ev_simd_level level);

const char *ev_simd_name(ev_simd_level level);

#define EV_SIMD_JOIN(name, suffix) name##_##suffix
#define EV_SIMD_NAME(name, suffix) EV_SIMD_JOIN(name, suffix)
#define EV_SIMD(name) EV_SIMD_NAME(name, EV_SIMD_SUFFIX)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `type` is a type */
#define EV_SIMD_DECLARE(type, name) extern type name##_portable, name##_avx2, name##_avx512

#define EV_SIMD_PICK(name)                               \
    (ev_simd_current() == EV_SIMD_AVX512 ? name##_avx512 \
     : ev_simd_current() == EV_SIMD_AVX2 ? name##_avx2   \
                                         : name##_portable)

#ifdef __cplusplus
}
#endif
#endif
