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
typedef int32_t ints EV_GRID_VECTOR(int32_t);
typedef uint32_t slots EV_GRID_VECTOR(uint32_t);
typedef float floats EV_GRID_VECTOR(float);

EV_INLINE reals load_column(const float *from) {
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
    masks first = a < b;
    return (reals)((first & (masks)a) | (~first & (masks)b));
}

EV_INLINE bool any_lane(slots values) {
    uint64_t words[sizeof values / sizeof(uint64_t)];
    memcpy(words, &values, sizeof values);
    uint64_t any = 0;
    for (size_t word = 0; word < sizeof words / sizeof *words; word++) {
        any |= words[word];
    }
    return any != 0;
}

/* Indices are below 2^31. */
EV_INLINE slots gather_slots(const uint32_t *table, slots at) {
    slots found;
    for (int lane = 0; lane < WIDTH; lane++) {
        found[lane] = table[at[lane]];
    }
    return found;
}

EV_INLINE reals gather_reals(const real *table, slots at) {
    reals found;
    for (int lane = 0; lane < WIDTH; lane++) {
        found[lane] = table[at[lane]];
    }
    return found;
}

EV_INLINE uint64_t to_fixed(real value) {
    return (uint64_t)(int64_t)value;
}

#endif
