/* The rows that all trees share, and those that each tree draws from them. */
#ifndef EVOLVD_FOREST_ROWS_H
#define EVOLVD_FOREST_ROWS_H

#include "learn/forest/ranks.h"

/* A tree's random numbers come from streams under its own seed. */
enum { EV_BAG_STREAM, EV_LEVEL_STREAM, EV_ROOT_STREAM };

typedef struct ev_forest_rows {
    const ev_training *training;
    const ev_examples *examples; /* the training's, less any that are held out */
    ev_forest_settings settings;
    ev_ranks *columns;   /* zeroed for a category, which each tree ranks for itself */
    int target_exponent; /* targets are divided by two to this power, so that squares are finite */
} ev_forest_rows;

/* `rows` starts zeroed but for its first three members, and is to be cleared even after a failure.
 */
bool ev_forest_rows_rank(ev_forest_rows *rows, ev_error *error);
void ev_forest_rows_clear(ev_forest_rows *rows);

/* Weights are integers that add up to less than 2^31, so sums of them and of their squares are
 * exact in any order. */
typedef struct ev_tree_row {
    uint32_t row;
    uint32_t weight;
    union {
        uint32_t label;
        double target;
    };
} ev_tree_row;

uint64_t ev_tree_seed(const ev_forest_rows *rows, size_t tree);

/* A new array of how often the tree drew each row. */
uint32_t *ev_tree_draws(const ev_forest_rows *rows, size_t tree, ev_error *error);

/* A new array of the rows that the tree drew, each once, in the table's order. */
ev_tree_row *ev_tree_rows(const ev_forest_rows *rows, size_t tree, size_t *count, ev_error *error);

#endif
