/* Sorting rows by a number. */
#ifndef EVOLVD_LEARN_SORTING_H
#define EVOLVD_LEARN_SORTING_H

#include <stddef.h>
#include <stdint.h>

typedef struct ev_keyed_row {
    uint64_t key;
    union {
        double weight;
        size_t row;
    };
} ev_keyed_row;

/* An integer that falls as the number rises, and back again. NaN counts as minus infinity. */
uint64_t ev_falling_key(double number);
double ev_number_of_key(uint64_t key);

/* A stable radix sort, so that ties keep their order. Returns whichever of the two arrays holds the
 * result. */
ev_keyed_row *ev_sort_by_key(ev_keyed_row *rows, ev_keyed_row *spare, size_t count);

/* How many of the ascending `values` are less than `bound`. */
size_t ev_count_below(const size_t *values, size_t count, size_t bound);

#endif
