/* A table, or a sample of it, as the kernels take it. */
#ifndef EVOLVD_AUTOCLASS_ROWS_H
#define EVOLVD_AUTOCLASS_ROWS_H

#include "evolvd/mixture_kernels.h"
#include "learn/autoclass/terms.h"
#include "learn/resident.h"

/* Starts zeroed, and must not move. It owns the mixture's arrays. */
typedef struct ev_class_rows {
    ev_mixture mixture;
    ev_resident on_devices; /* of ev_mixture_rows */
} ev_class_rows;

bool ev_class_rows_encode(ev_class_rows *rows, const ev_class_terms *terms,
                          const ev_examples *examples, ev_error *error);

/* Draws `count` of the rows of `all`. */
bool ev_class_rows_sample(ev_class_rows *sample, const ev_class_rows *all, size_t count,
                          uint64_t seed, ev_error *error);

void ev_class_rows_clear(ev_class_rows *rows);

static inline ev_mixture_cell ev_class_cell_at(const ev_mixture *mixture, size_t row,
                                               size_t column) {
    return mixture->cells[ev_mixture_place(mixture, row, column)];
}

static inline double ev_class_row_weight(const ev_mixture *mixture, size_t row) {
    return ev_class_cell_at(mixture, row, mixture->columns).real;
}

#endif
