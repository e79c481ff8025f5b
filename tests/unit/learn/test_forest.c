/* Known answers, and faults that other forests have had. */
#include "check.h"
#include "evolvd/random.h"
#include "forest_fixture.h"
#include "learn/forest/learner.h"
#include "learn/forest/rows.h"

#include <stdio.h>
#include <string.h>

#define ONE_TREE "'validation': 0, 'params': {'trees': 1, 'bootstrap': false, 'max_features': 99}"

static char *text_of(ev_buffer buffer) {
    REQUIRE(buffer.data && !buffer.failed, "out of memory");
    return buffer.data;
}

/* NULL if there is no such file. */
static char *read_text(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) {
        return NULL;
    }
    ev_buffer text = {0};
    char line[1024];
    while (fgets(line, sizeof line, file)) {
        ev_buffer_append(&text, line, strlen(line));
    }
    (void)fclose(file);
    return text_of(text);
}

TEST(iris_gives_the_known_tree_and_score) {
    char path[1024];
    const char *folder = getenv("EVOLVD_DATA"); /* NOLINT(concurrency-mt-unsafe) */
    (void)snprintf(path, sizeof path, "%s/methods/reference/iris.csv",
                   folder ? folder : "../shared");
    char *csv = read_text(path);
    if (!csv) {
        skip();
        return;
    }
    char *target = strstr(csv, "species");
    REQUIRE(target, "%s has no species", path);
    memset(target, ' ', strlen("species"));
    *target = 'y';
    grown_forest one = forest_grow(csv, ONE_TREE);
    const ev_tree *tree = one.forest->trees;
    assert_int_equal(tree->split_count + 1, 9);
    assert_int_equal(tree->depth, 5);
    ASSERT_NEAR(forest_threshold(one.forest, &tree->splits[0]),
                tree->splits[0].column == 2 ? 2.45 : 0.8, 1e-12);
    assert_int_equal(tree->splits[0].links[0], EV_LEAF);
    assert_int_equal(tree->splits[1].column, 3);
    ASSERT_NEAR(forest_threshold(one.forest, &tree->splits[1]), 1.75, 1e-12);
    grown_forest many = forest_grow(csv, "'params': {}");
    ASSERT_NEAR(many.forest->oob_score, 0.95, 0.02);
    forest_free(&one);
    forest_free(&many);
    free(csv);
}

static char *friedman_table(uint64_t seed, double *targets, size_t rows) {
    ev_buffer csv = {0};
    ev_random random = {seed};
    ev_buffer_printf(&csv, "a,b,c,d,e,f,g,h,i,j,y\n");
    for (size_t row = 0; row < rows; row++) {
        double x[10];
        for (size_t i = 0; i < EV_COUNT_OF(x); i++) {
            x[i] = ev_random_unit(&random);
            ev_buffer_printf(&csv, "%.6f,", x[i]);
        }
        targets[row] = 10 * sin(M_PI * x[0] * x[1]) + 20 * pow(x[2] - 0.5, 2) + 10 * x[3] +
                       5 * x[4] + ev_random_normal(&random);
        ev_buffer_printf(&csv, "%.6f\n", targets[row]);
    }
    return text_of(csv);
}

/* scikit-learn's error is 3.1 to 3.4, and it gives each of the five idle columns about 0.01. */
TEST(friedmans_function_is_learned_as_well_as_it_is_known_to_be) {
    enum { ROWS = 2000 };
    double targets[ROWS];
    char *training = friedman_table(1, targets, ROWS);
    char *test = friedman_table(2, targets, ROWS);
    grown_forest grown = forest_grow(training, "'task': 'regression'");
    double *outputs = forest_outputs(&grown, test);
    double squares = 0;
    for (size_t row = 0; row < ROWS; row++) {
        squares += pow(outputs[row] - targets[row], 2);
    }
    ASSERT_NEAR(squares / ROWS, 3.25, 0.25);
    for (size_t column = 5; column < 10; column++) {
        ASSERT_NEAR(grown.forest->importances[column], 0.01, 0.004);
    }
    ASSERT_NEAR(grown.forest->oob_score, 1 - 3.25 / 24.8, 0.02);
    free(outputs);
    forest_free(&grown);
    free(training);
    free(test);
}

