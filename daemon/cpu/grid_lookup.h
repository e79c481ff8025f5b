/* A vector's worth of entries from a table. With AVX-512, a short run of a table is loaded whole
 * and shuffled, which is several times as fast as gathering. Tables end in EV_GRID_PADDING spare
 * entries for that, and places in them are below 2^31. */
#ifndef EVOLVD_CPU_GRID_LOOKUP_H
#define EVOLVD_CPU_GRID_LOOKUP_H

#include "cpu/grid_vector.h"

/* The places that a lookup may ask for. */
typedef struct span {
    uint32_t first, count;
} span;

#ifdef __AVX512F__
_Static_assert(EV_GRID_PADDING >= 4 * EV_LANES, "four vectors are loaded");

EV_INLINE __m512i shuffle_words(const void *run, uint32_t count, __m512i at) {
    const __m512i_u *vectors = run;
    __m512i low = _mm512_permutex2var_epi32(vectors[0], at, vectors[1]);
    if (count <= 2 * EV_LANES) {
        return low;
    }
    return _mm512_mask_blend_epi32(_mm512_test_epi32_mask(at, _mm512_set1_epi32(2 * EV_LANES)), low,
                                   _mm512_permutex2var_epi32(vectors[2], at, vectors[3]));
}

EV_INLINE __m512i look_up_words(const void *table, span within, wide_slots at) {
    if (within.count > 4 * EV_LANES) {
        return _mm512_i32gather_epi32((__m512i)at, table, sizeof(uint32_t));
    }
    return shuffle_words((const uint32_t *)table + within.first, within.count,
                         (__m512i)(at - within.first));
}

EV_INLINE wide_slots look_up_slots(const uint32_t *table, span within, wide_slots at) {
    return (wide_slots)look_up_words(table, within, at);
}

/* The span's first entry is zero, so it need not be loaded. */
EV_INLINE reals look_up_coefficients(const real *table, span within, const uint32_t *at) {
    if (sizeof(real) == sizeof(float)) {
        return (reals)look_up_words(table, within, *(const wide_slots *)at);
    }
    __m256i narrow = *(const __m256i *)at;
    if (within.count > 4 * WIDTH + 1) {
        return (reals)_mm512_i32gather_pd(narrow, table, sizeof(double));
    }
    const __m512d_u *vectors = (const __m512d_u *)(table + within.first + 1);
    __m512i offsets = _mm512_cvtepu32_epi64(narrow) - (within.first + 1);
    __mmask8 has_point = _mm512_cmpge_epi64_mask(offsets, _mm512_setzero_si512());
    return (reals)_mm512_mask_blend_pd(
        _mm512_test_epi64_mask(offsets, _mm512_set1_epi64(2LL * WIDTH)),
        _mm512_maskz_permutex2var_pd(has_point, vectors[0], offsets, vectors[1]),
        _mm512_maskz_permutex2var_pd(has_point, vectors[2], offsets, vectors[3]));
}
#else
EV_INLINE wide_slots look_up_slots(const uint32_t *table, span within, wide_slots at) {
    (void)within;
#ifdef __AVX2__
    return (wide_slots)_mm256_i32gather_epi32((const int *)table, (__m256i)at, sizeof *table);
#else
    for (int lane = 0; lane < EV_LANES; lane++) {
        at[lane] = table[at[lane]];
    }
    return at;
#endif
}

EV_INLINE reals look_up_coefficients(const real *table, span within, const uint32_t *at) {
    (void)within;
    reals found;
    for (int lane = 0; lane < WIDTH; lane++) {
        found[lane] = table[at[lane]];
    }
    return found;
}
#endif

#endif
