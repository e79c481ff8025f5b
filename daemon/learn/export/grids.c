#include "learn/export/grids.h"

#include <stdlib.h>

/* It keeps the lists' indices within 32 bits, and the text within 2 GiB. */
enum { MOST_NUMBERS = 60000000, NUMBERS_PER_POINT = 5 };

/* Orders the functions of one dimension by where they start, and the wider first. */
static uint64_t preorder_key(const ev_grid *grid, size_t point, size_t dimension) {
    size_t cell = point * grid->dimensions + dimension;
    unsigned level = grid->levels[cell];
    return (uint64_t)(grid->indices[cell] - 1) << (EV_GRID_MAX_LEVEL - level) << 8U | level;
}

static int compare_points(const void *left, const void *right, void *context) {
    const ev_grid *grid = context;
    for (size_t dimension = 0; dimension < grid->dimensions; dimension++) {
        uint64_t a = preorder_key(grid, ((const ev_listed_point *)left)->point, dimension);
        uint64_t b = preorder_key(grid, ((const ev_listed_point *)right)->point, dimension);
        if (a != b) {
            return a < b ? -1 : 1;
        }
    }
    return 0;
}

static size_t ancestors_of(const ev_grid *grid, ev_listed_point listed) {
    size_t ancestors = 0;
    for (size_t dimension = 0; dimension <= listed.dimension; dimension++) {
        ancestors += grid->levels[listed.point * grid->dimensions + dimension] - 1U;
    }
    return ancestors;
}

static void list_points(const ev_grid *grid, ev_listed_point *points) {
    for (uint32_t point = 0; point < grid->points; point++) {
        points[point] = (ev_listed_point){.point = point, .skip = 1};
        for (uint32_t dimension = 0; dimension < grid->dimensions; dimension++) {
            if (grid->levels[point * grid->dimensions + dimension] > 1) {
                points[point].dimension = dimension;
                points[point].depth++;
            }
        }
    }
    qsort_r(points, grid->points, sizeof *points, compare_points, (void *)grid);
    for (size_t at = grid->points; at-- > 0;) {
        size_t own = ancestors_of(grid, points[at]);
        size_t next = at + 1;
        while (next < grid->points && ancestors_of(grid, points[next]) > own) {
            next += points[next].skip;
        }
        points[at].skip = (uint32_t)(next - at);
    }
}

static void use_axis(const ev_axis *axis, ev_buffer *uses) {
    ev_level_use use = {axis->column, EV_MISSING_CODE};
    EV_BUFFER_PUT(uses, use);
    for (size_t level = 0; axis->kind == EV_AXIS_LEVELS && level < axis->count; level++) {
        if (axis->places[level] != axis->unseen) {
            use.code = (int32_t)level;
            EV_BUFFER_PUT(uses, use);
        }
    }
}

bool ev_grids_survey(const ev_grid_model *model, ev_grids *grids, ev_buffer *uses,
                     ev_error *error) {
    size_t points = ev_grid_model_points(model);
    size_t numbers = NUMBERS_PER_POINT * points + ev_grid_model_coefficients(model);
    if (numbers > MOST_NUMBERS) {
        return EV_FAIL_FIELD(
            error, "format",
            "as source code, this model would list %zu numbers, and the limit is %d", numbers,
            MOST_NUMBERS);
    }
    *grids = (ev_grids){model, EV_NEW(ev_listed_point, points, error),
                        EV_NEW(size_t, model->grid_count, error)};
    if (!grids->points || !grids->starts) {
        return false;
    }
    for (size_t i = 0, start = 0; i < model->grid_count; start += model->grids[i++].points) {
        grids->starts[i] = start;
        list_points(&model->grids[i], grids->points + start);
    }
    for (size_t i = 0; i < model->scaling->dimensions; i++) {
        use_axis(&model->scaling->axes[i], uses);
    }
    return true;
}

void ev_grids_free(ev_grids *grids) {
    free(grids->points);
    free(grids->starts);
}