TEST(a_tree_draws_as_many_rows_as_there_are_and_leaves_out_one_in_e) {
    enum { ROWS = 100000 };
    ev_forest_rows rows = {.training = &(ev_training){.seed = 1},
                           .examples = &(ev_examples){.inputs = &(ev_table){.rows = ROWS}},
                           .settings.bootstrap = true};
    ev_error error;
    uint32_t *draws = ev_tree_draws(&rows, 7, &error);
    ASSERT_OK(draws, error);
    size_t total = 0;
    size_t left_out = 0;
    for (size_t row = 0; row < ROWS; row++) {
        total += draws[row];
        left_out += draws[row] == 0;
    }
    assert_int_equal(total, ROWS);
    ASSERT_NEAR((double)left_out / ROWS, exp(-1), 0.004);
    free(draws);
}

TEST(equal_columns_are_used_equally_and_constant_ones_make_no_leaf) {
    grown_forest grown = forest_grow(
        "a,b,c,d,e,f,g,h,y\n0,5,0,5,0,5,0,5,no\n1,5,1,5,1,5,1,5,yes\n",
        "'validation': 0, 'params': {'trees': 4000, 'bootstrap': false, 'max_features': 2}");
    assert_int_equal(ev_forest_nodes(grown.forest), 3 * 4000);
    for (size_t column = 0; column < 8; column++) {
        ASSERT_NEAR(grown.forest->importances[column], column % 2 ? 0 : 0.25, 0.025);
    }
    forest_free(&grown);
}

/* `expected` has a class's index for each row, of two classes. */
static void assert_classes(const char *training, const char *rows, const char *expected) {
    grown_forest grown = forest_grow(training, ONE_TREE);
    double *outputs = forest_outputs(&grown, rows);
    for (size_t row = 0; expected[row]; row++) {
        ASSERT_NEAR(outputs[2 * row + 1], expected[row] - '0', 0);
    }
    free(outputs);
    forest_free(&grown);
}

TEST(neighbouring_and_extreme_doubles_are_told_apart) {
    const char *csv = "x,y\n-1.7e308,0\n-1.6e308,1\n0,0\n5e-324,1\n1.0000000000000002,0\n"
                      "1.0000000000000004,1\n1.6e308,0\n1.7e308,1\n";
    assert_classes(csv, csv, "01010101");
}

TEST(a_cut_is_centred_across_values_that_the_node_lacks) {
    assert_classes("g,x,y\n0,0,0\n0,9,1\n1,1,1\n1,2,1\n1,3,1\n1,4,1\n1,5,1\n1,6,1\n1,7,1\n1,8,1\n"
                   "1,0,1\n1,0,1\n1,0,1\n1,0,1\n1,0,1\n1,0,1\n1,0,1\n1,0,1\n1,0,1\n1,0,1\n",
                   "g,x\n0,4.4\n0,4.6\n", "01");
}

TEST(a_missing_cell_goes_where_it_was_seen_to_belong_or_else_with_most_rows) {
    const char *rows = "k,x\n1,\n1,-9\n1,9\n";
    assert_classes("k,x,y\n1,1,0\n1,2,1\n1,3,1\n1,,0\n", rows, "001");
    assert_classes("k,x,y\n1,1,0\n1,2,0\n1,3,0\n1,,1\n", rows, "100");
    assert_classes("k,x,y\n1,1,0\n1,2,1\n1,3,1\n", rows, "101");
    assert_classes("k,x,y\n1,1,0\n1,2,0\n1,3,1\n", rows, "001");
}

