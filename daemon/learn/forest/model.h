/* A fitted forest. Its output is the sum of its trees' leaves, in order, over their number. */
#ifndef EVOLVD_FOREST_MODEL_H
#define EVOLVD_FOREST_MODEL_H

#include "learn/forest/tree.h"

/* With zeroed cuts, importances and trees, for the caller to fill. */
ev_forest *ev_forest_new(const ev_signature *signature, size_t tree_count, ev_error *error);

/* Once the cuts and the trees' stored bytes are there. */
bool ev_forest_read_trees(ev_forest *forest, ev_error *error);

size_t ev_forest_nodes(const ev_forest *forest);

/* As in ev_method. */
void ev_forest_save(const void *model, ev_buffer *out);
void *ev_forest_load(const ev_signature *signature, ev_bytes saved, ev_error *error);
void ev_forest_free(void *model);
json_t *ev_forest_summarise(const void *model, ev_error *error);
bool ev_forest_predict(const void *model, const ev_table *table, size_t first, size_t count,
                       double *outputs, ev_error *error);
extern const ev_gpu_predictor ev_forest_gpu_predictor;

typedef struct ev_tree_range {
    size_t first, count;
    /* For each row, a bit for each of at most 64 trees that is to vote on it; NULL for all. */
    const uint64_t *voters;
} ev_tree_range;

/* Adds some trees' leaves to `sums`. It and the voters start at the row `first`. */
bool ev_forest_add_votes(const ev_forest *forest, ev_tree_range trees, const ev_table *table,
                         size_t first, size_t count, double *sums, ev_error *error);

#endif
