#include "learn/forest/levels.h"

#include "learn/sorting.h"

#include <stdlib.h>
#include <string.h>

/* Many rare levels, put in order, would seem to predict any target. */
enum { FEW_LEVELS = 32, ENOUGH_ROWS = 5 };

typedef struct level_total {
    double sum;
    double weight;
    size_t rows;
} level_total;

static double mean_of_all(const level_total *totals, size_t levels) {
    level_total all = {0};
    for (size_t level = 0; level < levels; level++) {
        all.sum += totals[level].sum;
        all.weight += totals[level].weight;
    }
    return all.weight > 0 ? all.sum / all.weight : 0;
}

/* Lists the levels with their means. A rare one takes the mean of all, so that its place tells
 * nothing of its rows, while a tree can still cut it out. One with a single row may be an id. */
static size_t list_levels(const level_total *totals, size_t levels, ev_keyed_row *listed) {
    bool many = levels > FEW_LEVELS;
    double neutral = mean_of_all(totals, levels);
    size_t count = 0;
    for (size_t level = 0; level < levels; level++) {
        const level_total *total = &totals[level];
        if (total->rows > (many ? 1 : 0)) {
            double mean = many && total->rows < ENOUGH_ROWS ? neutral : total->sum / total->weight;
            listed[count++] = (ev_keyed_row){.key = ev_falling_key(-mean), .row = level};
        }
    }
    return count;
}

static void add_up(const ev_forest_rows *rows, const int32_t *codes, const ev_tree_row *drawn,
                   size_t count, uint64_t seed, level_total *totals) {
    ev_random random = {seed};
    const ev_tree_row *picked = &drawn[ev_random_below(&random, count)];
    for (const ev_tree_row *one = drawn; one < drawn + count; one++) {
        if (codes[one->row] != EV_MISSING_CODE) {
            level_total *total = &totals[codes[one->row]];
            double answer = rows->examples->labels ? one->label == picked->label : one->target;
            total->sum += one->weight * answer;
            total->weight += one->weight;
            total->rows++;
        }
    }
}

bool ev_order_levels(const ev_forest_rows *rows, size_t tree, size_t column, const ev_bag *bag,
                     uint8_t *by_level, uint8_t *bins, ev_error *error) {
    size_t levels = rows->training->signature->inputs[column].level_count;
    level_total *totals = EV_NEW(level_total, levels, error);
    ev_keyed_row *listed = EV_NEW(ev_keyed_row, 2 * levels, error);
    bool ok = totals && listed;
    if (ok) {
        uint64_t seed = ev_derive_seed(ev_tree_seed(rows, tree), EV_LEVEL_STREAM);
        add_up(rows, rows->examples->inputs->columns[column].codes, bag->rows, bag->count,
               ev_derive_seed(seed, column), totals);
        size_t known = list_levels(totals, levels, listed);
        const ev_keyed_row *sorted = ev_sort_by_key(listed, listed + levels, known);
        *bins = (uint8_t)ev_min_size(known, EV_FOREST_MOST_BINS);
        memset(by_level, EV_FOREST_MOST_BINS, levels);
        for (size_t place = 0; place < known; place++) {
            by_level[sorted[place].row] = (uint8_t)(place * *bins / known);
        }
    }
    free(listed);
    free(totals);
    return ok;
}

bool ev_rank_levels(const ev_forest_rows *rows, size_t tree, size_t column, const ev_bag *bag,
                    ev_buffer *out, ev_ranks *ranks, ev_error *error) {
    const int32_t *codes = rows->examples->inputs->columns[column].codes;
    uint8_t *by_level =
        (uint8_t *)ev_buffer_extend(out, rows->training->signature->inputs[column].level_count);
    uint8_t bins = 0;
    ranks->narrow = EV_NEW(uint8_t, rows->examples->inputs->rows, error);
    if (!ranks->narrow || !ev_buffer_check(out, error) ||
        !ev_order_levels(rows, tree, column, bag, by_level, &bins, error)) {
        return false;
    }
    ranks->bins = bins;
    for (const ev_tree_row *one = bag->rows; one < bag->rows + bag->count; one++) {
        int32_t code = codes[one->row];
        ranks->narrow[one->row] =
            code == EV_MISSING_CODE ? bins : (uint8_t)ev_min_size(by_level[code], bins);
    }
    return true;
}