TEST(one_split_parts_any_two_sets_of_levels) {
    const char *csv = "k,y\na,0\nb,1\nc,0\nd,1\ne,1\nf,0\ng,1\n";
    grown_forest grown = forest_grow(csv, ONE_TREE);
    assert_int_equal(ev_forest_nodes(grown.forest), 3);
    forest_free(&grown);
    assert_classes(csv, "k\ng\nf\nunseen\nNA\n", "1011");
}

TEST(ordering_levels_does_not_leak_into_the_out_of_bag_score) {
    ev_buffer csv = {0};
    ev_random random = {1};
    ev_buffer_printf(&csv, "k,y\n");
    for (size_t row = 0; row < 4000; row++) {
        ev_buffer_printf(&csv, "k%zu,%zu\n", row % 400, ev_random_below(&random, 2));
    }
    grown_forest grown = forest_grow(text_of(csv), "'params': {'trees': 30}");
    ASSERT_NEAR(grown.forest->oob_score, 0.5, 0.04);
    forest_free(&grown);
    ev_buffer_free(&csv);
}

TEST(bins_are_about_equally_full_and_a_common_value_has_its_own) {
    enum { ROWS = 3000, BINS = 11 };
    double numbers[ROWS];
    for (size_t row = 0; row < ROWS; row++) {
        numbers[row] = row % 3 == 0 ? NAN : row % 3 == 1 ? 100.5 : (double)row;
    }
    ev_error error;
    ev_ranks ranks = {0};
    ASSERT_OK(ev_rank_numbers(numbers, ROWS, BINS, &ranks, &error), error);
    size_t sizes[BINS + 1] = {0};
    for (size_t row = 0; row < ROWS; row++) {
        uint32_t rank = ev_rank_at(&ranks, row);
        sizes[rank]++;
        assert_true(rank >= BINS - 1 || numbers[row] <= ranks.cuts[rank]);
        assert_true(rank == 0 || rank == BINS || numbers[row] > ranks.cuts[rank - 1]);
    }
    assert_int_equal(sizes[1], 1000);
    assert_int_equal(sizes[BINS], 1000);
    for (size_t bin = 2; bin < BINS; bin++) {
        assert_in_range(sizes[bin], 107, 108);
    }
    ev_ranks_clear(&ranks);
}

TEST(the_manual_lists_every_parameter_with_its_default) {
    char *page = read_text("docs/forest.md");
    REQUIRE(page, "%s is not here; run this from the project's folder", "docs/forest.md");
    for (size_t i = 0; i < ev_forest_learner.param_count; i++) {
        const ev_param *param = &ev_forest_learner.params[i];
        char row[512];
        (void)snprintf(row, sizeof row, "| `%s` | `%s` | %s |", param->name, param->fallback,
                       param->description);
        REQUIRE(strstr(page, row), "docs/forest.md lacks %s", row);
    }
    free(page);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(iris_gives_the_known_tree_and_score),
        cmocka_unit_test(friedmans_function_is_learned_as_well_as_it_is_known_to_be),
        cmocka_unit_test(a_tree_draws_as_many_rows_as_there_are_and_leaves_out_one_in_e),
        cmocka_unit_test(equal_columns_are_used_equally_and_constant_ones_make_no_leaf),
        cmocka_unit_test(neighbouring_and_extreme_doubles_are_told_apart),
        cmocka_unit_test(a_cut_is_centred_across_values_that_the_node_lacks),
        cmocka_unit_test(a_missing_cell_goes_where_it_was_seen_to_belong_or_else_with_most_rows),
        cmocka_unit_test(one_split_parts_any_two_sets_of_levels),
        cmocka_unit_test(ordering_levels_does_not_leak_into_the_out_of_bag_score),
        cmocka_unit_test(bins_are_about_equally_full_and_a_common_value_has_its_own),
        cmocka_unit_test(the_manual_lists_every_parameter_with_its_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
