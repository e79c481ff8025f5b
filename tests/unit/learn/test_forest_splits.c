/* Every node of a tree, against a search of all splits by the textbook formulas. */
#include "check.h"
#include "evolvd/random.h"
#include "forest_fixture.h"

#include <stdio.h>
#include <string.h>

enum { ROWS = 320, COLUMNS = 4, CLASSES = 3 };

/* Columns of 2, 9, about 60 and over 255 values, so that each way of tallying is used. */
static char *draw_table(bool regresses) {
    ev_buffer csv = {0};
    ev_random random = {3};
    ev_buffer_printf(&csv, "a,b,c,d,w,y\n");
    for (size_t row = 0; row < ROWS; row++) {
        double cells[COLUMNS] = {(double)ev_random_below(&random, 2),
                                 (double)ev_random_below(&random, 9),
                                 round(12 * ev_random_normal(&random)), ev_random_normal(&random)};
        double y = cells[0] - cells[1] / 4 + cells[3] + ev_random_normal(&random) / 2;
        for (size_t column = 0; column < COLUMNS; column++) {
            if (column % 2 && ev_random_below(&random, 8) == 0) {
                ev_buffer_printf(&csv, ",");
            } else {
                ev_buffer_printf(&csv, "%.17g,", cells[column]);
            }
        }
        ev_buffer_printf(&csv, "%zu,%g\n", 1 + ev_random_below(&random, 5),
                         regresses ? y : (y > -1) + (y > 0.5));
    }
    REQUIRE(!csv.failed, "out of memory");
    return csv.data;
}

typedef struct audit {
    const ev_forest *forest;
    const ev_examples *examples;
    const char *criterion;
    size_t fewest;
    const double *outputs;
} audit;

typedef struct side {
    size_t rows;
    double weight;
    double sums[CLASSES]; /* of each class's weight, or of weight times target */
} side;

typedef struct row_list {
    size_t rows[ROWS];
    size_t count;
} row_list;

static void add_row(const audit *on, side *to, size_t row) {
    const ev_examples *examples = on->examples;
    double weight = ev_example_weight(examples, row);
    to->rows++;
    to->weight += weight;
    to->sums[examples->labels ? examples->labels[row] : 0] +=
        examples->labels ? weight : weight * examples->targets[row];
}

static double merit_of(const audit *on, side part) {
    double merit = 0;
    for (size_t i = 0; i < CLASSES; i++) {
        double share = part.sums[i] / part.weight;
        bool entropy = strcmp(on->criterion, "entropy") == 0 && share > 0;
        merit += part.sums[i] * (entropy ? log(share) : share);
    }
    return part.rows >= on->fewest ? merit : -INFINITY;
}

static bool goes_left(const audit *on, size_t row, size_t column, double most, bool missing_left) {
    double cell = on->examples->inputs->columns[column].numbers[row];
    return isnan(cell) ? missing_left : cell <= most;
}

static double merit_of_split(const audit *on, const row_list *node, size_t column, double most,
                             bool missing_left) {
    side sides[2] = {{0}};
    for (size_t i = 0; i < node->count; i++) {
        add_row(on, &sides[goes_left(on, node->rows[i], column, most, missing_left)],
                node->rows[i]);
    }
    return merit_of(on, sides[0]) + merit_of(on, sides[1]);
}

static double best_merit(const audit *on, const row_list *node) {
    double best = -INFINITY;
    for (size_t column = 0; column < COLUMNS; column++) {
        for (size_t i = 0; i < 2 * node->count; i++) {
            double cell = on->examples->inputs->columns[column].numbers[node->rows[i / 2]];
            best = fmax(best, merit_of_split(on, node, column, cell, i % 2));
        }
    }
    return best;
}

