/* A model in the making: each score is an intercept plus a weighted sum of terms. */
#ifndef EVOLVD_BOOSTED_SUM_H
#define EVOLVD_BOOSTED_SUM_H

#include "learn/gp/boosted/rows.h"

typedef struct ev_sum {
    size_t outputs;
    size_t count;
    size_t capacity;
    ev_term *terms;
    float *weights; /* [term * outputs + output] */
    float *intercepts;
} ev_sum;

bool ev_sum_create(size_t outputs, ev_sum *sum, ev_error *error);
bool ev_sum_copy(const ev_sum *sum, ev_sum *copy, ev_error *error);
void ev_sum_free(ev_sum *sum);

static inline float *ev_sum_weights(const ev_sum *sum, size_t term) {
    return sum->weights + term * sum->outputs;
}

/* Appends a term whose weights are all zero. */
bool ev_sum_append(ev_sum *sum, const ev_term *term, ev_error *error);

/* Merges terms that are the same bare feature, and removes those whose weights are all zero. */
void ev_sum_tidy(ev_sum *sum);

void ev_term_save(const ev_term *term, ev_buffer *out);
bool ev_term_load(ev_bytes *saved, size_t feature_count, ev_term *term, ev_error *error);
void ev_sum_save(const ev_sum *sum, ev_buffer *out);
bool ev_sum_load(ev_bytes *saved, size_t outputs, size_t feature_count, ev_sum *sum,
                 ev_error *error);

/* Brings `scores`, which hold the first `known` terms, up to date; with none known, they start from
 * the intercepts. Terms are added in order, so the result does not depend on `known`. */
void ev_sum_score_batch(const ev_sum *sum, const ev_batch *batch, size_t known, float *scores);

/* A new array of the scores of all the rows. */
float *ev_sum_scores(const ev_sum *sum, const ev_boost_rows *rows, ev_error *error);

#endif
