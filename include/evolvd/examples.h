/* Rows with their answers, and ways to split them. */
#ifndef EVOLVD_EXAMPLES_H
#define EVOLVD_EXAMPLES_H

#include "evolvd/table.h"

/* Owns everything it points to. Each array has one entry per row of `inputs`. */
typedef struct ev_examples {
    ev_table *inputs;
    int32_t *labels; /* classification: an index into the classes; otherwise NULL */
    double *targets; /* regression; otherwise NULL */
    double *weights; /* positive; NULL when all rows weigh 1 */
    int32_t *groups; /* rows of one group are never split apart; NULL without groups */
    double *order;   /* held-out rows are those where this is largest; NULL to draw them */
} ev_examples;

static inline double ev_example_weight(const ev_examples *examples, size_t row) {
    return examples->weights ? examples->weights[row] : 1.0;
}

/* A row's own weight times its class's. `class_weights` may be NULL. */
static inline double ev_fitting_weight(const ev_examples *examples, const double *class_weights,
                                       size_t row) {
    bool classed = class_weights && examples->labels[row] >= 0;
    return ev_example_weight(examples, row) * (classed ? class_weights[examples->labels[row]] : 1);
}

/* A copy of the given rows, in that order. */
ev_examples *ev_examples_select(const ev_examples *examples, const size_t *rows, size_t count,
                                ev_error *error);
void ev_examples_free(ev_examples *examples);

/* Marks about `share` of the rows in a new array of 0 (kept) and 1 (held out): stratified by label,
 * with groups whole, or the last rows by `order`. Every class keeps a row, so a tiny table may have
 * none held out. */
uint8_t *ev_split_hold_out(const ev_examples *examples, double share, uint64_t seed,
                           ev_error *error);

/* Deals the rows into `folds` parts, stratified and with groups whole; a new array of each row's
 * part. Ignores `order`. A part may be empty. */
uint8_t *ev_split_folds(const ev_examples *examples, size_t folds, uint64_t seed, ev_error *error);

/* Copies the rows whose mark is `part` to `*inside` and the others to `*outside`. */
bool ev_examples_divide(const ev_examples *examples, const uint8_t *marks, uint8_t part,
                        ev_examples **inside, ev_examples **outside, ev_error *error);

#endif
