/* A TreeEnsemble's leaf adds to only one target, in an order of the runtime's choosing. So here
 * each tree has a target to itself, and gives there its leaf's row in a table of outputs. A Scan
 * then adds those rows in the daemon's order, and so ties between classes fall as they do when
 * served. */
#include "learn/export/onnx_trees.h"

#include "learn/classes.h"

#include <stdlib.h>

enum { SPLIT_SIZE = 23, LEAF_SIZE = 10, BRANCH_LEQ = 0 };

/* The first are attributes of integers. A test that is true sends a row left. */
enum {
    ROOTS,
    FEATURES,
    MISSING_LEFT,
    LEFT,
    RIGHT,
    LEFT_IS_LEAF,
    RIGHT_IS_LEAF,
    LEAF_TREES,
    THRESHOLDS,
    MODES,
    LEAF_ROWS,
    OUTPUTS,
    LIST_COUNT
};

typedef struct ensemble {
    const ev_plan *plan;
    size_t *features; /* each input's first; a category has one for each tree */
    ev_buffer lists[LIST_COUNT];
    size_t tree, first_split, first_leaf; /* of the tree in hand */
} ensemble;

size_t ev_onnx_trees_size(const ev_plan *plan) {
    const ev_trees *trees = &plan->trees;
    size_t for_each_tree = trees->levels + plan->signature->class_count * LEAF_SIZE + SPLIT_SIZE;
    return trees->splits * SPLIT_SIZE + trees->forest->tree_count * for_each_tree +
           trees->listed_leaves * (LEAF_SIZE + plan->width * sizeof(double));
}

static void put_integer(ensemble *all, size_t list, size_t value) {
    int64_t item = (int64_t)value;
    EV_BUFFER_PUT(&all->lists[list], item);
}

static size_t count_of(const ensemble *all, size_t list) {
    return all->lists[list].size / sizeof(int64_t);
}

static size_t add_outputs(ensemble *all, const ev_leaf_part *part) {
    double row[EV_MAX_CLASSES] = {0};
    do {
        row[part->output] += part->value;
    } while (!part++->last);
    ev_buffer_append(&all->lists[OUTPUTS], row, all->plan->width * sizeof *row);
    return count_of(all, OUTPUTS) / all->plan->width - 1;
}

static size_t add_leaf(ensemble *all, size_t row) {
    double weight = (double)row;
    EV_BUFFER_PUT(&all->lists[LEAF_ROWS], weight);
    put_integer(all, LEAF_TREES, all->tree);
    return count_of(all, LEAF_TREES) - 1;
}

static size_t place_of(ensemble *all, uint32_t link) {
    if (link < EV_LEAF) {
        return all->first_split + link;
    }
    const ev_tree *tree = &all->plan->trees.forest->trees[all->tree];
    size_t classes = all->plan->signature->class_count;
    size_t leaf = link - EV_LEAF;
    return leaf < classes ? all->first_leaf + leaf
                          : add_leaf(all, add_outputs(all, &tree->parts[leaf - classes]));
}

static void add_split(ensemble *all, const ev_tree_split *split, size_t feature, double threshold) {
    uint8_t mode = BRANCH_LEQ;
    EV_BUFFER_PUT(&all->lists[MODES], mode);
    EV_BUFFER_PUT(&all->lists[THRESHOLDS], threshold);
    put_integer(all, FEATURES, feature);
    put_integer(all, MISSING_LEFT, split->missing_left);
    for (size_t side = 0; side < 2; side++) {
        put_integer(all, LEFT + side, place_of(all, split->links[side]));
        put_integer(all, LEFT_IS_LEAF + side, split->links[side] >= EV_LEAF);
    }
}

static void add_tree(ensemble *all) {
    const ev_plan *plan = all->plan;
    const ev_tree *tree = &plan->trees.forest->trees[all->tree];
    all->first_split = count_of(all, FEATURES);
    all->first_leaf = count_of(all, LEAF_TREES);
    put_integer(all, ROOTS, all->first_split);
    for (size_t label = 0; label < plan->signature->class_count; label++) {
        add_leaf(all, label);
    }
    for (size_t i = 0; i < tree->split_count; i++) {
        const ev_tree_split *split = &tree->splits[i];
        bool ranked = plan->signature->inputs[split->column].type == EV_CATEGORY;
        size_t feature = all->features[plan->reading.places[split->column]];
        add_split(all, split, feature + (ranked ? all->tree : 0),
                  ev_split_threshold(plan->trees.forest, split));
    }
    if (tree->split_count == 0) { /* The operator's roots must be splits. */
        add_split(all, &(ev_tree_split){.links = {tree->root, tree->root}}, 0, 0);
    }
}

/* The codes of missing and unseen cells are negative, and so pick the table's last two rows. */
static bool rank_levels(const ev_plan *plan, ev_onnx_graph *graph, const ev_field *field,
                        ev_tensor *column, ev_error *error) {
    size_t trees = plan->trees.forest->tree_count;
    size_t levels = plan->trees.levels ? field->level_count : 0;
    size_t rows = levels + (size_t)-EV_UNSEEN_CODE;
    uint8_t *ranks = EV_NEW(uint8_t, (rows * trees), error);
    if (!ranks) {
        return false;
    }
    for (size_t tree = 0; tree < trees; tree++) {
        const uint8_t *by_level = ev_tree_ranks(&plan->trees, tree, field);
        for (size_t row = 0; row < rows; row++) {
            ranks[row * trees + tree] = row < levels ? by_level[row] : EV_UNRANKED;
        }
    }
    ev_tensor table = ev_onnx_constant(graph, EV_ONNX_UINT8, ranks, 2, rows, trees);
    free(ranks);
    ev_tensor codes = ev_onnx_cast(graph, ev_onnx_squeeze(graph, *column), EV_ONNX_INT64);
    ev_tensor rank = ev_onnx_cast(graph, EV_ONNX(graph, "Gather", table, codes), EV_ONNX_DOUBLE);
    ev_tensor unranked = EV_ONNX(graph, "Equal", rank, ev_onnx_number(graph, EV_UNRANKED));
    *column = EV_ONNX(graph, "Where", unranked, ev_onnx_number(graph, NAN), rank);
    return true;
}

