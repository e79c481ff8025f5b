#include "grid_reference.h"

#include "check.h"
#include "reference.h"

#include <string.h>

static void *resized(void *items, size_t bytes) {
    void *larger = realloc(items, bytes);
    REQUIRE(larger, "out of memory");
    return larger;
}

static uint32_t append(linked_grid *linked, const uint8_t *levels, const uint32_t *indices) {
    size_t dimensions = linked->grid.dimensions;
    if (linked->grid.points == linked->capacity) {
        linked->capacity = 2 * linked->capacity + 16;
        size_t cells = linked->capacity * dimensions;
        linked->grid.levels = linked->levels = resized(linked->levels, cells);
        linked->grid.indices = linked->indices = resized(linked->indices, cells * sizeof(uint32_t));
        linked->children = resized(linked->children, 2 * cells * sizeof(uint32_t));
    }
    size_t at = linked->grid.points * dimensions;
    memcpy(linked->levels + at, levels, dimensions);
    memcpy(linked->indices + at, indices, dimensions * sizeof *indices);
    memset(linked->children + 2 * at, 0, 2 * dimensions * sizeof *linked->children);
    return (uint32_t)linked->grid.points++;
}

static uint32_t *link_to(const linked_grid *linked, size_t point, size_t dimension, unsigned side) {
    return &linked->children[(point * linked->grid.dimensions + dimension) * 2 + side];
}

/* The parent in one dimension, reached from the root and added if absent. */
static uint32_t parent_of(linked_grid *linked, const uint8_t *levels, const uint32_t *indices,
                          size_t lowered) {
    uint32_t point = 0;
    for (size_t dimension = 0; dimension < linked->grid.dimensions; dimension++) {
        for (unsigned bit = levels[dimension] - 1U; bit > (dimension == lowered); bit--) {
            point = add_child(linked, point, dimension, indices[dimension] >> bit & 1U);
        }
    }
    return point;
}

uint32_t add_child(linked_grid *linked, uint32_t point, size_t dimension, unsigned side) {
    if (*link_to(linked, point, dimension, side)) {
        return *link_to(linked, point, dimension, side);
    }
    size_t dimensions = linked->grid.dimensions;
    uint8_t levels[LINKED_MAX_DIMENSIONS];
    uint32_t indices[LINKED_MAX_DIMENSIONS];
    memcpy(levels, linked->levels + point * dimensions, dimensions);
    memcpy(indices, linked->indices + point * dimensions, dimensions * sizeof *indices);
    levels[dimension]++;
    indices[dimension] = 2 * indices[dimension] + 2 * side - 1;
    uint32_t child = append(linked, levels, indices);
    for (size_t lowered = 0; lowered < dimensions; lowered++) {
        if (levels[lowered] > 1) {
            uint32_t parent = parent_of(linked, levels, indices, lowered);
            *link_to(linked, parent, lowered, indices[lowered] >> 1U & 1U) = child;
        }
    }
    return child;
}

static void add_children(linked_grid *linked, uint32_t point) {
    size_t dimensions = linked->grid.dimensions;
    for (size_t dimension = 0; dimension < dimensions; dimension++) {
        if (linked->levels[point * dimensions + dimension] < EV_GRID_MAX_LEVEL) {
            add_child(linked, point, dimension, 0);
            add_child(linked, point, dimension, 1);
        }
    }
}

linked_grid regular_grid(ev_grid_basis basis, size_t dimensions, unsigned level) {
    linked_grid linked = {.grid = {.basis = basis, .dimensions = dimensions}};
    uint8_t levels[LINKED_MAX_DIMENSIONS];
    uint32_t indices[LINKED_MAX_DIMENSIONS];
    for (size_t dimension = 0; dimension < LINKED_MAX_DIMENSIONS; dimension++) {
        indices[dimension] = levels[dimension] = 1;
    }
    append(&linked, levels, indices);
    for (uint32_t point = 0; level > 1; level--) {
        for (size_t end = linked.grid.points; point < end; point++) {
            add_children(&linked, point);
        }
    }
    return linked;
}

void linked_grid_free(linked_grid *linked) {
    free(linked->levels);
    free(linked->indices);
    free(linked->children);
}

