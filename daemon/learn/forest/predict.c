/* A few hundred rows go down a tree together, a level at a time. No row waits for another's node to
 * arrive from memory, and no branch depends on a cell. All of a call's rows take one tree before
 * the next, so the more there are, the more often a node is already in the cache. */
#include "learn/forest/model.h"

#include "evolvd/parallel.h"

#include <stdlib.h>
#include <string.h>

enum { ROWS_TOGETHER = 512, MOST_RANKS = 1 << 20 };

typedef struct block {
    const ev_forest *forest;
    const ev_table *table;
    size_t first, count;
    const uint64_t *voters;
    double *sums;
    uint32_t *ranks; /* [row][column] */
} block;

/* A row, and the split or leaf that it has reached. */
typedef struct walker {
    uint32_t row;
    uint32_t link;
} walker;

static void rank_numbers(const block *rows) {
    const ev_signature *signature = rows->forest->signature;
    for (size_t start = 0; start < rows->count; start += ROWS_TOGETHER) {
        size_t end = ev_min_size(start + ROWS_TOGETHER, rows->count);
        for (size_t column = 0; column < signature->input_count; column++) {
            const double *numbers = rows->table->columns[column].numbers;
            ev_cuts cuts = rows->forest->cuts[column];
            bool is_number = signature->inputs[column].type == EV_NUMBER;
            for (size_t row = start; is_number && row < end; row++) {
                rows->ranks[row * signature->input_count + column] =
                    ev_rank_of(cuts.values, cuts.count, numbers[rows->first + row]);
            }
        }
    }
}

static void rank_levels(const block *rows, const ev_tree *tree, const walker *walkers,
                        size_t count) {
    const ev_signature *signature = rows->forest->signature;
    const uint8_t *by_level = tree->stored;
    for (size_t column = 0; column < signature->input_count; column++) {
        const ev_field *field = &signature->inputs[column];
        for (size_t i = 0; field->type == EV_CATEGORY && i < count; i++) {
            size_t row = walkers[i].row;
            size_t code = (uint32_t)rows->table->columns[column].codes[rows->first + row];
            rows->ranks[row * signature->input_count + column] =
                code < field->level_count ? ev_rank_of_level(by_level[code]) : EV_MISSING_RANK;
        }
        by_level += field->level_count;
    }
}

/* Moves each walker to `arrived` as it reaches a leaf. That has room for one more than them. */
static void descend(const block *rows, const ev_tree_split *splits, walker *walkers, size_t moving,
                    walker *arrived) {
    const size_t width = rows->forest->signature->input_count;
    const uint32_t *ranks = rows->ranks;
    while (moving > 0) {
        size_t still = 0;
        for (size_t i = 0; i < moving; i++) {
            walker next = walkers[i];
            const ev_tree_split *split = &splits[next.link];
            uint32_t rank = ranks[next.row * width + split->column] + split->missing_left;
            next.link = split->links[rank > split->limit];
            size_t in_leaf = next.link / EV_LEAF;
            __builtin_prefetch(&splits[next.link & (in_leaf - 1)]);
            walkers[still] = *arrived = next;
            still += 1 - in_leaf;
            arrived += in_leaf;
        }
        moving = still;
    }
}

static void add_tree(const block *rows, const ev_tree *tree, size_t voter) {
    const ev_signature *signature = rows->forest->signature;
    walker walkers[ROWS_TOGETHER];
    walker arrived[ROWS_TOGETHER + 1] = {0};
    for (uint32_t row = 0; row < rows->count;) {
        size_t count = 0;
        for (; count < ROWS_TOGETHER && row < rows->count; row++) {
            walkers[count] = (walker){row, tree->root};
            count += !rows->voters || (rows->voters[row] >> voter) % 2;
        }
        if (tree->root < EV_LEAF) {
            rank_levels(rows, tree, walkers, count);
            descend(rows, tree->splits, walkers, count, arrived);
        }
        const walker *leaves = tree->root < EV_LEAF ? arrived : walkers;
        for (size_t i = 0; i < count; i++) {
            ev_add_leaf(tree->parts, signature->class_count, leaves[i].link,
                        rows->sums + leaves[i].row * ev_output_count(signature));
        }
    }
}

bool ev_forest_add_votes(const ev_forest *forest, ev_tree_range trees, const ev_table *table,
                         size_t first, size_t count, double *sums, ev_error *error) {
    size_t columns = forest->signature->input_count;
    size_t most_rows = ev_max_size(MOST_RANKS / ev_max_size(columns, 1), ROWS_TOGETHER);
    block rows = {.forest = forest,
                  .table = table,
                  .ranks = EV_NEW(uint32_t, (ev_min_size(count, most_rows) * columns), error)};
    if (!rows.ranks) {
        return false;
    }
    for (size_t done = 0; done < count; done += most_rows) {
        rows.first = first + done;
        rows.count = ev_min_size(most_rows, count - done);
        rows.voters = trees.voters ? trees.voters + done : NULL;
        rows.sums = sums + done * ev_output_count(forest->signature);
        rank_numbers(&rows);
        for (size_t index = 0; index < trees.count; index++) {
            add_tree(&rows, &forest->trees[trees.first + index], index);
        }
    }
    free(rows.ranks);
    return true;
}

bool ev_forest_predict(const void *model, const ev_table *table, size_t first, size_t count,
                       double *outputs, ev_error *error) {
    const ev_forest *forest = model;
    size_t size = count * ev_output_count(forest->signature);
    memset(outputs, 0, size * sizeof *outputs);
    ev_tree_range all = {.count = forest->tree_count};
    bool ok = ev_forest_add_votes(forest, all, table, first, count, outputs, error);
    for (size_t i = 0; i < size; i++) {
        outputs[i] /= (double)forest->tree_count;
    }
    return ok;
}

/* Rough costs, in seconds. A tree's depth stands for the splits that a row visits. */
static bool pays_on_gpu(const void *model, size_t rows) {
    const double cpu_visit = 2e-9;
    const double gpu_start = 0.01;
    const double byte_sent = 1e-10;
    const ev_forest *forest = model;
    const ev_signature *signature = forest->signature;
    double visits = 0;
    size_t bytes = rows * (signature->input_count + ev_output_count(signature)) * sizeof(double);
    for (const ev_tree *tree = forest->trees; tree < forest->trees + forest->tree_count; tree++) {
        visits += (double)rows * (double)tree->depth;
        bytes += tree->split_count * sizeof *tree->splits + tree->part_count * sizeof *tree->parts;
    }
    return visits * cpu_visit / (double)ev_parallel_threads() >
           gpu_start + (double)bytes * byte_sent;
}

const ev_gpu_predictor ev_forest_gpu_predictor = {pays_on_gpu, ev_forest_advance_on_gpu,
                                                  ev_forest_release_gpu};
