/* Each side of a cut has a purity, which is a sum over its classes of a function of their weights.
 * Moving a tally across changes one term of each sum, so a walk costs the same for any number of
 * classes. The sums are integers, so a classification's splits do not depend on how its rows were
 * tallied. Of equal splits, the column that was drawn first wins, and then the lowest cut. */
#include "learn/forest/split.h"

#include <stdlib.h>

static void measure_classes(ev_tree_node *node) {
    for (size_t i = 0; i < node->label_count; i++) {
        node->class_weights[node->labels[i]] = 0;
    }
    size_t found = 0;
    uint32_t weight = 0;
    for (const ev_tree_row *one = node->rows; one < node->rows + node->count; one++) {
        if (node->class_weights[one->label] == 0) {
            node->labels[found++] = one->label;
        }
        node->class_weights[one->label] += one->weight;
        weight += one->weight;
    }
    node->label_count = found;
    node->weight = weight;
    node->pure = found == 1;
}

static void measure_targets(ev_tree_node *node) {
    double first = node->rows[0].target;
    double sum = 0;
    uint32_t weight = 0;
    bool pure = true;
    for (const ev_tree_row *one = node->rows; one < node->rows + node->count; one++) {
        sum += one->weight * (one->target - first);
        weight += one->weight;
        pure &= one->target == first;
    }
    node->mean = first + sum / weight;
    node->weight = weight;
    node->pure = pure;
}

void ev_node_measure(ev_tree_node *node, const ev_tree_row *rows, size_t count, bool classifies) {
    node->rows = rows;
    node->count = count;
    if (classifies) {
        measure_classes(node);
    } else {
        measure_targets(node);
    }
}

bool ev_splitter_open(ev_splitter *splitter, const ev_forest_rows *shared, const ev_ranks *columns,
                      size_t rows, ev_error *error) {
    size_t count = shared->training->signature->input_count;
    splitter->settings = &shared->settings;
    splitter->columns = columns;
    splitter->column_count = count;
    splitter->order = EV_NEW(size_t, count, error);
    splitter->swaps = EV_NEW(size_t, count, error);
    for (size_t i = 0; splitter->order && i < count; i++) {
        splitter->order[i] = i;
    }
    for (uint32_t weight = 0; weight < EV_TABLED_WEIGHTS; weight++) {
        splitter->entropies[weight] = ev_entropy_of(weight);
    }
    return splitter->order && splitter->swaps &&
           ev_tallier_open(&splitter->tallier, shared, rows, error);
}

void ev_splitter_close(ev_splitter *splitter) {
    free(splitter->order);
    free(splitter->swaps);
    ev_tallier_close(&splitter->tallier);
}

/* The criterion is a constant in each copy of these, which keeps it out of the inner loop. */
#define SPECIALISED static inline __attribute__((always_inline))

typedef struct search {
    const ev_splitter *splitter;
    const ev_tree_node *node;
    int64_t purity; /* the node's */
    double score;   /* the best so far, with its split ... */
    ev_split split;
    uint32_t above; /* ... and the next rank after its cut */
} search;

typedef struct column_walk {
    size_t column;
    const ev_tally *tallies;
    size_t present; /* the tallies before the missing ones */
    size_t count;
    uint32_t first_cut, last_cut; /* of those that are allowed */
} column_walk;

typedef struct sides {
    uint32_t weight, rows; /* on the left, as are these two */
    double sum;
    uint32_t *class_weights;
    int64_t left_purity, right_purity;
} sides;

SPECIALISED int64_t purity_of(const search *state, uint32_t weight, ev_criterion criterion) {
    return ev_purity_of(weight, criterion, state->splitter->entropies);
}

SPECIALISED void move_left(const search *state, sides *both, const ev_tally *tally,
                           ev_criterion criterion) {
    both->weight += tally->weight;
    both->rows += tally->rows;
    if (criterion == EV_SQUARED_ERROR) {
        both->sum += tally->sum;
        return;
    }
    uint32_t left = both->class_weights[tally->label];
    uint32_t right = state->node->class_weights[tally->label] - left;
    both->class_weights[tally->label] = left + tally->weight;
    both->left_purity +=
        purity_of(state, left + tally->weight, criterion) - purity_of(state, left, criterion);
    both->right_purity +=
        purity_of(state, right - tally->weight, criterion) - purity_of(state, right, criterion);
}

SPECIALISED double side_score(const search *state, int64_t purity, uint32_t weight,
                              ev_criterion criterion) {
    return ev_side_score(purity, weight, criterion, state->splitter->entropies);
}

SPECIALISED double score_of(const search *state, const sides *both, ev_criterion criterion) {
    uint32_t right = state->node->weight - both->weight;
    if (criterion == EV_SQUARED_ERROR) {
        return ev_regression_score(both->sum, both->weight, state->node->weight);
    }
    return side_score(state, both->left_purity, both->weight, criterion) +
           side_score(state, both->right_purity, right, criterion);
}