static bool is_near_steps(const linked_grid *linked, size_t point) {
    for (size_t dimension = 0; dimension < linked->grid.dimensions; dimension++) {
        size_t cell = point * linked->grid.dimensions + dimension;
        double third = ldexp(1.0 / 3, linked->levels[cell]);
        double index = linked->indices[cell];
        if (fabs(index - third) > 1 && fabs(index - 2 * third) > 1) {
            return false;
        }
    }
    return true;
}

void refine_near_steps(linked_grid *linked, size_t points, ev_random *random) {
    while (linked->grid.points < points) {
        size_t point = ev_random_below(random, linked->grid.points);
        if (is_near_steps(linked, point) || ev_random_below(random, 8) == 0) {
            add_children(linked, (uint32_t)point);
        }
    }
}

ev_grid_matrix uniform_matrix(size_t dimensions, size_t rows, bool ordered, ev_random *random) {
    float *values = must_allocate(dimensions * rows, sizeof *values);
    for (size_t cell = 0; cell < dimensions * rows; cell++) {
        values[cell] = (float)ev_random_unit(random);
    }
    ev_grid_matrix matrix = {dimensions, rows, values, rows, NULL};
    if (ordered) {
        ev_error error;
        size_t *order = must_allocate(rows, sizeof *order);
        float *moved = must_allocate(dimensions * rows, sizeof *moved);
        ASSERT_OK(ev_grid_order_rows(&matrix, order, &error), error);
        for (size_t cell = 0; cell < dimensions * rows; cell++) {
            moved[cell] = values[cell / rows * rows + order[cell % rows]];
        }
        matrix.values = moved;
        free(values);
        free(order);
    }
    return matrix;
}

static inline double basis_function(ev_grid_basis basis, unsigned level, uint32_t index, double x) {
    uint32_t scale = 1U << level;
    double value = 1 - fabs(scale * x - index);
    if (basis == EV_GRID_MODIFIED) {
        value = level == 1           ? 1
                : index == 1         ? 2 - scale * x
                : index == scale - 1 ? scale * x - index + 1
                                     : value;
    }
    return value > 0 ? value : 0;
}

typedef struct descent {
    const linked_grid *linked;
    double x[LINKED_MAX_DIMENSIONS];
    const double *u; /* to evaluate; otherwise `amount` is added to the sums */
    double amount;
    bool squared;
    double *sums;
} descent;

/* Goes down one dimension through the functions whose support holds x, and from each into the
 * next dimension. */
static double descend(const descent *row, uint32_t point, size_t dimension, double product) {
    const ev_grid *grid = &row->linked->grid;
    double x = row->x[dimension];
    double total = 0;
    do {
        unsigned level = grid->levels[point * grid->dimensions + dimension];
        uint32_t index = grid->indices[point * grid->dimensions + dimension];
        double value = product * basis_function(grid->basis, level, index, x);
        if (dimension + 1 < grid->dimensions) {
            total += descend(row, point, dimension + 1, value);
        } else if (row->u) {
            total += row->u[point] * value;
        } else {
            row->sums[point] += row->amount * (row->squared ? value * value : value);
        }
        point = *link_to(row->linked, point, dimension, x * (1U << level) >= index);
    } while (point != 0);
    return total;
}

static double descend_at(descent *row, const ev_grid_matrix *matrix, size_t at) {
    for (size_t dimension = 0; dimension < matrix->dimensions; dimension++) {
        row->x[dimension] = fmin(fmax(matrix->values[dimension * matrix->stride + at], 0), 1);
    }
    return descend(row, 0, 0, 1);
}

void recursive_evaluate(const linked_grid *linked, const ev_grid_matrix *matrix, const double *u,
                        double *outputs) {
    descent row = {.linked = linked, .u = u};
    for (size_t at = 0; u && at < matrix->rows; at++) {
        outputs[at] = descend_at(&row, matrix, at);
    }
}

void recursive_transposed(const linked_grid *linked, const ev_grid_matrix *matrix, const double *v,
                          bool squared, double *sums) {
    memset(sums, 0, linked->grid.points * sizeof *sums);
    descent row = {.linked = linked, .squared = squared, .sums = sums};
    for (size_t at = 0; at < matrix->rows; at++) {
        row.amount = v[at];
        descend_at(&row, matrix, at);
    }
}
