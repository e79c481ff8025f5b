#include "learn/forest/rows.h"

#include "evolvd/parallel.h"

#include <stdlib.h>

/* Rounding a weight up adds at most 1 for each row. */
enum { MOST_ROWS = EV_TOTAL_WEIGHT - 1 };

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
    ev_random bag = ev_random_stream(ev_tree_seed(rows, tree), EV_BAG_STREAM);
    for (size_t i = 0; draws && i < count; i++) {
        draws[rows->settings.bootstrap ? ev_drawn_row(bag, i, count) : i]++;
    }
    return draws;
}

bool ev_forest_is_weighted(const ev_forest_rows *rows) {
    return rows->examples->weights || rows->training->class_weights;
}

static void apply_weights(const ev_forest_rows *rows, ev_bag *bag) {
    const double *weights = rows->examples->weights;
    const double *class_weights = rows->training->class_weights;
    for (const ev_tree_row *one = bag->rows; one < bag->rows + bag->count; one++) {
        bag->total_weight += ev_asked_weight(one, weights, class_weights);
    }
    for (ev_tree_row *one = bag->rows; one < bag->rows + bag->count; one++) {
        one->weight =
            ev_whole_weight(ev_asked_weight(one, weights, class_weights), bag->total_weight);
    }
}

ev_bag ev_tree_bag(const ev_forest_rows *rows, size_t tree, ev_error *error) {
    const ev_examples *examples = rows->examples;
    uint32_t *draws = ev_tree_draws(rows, tree, error);
    ev_bag bag = {0};
    for (size_t row = 0; draws && row < examples->inputs->rows; row++) {
        bag.count += draws[row] > 0;
    }
    bag.rows = draws ? EV_NEW(ev_tree_row, bag.count, error) : NULL;
    for (size_t row = 0, at = 0; bag.rows && at < bag.count; row++) {
        bag.rows[at] = (ev_tree_row){.row = (uint32_t)row, .weight = draws[row]};
        if (examples->labels) {
            bag.rows[at].label = (uint32_t)examples->labels[row];
        } else {
            bag.rows[at].target = ldexp(examples->targets[row], -rows->target_exponent);
        }
        at += draws[row] > 0;
    }
    if (bag.rows && ev_forest_is_weighted(rows)) {
        apply_weights(rows, &bag);
    }
    free(draws);
    return bag;
}
