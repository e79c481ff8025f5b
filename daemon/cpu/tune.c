#include "cpu/simd.h"
#include "evolvd/tune_kernels.h"

EV_SIMD_DECLARE(const ev_tune_kernels, ev_tune_kernels);

const ev_tune_kernels *ev_tune_kernels_for_host(void) {
    return EV_SIMD_PICK(&ev_tune_kernels);
}
