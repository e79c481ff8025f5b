#include "learn/forest/out_of_bag.h"

#include "evolvd/parallel.h"
#include "learn/scores.h"

#include <stdlib.h>
#include <string.h>

/* A block's cells are ranked once for each range of trees, and the more rows it has, the more often
 * a node is in the cache. */
enum {
    WORD_BITS = 64,
    TREES_AT_ONCE = WORD_BITS,
    LEAST_BLOCK_ROWS = 512,
    MOST_BLOCK_ROWS = 1 << 16
};

typedef struct ballot {
    const ev_forest_rows *rows;
    const ev_forest *forest;
    const size_t *grown_as;
    ev_tree_range trees;
    size_t block_rows;
    size_t words;    /* of each tree's bits */
    uint64_t *drawn; /* [tree of the range][a bit for each row] */
    size_t *votes;   /* for each row */
    double *sums;    /* means, after the last range */
} ballot;

static bool mark_drawn(void *context, size_t index, ev_error *error) {
    (void)error;
    const ballot *work = context;
    size_t rows = work->rows->examples->inputs->rows;
    ev_random bag = ev_random_stream(
        ev_tree_seed(work->rows, work->grown_as[work->trees.first + index]), EV_BAG_STREAM);
    uint64_t *drawn = memset(work->drawn + index * work->words, 0, work->words * sizeof *drawn);
    for (size_t draw = 0; draw < rows; draw++) {
        size_t row = ev_drawn_row(bag, draw, rows);
        drawn[row / WORD_BITS] |= (uint64_t)1 << row % WORD_BITS;
    }
    return true;
}

static void find_voters(const ballot *work, size_t first, size_t count, uint64_t *voters) {
    for (size_t start = 0; start < count; start += WORD_BITS) {
        for (size_t tree = 0; tree < work->trees.count; tree++) {
            uint64_t left_out = ~work->drawn[tree * work->words + (first + start) / WORD_BITS];
            for (; left_out; left_out &= left_out - 1) {
                voters[start + (size_t)__builtin_ctzll(left_out)] |= (uint64_t)1 << tree;
            }
        }
    }
}

static bool vote_on_block(void *context, size_t index, ev_error *error) {
    const ballot *work = context;
    const ev_table *table = work->rows->examples->inputs;
    size_t first = index * work->block_rows;
    size_t count = ev_min_size(work->block_rows, table->rows - first);
    uint64_t *voters = EV_NEW(uint64_t, work->block_rows, error);
    if (!voters) {
        return false;
    }
    find_voters(work, first, count, voters);
    size_t width = ev_output_count(work->forest->signature);
    double *sums = work->sums + first * width;
    if (work->trees.first == 0) {
        memset(sums, 0, count * width * sizeof *sums); /* a page that is read first faults twice */
    }
    ev_tree_range trees = {work->trees.first, work->trees.count, voters};
    bool ok = ev_forest_add_votes(work->forest, trees, table, first, count, sums, error);
    bool last = trees.first + trees.count == work->forest->tree_count;
    for (size_t row = 0; row < count; row++) {
        size_t votes = work->votes[first + row] += (size_t)__builtin_popcountll(voters[row]);
        for (size_t i = 0; last && votes > 0 && i < width; i++) {
            sums[row * width + i] /= (double)votes;
        }
    }
    free(voters);
    return ok;
}

/* Keeps the means of the rows that got votes, and turns `votes` into a list of those rows. */
static size_t keep_voted(const ballot *work) {
    size_t width = ev_output_count(work->forest->signature);
    size_t kept = 0;
    for (size_t row = 0; row < work->rows->examples->inputs->rows; row++) {
        bool voted = work->votes[row] > 0;
        if (voted && kept < row) {
            memcpy(work->sums + kept * width, work->sums + row * width, width * sizeof *work->sums);
        }
        work->votes[kept] = row;
        kept += voted;
    }
    return kept;
}

bool ev_out_of_bag_is_fair(const ev_forest_rows *rows) {
    return rows->settings.bootstrap && !rows->examples->groups && !rows->examples->order;
}

bool ev_predict_out_of_bag(const ev_forest_rows *rows, const ev_forest *forest,
                           const size_t *grown_as, ev_out_of_bag *out, ev_error *error) {
    size_t count = rows->examples->inputs->rows;
    size_t share = ev_min_size(count / (2 * ev_parallel_threads()), MOST_BLOCK_ROWS);
    size_t block_rows = (share / LEAST_BLOCK_ROWS + 1) * LEAST_BLOCK_ROWS;
    size_t blocks = (count + block_rows - 1) / block_rows;
    size_t words = (count + WORD_BITS - 1) / WORD_BITS;
    out->outputs = EV_NEW(double, count *ev_output_count(forest->signature), error);
    ballot work = {.rows = rows,
                   .forest = forest,
                   .grown_as = grown_as,
                   .block_rows = block_rows,
                   .words = words,
                   .drawn = EV_NEW(uint64_t, TREES_AT_ONCE * words, error),
                   .votes = EV_NEW(size_t, count, error),
                   .sums = out->outputs};
    bool ok = work.drawn && work.votes && work.sums;
    for (; ok && work.trees.first < forest->tree_count; work.trees.first += TREES_AT_ONCE) {
        work.trees.count = ev_min_size(TREES_AT_ONCE, forest->tree_count - work.trees.first);
        ok = ev_parallel_for(work.trees.count, mark_drawn, &work, error) &&
             ev_parallel_for(blocks, vote_on_block, &work, error);
    }
    if (ok) {
        size_t kept = keep_voted(&work);
        out->copied =
            kept < count ? ev_examples_select(rows->examples, work.votes, kept, error) : NULL;
        out->examples = kept < count ? out->copied : rows->examples;
    }
    free(work.drawn);
    free(work.votes);
    return out->examples != NULL;
}
