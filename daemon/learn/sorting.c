#include "learn/sorting.h"

#include <math.h>
#include <string.h>

enum { DIGIT_BITS = 8, DIGIT_VALUES = 1 << DIGIT_BITS, DIGITS = 64 / DIGIT_BITS };

/* Maps a double's bits to an integer that falls as the double rises, and back again. */
static uint64_t flip_order(uint64_t bits) {
    return bits >> 63U ? bits : bits ^ (UINT64_MAX >> 1U);
}

uint64_t ev_falling_key(double number) {
    double plain = isnan(number) ? -INFINITY : number + 0.0; /* -0 becomes 0 */
    uint64_t bits = 0;
    memcpy(&bits, &plain, sizeof bits);
    return flip_order(bits);
}

double ev_number_of_key(uint64_t key) {
    uint64_t bits = flip_order(key);
    double number = 0;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static size_t digit_of(uint64_t key, size_t place) {
    return (key >> (place * DIGIT_BITS)) % DIGIT_VALUES;
}

ev_keyed_row *ev_sort_by_key(ev_keyed_row *rows, ev_keyed_row *spare, size_t count) {
    size_t starts[DIGITS][DIGIT_VALUES] = {{0}};
    for (size_t i = 0; i < count; i++) {
        for (size_t place = 0; place < DIGITS; place++) {
            starts[place][digit_of(rows[i].key, place)]++;
        }
    }
    for (size_t place = 0; count > 0 && place < DIGITS; place++) {
        size_t *start = starts[place];
        if (start[digit_of(rows[0].key, place)] == count) {
            continue;
        }
        for (size_t value = 0, before = 0; value < DIGIT_VALUES; value++) {
            size_t here = start[value];
            start[value] = before;
            before += here;
        }
        for (size_t i = 0; i < count; i++) {
            spare[start[digit_of(rows[i].key, place)]++] = rows[i];
        }
        ev_keyed_row *sorted = spare;
        spare = rows;
        rows = sorted;
    }
    return rows;
}

size_t ev_count_below(const size_t *values, size_t count, size_t bound) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (values[middle] < bound) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}
