/* A node's rows in the order of one column, which is what a search for a split walks through. */
#ifndef EVOLVD_FOREST_TALLIES_H
#define EVOLVD_FOREST_TALLIES_H

#include "learn/forest/rows.h"

/* One row, or all the rows of one rank and class. */
typedef struct ev_tally {
    uint32_t rank;
    uint32_t label;
    uint32_t weight;
    uint32_t rows;
    double sum; /* for a regression: of weight times the target's distance from the node's mean */
} ev_tally;

/* Scratch memory. */
typedef struct ev_tallier {
    size_t classes; /* 0 for a regression */
    ev_tally *tallies;
    ev_tally *spare;
    uint64_t *counts; /* rows in the high half, and weight in the low */
} ev_tallier;

/* For nodes of at most `rows` rows. It is to be closed even after a failure. */
bool ev_tallier_open(ev_tallier *tallier, const ev_forest_rows *shared, size_t rows,
                     ev_error *error);
void ev_tallier_close(ev_tallier *tallier);

/* Tallies by rising rank, valid until the next call. `*count` goes in as the number of rows. */
const ev_tally *ev_tally_rows(ev_tallier *tallier, const ev_ranks *ranks, const ev_tree_row *rows,
                              double mean, size_t *count);

#endif
