#include "cpu/simd.h"

#include <stdatomic.h>

static atomic_uint limit = EV_SIMD_AVX512;

static ev_simd_level supported(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
        return EV_SIMD_AVX512;
    }
    if (__builtin_cpu_supports("avx2")) {
        return EV_SIMD_AVX2;
    }
#endif
    return EV_SIMD_PORTABLE;
}

ev_simd_level ev_simd_current(void) {
    ev_simd_level best = supported();
    ev_simd_level allowed = (ev_simd_level)limit;
    return best < allowed ? best : allowed;
}

void ev_simd_limit(ev_simd_level level) {
    limit = level;
}

const char *ev_simd_name(ev_simd_level level) {
    static const char *const names[] = {"portable vectors", "AVX2", "AVX-512"};
    return names[level];
}
