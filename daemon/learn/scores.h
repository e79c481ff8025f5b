/* A model's outputs on rows whose answers are known, kept without the rows themselves. */
#ifndef EVOLVD_LEARN_SCORES_H
#define EVOLVD_LEARN_SCORES_H

#include "evolvd/decisions.h"
#include "learn/metrics.h"

struct ev_scores {
    ev_scored_rows scored; /* owns its arrays */
    json_t *rows_used;
};

/* A copy of the rows whose mark in `left_out` is 0, or of all if it is NULL. */
ev_scores *ev_scores_copy(const ev_scored_rows *scored, const uint8_t *left_out,
                          const json_t *rows_used, ev_error *error);

/* A copy with at most about `max_rows` rows. If there are more, the large classes are sampled at
 * even steps and weighted up, and `rows_used` gains `sampled_from`. */
ev_scores *ev_scores_sample(const ev_scored_rows *scored, size_t max_rows, const json_t *rows_used,
                            ev_error *error);

/* Writes what ev_scores_load reads into an empty buffer; failure marks it. */
void ev_scores_save(const ev_scored_rows *scored, const json_t *rows_used, ev_buffer *out);

json_t *ev_rows_used(const char *source, size_t rows, bool optimistic, ev_error *error);

/* The metrics, with the members of `rows_used` before them. */
json_t *ev_metrics_of_rows(const ev_scored_rows *scored, const json_t *rows_used, ev_error *error);

/* The usable rows of another table, with the `rows_used` that says so. */
ev_examples *ev_examples_of_table(const ev_model *model, const ev_source *source,
                                  const char *dataset, json_t **rows_used, ev_error *error);

enum { EV_PREDICT_BLOCK_ROWS = 1024 };

/* How many rows a thread should take at once, by the model's cost. */
size_t ev_predict_block_rows(const ev_model *model);

/* Fills `outputs`, which starts at row `first`, on all spare cores. */
bool ev_predict_rows(const ev_model *model, const ev_table *table, size_t first, size_t count,
                     double *outputs, ev_error *error);

/* The same for every row, into a new array. */
double *ev_predict_table(const ev_model *model, const ev_table *table, ev_error *error);

#endif
