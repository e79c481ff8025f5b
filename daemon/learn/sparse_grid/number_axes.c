#include "learn/sorting.h"
#include "learn/sparse_grid/axes.h"

#include <stdlib.h>

enum {
    MOST_STEPS = 64,    /* between equally spaced quantiles */
    ROWS_PER_STEP = 16, /* with fewer, a sample's quantiles would put its noise into the function */
    MOST_TAIL_KNOTS = 10,
    MOST_KNOTS = MOST_STEPS + 1 + 2 * MOST_TAIL_KNOTS,
    FEWEST_MISSING = 4,
};

static const double least_missing_share = 0.002;

typedef struct sorted_column {
    const ev_keyed_row *keys; /* by rising number */
    size_t count;
} sorted_column;

static double number_at(sorted_column sorted, size_t rank) {
    return -ev_number_of_key(sorted.keys[rank].key) + 0.0;
}

/* Equal numbers share the middle of their ranks. Returns the first rank after them. */
static size_t add_knot(sorted_column sorted, size_t rank, ev_axis *axis) {
    double number = number_at(sorted, rank);
    size_t first = rank;
    size_t end = rank + 1;
    if (axis->count > 0 && axis->knots[axis->count - 1] == number) {
        return end;
    }
    while (first > 0 && number_at(sorted, first - 1) == number) {
        first--;
    }
    while (end < sorted.count && number_at(sorted, end) == number) {
        end++;
    }
    axis->knots[axis->count] = number;
    axis->places[axis->count++] = (double)(first + end) / 2 / (double)sorted.count;
    return end;
}

/* False if there are too many different numbers, or if they seldom repeat. */
static bool knot_every_number(sorted_column sorted, ev_axis *axis) {
    size_t most = ev_min_size(MOST_STEPS, sorted.count / 4);
    size_t rank = 0;
    while (rank < sorted.count && axis->count < most) {
        rank = add_knot(sorted, rank, axis);
    }
    return rank == sorted.count;
}

/* The knots fall where grid points do, so a grid can straighten any bend that they make. In the
 * tails they keep halving, lest one outlier squeeze its neighbours together. */
static void knot_quantiles(sorted_column sorted, ev_axis *axis) {
    size_t steps = 2;
    while (steps < MOST_STEPS && 2 * steps * ROWS_PER_STEP <= sorted.count) {
        steps *= 2;
    }
    size_t tail = sorted.count / steps;
    axis->count = 0;
    add_knot(sorted, 0, axis);
    for (unsigned halvings = MOST_TAIL_KNOTS; halvings > 0; halvings--) {
        add_knot(sorted, tail >> halvings, axis);
    }
    for (size_t step = 1; step < steps; step++) {
        add_knot(sorted, sorted.count * step / steps, axis);
    }
    for (unsigned halvings = 1; halvings <= MOST_TAIL_KNOTS; halvings++) {
        add_knot(sorted, sorted.count - 1 - (tail > 0 ? (tail - 1) >> halvings : 0), axis);
    }
    add_knot(sorted, sorted.count - 1, axis);
}

/* Plain hats are zero on the boundary, where a column of a few values would have many rows. */
static double margin_of(sorted_column sorted) {
    double knots[MOST_STEPS];
    double places[MOST_STEPS];
    ev_axis values = {.knots = knots, .places = places};
    return knot_every_number(sorted, &values) ? 0.5 / (double)values.count : 0;
}

static bool add_scaled_axis(sorted_column sorted, const ev_table *table, size_t column,
                            ev_scaling_kind kind, ev_buffer *axes, ev_error *error) {
    double least = number_at(sorted, 0);
    double most = number_at(sorted, sorted.count - 1);
    if (least == most) {
        return true;
    }
    double knots[MOST_KNOTS] = {least, most};
    double places[MOST_KNOTS] = {0, 1};
    ev_axis axis = {EV_AXIS_NUMBER, column, .count = 2, .knots = knots, .places = places};
    if (kind == EV_SCALING_QUANTILE) {
        axis.count = 0;
        if (!knot_every_number(sorted, &axis)) {
            knot_quantiles(sorted, &axis);
        }
    } else if (kind == EV_SCALING_MIN_MAX) {
        places[0] = margin_of(sorted);
        places[1] = 1 - places[0];
    } else {
        if (least < 0 || most > 1) {
            return EV_FAIL_FIELD(error, "params.scaling",
                                 "without scaling, numbers must lie between 0 and 1, and \"%s\" "
                                 "runs from %g to %g",
                                 table->columns[column].field.name, least, most);
        }
        knots[0] = 0;
        knots[1] = 1;
    }
    axis.missing = ev_axis_place(&axis, number_at(sorted, sorted.count / 2));
    return ev_add_axis(axes, axis, error);
}

static bool go_missing_together(const ev_table *table, size_t one, size_t other) {
    const double *a = table->columns[one].numbers;
    const double *b = table->columns[other].numbers;
    size_t row = 0;
    while (row < table->rows && !isnan(a[row]) == !isnan(b[row])) {
        row++;
    }
    return row == table->rows;
}

static bool add_missing_axis(const ev_table *table, size_t column, size_t missing, ev_buffer *axes,
                             ev_error *error) {
    if (missing < FEWEST_MISSING || (double)missing < least_missing_share * (double)table->rows) {
        return true;
    }
    const ev_axis *earlier = (const void *)axes->data;
    for (size_t i = 0; i < axes->size / sizeof *earlier; i++) {
        if (earlier[i].kind == EV_AXIS_MISSING &&
            go_missing_together(table, earlier[i].column, column)) {
            return true;
        }
    }
    /* In the middle, every function above level 1 is zero, so whole rows pay nothing for the axis.
     */
    double present = 0.5;
    ev_axis axis = {EV_AXIS_MISSING, column, .count = 1, .places = &present, .missing = 0.75};
    return ev_add_axis(axes, axis, error);
}

bool ev_add_number_axes(const ev_table *table, size_t column, ev_scaling_kind kind, ev_buffer *axes,
                        ev_error *error) {
    ev_keyed_row *keys = EV_NEW(ev_keyed_row, 2 * table->rows, error);
    if (!keys) {
        return false;
    }
    size_t count = 0;
    for (size_t row = 0; row < table->rows; row++) {
        double number = table->columns[column].numbers[row];
        keys[count].key = ev_falling_key(-number);
        count += !isnan(number);
    }
    bool ok = true;
    if (count > 0) {
        sorted_column sorted = {ev_sort_by_key(keys, keys + table->rows, count), count};
        ok = add_scaled_axis(sorted, table, column, kind, axes, error) &&
             add_missing_axis(table, column, table->rows - count, axes, error);
    }
    free(keys);
    return ok;
}
