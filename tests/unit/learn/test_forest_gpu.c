/* A GPU's trees against the CPU's, which test_forest_splits.c audits. Each case is grown under
 * every schedule, in batches. */
#include "check.h"
#include "fixture.h"
#include "learn/forest/learner.h"
#include "learn/forest/model.h"
#include "made_table.h"

#include <stdio.h>
#include <string.h>

static const char *const schedules[] = {"batched", "depth_first", "breadth_first", "hybrid"};
static ev_device gpu;
static ev_stream stream;

static void need_gpu(void) {
    if (!stream.cuda) {
        skip();
    }
}

/* The table is its own validation, so that it need not be copied. */
static fixture_fit grow(made_table *table, const char *params, const char *schedule,
                        fixture_driver driver) {
    char text[256];
    (void)snprintf(text, sizeof text, "{%s, 'schedule': '%s'}", params, schedule);
    ev_error error;
    json_t *given = fixture_json(text);
    json_t *resolved = ev_params_resolve(&ev_forest_learner, given, &table->signature, &error);
    ASSERT_OK(resolved, error);
    table->training.params = resolved;
    table->training.validation = &table->examples;
    fixture_fit fit = fixture_run(&ev_forest_method, &table->training, driver);
    json_decref(resolved);
    json_decref(given);
    return fit;
}

/* A regression's sums are rounded differently, which can change the choice among equal splits of a
 * few rows, but not the fit to the rows that the tree was grown on. */
static void assert_like_regression(const made_table *table, const fixture_fit *a,
                                   const fixture_fit *b) {
    double *first = fixture_outputs(a, &table->signature, &table->inputs);
    double *second = fixture_outputs(b, &table->signature, &table->inputs);
    for (size_t row = 0; row < table->inputs.rows; row++) {
        ASSERT_NEAR(first[row], second[row], 1e-8);
    }
    const ev_forest *forests[] = {a->model, b->model};
    for (size_t i = 0; i < table->signature.input_count; i++) {
        ASSERT_NEAR(forests[0]->importances[i], forests[1]->importances[i], 0.002);
    }
    free(first);
    free(second);
}

static void compare(table_recipe recipe, const char *params, size_t schedule_count) {
    need_gpu();
    made_table *table = make_table(recipe);
    fixture_fit cpu = grow(table, params, "batched", (fixture_driver){0});
    fixture_fit batched =
        grow(table, params, "batched", (fixture_driver){.stream = &stream, .batch = 3});
    if (recipe.classes) {
        fixture_assert_same_model(&cpu, &batched);
    } else {
        assert_like_regression(table, &cpu, &batched);
    }
    for (size_t i = 1; i < schedule_count; i++) {
        fixture_fit other =
            grow(table, params, schedules[i], (fixture_driver){.stream = &stream, .batch = i});
        fixture_assert_same_model(&batched, &other);
        json_int_t switch_rows =
            json_integer_value(json_object_get(other.result.stats, "switch_rows"));
        assert_int_equal(switch_rows > 0, strcmp(schedules[i], "hybrid") == 0);
        fixture_fit_free(&other);
    }
    fixture_fit_free(&batched);
    fixture_fit_free(&cpu);
    made_table_free(table);
}

#define COMPARE(params, ...) compare((table_recipe){__VA_ARGS__}, params, EV_COUNT_OF(schedules))

TEST(plain_classifiers_are_the_same) {
    COMPARE("'trees': 4", .rows = 500, .columns = 5, .classes = 3);
    COMPARE("'trees': 2, 'bins': 7", .rows = 1100, .columns = 4, .classes = 2);
    COMPARE("'trees': 5", .rows = 2, .columns = 1, .classes = 2);
}

TEST(gaps_levels_and_weights_make_no_difference) {
    COMPARE("'trees': 2", .rows = 700, .columns = 8, .classes = 4, .awkward = true);
    COMPARE("'trees': 2, 'criterion': 'entropy', 'max_features': 1", .rows = 600, .columns = 8,
            .classes = 3, .awkward = true, .weighted = true);
}

