#include "learn/sparse_grid/points.h"

#include "evolvd/random.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 64 };

double ev_regular_size(size_t dimensions, size_t level) {
    double size = 0;
    double layer = 1;
    for (size_t depth = 0; depth < level; depth++) {
        size += layer;
        layer = layer * 2 * (double)(dimensions + depth) / (double)(depth + 1);
    }
    return size;
}

size_t ev_point_depth(const ev_points *points, size_t point) {
    size_t depth = 0;
    for (size_t dimension = 0; dimension < points->dimensions; dimension++) {
        depth += ev_point_levels(points, point)[dimension] - 1U;
    }
    return depth;
}

ev_grid ev_points_grid(const ev_points *points, size_t count, ev_grid_basis basis) {
    return (ev_grid){basis, points->dimensions, count, points->levels, points->indices};
}

static uint32_t *bucket_for(const ev_points *points, const uint8_t *levels,
                            const uint32_t *indices) {
    size_t dimensions = points->dimensions;
    uint64_t hash = 0;
    for (size_t dimension = 0; dimension < dimensions; dimension++) {
        hash = hash * 0x9E3779B97F4A7C15U + (1U << levels[dimension]) + indices[dimension];
    }
    for (hash = ev_mix_bits(hash);; hash++) {
        uint32_t *bucket = &points->buckets[hash & (2 * points->capacity - 1)];
        size_t at = (*bucket - (size_t)1) * dimensions;
        if (*bucket == 0 ||
            (memcmp(points->indices + at, indices, dimensions * sizeof *indices) == 0 &&
             memcmp(points->levels + at, levels, dimensions) == 0)) {
            return bucket;
        }
    }
}

static void append(ev_points *points, const uint8_t *levels, const uint32_t *indices) {
    size_t at = points->count * points->dimensions;
    memcpy(points->levels + at, levels, points->dimensions);
    memcpy(points->indices + at, indices, points->dimensions * sizeof *indices);
    *bucket_for(points, levels, indices) = (uint32_t)++points->count;
}

/* `copy` has no points yet, and gets room for one more than it is given. */
static bool copy_points(const ev_points *points, ev_points *copy, ev_error *error) {
    size_t dimensions = points->dimensions;
    for (copy->capacity = FIRST_CAPACITY; copy->capacity <= points->count;) {
        copy->capacity *= 2;
    }
    copy->levels = EV_NEW(uint8_t, copy->capacity * dimensions, error);
    copy->indices = EV_NEW(uint32_t, copy->capacity * dimensions, error);
    copy->buckets = EV_NEW(uint32_t, 2 * copy->capacity, error);
    if (!copy->levels || !copy->indices || !copy->buckets) {
        ev_points_clear(copy);
        return false;
    }
    for (size_t point = 0; point < points->count; point++) {
        append(copy, ev_point_levels(points, point), points->indices + point * dimensions);
    }
    return true;
}

static bool make_room(ev_points *points, ev_error *error) {
    if (points->count < points->capacity) {
        return true;
    }
    ev_points smaller = *points;
    *points = (ev_points){.dimensions = smaller.dimensions, .limit = smaller.limit};
    bool ok = copy_points(&smaller, points, error);
    ev_points_clear(&smaller);
    return ok;
}

/* A point outside the set, which is changed into its relatives and back. */
typedef struct cursor {
    uint8_t *levels;
    uint32_t *indices;
} cursor;

static bool add(ev_points *points, cursor at, ev_error *error) {
    if (points->count >= points->limit ||
        (points->count > 0 && *bucket_for(points, at.levels, at.indices))) {
        return true;
    }
    for (size_t dimension = 0; dimension < points->dimensions; dimension++) {
        if (at.levels[dimension] > 1) {
            uint32_t index = at.indices[dimension];
            at.levels[dimension]--;
            at.indices[dimension] = index >> 1U | 1U;
            bool ok = add(points, at, error);
            at.levels[dimension]++;
            at.indices[dimension] = index;
            if (!ok) {
                return false;
            }
        }
    }
    if (points->count >= points->limit) {
        return true;
    }
    if (!make_room(points, error)) {
        return false;
    }
    append(points, at.levels, at.indices);
    return true;
}

static bool open_cursor(const ev_points *points, size_t point, cursor *at, ev_error *error) {
    size_t dimensions = points->dimensions;
    at->levels = ev_duplicate(ev_point_levels(points, point), dimensions, 1, error);
    at->indices =
        ev_duplicate(points->indices + point * dimensions, dimensions, sizeof(uint32_t), error);
    return at->levels && at->indices;
}

static void close_cursor(cursor at) {
    free(at.levels);
    free(at.indices);
}

