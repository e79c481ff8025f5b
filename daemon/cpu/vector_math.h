/* The operators of program.h on vectors, guards included, to within about 1e-6. What is not a
 * number stays so. */
#ifndef EVOLVD_CPU_VECTOR_MATH_H
#define EVOLVD_CPU_VECTOR_MATH_H

#include "cpu/vector.h"

typedef uint32_t ev_bits __attribute__((vector_size(sizeof(ev_floats))));

/* Adding this rounds a small number to an integer, which is then in the low bits of the sum. */
#define EV_ROUNDER 12582912.0F

/* Constants in parts so short that their small multiples are exact. */
#define EV_LN2_HIGH 0.693359375F
#define EV_LN2_LOW ((float)(M_LN2 - EV_LN2_HIGH))
#define EV_PI_HIGH 3.140625F
#define EV_PI_MIDDLE 9.67502593994140625e-4F
#define EV_PI_LOW ((float)(M_PI - EV_PI_HIGH - EV_PI_MIDDLE))

EV_INLINE ev_floats ev_div(ev_floats a, ev_floats b) {
    return ev_select(b == 0, ev_splat(1), a / b);
}

/* 2^n * e^r, with a Taylor series for |r| <= ln(2) / 2. */
EV_INLINE ev_floats ev_exp(ev_floats a) {
    a = ev_clamp(a, -88, 80);
    ev_floats rounded = a * (float)M_LOG2E + EV_ROUNDER;
    ev_floats n = rounded - EV_ROUNDER;
    ev_floats r = a - n * EV_LN2_HIGH - n * EV_LN2_LOW;
    ev_floats tail = 1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720)));
    ev_floats power = (ev_floats)(((ev_bits)rounded + 127U) << 23U);
    return (1 + r * (1 + r * (0.5F + r * tail))) * power;
}

/* |a| = 2^n * m with m near 1, and log(m) = 2 atanh((m - 1) / (m + 1)). */
EV_INLINE ev_floats ev_log(ev_floats a) {
    a = ev_abs(a);
    ev_ints exponent = ((ev_ints)a - (ev_ints)ev_splat((float)M_SQRT1_2)) >> 23;
    ev_floats m = (ev_floats)((ev_bits)a - ((ev_bits)exponent << 23U));
    ev_floats s = (m - 1) / (m + 1);
    ev_floats z = s * s;
    ev_floats series = s * (2 + z * (2.0F / 3 + z * (2.0F / 5 + z * (2.0F / 7))));
    ev_floats result = __builtin_convertvector(exponent, ev_floats) * (float)M_LN2 + series;
    return ev_select((a > 0) & (a < INFINITY), result, a);
}

/* sin(a - turns * pi), negated where `parity` is odd. Past 1e5 or so the reduction loses accuracy,
 * as a float argument already has; the result stays within [-1, 1]. */
EV_INLINE ev_floats ev_reduced_sine(ev_floats a, ev_floats turns, ev_floats parity) {
    ev_floats r = a - turns * EV_PI_HIGH - turns * EV_PI_MIDDLE - turns * EV_PI_LOW;
    r = ev_clamp(r, -1.6F, 1.6F);
    ev_floats z = r * r;
    ev_floats tail = -1.0F / 5040 + z * (1.0F / 362880 + z * (-1.0F / 39916800.0F));
    ev_floats sine = r + r * z * (-1.0F / 6 + z * (1.0F / 120 + z * tail));
    return (ev_floats)((ev_bits)sine ^ ((ev_bits)parity << 31U));
}

EV_INLINE ev_floats ev_sin(ev_floats a) {
    ev_floats rounded = a * (float)M_1_PI + EV_ROUNDER;
    return ev_reduced_sine(a, rounded - EV_ROUNDER, rounded);
}

EV_INLINE ev_floats ev_cos(ev_floats a) {
    ev_floats rounded = a * (float)M_1_PI + 0.5F + EV_ROUNDER;
    return ev_reduced_sine(a, rounded - EV_ROUNDER - 0.5F, rounded);
}

/* A rational function fitted for the least largest error; constant beyond the clamp. */
EV_INLINE ev_floats ev_tanh(ev_floats a) {
    a = ev_clamp(a, -7.5F, 7.5F);
    ev_floats z = a * a;
    ev_floats above = 1 + z * (1.22682515e-01F + z * (2.24380279e-03F + z * 3.75818364e-06F));
    ev_floats below = 1 + z * (4.56007535e-01F + z * (2.09249397e-02F + z * 1.38563721e-04F));
    return a * above / below;
}

#endif
