/* Grows one tree on the CPU, depth first. Each node's random numbers come from its path, not from
 * the order in which nodes are visited. */
#ifndef EVOLVD_FOREST_GROWER_H
#define EVOLVD_FOREST_GROWER_H

#include "learn/forest/grown.h"
#include "learn/forest/rows.h"

typedef struct ev_grower ev_grower;

ev_grower *ev_grower_open(const ev_forest_rows *shared, size_t tree, ev_error *error);

/* In a hurry, the nodes that are still open become leaves. */
bool ev_grower_step(ev_grower *grower, ev_step *step, ev_error *error);

/* Once it is done. */
ev_grown ev_grower_tree(const ev_grower *grower);

void ev_grower_close(ev_grower *grower);

#endif
