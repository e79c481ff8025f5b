/* One run of boosting: a sum that grows on its own rows, and what it was after each round. A fit
 * has several when it chooses the model's size by cross-validation. */
#ifndef EVOLVD_BOOSTED_PATH_H
#define EVOLVD_BOOSTED_PATH_H

#include "learn/gp/boosted/sum.h"

enum { EV_MOST_ROUNDS = 64 };

typedef struct ev_path {
    const ev_objective *objective;
    ev_features features; /* from its own rows, since lookups have seen the answers */
    ev_boost_rows rows;
    ev_boost_rows held_out; /* its count is 0 if there are none */

    ev_sum sum;
    float *scores; /* the sum's, on the rows */
    float *outputs;
    float *errors;       /* for each batch and output, the weighted squared error */
    size_t scored_terms; /* how many terms the scores hold; 0 if they are stale */

    size_t rounds;
    ev_sum snapshots[EV_MOST_ROUNDS];
} ev_path;

/* `path` starts as {0} and must be closed even on failure. `held_out` may be NULL. The examples are
 * not kept. The sum starts with the best constant answer. */
bool ev_path_open(ev_path *path, const ev_training *training, const ev_objective *objective,
                  ev_feature_options options, const ev_examples *examples,
                  const ev_examples *held_out, ev_error *error);
void ev_path_close(ev_path *path);

/* Goes on with other rows under the same features. */
bool ev_path_use_rows(ev_path *path, const ev_examples *examples, uint64_t seed, ev_error *error);

/* Brings the scores, outputs and errors up to date with the sum. */
bool ev_path_rescore(ev_path *path, ev_error *error);

/* Of one output, over all rows; always above zero. */
double ev_path_error(const ev_path *path, size_t output);

/* Replaces the sum with a saved one. */
bool ev_path_load_sum(ev_path *path, ev_bytes *saved, ev_error *error);

/* Weighted sums over rows. */
typedef struct ev_measures {
    double loss; /* the squared error; for classes, the Brier score */
    double hits; /* of the likeliest class */
    double weight;
} ev_measures;

/* Adds how the sum does on `rows`, which have the path's features, to `*measures`. */
bool ev_path_measure(const ev_path *path, const ev_boost_rows *rows, ev_measures *measures,
                     ev_error *error);

void ev_path_save(const ev_path *path, ev_buffer *out);
bool ev_path_load(ev_path *path, ev_bytes *saved, ev_error *error);

#endif