TEST(exact_and_random_splits_are_the_same) {
    COMPARE("'trees': 2, 'splits': 'exact', 'max_features': 6", .rows = 600, .columns = 10,
            .classes = 3, .awkward = true);
    COMPARE("'trees': 2, 'splits': 'random', 'bootstrap': false", .rows = 400, .columns = 8,
            .classes = 3, .awkward = true, .weighted = true);
}

TEST(limits_give_the_same_mixed_leaves) {
    COMPARE("'trees': 2, 'min_leaf_rows': 40, 'criterion': 'entropy'", .rows = 2000, .columns = 8,
            .classes = 5, .awkward = true);
    COMPARE("'trees': 2, 'max_depth': 2", .rows = 900, .columns = 3, .classes = 256,
            .weighted = true);
}

TEST(wide_tables_draw_the_same_columns) {
    COMPARE("'trees': 1, 'max_features': 70", .rows = 70, .columns = 150, .classes = 100,
            .awkward = true);
    COMPARE("'trees': 1, 'max_features': 3, 'min_leaf_rows': 30, 'bins': 2", .rows = 100,
            .columns = 90, .classes = 2, .awkward = true);
}

TEST(large_nodes_of_several_trees_share_the_gpu) {
    table_recipe recipe = {.rows = 60000, .columns = 8, .classes = 3, .awkward = true};
    compare(recipe, "'trees': 3, 'max_depth': 3", 2);
    compare(recipe, "'trees': 2, 'max_depth': 2, 'splits': 'exact'", 1);
}

TEST(regressions_fit_as_the_cpus_do_and_are_the_same_under_every_schedule) {
    COMPARE("'trees': 1, 'bootstrap': false", .rows = 200, .columns = 3);
    COMPARE("'trees': 2, 'min_leaf_rows': 25", .rows = 1500, .columns = 8, .awkward = true,
            .weighted = true);
    COMPARE("'trees': 2, 'max_depth': 3, 'splits': 'exact'", .rows = 9000, .columns = 2);
}

TEST(a_hurried_forest_is_the_cpus_one_leaf) {
    need_gpu();
    made_table *table = make_table((table_recipe){.rows = 300, .columns = 2, .classes = 3});
    fixture_fit cpu = grow(table, "'trees': 5", "batched", (fixture_driver){.hurry = true});
    fixture_fit hurried = grow(table, "'trees': 5", "batched",
                               (fixture_driver){.stream = &stream, .batch = 3, .hurry = true});
    assert_int_equal(ev_forest_nodes(hurried.model), 1);
    fixture_assert_same_model(&cpu, &hurried);
    fixture_fit_free(&hurried);
    fixture_fit_free(&cpu);
    made_table_free(table);
}

/* An argument picks tests by a pattern of their names. */
int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_classifiers_are_the_same),
        cmocka_unit_test(gaps_levels_and_weights_make_no_difference),
        cmocka_unit_test(exact_and_random_splits_are_the_same),
        cmocka_unit_test(limits_give_the_same_mixed_leaves),
        cmocka_unit_test(wide_tables_draw_the_same_columns),
        cmocka_unit_test(large_nodes_of_several_trees_share_the_gpu),
        cmocka_unit_test(regressions_fit_as_the_cpus_do_and_are_the_same_under_every_schedule),
        cmocka_unit_test(a_hurried_forest_is_the_cpus_one_leaf),
    };
    cmocka_set_test_filter(count > 1 ? arguments[1] : "*");
    ev_error error;
    if (ev_cuda_list(&gpu, 1, &error) == 0) {
        printf("No GPU: %s\n", error.message);
    } else if (!ev_stream_open(&gpu, &stream, &error)) {
        printf("%s\n", error.message);
        return 1;
    }
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    ev_stream_close(&stream);
    return failures;
}
