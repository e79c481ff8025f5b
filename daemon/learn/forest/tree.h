/* A tree as it is stored (docs/forest.md gives the format), and as it is walked. */
#ifndef EVOLVD_FOREST_TREE_H
#define EVOLVD_FOREST_TREE_H

#include "evolvd/learner.h"

/* Nodes are written parents first, and left before right, after the ranks of every category's
 * levels. `classes` is 0 for a regression. */
void ev_tree_write_split(ev_buffer *out, size_t classes, size_t column, uint32_t cut,
                         bool missing_left);
void ev_tree_write_mean(ev_buffer *out, double mean);

/* `weights` is indexed by label. */
void ev_tree_write_classes(ev_buffer *out, size_t classes, const uint32_t *labels, size_t count,
                           const uint32_t *weights);

/* A link is a split's index, or else has this bit. The rest of it is then a class, for a leaf that
 * has no other, or the number of classes plus the index of the leaf's first part. */
#define EV_LEAF ((uint32_t)1 << 31U)
#define EV_MISSING_RANK UINT32_MAX

/* A row goes right if its rank plus `missing_left`, which wraps around, is above `limit`. */
typedef struct ev_tree_split {
    uint32_t column : 31;
    uint32_t missing_left : 1;
    uint32_t limit; /* the cut plus `missing_left` */
    uint32_t links[2];
} ev_tree_split;

typedef struct ev_leaf_part {
    double value; /* a class's share, or a regression's mean */
    uint32_t output;
    bool last;
} ev_leaf_part;

typedef struct ev_tree {
    uint8_t *stored; /* starts with the levels' ranks, where 255 stands for missing */
    size_t stored_size;
    uint32_t root;
    size_t depth;
    ev_tree_split *splits; /* each before its children */
    size_t split_count;
    ev_leaf_part *parts;
    size_t part_count;
} ev_tree;

/* A number's rank is how many of its column's cuts are below it. */
typedef struct ev_cuts {
    double *values; /* rising; none for a category */
    size_t count;
} ev_cuts;

/* Checks all of `tree->stored`, and fills in the rest. */
bool ev_tree_read(ev_tree *tree, const ev_signature *signature, const ev_cuts *cuts,
                  ev_error *error);
void ev_tree_clear(ev_tree *tree);

#endif
