#include "learn/forest/rows.h"

#include "evolvd/parallel.h"
#include "evolvd/random.h"

#include <stdlib.h>

/* Rounding a weight up adds at most 1 for each row. */
enum { TOTAL_WEIGHT = 1 << 30, MOST_ROWS = TOTAL_WEIGHT - 1 };

static bool rank_column(void *context, size_t index, ev_error *error) {
    const ev_forest_rows *rows = context;
    const ev_table *table = rows->examples->inputs;
    return table->columns[index].field.type == EV_CATEGORY ||
           ev_rank_numbers(table->columns[index].numbers, table->rows, rows->settings.bins,
                           &rows->columns[index], error);
}

bool ev_forest_rows_rank(ev_forest_rows *rows, ev_error *error) {
    const ev_examples *examples = rows->examples;
    if (examples->inputs->rows > MOST_ROWS) {
        return EV_FAIL(error, EV_ERR_TOO_LARGE, "a forest takes at most %d rows", MOST_ROWS);
    }
    double largest = 0;
    for (size_t row = 0; examples->targets && row < examples->inputs->rows; row++) {
        largest = fmax(largest, fabs(examples->targets[row]));
    }
    (void)frexp(largest, &rows->target_exponent);
    size_t columns = rows->training->signature->input_count;
    rows->columns = EV_NEW(ev_ranks, columns, error);
    return rows->columns && ev_parallel_for(columns, rank_column, rows, error);
}

void ev_forest_rows_clear(ev_forest_rows *rows) {
    for (size_t i = 0; rows->columns && i < rows->training->signature->input_count; i++) {
        ev_ranks_clear(&rows->columns[i]);
    }
    free(rows->columns);
    rows->columns = NULL;
}

uint64_t ev_tree_seed(const ev_forest_rows *rows, size_t tree) {
    return ev_derive_seed(rows->training->seed, tree);
}

uint32_t *ev_tree_draws(const ev_forest_rows *rows, size_t tree, ev_error *error) {
    size_t count = rows->examples->inputs->rows;
    uint32_t *draws = EV_NEW(uint32_t, count, error);
    ev_random random = ev_random_stream(ev_tree_seed(rows, tree), EV_BAG_STREAM);
    for (size_t i = 0; draws && i < count; i++) {
        draws[rows->settings.bootstrap ? ev_random_below(&random, count) : i]++;
    }
    return draws;
}

static double asked_weight(const ev_forest_rows *rows, const ev_tree_row *drawn) {
    const double *class_weights = rows->training->class_weights;
    return drawn->weight * ev_example_weight(rows->examples, drawn->row) *
           (class_weights ? class_weights[drawn->label] : 1);
}

static void apply_weights(const ev_forest_rows *rows, ev_tree_row *drawn, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        total += asked_weight(rows, &drawn[i]);
    }
    for (size_t i = 0; i < count; i++) {
        drawn[i].weight =
            (uint32_t)fmax(1, round(asked_weight(rows, &drawn[i]) / total * TOTAL_WEIGHT));
    }
}

ev_tree_row *ev_tree_rows(const ev_forest_rows *rows, size_t tree, size_t *count, ev_error *error) {
    const ev_examples *examples = rows->examples;
    uint32_t *draws = ev_tree_draws(rows, tree, error);
    *count = 0;
    for (size_t row = 0; draws && row < examples->inputs->rows; row++) {
        *count += draws[row] > 0;
    }
    ev_tree_row *drawn = draws ? EV_NEW(ev_tree_row, *count, error) : NULL;
    for (size_t row = 0, at = 0; drawn && at < *count; row++) {
        drawn[at] = (ev_tree_row){.row = (uint32_t)row, .weight = draws[row]};
        if (examples->labels) {
            drawn[at].label = (uint32_t)examples->labels[row];
        } else {
            drawn[at].target = ldexp(examples->targets[row], -rows->target_exponent);
        }
        at += draws[row] > 0;
    }
    if (drawn && (examples->weights || rows->training->class_weights)) {
        apply_weights(rows, drawn, *count);
    }
    free(draws);
    return drawn;
}
