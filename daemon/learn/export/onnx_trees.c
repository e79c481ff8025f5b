/* A TreeEnsemble's leaf adds to only one target, in an order of the runtime's choosing. So here
 * each tree has a target to itself, and gives there its leaf's row in a table of outputs. A Scan
 * then adds those rows in the daemon's order, and so ties between classes fall as they do when
 * served. */
#include "learn/export/onnx_trees.h"

#include "learn/classes.h"

#include <stdlib.h>
#include <string.h>

enum { SPLIT_SIZE = 23, LEAF_SIZE = 10, BRANCH_LEQ = 0 };

/* All but the last are attributes. A test that is true sends a row left. */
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

/* A pass over the trees, which measures every list or writes one. */
typedef struct ensemble {
    const ev_plan *plan;
    size_t *features;                     /* each input's first; a category has one for each tree */
    ev_onnx_long_list *lists[LIST_COUNT]; /* NULL for those that it leaves out */
    size_t tree, first_split, first_leaf; /* of the tree in hand */
    size_t splits, leaves, rows;          /* so far */
} ensemble;

size_t ev_onnx_trees_size(const ev_plan *plan) {
    const ev_trees *trees = &plan->trees;
    size_t for_each_tree = trees->levels + plan->signature->class_count * LEAF_SIZE + SPLIT_SIZE;
    return trees->splits * SPLIT_SIZE + trees->forest->tree_count * for_each_tree +
           trees->listed_leaves * (LEAF_SIZE + plan->width * sizeof(double));
}

static void put_integer(const ensemble *all, size_t list, size_t value) {
    if (all->lists[list]) {
        ev_onnx_put_integer(all->lists[list], value);
    }
}

static void put_item(const ensemble *all, size_t list, const void *item) {
    if (all->lists[list]) {
        ev_onnx_put_items(all->lists[list], item, 1);
    }
}

static size_t add_outputs(ensemble *all, const ev_leaf_part *part) {
    if (all->lists[OUTPUTS]) {
        double row[EV_MAX_CLASSES];
        memset(row, 0, all->plan->width * sizeof *row);
        ev_add_leaf(part, 0, EV_LEAF, row);
        ev_onnx_put_items(all->lists[OUTPUTS], row, all->plan->width);
    }
    return all->rows++;
}

static size_t add_leaf(ensemble *all, size_t row) {
    put_item(all, LEAF_ROWS, &(double){(double)row});
    put_integer(all, LEAF_TREES, all->tree);
    return all->leaves++;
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
    all->splits++;
    put_item(all, MODES, &(uint8_t){BRANCH_LEQ});
    put_item(all, THRESHOLDS, &threshold);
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
    all->first_split = all->splits;
    all->first_leaf = all->leaves;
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

static bool pass_over_trees(ensemble *all, ev_error *error) {
    const ev_plan *plan = all->plan;
    size_t trees = plan->trees.forest->tree_count;
    all->features = EV_NEW(size_t, plan->reading.count, error);
    if (!all->features) {
        return false;
    }
    for (size_t i = 0, feature = 0; i < plan->reading.count; i++) {
        all->features[i] = feature;
        feature += plan->reading.inputs[i].field->type == EV_CATEGORY ? trees : 1;
    }
    for (uint32_t label = 0; label < plan->signature->class_count; label++) {
        add_outputs(all, &(ev_leaf_part){1, label, true});
    }
    for (; all->tree < trees; all->tree++) {
        add_tree(all);
    }
    free(all->features);
    return true;
}

static void write_list(ev_onnx_long_list *list) {
    ensemble all = {.plan = list->source};
    all.lists[list->which] = list;
    ev_error unused;
    if (!pass_over_trees(&all, &unused)) {
        list->out->failed = true;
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

static bool join_features(const ev_plan *plan, ev_onnx_graph *graph, const ev_tensor *inputs,
                          ev_tensor *features, ev_error *error) {
    ev_tensor *columns = ev_duplicate(inputs, plan->reading.count, sizeof *inputs, error);
    bool ok = columns != NULL;
    for (size_t i = 0; ok && i < plan->reading.count; i++) {
        const ev_field *field = plan->reading.inputs[i].field;
        ok = field->type != EV_CATEGORY || rank_levels(plan, graph, field, &columns[i], error);
    }
    if (ok) {
        ev_onnx_set_integer(graph, "axis", 1);
        *features = ev_onnx_node(graph, "Concat", columns, plan->reading.count);
    }
    free(columns);
    return ok;
}

static ev_tensor average(const ev_plan *plan, ev_onnx_graph *graph, ev_tensor leaves,
                         ev_tensor table, ev_tensor any_column) {
    static const double zeros[EV_MAX_CLASSES];
    size_t width = plan->width;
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
                   ev_onnx_number(graph, (double)plan->trees.forest->tree_count));
}

bool ev_onnx_trees(const ev_plan *plan, ev_onnx_graph *graph, const ev_tensor *inputs,
                   ev_tensor *outputs, ev_error *error) {
    ev_onnx_long_list lists[] = {
        [ROOTS] = {.name = "tree_roots", .type = EV_ONNX_INT64},
        [FEATURES] = {.name = "nodes_featureids", .type = EV_ONNX_INT64},
        [MISSING_LEFT] = {.name = "nodes_missing_value_tracks_true", .type = EV_ONNX_INT64},
        [LEFT] = {.name = "nodes_truenodeids", .type = EV_ONNX_INT64},
        [RIGHT] = {.name = "nodes_falsenodeids", .type = EV_ONNX_INT64},
        [LEFT_IS_LEAF] = {.name = "nodes_trueleafs", .type = EV_ONNX_INT64},
        [RIGHT_IS_LEAF] = {.name = "nodes_falseleafs", .type = EV_ONNX_INT64},
        [LEAF_TREES] = {.name = "leaf_targetids", .type = EV_ONNX_INT64},
        [THRESHOLDS] = {.name = "nodes_splits", .type = EV_ONNX_DOUBLE},
        [MODES] = {.name = "nodes_modes", .type = EV_ONNX_UINT8},
        [LEAF_ROWS] = {.name = "leaf_weights", .type = EV_ONNX_DOUBLE},
        [OUTPUTS] = {.type = EV_ONNX_DOUBLE}};
    ensemble measured = {.plan = plan};
    for (size_t i = 0; i < LIST_COUNT; i++) {
        lists[i].make = write_list;
        lists[i].source = plan;
        lists[i].which = i;
        measured.lists[i] = &lists[i];
    }
    ev_tensor features = 0;
    if (!pass_over_trees(&measured, error) ||
        !join_features(plan, graph, inputs, &features, error)) {
        return false;
    }
    ev_onnx_set_integer(graph, "n_targets", (int64_t)plan->trees.forest->tree_count);
    ev_tensor leaves =
        ev_onnx_cast(graph, ev_onnx_ensemble(graph, features, lists, OUTPUTS), EV_ONNX_INT64);
    ev_tensor table = ev_onnx_long_constant(graph, &lists[OUTPUTS], plan->width);
    *outputs = average(plan, graph, leaves, table, inputs[0]);
    return true;
}
