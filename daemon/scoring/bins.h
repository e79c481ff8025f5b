/* How outputs are binned, written once for the CPU and the GPU. */
#ifndef EVOLVD_SCORING_BINS_H
#define EVOLVD_SCORING_BINS_H

#include "evolvd/gp_kernels.h"

#include "evolvd/any_device.h"

#include <float.h>
#include <string.h>

/* EV_AUC_FINE. An output's bin is the top ten bits of (centre - output) * scale as a half-precision
 * number rounded towards zero: a sign, and 16 bins for each of 31 octaves of distance. The bins are
 * thus narrow at the centre whatever the tails do, and a value that most rows share is told from
 * its nearest neighbours. The centre is the median output on the probe rows, which come evenly from
 * the sides, so it lies where the sides meet, however rare one is. The scale is the power of two
 * that brings the probes' geometric mean distance to about 1. */
enum { EV_AUC_BINS = 1024, EV_AUC_PROBES = 64 };

/* EV_AUC_PAPER uses the first bins, for outputs from the lowest up. */
enum { EV_PAPER_THRESHOLDS = 11 };

/* An output is measured from `origin`; `scale` multiplies (fine) or divides (paper) the result. */
typedef struct ev_binning {
    float origin;
    float scale;
} ev_binning;

/* The fine bin that holds the `rank`th lowest outputs. */
EV_ANY_DEVICE unsigned ev_fine_bin_at(unsigned rank) {
    return rank < EV_AUC_BINS / 2 ? EV_AUC_BINS / 2 - 1 - rank : rank;
}

enum { EV_EXPONENT_BIAS = 127, EV_MANTISSA_BITS = 23 };

/* The biased exponent: 0 for zero and 255 for what is not finite. */
EV_ANY_DEVICE unsigned ev_exponent_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits >> EV_MANTISSA_BITS) & 0xffU;
}

/* The power of two that brings numbers with this biased exponent to about 1. */
EV_ANY_DEVICE float ev_unit_scale(unsigned exponent) {
    uint32_t inverse = exponent < 2 * EV_EXPONENT_BIAS ? 2 * EV_EXPONENT_BIAS - exponent : 1;
    uint32_t bits = inverse << EV_MANTISSA_BITS;
    float scale;
    memcpy(&scale, &bits, sizeof scale);
    return scale;
}

/* From the exponents of those `count` distances that are finite and not zero. */
EV_ANY_DEVICE ev_binning ev_fine_binning(float centre, unsigned exponent_sum, unsigned count) {
    /* A centre of -0 would put outputs of 0 and -0 on different sides. */
    ev_binning binning = {centre == 0 ? 0 : centre,
                          count > 0 ? ev_unit_scale(exponent_sum / count) : 1};
    return binning;
}

/* From the range of the finite outputs. Halved, as the outputs will be, so as not to overflow. */
EV_ANY_DEVICE ev_binning ev_paper_binning(float low, float high) {
    float span = 0.5F * high - 0.5F * low;
    ev_binning binning = {low <= high ? 0.5F * low : 0, span > 0 ? span : 1};
    return binning;
}

/* Sums of u = output * scale - first output * scale, and of its square, where `scale` is
 * ev_moment_scale. Thus a float neither overflows nor loses a small spread about a large mean. */
typedef struct ev_moments {
    float low;
    float high;
    float first;
    float sum;
    float squares;
} ev_moments;

EV_ANY_DEVICE float ev_moment_scale(float low, float high) {
    return ev_unit_scale(ev_exponent_of(-low > high ? low : high));
}

/* An output's bin is (output - low) * bins_per_unit. All zero if there is to be no histogram. */
typedef struct ev_gradient_range {
    float low;
    float high;
    float bins_per_unit;
} ev_gradient_range;

EV_ANY_DEVICE ev_gradient_range ev_gradient_range_of(ev_moments moments, size_t count) {
    ev_gradient_range none = {0, 0, 0};
    if (!(moments.squares <= FLT_MAX)) {
        return none;
    }
    double unit = 1 / (double)ev_moment_scale(moments.low, moments.high);
    double offset = moments.sum / (double)count;
    double variance = moments.squares / (double)count - offset * offset;
    double mean = moments.first + offset * unit;
    double reach = variance > 0 ? 3 * sqrt(variance) * unit : 0;
    ev_gradient_range range = {mean - reach > moments.low ? (float)(mean - reach) : moments.low,
                               mean + reach < moments.high ? (float)(mean + reach) : moments.high,
                               0};
    if (!(range.low < range.high)) {
        range.low = moments.low;
        range.high = moments.high;
    }
    double width = ((double)range.high - range.low) / EV_GRADIENT_BINS;
    if (!(width > FLT_MIN)) {
        return none;
    }
    range.bins_per_unit = (float)(1 / width);
    return range;
}

#endif
