/* Finding one node's best split. */
#ifndef EVOLVD_FOREST_SPLIT_H
#define EVOLVD_FOREST_SPLIT_H

#include "learn/classes.h"
#include "learn/forest/tallies.h"

_Static_assert((int)EV_MAX_CLASSES <= (int)EV_FOREST_MOST_CLASSES,
               "the kernels have room for them");

typedef struct ev_tree_node {
    const ev_tree_row *rows;
    size_t count;
    uint32_t weight;
    bool pure;
    double mean;        /* of the targets, for a regression */
    size_t label_count; /* the classes that it has */
    uint32_t labels[EV_MAX_CLASSES];
    uint32_t class_weights[EV_MAX_CLASSES]; /* by label */
} ev_tree_node;

/* Moves `node`, which starts zeroed, to these rows. */
void ev_node_measure(ev_tree_node *node, const ev_tree_row *rows, size_t count, bool classifies);

typedef struct ev_split {
    size_t column;
    uint32_t cut; /* the last rank that goes left */
    bool missing_left;
    double gain; /* the fall in impurity, times the node's weight */
} ev_split;

typedef struct ev_splitter {
    const ev_forest_settings *settings;
    const ev_ranks *columns;
    size_t column_count;
    size_t *order; /* the columns, shuffled while a node draws them */
    size_t *swaps;
    ev_tallier tallier;
    int64_t entropies[EV_TABLED_WEIGHTS];
} ev_splitter;

/* `splitter` starts zeroed, and is to be closed even after a failure. */
bool ev_splitter_open(ev_splitter *splitter, const ev_forest_rows *shared, const ev_ranks *columns,
                      size_t rows, ev_error *error);
void ev_splitter_close(ev_splitter *splitter);

/* False if no column can split the node. The result depends only on the node's rows and `seed`.
 * `constant` has a bit for each of the first 64 columns that is known not to vary there. */
bool ev_find_split(ev_splitter *splitter, const ev_tree_node *node, uint64_t seed,
                   uint64_t *constant, ev_split *split);

#endif
