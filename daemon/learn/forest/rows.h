/* The rows that all trees share, and those that each tree draws from them. */
#ifndef EVOLVD_FOREST_ROWS_H
#define EVOLVD_FOREST_ROWS_H

#include "learn/forest/ranks.h"
#include "scoring/splits.h"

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

uint64_t ev_tree_seed(const ev_forest_rows *rows, size_t tree);

/* A new array of how often the tree drew each row. */
uint32_t *ev_tree_draws(const ev_forest_rows *rows, size_t tree, ev_error *error);

bool ev_forest_is_weighted(const ev_forest_rows *rows);

typedef struct ev_bag {
    ev_tree_row *rows; /* that the tree drew, each once, in the table's order */
    size_t count;
    double total_weight; /* before they were made whole; 0 unless the forest is weighted */
} ev_bag;

/* The caller frees its rows, which are NULL after a failure. */
ev_bag ev_tree_bag(const ev_forest_rows *rows, size_t tree, ev_error *error);

#endif
