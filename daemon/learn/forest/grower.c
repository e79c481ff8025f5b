#include "learn/forest/grower.h"

#include "evolvd/parallel.h"
#include "evolvd/random.h"
#include "learn/forest/levels.h"
#include "learn/forest/split.h"
#include "learn/forest/tree.h"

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
    ev_tree_row *rows;
    ev_tree_row *spare;
    size_t row_count;
    size_t rows_in_leaves;
    size_t splits;
    ev_splitter splitter;
    ev_tree_node node;
    ev_buffer open_nodes; /* a stack */
    ev_buffer stored;
    double *gains;
};

static bool rank_columns(ev_grower *grower, uint64_t seed, ev_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < grower->signature->input_count; i++) {
        grower->columns[i] = grower->shared->columns[i];
        ok = grower->signature->inputs[i].type != EV_CATEGORY ||
             ev_rank_levels(grower->shared, i, grower->rows, grower->row_count,
                            ev_derive_seed(seed, i), &grower->stored, &grower->columns[i], error);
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
    grower->rows = ev_tree_rows(shared, tree, &grower->row_count, error);
    grower->spare = EV_NEW(ev_tree_row, grower->row_count, error);
    open_node root = {.count = grower->row_count, .seed = ev_derive_seed(seed, EV_ROOT_STREAM)};
    EV_BUFFER_PUT(&grower->open_nodes, root);
    if (!grower->columns || !grower->gains || !grower->rows || !grower->spare ||
        !ev_buffer_check(&grower->open_nodes, error) ||
        !rank_columns(grower, ev_derive_seed(seed, EV_LEVEL_STREAM), error) ||
        !ev_splitter_open(&grower->splitter, shared, grower->columns, grower->row_count, error)) {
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
    if (classes) {
        ev_tree_write_classes(&grower->stored, classes, node->labels, node->label_count,
                              node->class_weights);
    } else {
        ev_tree_write_mean(&grower->stored, ldexp(node->mean, grower->shared->target_exponent));
    }
    grower->rows_in_leaves += node->count;
}

static void grow_node(ev_grower *grower, open_node open, bool hurry) {
    const ev_forest_settings *settings = &grower->shared->settings;
    size_t classes = grower->signature->class_count;
    ev_tree_row *rows = grower->rows + open.first;
    ev_node_measure(&grower->node, rows, open.count, classes > 0);
    ev_split split;
    if (hurry || grower->node.pure || open.depth >= settings->max_depth ||
        open.count < 2 * settings->min_leaf_rows ||
        !ev_find_split(&grower->splitter, &grower->node, open.seed, &open.constant_columns,
                       &split)) {
        write_leaf(grower);
        return;
    }
    ev_tree_write_split(&grower->stored, classes, split.column, split.cut, split.missing_left);
    grower->gains[split.column] += split.gain;
    grower->splits++;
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
    step->fraction = (double)grower->rows_in_leaves / (double)grower->row_count;
    step->done = stack->size == 0;
    return ev_buffer_check(stack, error) && ev_buffer_check(&grower->stored, error);
}

void ev_grower_save(const ev_grower *grower, ev_buffer *out) {
    ev_buffer_append(out, grower->gains, grower->signature->input_count * sizeof *grower->gains);
    ev_buffer_append(out, grower->stored.data, grower->stored.size);
}

size_t ev_grower_model_bytes(const ev_grower *grower) {
    /* The fit's copy and the model's, and three in Base64 on their way to the file. */
    const size_t copies = 6;
    size_t leaf_bytes = grower->signature->class_count ? 0 : sizeof(ev_leaf_part);
    /* The task's copy and the fit's. In a wide table they outweigh a small tree. */
    size_t gain_bytes = 2 * grower->signature->input_count * sizeof *grower->gains;
    return grower->splits * (sizeof(ev_tree_split) + leaf_bytes) + copies * grower->stored.size +
           gain_bytes;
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
    free(grower->rows);
    free(grower->spare);
    free(grower->gains);
    free(grower);
}
