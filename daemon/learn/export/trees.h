/* A forest as exported code holds it: in tables, with each split comparing a double. */
#ifndef EVOLVD_EXPORT_TREES_H
#define EVOLVD_EXPORT_TREES_H

#include "learn/export/reading.h"
#include "learn/forest/model.h"

typedef struct ev_trees {
    const ev_forest *forest; /* NULL for a model of terms */
    size_t *level_starts;    /* by the signature's column: where a tree's ranks of it begin */
    size_t levels;           /* of the columns that are split on */
    size_t splits, parts;
    size_t listed_leaves; /* those that have parts: all but the leaves of one class */
} ev_trees;

/* Appends an ev_level_use to `uses` for each column and level that the forest tells apart. */
bool ev_trees_survey(const ev_forest *forest, ev_trees *trees, ev_buffer *uses, ev_error *error);
void ev_trees_free(ev_trees *trees);

/* A number, or a level's rank, goes right if it is above this. It is finite. */
double ev_split_threshold(const ev_forest *forest, const ev_tree_split *split);

/* A rank for each level of one of the signature's fields, with EV_UNRANKED where the tree takes the
 * level as missing. */
const uint8_t *ev_tree_ranks(const ev_trees *trees, size_t tree, const ev_field *field);

#endif
