#include "learn/forest/out_of_bag.h"

#include "evolvd/parallel.h"
#include "learn/scores.h"

#include <stdlib.h>

/* Few enough that their upper levels stay in the cache from one block of rows to the next. */
enum { TREES_AT_ONCE = 16 };

typedef struct ballot {
    const ev_forest_rows *rows;
    const ev_forest *forest;
    const size_t *grown_as;
    ev_tree_range trees;
    uint8_t *left_out; /* [tree of the range][row] */
    size_t *votes;     /* for each row */
    double *sums;
} ballot;

static bool mark_left_out(void *context, size_t index, ev_error *error) {
    const ballot *work = context;
    size_t rows = work->rows->examples->inputs->rows;
    uint32_t *draws = ev_tree_draws(work->rows, work->grown_as[work->trees.first + index], error);
    for (size_t row = 0; draws && row < rows; row++) {
        work->left_out[index * rows + row] = draws[row] == 0;
    }
    free(draws);
    return draws != NULL;
}

static bool vote_on_block(void *context, size_t index, ev_error *error) {
    const ballot *work = context;
    const ev_table *table = work->rows->examples->inputs;
    size_t first = index * EV_PREDICT_BLOCK_ROWS;
    size_t count = ev_min_size(EV_PREDICT_BLOCK_ROWS, table->rows - first);
    uint64_t voters[EV_PREDICT_BLOCK_ROWS] = {0};
    for (size_t tree = 0; tree < work->trees.count; tree++) {
        const uint8_t *left_out = work->left_out + tree * table->rows + first;
        for (size_t row = 0; row < count; row++) {
            voters[row] |= (uint64_t)left_out[row] << tree;
            work->votes[first + row] += left_out[row];
        }
    }
    ev_tree_range trees = {work->trees.first, work->trees.count, voters};
    return ev_forest_add_votes(work->forest, trees, table, first, count,
                               work->sums + first * ev_output_count(work->forest->signature),
                               error);
}

/* Turns the sums of the rows that got votes into means, and `votes` into a list of those rows. */
static size_t keep_voted(const ballot *work) {
    size_t width = ev_output_count(work->forest->signature);
    size_t kept = 0;
    for (size_t row = 0; row < work->rows->examples->inputs->rows; row++) {
        size_t votes = work->votes[row];
        for (size_t i = 0; votes > 0 && i < width; i++) {
            work->sums[kept * width + i] = work->sums[row * width + i] / (double)votes;
        }
        work->votes[kept] = row;
        kept += votes > 0;
    }
    return kept;
}

bool ev_out_of_bag_is_fair(const ev_forest_rows *rows) {
    return rows->settings.bootstrap && !rows->examples->groups && !rows->examples->order;
}

bool ev_predict_out_of_bag(const ev_forest_rows *rows, const ev_forest *forest,
                           const size_t *grown_as, ev_out_of_bag *out, ev_error *error) {
    size_t count = rows->examples->inputs->rows;
    size_t blocks = (count + EV_PREDICT_BLOCK_ROWS - 1) / EV_PREDICT_BLOCK_ROWS;
    out->outputs = EV_NEW(double, count *ev_output_count(forest->signature), error);
    ballot work = {.rows = rows,
                   .forest = forest,
                   .grown_as = grown_as,
                   .left_out = EV_NEW(uint8_t, TREES_AT_ONCE * count, error),
                   .votes = EV_NEW(size_t, count, error),
                   .sums = out->outputs};
    bool ok = work.left_out && work.votes && work.sums;
    for (; ok && work.trees.first < forest->tree_count; work.trees.first += TREES_AT_ONCE) {
        work.trees.count = ev_min_size(TREES_AT_ONCE, forest->tree_count - work.trees.first);
        ok = ev_parallel_for(work.trees.count, mark_left_out, &work, error) &&
             ev_parallel_for(blocks, vote_on_block, &work, error);
    }
    if (ok) {
        size_t kept = keep_voted(&work);
        out->copied =
            kept < count ? ev_examples_select(rows->examples, work.votes, kept, error) : NULL;
        out->examples = kept < count ? out->copied : rows->examples;
    }
    free(work.left_out);
    free(work.votes);
    return out->examples != NULL;
}
