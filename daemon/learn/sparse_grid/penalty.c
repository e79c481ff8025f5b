#include "learn/sparse_grid/penalty.h"

#include "evolvd/parallel.h"
#include "learn/sparse_grid/raised.h"

#include <stdlib.h>

/* What lies left of the diagonal in one row. */
typedef struct matrix_row {
    double diagonal;
    size_t count;
    uint32_t *columns;
    double *values;
} matrix_row;

struct ev_penalty_matrix {
    size_t points;
    matrix_row *rows; /* NULL for the identity */
};

/* Of two functions: the integrals of their product, and of the product of their gradients. */
typedef struct integrals {
    double mass, stiffness;
} integrals;

typedef struct hat {
    unsigned level;
    uint32_t index;
} hat;

/* A function where it is straight. */
typedef struct line {
    double value, slope;
} line;

static line line_at(ev_grid_basis basis, hat own, double x) {
    double scale = 1U << own.level;
    bool modified = basis == EV_GRID_MODIFIED;
    if (modified && own.level == 1) {
        return (line){1, 0};
    }
    double offset = scale * x - own.index;
    bool rises = offset < 0;
    if (modified && (own.index == 1 || own.index + 1 == 1U << own.level)) {
        rises = own.index > 1;
    }
    return rises ? (line){1 + offset, scale} : (line){1 - offset, -scale};
}

/* Both functions are straight on each half of the finer one's support. */
static integrals along_axis(ev_grid_basis basis, hat fine, hat coarse) {
    double width = 1.0 / (1U << fine.level);
    integrals sum = {0, 0};
    for (int half = 0; half < 2; half++) {
        double middle = (fine.index - 0.5 + half) * width;
        line a = line_at(basis, fine, middle);
        line b = line_at(basis, coarse, middle);
        sum.mass += width * (a.value * b.value + a.slope * b.slope * width * width / 12);
        sum.stiffness += width * a.slope * b.slope;
    }
    return sum;
}

typedef struct assembly {
    const ev_grid *grid;
    ev_raised raised;
    matrix_row *rows;
} assembly;

/* False if the two functions never meet. */
static bool include_axis(const ev_grid *grid, size_t first, size_t second, size_t dimension,
                         integrals *whole) {
    size_t a = first * grid->dimensions + dimension;
    size_t b = second * grid->dimensions + dimension;
    size_t finer = grid->levels[a] > grid->levels[b] ? a : b;
    hat fine = {grid->levels[finer], grid->indices[finer]};
    hat coarse = {grid->levels[a + b - finer], grid->indices[a + b - finer]};
    if ((fine.index >> (fine.level - coarse.level) | 1U) != coarse.index) {
        return false;
    }
    integrals axis = along_axis(grid->basis, fine, coarse);
    whole->stiffness = whole->stiffness * axis.mass + whole->mass * axis.stiffness;
    whole->mass *= axis.mass;
    return true;
}

static double gradient_entry(const assembly *work, size_t first, size_t second) {
    const ev_grid *grid = work->grid;
    integrals whole = {1, 0};
    bool meet = true;
    if (grid->basis == EV_GRID_LINEAR) {
        for (size_t dimension = 0; meet && dimension < grid->dimensions; dimension++) {
            meet = include_axis(grid, first, second, dimension, &whole);
        }
        return meet ? whole.stiffness : 0;
    }
    const size_t *starts = work->raised.starts;
    for (size_t a = starts[first], b = starts[second];
         meet && (a < starts[first + 1] || b < starts[second + 1]);) {
        size_t of_first = a < starts[first + 1] ? work->raised.dimensions[a] : SIZE_MAX;
        size_t of_second = b < starts[second + 1] ? work->raised.dimensions[b] : SIZE_MAX;
        meet = include_axis(grid, first, second, ev_min_size(of_first, of_second), &whole);
        a += of_first <= of_second;
        b += of_second <= of_first;
    }
    return meet ? whole.stiffness : 0;
}

static bool assemble_row(void *context, size_t point, ev_error *error) {
    const assembly *work = context;
    matrix_row *row = &work->rows[point];
    row->diagonal = gradient_entry(work, point, point);
    uint32_t *columns = EV_NEW(uint32_t, point, error);
    double *values = EV_NEW(double, point, error);
    if (columns && values) {
        for (uint32_t other = 0; other < point; other++) {
            columns[row->count] = other;
            values[row->count] = gradient_entry(work, point, other);
            row->count += values[row->count] != 0;
        }
        row->columns = ev_duplicate(columns, row->count, sizeof *columns, error);
        row->values = ev_duplicate(values, row->count, sizeof *values, error);
    }
    free(columns);
    free(values);
    return row->columns && row->values;
}

ev_penalty_matrix *ev_penalty_open(ev_grid_penalty penalty, const ev_grid *grid, ev_error *error) {
    ev_penalty_matrix *matrix = EV_NEW(ev_penalty_matrix, 1, error);
    if (!matrix) {
        return NULL;
    }
    matrix->points = grid->points;
    if (penalty == EV_PENALTY_IDENTITY) {
        return matrix;
    }
    matrix->rows = EV_NEW(matrix_row, grid->points, error);
    assembly work = {.grid = grid, .rows = matrix->rows};
    bool ok = matrix->rows && ev_raised_find(grid, &work.raised, error) &&
              ev_parallel_for(grid->points, assemble_row, &work, error);
    ev_raised_free(&work.raised);
    if (!ok) {
        ev_penalty_close(matrix);
        return NULL;
    }
    return matrix;
}

void ev_penalty_close(ev_penalty_matrix *matrix) {
    if (matrix) {
        for (size_t point = 0; matrix->rows && point < matrix->points; point++) {
            free(matrix->rows[point].columns);
            free(matrix->rows[point].values);
        }
        free(matrix->rows);
        free(matrix);
    }
}

double ev_penalty_diagonal(const ev_penalty_matrix *matrix, size_t point) {
    return matrix->rows ? matrix->rows[point].diagonal : 1;
}

void ev_penalty_add(const ev_penalty_matrix *matrix, double weight, const double *u, double *sums) {
    for (size_t point = 0; !matrix->rows && point < matrix->points; point++) {
        sums[point] += weight * u[point];
    }
    for (size_t point = 0; matrix->rows && point < matrix->points; point++) {
        const matrix_row *row = &matrix->rows[point];
        double own = row->diagonal * u[point];
        double weighted = weight * u[point];
        for (size_t at = 0; at < row->count; at++) {
            own += row->values[at] * u[row->columns[at]];
            sums[row->columns[at]] += row->values[at] * weighted;
        }
        sums[point] += weight * own;
    }
}