uint32_t *ev_points_parents(const ev_points *points, size_t count, size_t dimension,
                            ev_error *error) {
    size_t dimensions = points->dimensions;
    cursor at;
    uint32_t *parents = open_cursor(points, 0, &at, error) ? EV_NEW(uint32_t, count, error) : NULL;
    for (uint32_t point = 0; parents && point < count; point++) {
        parents[point] = point;
        if (ev_point_levels(points, point)[dimension] > 1) {
            memcpy(at.levels, ev_point_levels(points, point), dimensions);
            memcpy(at.indices, points->indices + point * dimensions, dimensions * sizeof(uint32_t));
            at.levels[dimension]--;
            at.indices[dimension] = at.indices[dimension] >> 1U | 1U;
            /* Only a damaged checkpoint lacks the parent. */
            uint32_t found = *bucket_for(points, at.levels, at.indices) - 1;
            parents[point] = found < point ? found : point;
        }
    }
    close_cursor(at);
    return parents;
}

bool ev_points_add_from(ev_points *points, const ev_points *other, size_t point, ev_error *error) {
    cursor at;
    bool ok = open_cursor(other, point, &at, error) && add(points, at, error);
    close_cursor(at);
    return ok;
}

bool ev_points_add_children(ev_points *points, size_t point, size_t *newest, ev_error *error) {
    cursor at;
    bool ok = open_cursor(points, point, &at, error);
    for (size_t dimension = 0; ok && dimension < points->dimensions; dimension++) {
        uint32_t index = at.indices[dimension];
        at.levels[dimension]++;
        for (uint32_t side = 0; ok && side < 2 && at.levels[dimension] <= EV_GRID_MAX_LEVEL;
             side++) {
            at.indices[dimension] = 2 * index - 1 + 2 * side;
            uint32_t found = *bucket_for(points, at.levels, at.indices);
            *newest = ev_max_size(*newest, found ? found - 1 : points->count);
            ok = found || add(points, at, error);
        }
        at.levels[dimension]--;
        at.indices[dimension] = index;
    }
    close_cursor(at);
    return ok;
}

static bool add_root(ev_points *points, ev_error *error) {
    cursor root = {EV_NEW(uint8_t, points->dimensions, error),
                   EV_NEW(uint32_t, points->dimensions, error)};
    bool ok = root.levels && root.indices;
    for (size_t dimension = 0; ok && dimension < points->dimensions; dimension++) {
        root.indices[dimension] = root.levels[dimension] = 1;
    }
    ok = ok && add(points, root, error);
    close_cursor(root);
    return ok;
}

bool ev_points_add_regular(ev_points *points, size_t level, ev_error *error) {
    size_t newest = 0;
    bool ok = add_root(points, error);
    for (size_t point = 0; ok && point < points->count; point++) {
        ok = ev_point_depth(points, point) + 1 >= level ||
             ev_points_add_children(points, point, &newest, error);
    }
    return ok;
}

void ev_points_save(const ev_points *points, ev_buffer *out) {
    size_t cells = points->count * points->dimensions;
    EV_BUFFER_PUT(out, points->count);
    ev_buffer_append(out, points->levels, cells);
    ev_buffer_append(out, points->indices, cells * sizeof *points->indices);
}

static bool are_points(const ev_points *points) {
    for (size_t at = 0; at < points->count * points->dimensions; at++) {
        if (points->levels[at] > EV_GRID_MAX_LEVEL || points->indices[at] % 2 == 0 ||
            points->indices[at] >> points->levels[at] != 0) {
            return false;
        }
    }
    return true;
}

bool ev_points_load(ev_points *points, ev_bytes *saved, ev_error *error) {
    size_t dimensions = points->dimensions;
    ev_points read = {.dimensions = dimensions};
    if (!EV_BYTES_TAKE(saved, read.count, error)) {
        return false;
    }
    read.levels = ev_bytes_take_array(saved, read.count, dimensions, error);
    read.indices =
        read.levels ? ev_bytes_take_array(saved, read.count, dimensions * sizeof(uint32_t), error)
                    : NULL;
    bool ok = read.indices &&
              ((read.count > 0 && read.count <= points->limit && are_points(&read)) ||
               EV_FAIL(error, EV_ERR_DAMAGED, "the saved points are not a grid")) &&
              copy_points(&read, points, error);
    ev_points_clear(&read);
    return ok;
}

void ev_points_clear(ev_points *points) {
    free(points->levels);
    free(points->indices);
    free(points->buckets);
    points->levels = NULL;
    points->indices = points->buckets = NULL;
    points->count = points->capacity = 0;
}
