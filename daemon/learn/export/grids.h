/* A sparse grid as exported code holds it: a tree of points in preorder, which a row walks in one
 * loop. A point's parent is one level lower in its last dimension that is above level 1. */
#ifndef EVOLVD_EXPORT_GRIDS_H
#define EVOLVD_EXPORT_GRIDS_H

#include "learn/export/reading.h"
#include "learn/sparse_grid/model.h"

typedef struct ev_listed_point {
    uint32_t point;     /* its place in its grid */
    uint32_t dimension; /* the last that is above level 1 */
    uint32_t depth;     /* how many are */
    uint32_t skip;      /* the length of its subtree */
} ev_listed_point;

typedef struct ev_grids {
    const ev_grid_model *model; /* NULL for any other kind of model */
    ev_listed_point *points;    /* grid after grid */
    size_t *starts;             /* of each grid among those */
} ev_grids;

/* Appends an ev_level_use to `uses` for each column and level that the model tells apart. Whether
 * it fails or not, `grids` is to be freed. */
bool ev_grids_survey(const ev_grid_model *model, ev_grids *grids, ev_buffer *uses, ev_error *error);
void ev_grids_free(ev_grids *grids);

#endif
