/* Examples in the form that tuning reads: float features and answers, in whole batches. */
#ifndef EVOLVD_BOOSTED_ROWS_H
#define EVOLVD_BOOSTED_ROWS_H

#include "evolvd/tune_kernels.h"
#include "learn/gp/search_rows.h"

/* What the scores mean. Two classes share one score; a regression's is in standard deviations. */
typedef struct ev_objective {
    size_t outputs;
    size_t class_count; /* 0 for regression */
    const double *class_weights;
    double target_mean;
    double target_spread;
} ev_objective;

ev_objective ev_objective_for(const ev_training *training);

/* Shuffled, with some rows repeated to fill the last batch; the copies share the row's weight. */
typedef struct ev_boost_rows {
    ev_search_rows *search;
    size_t count; /* with the repeats */
    size_t batches;
    float *answers;  /* a class, or a standardised target */
    int32_t *labels; /* the classes again; zero in a regression */
    float *weights;  /* they add up to `examples` */
    size_t examples;
} ev_boost_rows;

bool ev_boost_rows_create(const ev_features *features, const ev_examples *examples,
                          const ev_objective *objective, uint64_t seed, ev_boost_rows *rows,
                          ev_error *error);
void ev_boost_rows_free(ev_boost_rows *rows);

/* The `index`th run of EV_BATCH_ROWS consecutive rows. */
ev_batch ev_boost_batch(const ev_boost_rows *rows, size_t index);

/* Where a row's score for one output lies in an array of whole batches. */
static inline size_t ev_score_index(size_t outputs, size_t row, size_t output) {
    return (row / EV_BATCH_ROWS * outputs + output) * EV_BATCH_ROWS + row % EV_BATCH_ROWS;
}

/* What an output should ideally be for a row with this answer. */
static inline float ev_ideal_output(size_t outputs, float answer, size_t output) {
    return outputs == 1 ? answer : (float)(answer == (float)output);
}

/* Turns one batch of scores into outputs: probabilities, or the scores themselves. */
void ev_objective_respond(const ev_objective *objective, float *scores);

#endif
