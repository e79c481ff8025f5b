#include "learn/export/trees.h"

#include "learn/forest/settings.h"

#include <float.h>
#include <stdlib.h>

_Static_assert((int)EV_UNRANKED == (int)EV_FOREST_MOST_BINS, "ranks are exported as stored");

static bool is_ranked(const ev_forest *forest, size_t level) {
    size_t tree = 0;
    while (tree < forest->tree_count && forest->trees[tree].stored[level] == EV_UNRANKED) {
        tree++;
    }
    return tree < forest->tree_count;
}

static void use_column(ev_trees *trees, size_t column, ev_buffer *uses) {
    size_t levels = trees->forest->signature->inputs[column].level_count;
    ev_level_use use = {column, EV_MISSING_CODE};
    EV_BUFFER_PUT(uses, use);
    for (size_t level = 0; level < levels; level++) {
        if (is_ranked(trees->forest, trees->level_starts[column] + level)) {
            use.code = (int32_t)level;
            EV_BUFFER_PUT(uses, use);
        }
    }
    trees->levels += levels;
}

static void count_tree(const ev_tree *tree, ev_trees *trees, bool *split_on) {
    trees->splits += tree->split_count;
    trees->parts += tree->part_count;
    for (size_t i = 0; i < tree->split_count; i++) {
        split_on[tree->splits[i].column] = true;
    }
    for (size_t i = 0; i < tree->part_count; i++) {
        trees->listed_leaves += tree->parts[i].last;
    }
}

bool ev_trees_survey(const ev_forest *forest, ev_trees *trees, ev_buffer *uses, ev_error *error) {
    size_t columns = forest->signature->input_count;
    *trees = (ev_trees){.forest = forest, .level_starts = EV_NEW(size_t, columns, error)};
    bool *split_on = EV_NEW(bool, columns, error);
    bool ok = trees->level_starts && split_on;
    for (size_t i = 0; ok && i < forest->tree_count; i++) {
        count_tree(&forest->trees[i], trees, split_on);
    }
    for (size_t column = 0, start = 0; ok && column < columns; column++) {
        trees->level_starts[column] = start;
        start += forest->signature->inputs[column].level_count;
        if (split_on[column]) {
            use_column(trees, column, uses);
        }
    }
    free(split_on);
    return ok;
}

void ev_trees_free(ev_trees *trees) {
    free(trees->level_starts);
}

double ev_split_threshold(const ev_forest *forest, const ev_tree_split *split) {
    size_t cut = split->limit - split->missing_left;
    if (forest->signature->inputs[split->column].type == EV_CATEGORY) {
        return (double)cut;
    }
    /* Past the last cut, a split parts only the missing cells from the rest. */
    ev_cuts cuts = forest->cuts[split->column];
    return cut < cuts.count ? cuts.values[cut] : DBL_MAX;
}

const uint8_t *ev_tree_ranks(const ev_trees *trees, size_t tree, const ev_field *field) {
    const ev_forest *forest = trees->forest;
    return forest->trees[tree].stored + trees->level_starts[field - forest->signature->inputs];
}