static bool join_features(ensemble *all, ev_onnx_graph *graph, const ev_tensor *inputs,
                          ev_tensor *features, ev_error *error) {
    const ev_plan *plan = all->plan;
    ev_tensor *columns = ev_duplicate(inputs, plan->reading.count, sizeof *inputs, error);
    bool ok = columns != NULL;
    for (size_t i = 0, feature = 0; ok && i < plan->reading.count; i++) {
        const ev_field *field = plan->reading.inputs[i].field;
        all->features[i] = feature;
        feature += field->type == EV_CATEGORY ? plan->trees.forest->tree_count : 1;
        ok = field->type != EV_CATEGORY || rank_levels(plan, graph, field, &columns[i], error);
    }
    if (ok) {
        ev_onnx_set_integer(graph, "axis", 1);
        *features = ev_onnx_node(graph, "Concat", columns, plan->reading.count);
    }
    free(columns);
    return ok;
}

static ev_tensor find_leaves(ensemble *all, ev_onnx_graph *graph, ev_tensor features) {
    static const char *const names[] = {[ROOTS] = "tree_roots",
                                        [FEATURES] = "nodes_featureids",
                                        [MISSING_LEFT] = "nodes_missing_value_tracks_true",
                                        [LEFT] = "nodes_truenodeids",
                                        [RIGHT] = "nodes_falsenodeids",
                                        [LEFT_IS_LEAF] = "nodes_trueleafs",
                                        [RIGHT_IS_LEAF] = "nodes_falseleafs",
                                        [LEAF_TREES] = "leaf_targetids"};
    ev_buffer *lists = all->lists;
    for (size_t i = 0; i < EV_COUNT_OF(names); i++) {
        ev_onnx_set_list(graph, names[i], EV_ONNX_INT64, lists[i].data, count_of(all, i));
        ev_buffer_free(&lists[i]);
    }
    ev_onnx_set_tensor(graph, "nodes_modes", EV_ONNX_UINT8, lists[MODES].data, lists[MODES].size);
    ev_onnx_set_tensor(graph, "nodes_splits", EV_ONNX_DOUBLE, lists[THRESHOLDS].data,
                       count_of(all, THRESHOLDS));
    ev_onnx_set_tensor(graph, "leaf_weights", EV_ONNX_DOUBLE, lists[LEAF_ROWS].data,
                       count_of(all, LEAF_ROWS));
    ev_onnx_set_integer(graph, "n_targets", (int64_t)all->plan->trees.forest->tree_count);
    return ev_onnx_cast(graph, EV_ONNX(graph, "TreeEnsemble", features), EV_ONNX_INT64);
}

static ev_tensor average(const ensemble *all, ev_onnx_graph *graph, ev_tensor leaves,
                         ev_tensor any_column) {
    static const double zeros[EV_MAX_CLASSES];
    size_t width = all->plan->width;
    ev_tensor table = ev_onnx_constant(graph, EV_ONNX_DOUBLE, all->lists[OUTPUTS].data, 2,
                                       count_of(all, OUTPUTS) / width, width);
    ev_tensor zero = ev_onnx_constant(graph, EV_ONNX_DOUBLE, zeros, 2, 1, width);
    ev_tensor start = EV_ONNX(graph, "Expand", zero, EV_ONNX(graph, "Shape", any_column));

    ev_buffer outer = ev_onnx_open_body(graph);
    ev_tensor sum = ev_onnx_body_input(graph, EV_ONNX_DOUBLE, width);
    ev_tensor leaf = ev_onnx_body_input(graph, EV_ONNX_INT64, 0);
    sum = EV_ONNX(graph, "Add", sum, EV_ONNX(graph, "Gather", table, leaf));
    ev_onnx_close_body(graph, outer, sum, EV_ONNX_DOUBLE, width);

    ev_onnx_set_integer(graph, "num_scan_inputs", 1);
    ev_onnx_set_list(graph, "scan_input_axes", EV_ONNX_INT64, &(int64_t){1}, 1);
    sum = EV_ONNX(graph, "Scan", start, leaves);
    return EV_ONNX(graph, "Div", sum,
                   ev_onnx_number(graph, (double)all->plan->trees.forest->tree_count));
}

bool ev_onnx_trees(const ev_plan *plan, ev_onnx_graph *graph, const ev_tensor *inputs,
                   ev_tensor *outputs, ev_error *error) {
    ensemble all = {.plan = plan, .features = EV_NEW(size_t, plan->reading.count, error)};
    ev_tensor features = 0;
    bool ok = all.features && join_features(&all, graph, inputs, &features, error);
    for (uint32_t label = 0; label < plan->signature->class_count; label++) {
        add_outputs(&all, &(ev_leaf_part){1, label, true});
    }
    for (; ok && all.tree < plan->trees.forest->tree_count; all.tree++) {
        add_tree(&all);
    }
    for (size_t i = 0; i < LIST_COUNT; i++) {
        ok = ok && ev_buffer_check(&all.lists[i], error);
    }
    if (ok) {
        *outputs = average(&all, graph, find_leaves(&all, graph, features), inputs[0]);
    }
    for (size_t i = 0; i < LIST_COUNT; i++) {
        ev_buffer_free(&all.lists[i]);
    }
    free(all.features);
    return ok;
}
