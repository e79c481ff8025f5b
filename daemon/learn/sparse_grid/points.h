/* A growing set of grid points. Each comes after all of its ancestors, so every prefix is a grid.
 */
#ifndef EVOLVD_SPARSE_GRID_POINTS_H
#define EVOLVD_SPARSE_GRID_POINTS_H

#include "evolvd/grid_kernels.h"
#include "evolvd/memory.h"

/* Set `dimensions` and `limit`, and zero the rest. */
typedef struct ev_points {
    size_t dimensions;
    size_t limit; /* once it has this many, adding does nothing */
    size_t count, capacity;
    uint8_t *levels; /* as in ev_grid */
    uint32_t *indices;
    uint32_t *buckets; /* twice the capacity; each is 0, or a point's number plus one */
} ev_points;

/* The size of a regular grid. It may be far more than any integer holds. */
double ev_regular_size(size_t dimensions, size_t level);

static inline const uint8_t *ev_point_levels(const ev_points *points, size_t point) {
    return points->levels + point * points->dimensions;
}

/* The sum of the point's levels, counted from 0. */
size_t ev_point_depth(const ev_points *points, size_t point);

/* Borrows the first `count` points, until more are added. */
ev_grid ev_points_grid(const ev_points *points, size_t count, ev_grid_basis basis);

/* A new array with the parent along `dimension` of each of the first `count` points, or the point
 * itself if it has none. */
uint32_t *ev_points_parents(const ev_points *points, size_t count, size_t dimension,
                            ev_error *error);

/* Each adds the missing ancestors first. */
bool ev_points_add_regular(ev_points *points, size_t level, ev_error *error);
bool ev_points_add_from(ev_points *points, const ev_points *other, size_t point, ev_error *error);

/* Likewise. `newest` is raised to the highest number among the children. */
bool ev_points_add_children(ev_points *points, size_t point, size_t *newest, ev_error *error);

void ev_points_save(const ev_points *points, ev_buffer *out);
bool ev_points_load(ev_points *points, ev_bytes *saved, ev_error *error);
void ev_points_clear(ev_points *points);

#endif
