/* A tree as it is stored; docs/forest.md gives the format. */
#ifndef EVOLVD_FOREST_TREE_H
#define EVOLVD_FOREST_TREE_H

#include "evolvd/tree_walk.h"

/* Nodes are written parents first, and left before right, after the ranks of every category's
 * levels. `classes` is 0 for a regression. */
void ev_tree_write_split(ev_buffer *out, size_t classes, size_t column, uint32_t cut,
                         bool missing_left);
void ev_tree_write_mean(ev_buffer *out, double mean);

/* `weights` is indexed by label. */
void ev_tree_write_classes(ev_buffer *out, size_t classes, const uint32_t *labels, size_t count,
                           const uint32_t *weights);

/* Checks all of `tree->stored`, and fills in the rest. */
bool ev_tree_read(ev_tree *tree, const ev_signature *signature, const ev_cuts *cuts,
                  ev_error *error);
void ev_tree_clear(ev_tree *tree);

#endif