SPECIALISED void walk_as(search *state, const column_walk *along, bool missing_left,
                         ev_criterion criterion) {
    const ev_tree_node *node = state->node;
    uint32_t class_weights[EV_MAX_CLASSES];
    for (size_t i = 0; i < node->label_count; i++) {
        class_weights[node->labels[i]] = 0;
    }
    sides both = {.class_weights = class_weights, .right_purity = state->purity};
    for (size_t i = along->present; missing_left && i < along->count; i++) {
        move_left(state, &both, &along->tallies[i], criterion);
    }
    size_t fewest = state->splitter->settings->min_leaf_rows;
    size_t end = ev_min_size(along->present, (missing_left ? along->present : along->count) - 1);
    for (const ev_tally *tally = along->tallies; tally < along->tallies + end; tally++) {
        move_left(state, &both, tally, criterion);
        if (tally->rank == tally[1].rank || tally->rank > along->last_cut ||
            tally[1].rank <= along->first_cut || both.rows < fewest ||
            node->count - both.rows < fewest) {
            continue;
        }
        double score = score_of(state, &both, criterion);
        if (score > state->score) {
            bool heavier = both.weight >= node->weight - both.weight;
            state->score = score;
            state->above = tally[1].rank;
            state->split =
                (ev_split){.column = along->column,
                           .cut = along->first_cut > tally->rank ? along->first_cut : tally->rank,
                           .missing_left = along->present < along->count ? missing_left : heavier};
        }
    }
}

static void walk(search *state, const column_walk *along, bool missing_left) {
    switch (state->splitter->settings->criterion) {
    case EV_GINI:
        walk_as(state, along, missing_left, EV_GINI);
        break;
    case EV_ENTROPY:
        walk_as(state, along, missing_left, EV_ENTROPY);
        break;
    default:
        walk_as(state, along, missing_left, EV_SQUARED_ERROR);
    }
}

/* False if the column does not vary in the node. */
static bool try_column(search *state, ev_tallier *tallier, size_t column, uint64_t seed) {
    const ev_ranks *ranks = &state->splitter->columns[column];
    const ev_tree_node *node = state->node;
    column_walk along = {.column = column, .count = node->count, .last_cut = UINT32_MAX};
    along.tallies = ev_tally_rows(tallier, ranks, node->rows, node->mean, &along.count);
    uint32_t lowest = along.tallies[0].rank;
    if (lowest == along.tallies[along.count - 1].rank) {
        return false;
    }
    along.present = along.count;
    while (along.tallies[along.present - 1].rank == ranks->bins) {
        along.present--;
    }
    uint32_t highest = along.tallies[along.present - 1].rank;
    if (state->splitter->settings->splits == EV_SPLITS_RANDOM && lowest < highest) {
        along.first_cut = ev_random_cut(ranks->centres, lowest, highest, seed, column);
        along.last_cut = along.first_cut;
    }
    walk(state, &along, false);
    if (along.present < along.count) {
        walk(state, &along, true);
    }
    return true;
}

static ev_split settle(const search *state) {
    const ev_forest_settings *settings = state->splitter->settings;
    ev_split split = state->split;
    const ev_ranks *ranks = &state->splitter->columns[split.column];
    split.cut =
        ev_settled_cut(ranks->centres, ranks->bins, split.cut, state->above, settings->splits);
    double unsplit =
        settings->criterion == EV_SQUARED_ERROR
            ? 0
            : side_score(state, state->purity, state->node->weight, settings->criterion);
    split.gain = fmax(state->score - unsplit, 0);
    return split;
}

static void swap(size_t *order, size_t first, size_t second) {
    size_t kept = order[first];
    order[first] = order[second];
    order[second] = kept;
}

bool ev_find_split(ev_splitter *splitter, const ev_tree_node *node, uint64_t seed,
                   uint64_t *constant, ev_split *split) {
    search state = {.splitter = splitter, .node = node, .score = -INFINITY};
    for (size_t i = 0; i < node->label_count; i++) {
        state.purity +=
            purity_of(&state, node->class_weights[node->labels[i]], splitter->settings->criterion);
    }
    size_t drawn = 0;
    for (; drawn < splitter->column_count &&
           (drawn < splitter->settings->max_features || state.score == -INFINITY);
         drawn++) {
        splitter->swaps[drawn] = ev_column_swap(seed, drawn, splitter->column_count);
        swap(splitter->order, drawn, splitter->swaps[drawn]);
        size_t column = splitter->order[drawn];
        uint64_t bit = column < 64 ? (uint64_t)1 << column : 0;
        if (!(*constant & bit) && !try_column(&state, &splitter->tallier, column, seed)) {
            *constant |= bit;
        }
    }
    while (drawn-- > 0) {
        swap(splitter->order, drawn, splitter->swaps[drawn]);
    }
    if (state.score > -INFINITY) {
        *split = settle(&state);
    }
    return state.score > -INFINITY;
}
