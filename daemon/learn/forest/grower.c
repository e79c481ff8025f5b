#include "learn/forest/grower.h"

#include "evolvd/parallel.h"
#include "learn/forest/levels.h"
#include "learn/forest/split.h"

#include <stdlib.h>
#include <string.h>

enum { ROWS_BETWEEN_CLOCK_READINGS = 4096 };

typedef struct open_node {
    size_t first, count; /* of the tree's rows */
    size_t depth;
    uint64_t seed;
    uint64_t constant_columns;
} open_node;

struct ev_grower {
    const ev_forest_rows *shared;
    const ev_signature *signature;
    ev_ranks *columns; /* the categories' are its own, and the others are borrowed */
    ev_bag bag;
    ev_tree_row *spare;
    size_t rows_in_leaves;
    size_t splits;
    ev_splitter splitter;
    ev_tree_node node;
    ev_buffer open_nodes; /* a stack */
    ev_buffer stored;
    double *gains;
    uint64_t *whole_gains; /* a classifier's are added up here */
};

static bool rank_columns(ev_grower *grower, size_t tree, ev_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < grower->signature->input_count; i++) {
        grower->columns[i] = grower->shared->columns[i];
        ok = grower->signature->inputs[i].type != EV_CATEGORY ||
             ev_rank_levels(grower->shared, tree, i, &grower->bag, &grower->stored,
                            &grower->columns[i], error);
    }
    return ok;
}

ev_grower *ev_grower_open(const ev_forest_rows *shared, size_t tree, ev_error *error) {
    ev_grower *grower = EV_NEW(ev_grower, 1, error);
    if (!grower) {
        return NULL;
    }
    uint64_t seed = ev_tree_seed(shared, tree);
    grower->shared = shared;
    grower->signature = shared->training->signature;
    grower->columns = EV_NEW(ev_ranks, grower->signature->input_count, error);
    grower->gains = EV_NEW(double, grower->signature->input_count, error);
    grower->whole_gains = EV_NEW(uint64_t, grower->signature->input_count, error);
    grower->bag = ev_tree_bag(shared, tree, error);
    grower->spare = EV_NEW(ev_tree_row, grower->bag.count, error);
    open_node root = {.count = grower->bag.count, .seed = ev_derive_seed(seed, EV_ROOT_STREAM)};
    EV_BUFFER_PUT(&grower->open_nodes, root);
    if (!grower->columns || !grower->gains || !grower->whole_gains || !grower->bag.rows ||
        !grower->spare || !ev_buffer_check(&grower->open_nodes, error) ||
        !rank_columns(grower, tree, error) ||
        !ev_splitter_open(&grower->splitter, shared, grower->columns, grower->bag.count, error)) {
        ev_grower_close(grower);
        return NULL;
    }
    return grower;
}

/* Returns how many rows go left. Each side keeps its order, so that ranks are read forwards. */
static size_t partition(const ev_grower *grower, ev_tree_row *rows, size_t count, ev_split split) {
    const ev_ranks ranks = grower->columns[split.column];
    uint32_t also_left = split.missing_left ? ranks.bins : 0;
    ev_tree_row *spare = grower->spare;
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        ev_tree_row one = rows[i];
        uint32_t rank = ev_rank_at(&ranks, one.row);
        rows[left] = spare[i - left] = one;
        left += (rank <= split.cut) | (rank == also_left);
    }
    memcpy(rows + left, spare, (count - left) * sizeof *rows);
    return left;
}

static void write_leaf(ev_grower *grower) {
    const ev_tree_node *node = &grower->node;
    size_t classes = grower->signature->class_count;
    uint8_t bytes[EV_LONGEST_LEAF];
    size_t size = 0;
    if (!classes) {
        size = ev_put_mean_leaf(bytes, ldexp(node->mean, grower->shared->target_exponent));
    } else if (node->pure) {
        size = ev_put_number(bytes, node->labels[0]);
    } else {
        size = ev_put_mixed_leaf(bytes, node->class_weights, (uint32_t)classes,
                                 (uint32_t)node->label_count);
    }
    ev_buffer_append(&grower->stored, bytes, size);
    grower->rows_in_leaves += node->count;
}

static void write_split(ev_grower *grower, ev_split split) {
    size_t classes = grower->signature->class_count;
    uint8_t bytes[2 * EV_LONGEST_NUMBER];
    uint32_t tag = ev_split_tag(classes, split.column, split.missing_left);
    ev_buffer_append(&grower->stored, bytes, ev_put_pair(bytes, tag, split.cut));
    if (classes) {
        grower->whole_gains[split.column] +=
            ev_whole_gain(split.gain, grower->shared->settings.criterion);
        grower->gains[split.column] = (double)grower->whole_gains[split.column];
    } else {
        grower->gains[split.column] += split.gain;
    }
    grower->splits++;
}

static void grow_node(ev_grower *grower, open_node open, bool hurry) {
    const ev_forest_settings *settings = &grower->shared->settings;
    size_t classes = grower->signature->class_count;
    ev_tree_row *rows = grower->bag.rows + open.first;
    ev_node_measure(&grower->node, rows, open.count, classes > 0);
    ev_split split;
    if (hurry || grower->node.pure || open.depth >= settings->max_depth ||
        open.count < 2 * settings->min_leaf_rows ||
        !ev_find_split(&grower->splitter, &grower->node, open.seed, &open.constant_columns,
                       &split)) {
        write_leaf(grower);
        return;
    }
    write_split(grower, split);
    size_t left = partition(grower, rows, open.count, split);
    open_node children[] = {
        {open.first + left, open.count - left, open.depth + 1, ev_derive_seed(open.seed, 1),
         open.constant_columns},
        {open.first, left, open.depth + 1, ev_derive_seed(open.seed, 0), open.constant_columns}};
    EV_BUFFER_PUT(&grower->open_nodes, children);
}

bool ev_grower_step(ev_grower *grower, ev_step *step, ev_error *error) {
    ev_buffer *stack = &grower->open_nodes;
    double deadline = ev_clock_seconds() + step->seconds;
    size_t rows_seen = 0;
    while (stack->size > 0 && !stack->failed) {
        stack->size -= sizeof(open_node);
        open_node open = *(const open_node *)(stack->data + stack->size);
        grow_node(grower, open, step->hurry);
        rows_seen += open.count;
        if (rows_seen >= ROWS_BETWEEN_CLOCK_READINGS && !step->hurry) {
            rows_seen = 0;
            if (ev_clock_seconds() >= deadline) {
                break;
            }
        }
    }
    step->fraction = (double)grower->rows_in_leaves / (double)grower->bag.count;
    step->done = stack->size == 0;
    return ev_buffer_check(stack, error) && ev_buffer_check(&grower->stored, error);
}

ev_grown ev_grower_tree(const ev_grower *grower) {
    return (ev_grown){
        .gains = grower->gains, .splits = grower->splits, .rest = ev_buffer_bytes(&grower->stored)};
}

void ev_grower_close(ev_grower *grower) {
    if (!grower) {
        return;
    }
    for (size_t i = 0; grower->columns && i < grower->signature->input_count; i++) {
        if (grower->signature->inputs[i].type == EV_CATEGORY) {
            ev_ranks_clear(&grower->columns[i]);
        }
    }
    ev_splitter_close(&grower->splitter);
    ev_buffer_free(&grower->open_nodes);
    ev_buffer_free(&grower->stored);
    free(grower->columns);
    free(grower->bag.rows);
    free(grower->spare);
    free(grower->gains);
    free(grower->whole_gains);
    free(grower);
}
