/* Seeded random numbers (SplitMix64). The state is one word, so a checkpoint can hold it, and
 * streams are derived by index, so a task's numbers do not depend on what ran before it. */
#ifndef EVOLVD_RANDOM_H
#define EVOLVD_RANDOM_H

#include "evolvd/any_device.h"

#include <math.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ev_random {
    uint64_t state;
} ev_random;

EV_ANY_DEVICE uint64_t ev_mix_bits(uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
}

/* A seed for the `index`th independent stream under `seed`. */
EV_ANY_DEVICE uint64_t ev_derive_seed(uint64_t seed, uint64_t index) {
    return ev_mix_bits(ev_mix_bits(seed + 0x9e3779b97f4a7c15U) + index);
}

EV_ANY_DEVICE ev_random ev_random_stream(uint64_t seed, uint64_t index) {
    ev_random random = {ev_derive_seed(seed, index)};
    return random;
}

EV_ANY_DEVICE uint64_t ev_random_bits(ev_random *random) {
    random->state += 0x9e3779b97f4a7c15U;
    return ev_mix_bits(random->state);
}

/* The stream as it will be after `draws` more numbers. */
EV_ANY_DEVICE ev_random ev_random_after(ev_random random, uint64_t draws) {
    random.state += draws * 0x9e3779b97f4a7c15U;
    return random;
}

/* Uniform on [0, 1). */
EV_ANY_DEVICE double ev_random_unit(ev_random *random) {
    return (double)(int64_t)(ev_random_bits(random) >> 11U) / 9007199254740992.0;
}

/* Uniform on 0 .. bound-1. */
EV_ANY_DEVICE size_t ev_random_below(ev_random *random, size_t bound) {
    return (size_t)(((__uint128_t)ev_random_bits(random) * bound) >> 64U);
}

/* The `index`th of `count` rising picks below `bound`: one from each equal run, so that a sample is
 * even and yet follows no period in the rows. */
static inline size_t ev_random_spread_out(ev_random *random, size_t index, size_t count,
                                          size_t bound) {
    size_t first = index * bound / count;
    return first + ev_random_below(random, (index + 1) * bound / count - first);
}

static inline double ev_random_normal(ev_random *random) {
    double radius = sqrt(-2 * log(1 - ev_random_unit(random)));
    return radius * cos(2 * M_PI * ev_random_unit(random));
}

static inline void ev_random_shuffle(ev_random *random, size_t *items, size_t count) {
    for (size_t left = count; left > 1; left--) {
        size_t pick = ev_random_below(random, left);
        size_t item = items[pick];
        items[pick] = items[left - 1];
        items[left - 1] = item;
    }
}

#endif
