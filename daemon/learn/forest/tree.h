/* A tree as it is stored; docs/forest.md gives the format. */
#ifndef EVOLVD_FOREST_TREE_H
#define EVOLVD_FOREST_TREE_H

#include "evolvd/tree_walk.h"

/* Checks all of `tree->stored`, and fills in the rest. */
bool ev_tree_read(ev_tree *tree, const ev_signature *signature, const ev_cuts *cuts,
                  ev_error *error);
void ev_tree_clear(ev_tree *tree);

#endif
