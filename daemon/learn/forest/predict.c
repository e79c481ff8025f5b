/* A block of rows goes down a tree together, a level at a time. No row waits for another's node to
 * arrive from memory, and no branch depends on a cell. */
#include "learn/forest/model.h"

#include "learn/forest/settings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct block {
    const ev_forest *forest;
    const ev_table *table;
    size_t first, count;
    uint32_t *ranks;  /* [row][column] */
    uint32_t *links;  /* where each row is */
    uint32_t *moving; /* the rows that are not yet in a leaf */
} block;

static uint32_t rank_of(ev_cuts cuts, double number) {
    size_t below = 0;
    size_t unknown = cuts.count;
    for (; unknown > 1; unknown -= unknown / 2) {
        below += cuts.values[below + unknown / 2 - 1] < number ? unknown / 2 : 0;
    }
    below += unknown == 1 && cuts.values[below] < number;
    return isnan(number) ? EV_MISSING_RANK : (uint32_t)below;
}

static void rank_numbers(const block *rows) {
    const ev_signature *signature = rows->forest->signature;
    for (size_t column = 0; column < signature->input_count; column++) {
        const double *numbers = rows->table->columns[column].numbers;
        bool is_number = signature->inputs[column].type == EV_NUMBER;
        for (size_t row = 0; is_number && row < rows->count; row++) {
            rows->ranks[row * signature->input_count + column] =
                rank_of(rows->forest->cuts[column], numbers[rows->first + row]);
        }
    }
}

static void rank_levels(const block *rows, const ev_tree *tree) {
    const ev_signature *signature = rows->forest->signature;
    const uint8_t *by_level = tree->stored;
    for (size_t column = 0; column < signature->input_count; column++) {
        const ev_field *field = &signature->inputs[column];
        for (size_t row = 0; field->type == EV_CATEGORY && row < rows->count; row++) {
            size_t code = (uint32_t)rows->table->columns[column].codes[rows->first + row];
            bool known = code < field->level_count && by_level[code] != EV_FOREST_MOST_BINS;
            rows->ranks[row * signature->input_count + column] =
                known ? by_level[code] : EV_MISSING_RANK;
        }
        by_level += field->level_count;
    }
}

static void descend(const block *rows, const ev_tree *tree, size_t moving) {
    size_t width = rows->forest->signature->input_count;
    while (moving > 0) {
        size_t still = 0;
        for (size_t i = 0; i < moving; i++) {
            uint32_t row = rows->moving[i];
            const ev_tree_split *split = &tree->splits[rows->links[row]];
            uint32_t rank = rows->ranks[row * width + split->column] + split->missing_left;
            uint32_t link = rows->links[row] = split->links[rank > split->limit];
            __builtin_prefetch(&tree->splits[link < EV_LEAF ? link : 0]);
            rows->moving[still] = row;
            still += link < EV_LEAF;
        }
        moving = still;
    }
}

static void add_leaf(const ev_tree *tree, size_t classes, uint32_t leaf, double *sums) {
    if (leaf < classes) {
        sums[leaf] += 1;
        return;
    }
    const ev_leaf_part *part = &tree->parts[leaf - classes];
    do {
        sums[part->output] += part->value;
    } while (!part++->last);
}

static void add_tree(const block *rows, ev_tree_range trees, size_t index, double *sums) {
    const ev_signature *signature = rows->forest->signature;
    const ev_tree *tree = &rows->forest->trees[trees.first + index];
    size_t voting = 0;
    for (uint32_t row = 0; row < rows->count; row++) {
        bool votes = !trees.voters || (trees.voters[row] >> index) % 2;
        rows->links[row] = votes ? tree->root : 0;
        rows->moving[voting] = row;
        voting += votes;
    }
    rank_levels(rows, tree);
    descend(rows, tree, tree->root < EV_LEAF ? voting : 0);
    for (size_t row = 0; row < rows->count; row++) {
        if (rows->links[row] >= EV_LEAF) {
            add_leaf(tree, signature->class_count, rows->links[row] - EV_LEAF,
                     sums + row * ev_output_count(signature));
        }
    }
}

bool ev_forest_add_votes(const ev_forest *forest, ev_tree_range trees, const ev_table *table,
                         size_t first, size_t count, double *sums, ev_error *error) {
    uint32_t *scratch = EV_NEW(uint32_t, count * (forest->signature->input_count + 2), error);
    if (!scratch) {
        return false;
    }
    block rows = {forest, table, first, count, scratch + 2 * count, scratch + count, scratch};
    rank_numbers(&rows);
    for (size_t index = 0; index < trees.count; index++) {
        add_tree(&rows, trees, index, sums);
    }
    free(scratch);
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
