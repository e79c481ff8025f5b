/* The batch of rows, and the noise, that each step of a tuning sees. They depend only on the seed
 * and the step, so a resumed tuning sees the same. */
#ifndef EVOLVD_BOOSTED_BATCHES_H
#define EVOLVD_BOOSTED_BATCHES_H

#include "learn/gp/boosted/rows.h"

/* Against overfitting. */
typedef struct ev_noise {
    double dropout; /* the share of terms left out on each row, so that none leans on another */
    double blur;    /* see blur.h; for classes only */
} ev_noise;

enum { EV_DROPOUT_POOL = 8 * EV_BATCH_ROWS };

typedef struct ev_batches {
    const ev_boost_rows *rows;
    ev_noise noise;
    uint64_t seed;
    size_t *block_order;
    size_t ordered_epoch;
    float *blurred;
    size_t copies;
    float factors[EV_DROPOUT_POOL];
} ev_batches;

typedef struct ev_step_batch {
    size_t step;
    ev_batch inputs;
    size_t first_rows[EV_BATCH_BLOCKS]; /* where each block's answers and weights are */
} ev_step_batch;

/* Close it even on failure. */
bool ev_batches_open(ev_batches *batches, const ev_boost_rows *rows, size_t class_count,
                     ev_noise noise, uint64_t seed, ev_error *error);
void ev_batches_close(ev_batches *batches);

ev_step_batch ev_batches_for_step(ev_batches *batches, size_t step);

/* The inputs with one term's dropout. Any thread may call it. */
ev_batch ev_batches_for_term(const ev_batches *batches, const ev_step_batch *batch, size_t term);

#endif
