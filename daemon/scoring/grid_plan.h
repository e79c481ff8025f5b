/* A sparse grid, laid out for one of the two kinds of kernel. The CPU and CUDA use the same plan.
 *
 * Kernels number the points in their own order, by "slot". Some slots hold no point. */
#ifndef EVOLVD_SCORING_GRID_PLAN_H
#define EVOLVD_SCORING_GRID_PLAN_H

#include "evolvd/grid_kernels.h"

#include <stdalign.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    EV_GRID_BATCH = 8,
    EV_GRID_PARTS = 16,
    EV_GRID_MAX_DEPTH = 30, /* a point with more levels above 1 has over 2^30 ancestors */
    EV_GRID_ROOT_SLOT = 1,
    EV_GRID_PADDING = 64, /* spare entries after `children`, for vector loads */
};

/* One dimension of a batch of points, each of which is multiplied by
 * max(0, 1 - |scale * x - centre|). A modified function at an edge is twice such a hat. */
typedef struct ev_grid_factor {
    alignas(16) float scales[EV_GRID_BATCH];
    float centres[EV_GRID_BATCH];
    uint32_t dimension;
} ev_grid_factor;

typedef struct ev_grid_batches {
    size_t count;
    uint32_t *starts; /* each batch's first factor, and then the number of factors */
    ev_grid_factor *factors;
    float *lifts; /* by slot: 2 to the number of edge functions */
} ev_grid_batches;

/* The points that have one level vector. Its parent is one level lower in the last dimension that
 * is above level 1, and a list of subspaces is that tree in preorder.
 *
 * A walk keeps a row's slot and value for each depth. A subspace's value is that of `depth - 1`
 * times its own dimension's function. Its slot follows from its parent's, which is at `depth - 1`
 * if `level` is 2, and at `depth` otherwise.
 *
 * A row that has no point in a subspace gets the vacant slot. Its coefficient is zero and its
 * children are vacant, so a step needs no test for it. */
typedef struct ev_subspace {
    alignas(16) uint32_t table; /* children[table + 2 * parent's slot + side], modulo 2^32 */
    uint32_t skip;              /* the next subspace that is not a descendant */
    uint32_t vacant;            /* the points' slots follow it */
    uint16_t dimension;
    uint8_t level; /* in that dimension */
    uint8_t depth; /* the number of levels above 1 */
} ev_subspace;

typedef struct ev_subspace_tree {
    size_t count, child_count;
    size_t depth;           /* of the deepest subspace that has children */
    uint32_t finest_level;  /* in any dimension */
    ev_subspace *subspaces; /* and one more, whose `vacant` is the number of slots */
    uint32_t *children;
    uint32_t cuts[EV_GRID_PARTS + 1]; /* runs of subspaces that take about the same time */
} ev_subspace_tree;

typedef struct ev_grid_plan {
    ev_grid_method method; /* not EV_GRID_AUTO */
    ev_grid_precision precision;
    ev_grid_basis basis;
    size_t dimensions, points, slots;
    uint32_t *slot_of;       /* each point's slot, and then the spare ones */
    ev_grid_batches batches; /* for streaming */
    ev_subspace_tree tree;   /* for subspaces */
} ev_grid_plan;

/* Whether it fails or not, the plan is for ev_grid_plan_free. */
bool ev_grid_plan_make(const ev_grid *grid, ev_grid_method method, ev_grid_precision precision,
                       ev_grid_plan *plan, ev_error *error);
void ev_grid_plan_free(ev_grid_plan *plan);

/* Its two halves. The tree's also finds any point that is repeated or lacks its parent there. */
bool ev_grid_plan_tree(const ev_grid *grid, ev_grid_plan *plan, ev_error *error);
bool ev_grid_plan_batches(const ev_grid *grid, ev_grid_plan *plan, ev_error *error);

#ifdef __cplusplus
}
#endif
#endif
