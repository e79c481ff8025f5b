/* A forest as both kinds of device walk it. They compare the same ranks and add the same leaves in
 * the same order, so their outputs agree to the bit. */
#ifndef EVOLVD_TREE_WALK_H
#define EVOLVD_TREE_WALK_H

#include "evolvd/learner.h"

#ifdef __cplusplus
extern "C" {
#endif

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

typedef struct ev_forest {
    const ev_signature *signature;
    ev_cuts *cuts;       /* for each input */
    double *importances; /* for each input */
    double oob_score;    /* NaN if there is none */
    ev_tree *trees;
    size_t tree_count;
} ev_forest;

/* A level's byte in a tree that takes it for missing. */
enum { EV_UNRANKED = UINT8_MAX };

EV_ANY_DEVICE uint32_t ev_rank_of(const double *cuts, size_t count, double number) {
    size_t below = 0;
    size_t unknown = count;
    for (; unknown > 1; unknown -= unknown / 2) {
        below += cuts[below + unknown / 2 - 1] < number ? unknown / 2 : 0;
    }
    below += unknown == 1 && cuts[below] < number;
    return isnan(number) ? EV_MISSING_RANK : (uint32_t)below;
}

EV_ANY_DEVICE uint32_t ev_rank_of_level(uint8_t stored) {
    return stored == EV_UNRANKED ? EV_MISSING_RANK : stored;
}

EV_ANY_DEVICE void ev_add_leaf(const ev_leaf_part *parts, size_t classes, uint32_t link,
                               double *sums) {
    uint32_t leaf = link - EV_LEAF;
    if (leaf < classes) {
        sums[leaf] += 1;
        return;
    }
    const ev_leaf_part *part = &parts[leaf - classes];
    do {
        sums[part->output] += part->value;
    } while (!part++->last);
}

/* The `advance` and `release` of an ev_gpu_predictor. A call either uploads trees or walks rows.
 * The trees take at most a quarter of the device's memory at once, unless one alone is larger. */
bool ev_forest_advance_on_gpu(const void *model, ev_gpu_prediction *prediction, ev_error *error);
void ev_forest_release_gpu(void *kept);

#ifdef __cplusplus
}
#endif
#endif