static void audit_leaf(const audit *on, const row_list *node) {
    size_t width = ev_output_count(on->forest->signature);
    side all = {0};
    for (size_t i = 0; i < node->count; i++) {
        add_row(on, &all, node->rows[i]);
    }
    for (size_t i = 0; i < node->count * width; i++) {
        ASSERT_NEAR(on->outputs[node->rows[i / width] * width + i % width],
                    all.sums[i % width] / all.weight, 1e-5);
    }
    const int32_t *labels = on->examples->labels;
    bool pure = labels && all.sums[labels[node->rows[0]]] == all.weight;
    assert_true(pure || best_merit(on, node) == -INFINITY);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static void audit_node(const audit *on, uint32_t link, const row_list *node) {
    if (link >= EV_LEAF) {
        audit_leaf(on, node);
        return;
    }
    const ev_tree_split *split = &on->forest->trees[0].splits[link];
    double most = forest_threshold(on->forest, split);
    ASSERT_NEAR(merit_of_split(on, node, split->column, most, split->missing_left),
                best_merit(on, node), 1e-3);
    row_list children[2] = {0};
    for (size_t i = 0; i < node->count; i++) {
        row_list *child =
            &children[!goes_left(on, node->rows[i], split->column, most, split->missing_left)];
        child->rows[child->count++] = node->rows[i];
    }
    audit_node(on, split->links[0], &children[0]);
    audit_node(on, split->links[1], &children[1]);
}

static void audit_tree(const char *criterion, bool weighted, size_t fewest) {
    bool regresses = strcmp(criterion, "squared_error") == 0;
    char *csv = draw_table(regresses);
    char members[400];
    (void)snprintf(
        members, sizeof members,
        "'task': '%s', %s, 'validation': 0, 'params': {'trees': 1, 'bootstrap': false, "
        "'max_features': 99, 'splits': 'exact', 'criterion': '%s', 'min_leaf_rows': %zu}",
        regresses ? "regression" : "classification", weighted ? "'weight': 'w'" : "'ignore': ['w']",
        criterion, fewest);
    grown_forest grown = forest_grow(csv, members);
    double *outputs = forest_outputs(&grown, csv);
    row_list all = {.count = ROWS};
    for (size_t row = 0; row < ROWS; row++) {
        all.rows[row] = row;
    }
    assert_true(grown.forest->trees[0].split_count > 20 && grown.forest->cuts[3].count > 255);
    audit on = {grown.forest, grown.prepared->examples, criterion, fewest, outputs};
    audit_node(&on, grown.forest->trees[0].root, &all);
    free(outputs);
    forest_free(&grown);
    free(csv);
}

static void audit_trees(const char *criterion) {
    audit_tree(criterion, false, 1);
    audit_tree(criterion, true, 1);
    audit_tree(criterion, true, 4);
}

TEST(each_gini_split_is_the_best) {
    audit_trees("gini");
}

TEST(each_entropy_split_is_the_best) {
    audit_trees("entropy");
}

TEST(each_regression_split_is_the_best) {
    audit_trees("squared_error");
}

TEST(bins_change_nothing_while_each_value_has_one) {
    char *csv = draw_table(false);
    grown_forest binned = forest_grow(csv, "'ignore': ['d'], 'params': {'trees': 5}");
    grown_forest exact =
        forest_grow(csv, "'ignore': ['d'], 'params': {'trees': 5, 'splits': 'exact'}");
    fixture_assert_same_model(&binned.fit, &exact.fit);
    forest_free(&binned);
    forest_free(&exact);
    free(csv);
}

TEST(the_order_of_the_tasks_does_not_matter) {
    char *csv = draw_table(true);
    grown_forest grown =
        forest_grow(csv, "'task': 'regression', 'params': {'trees': 20, 'splits': 'random'}");
    fixture_fit backwards = fixture_run(grown.fit.method, &grown.prepared->training,
                                        (fixture_driver){.backwards = true});
    fixture_assert_same_model(&grown.fit, &backwards);
    fixture_fit_free(&backwards);
    forest_free(&grown);
    free(csv);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_gini_split_is_the_best),
        cmocka_unit_test(each_entropy_split_is_the_best),
        cmocka_unit_test(each_regression_split_is_the_best),
        cmocka_unit_test(bins_change_nothing_while_each_value_has_one),
        cmocka_unit_test(the_order_of_the_tasks_does_not_matter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
