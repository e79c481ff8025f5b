#include "check.h"
#include "coded_fixture.h"

#include "evolvd/json.h"
#include "learn/gp/formula.h"
#include "learn/metrics.h"
#include "learn/params.h"

#include <stdio.h>
#include <string.h>

#define SMALL "'population': 100, 'generations': 12"
enum { CLASSES = 4 };

static coded_run train(coded_table kind, size_t rows, const char *fields) {
    return coded_train(coded_prepare(kind, rows, fields), (fixture_driver){0});
}

static coded_run train_mixed(const char *params) {
    char fields[400];
    (void)snprintf(fields, sizeof fields, "'ignore': ['w'], 'test': 0.4, 'params': {%s}", params);
    return train(CODED_MIXED, 2000, fields);
}

static double test_metric(const coded_run *run, const char *name) {
    const ev_prepared *prepared = run->prepared;
    double *outputs = fixture_outputs(&run->fit, &prepared->signature, prepared->test->inputs);
    ev_scored_rows scored = ev_scored_examples(&prepared->signature, prepared->test, outputs);
    ev_error error;
    json_t *metrics = strcmp(name, "ece") == 0 ? ev_calibration(&scored, EV_LIKELIEST_CLASS, &error)
                                               : ev_metrics(&scored, &error);
    ASSERT_OK(ev_member(metrics, name), error);
    double value = json_number_value(ev_member(metrics, name));
    json_decref(metrics);
    free(outputs);
    return value;
}

static double share_predicted(const coded_run *run, size_t label) {
    const ev_signature *signature = &run->prepared->signature;
    const ev_table *table = run->prepared->test->inputs;
    double *outputs = fixture_outputs(&run->fit, signature, table);
    double count = 0;
    for (size_t row = 0; row < table->rows; row++) {
        size_t classes = signature->class_count;
        count += ev_likeliest(outputs + row * classes, classes) == label;
    }
    free(outputs);
    return count / (double)table->rows;
}

static size_t member_count(const coded_run *run) {
    return json_array_size(json_object_get(run->summary, "subproblems"));
}

TEST(one_formula_finds_a_product_among_twenty_columns) {
    coded_run run = train(CODED_PRODUCT, 2000,
                          "'test': 0.25, 'params': {'strategy': 'ova', 'target_auc': 0.998}");
    assert_int_equal(member_count(&run), 1);
    assert_true(json_number_value(coded_member(&run, 0, "auc")) > 0.99);
    assert_true(test_metric(&run, "auc") > 0.99);
    assert_string_equal(run.fit.result.stop_reason, "target_auc");
    const json_t *importances = json_object_get(run.summary, "importances");
    ASSERT_NEAR(json_real_value(json_object_get(importances, "x0")) +
                    json_real_value(json_object_get(importances, "x1")) +
                    json_real_value(json_object_get(importances, "x2")),
                1, 0.05);
    coded_run_free(&run);
}

TEST(shuffled_labels_teach_nothing) {
    coded_run run =
        train(CODED_SHUFFLED, 4000, "'test': 0.6, 'params': {'strategy': 'ova', " SMALL "}");
    ASSERT_NEAR(test_metric(&run, "auc"), 0.5, 0.04);
    coded_run_free(&run);
}

TEST(a_seed_formula_is_in_the_first_population_and_is_negated_if_need_be) {
    coded_run run = train(CODED_PRODUCT, 500,
                          "'params': {'strategy': 'ova', 'population': 2, 'generations': 1, "
                          "'seed_formulas': ['x2 - x0 * x1']}");
    assert_string_equal(json_string_value(coded_member(&run, 0, "formula")), "x0 * x1 - x2");
    assert_int_equal(json_integer_value(coded_member(&run, 0, "evaluations")), 2);
    coded_run_free(&run);
}

/* Reads nothing but the summary, as a user would. */
static void add_member_scores(const coded_run *run, size_t member, size_t row, double *scores) {
    const ev_signature *signature = &run->prepared->signature;
    double fills[8] = {0};
    for (size_t i = 0; i < signature->input_count; i++) {
        const json_t *listed = json_object_get(run->summary, "fills");
        fills[i] = json_number_value(json_object_get(listed, signature->inputs[i].name));
    }
    ev_error error;
    ev_formula formula;
    double value = 0;
    const char *text = json_string_value(coded_member(run, member, "formula"));
    ev_formula_inputs inputs = {run->prepared->test->inputs, fills};
    ASSERT_OK(ev_formula_parse(text, signature, &formula, &error), error);
    ASSERT_OK(ev_formula_evaluate(&formula, inputs, row, 1, &value, &error), error);
    ev_formula_free(&formula);
    double margin = (value - json_number_value(coded_member(run, member, "centre"))) /
                    json_number_value(coded_member(run, member, "scale"));
    double hardness = json_number_value(json_object_get(run->summary, "hardness"));
    double vote = hardness * (margin >= 0 ? 1 : -1) + (1 - hardness) * tanh(margin);
    for (size_t c = 0; c < CLASSES; c++) {
        scores[c] +=
            vote * json_number_value(json_array_get(coded_member(run, member, "weights"), c));
    }
}

static double explained_lead(const coded_run *run, size_t row) {
    ev_error error;
    json_t *parts =
        run->fit.method->explain(run->fit.model, run->prepared->test->inputs, row, &error);
    ASSERT_OK(parts, error);
    double score = json_number_value(json_object_get(parts, "intercept"));
    for (size_t i = 0; i < member_count(run); i++) {
        const json_t *term = json_array_get(json_object_get(parts, "terms"), i);
        score += json_number_value(json_object_get(term, "contribution"));
    }
    json_decref(parts);
    return score;
}

static void assert_summary_gives_predictions(const coded_run *run) {
    const ev_table *table = run->prepared->test->inputs;
    double *served = fixture_outputs(&run->fit, &run->prepared->signature, table);
    for (size_t row = 0; row < table->rows; row += 7) {
        ev_error error;
        double scores[CLASSES];
        const json_t *intercepts = json_object_get(run->summary, "intercepts");
        ASSERT_OK(ev_json_read_numbers(intercepts, scores, CLASSES, &error), error);
        for (size_t member = 0; member < member_count(run); member++) {
            add_member_scores(run, member, row, scores);
        }
        double sorted[CLASSES];
        qsort(memcpy(sorted, scores, sizeof sorted), CLASSES, sizeof *sorted, ev_compare_doubles);
        ASSERT_NEAR(explained_lead(run, row), sorted[CLASSES - 1] - sorted[CLASSES - 2], 1e-9);
        (void)ev_softmax(scores, CLASSES);
        for (size_t c = 0; c < CLASSES; c++) {
            ASSERT_NEAR(served[row * CLASSES + c], scores[c], 1e-12);
        }
    }
    free(served);
}

TEST(every_variant_learns_is_calibrated_and_prints_what_it_serves) {
    static const struct {
        const char *params;
        size_t fewest, most;
    } cases[] = {
        {SMALL ", 'strategy': 'ova', 'search': 'shared'", 4, 4},
        {SMALL ", 'strategy': 'ova', 'search': 'separate'", 4, 4},
        {SMALL ", 'strategy': 'ecoc', 'search': 'separate', 'auc': 'paper'", 7, 7},
        {SMALL ", 'strategy': 'ova', 'decoder': 'hamming'", 4, 4},
        {SMALL ", 'strategy': 'ecoc', 'auc': 'paper', 'constants': false", 7, 7},
        {SMALL ", 'strategy': 'ecoc', 'decoder': 'hamming', 'members': 5", 5, 5},
        {SMALL ", 'strategy': 'ecoc', 'max_terms': 3", 3, 3},
        {SMALL ", 'strategy': 'ecoc_filtered', 'min_auc': 1", 2, 3},
        {SMALL ", 'strategy': 'ecoc', 'code': [[1,1,0],[1,-1,0],[-1,0,1],[-1,0,-1]]", 3, 3},
    };
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        coded_run run = train_mixed(cases[i].params);
        double accuracy = test_metric(&run, "accuracy");
        double miscalibration = test_metric(&run, "ece");
        REQUIRE(accuracy > 0.8 && miscalibration < 0.08, "%s: accuracy %g, calibration error %g",
                cases[i].params, accuracy, miscalibration);
        assert_in_range(member_count(&run), cases[i].fewest, cases[i].most);
        assert_int_equal(json_array_size(run.fit.result.warnings), 0);
        assert_summary_gives_predictions(&run);
        coded_run_free(&run);
    }
}

TEST(only_the_allowed_functions_appear) {
    coded_run run = train_mixed(SMALL ", 'strategy': 'ova', 'functions': ['add', 'sub']");
    for (size_t i = 0; i < CLASSES; i++) {
        const char *formula = json_string_value(coded_member(&run, i, "formula"));
        REQUIRE(!strchr(formula, '^') && !strstr(formula, "log(") && !strstr(formula, "min(") &&
                    !strstr(formula, "max("),
                "%s", formula);
    }
    coded_run_free(&run);
}

TEST(patience_ends_a_stale_search_unless_it_is_off) {
    coded_run stale = train_mixed(SMALL ", 'strategy': 'ova', 'max_nodes': 1, 'patience': 3");
    coded_run full = train_mixed(SMALL ", 'strategy': 'ova', 'max_nodes': 1, 'patience': 0");
    assert_string_equal(stale.fit.result.stop_reason, "converged");
    assert_int_equal(json_integer_value(coded_member(&stale, 0, "generations")), 4);
    assert_string_equal(full.fit.result.stop_reason, "generations");
    assert_int_equal(json_integer_value(coded_member(&full, 0, "generations")), 12);
    coded_run_free(&stale);
    coded_run_free(&full);
}

TEST(weights_and_costs_move_decisions) {
    static const char *const tilted[] = {
        "'test': 0.4, 'weight': 'w', 'params': {'strategy': 'ova', " SMALL "}",
        "'test': 0.4, 'ignore': ['w'], 'class_weight': {'c1': 9}, "
        "'params': {'strategy': 'ova', 'decoder': 'hamming', " SMALL "}",
    };
    coded_run plain = train_mixed(SMALL ", 'strategy': 'ova'");
    for (size_t i = 0; i < EV_COUNT_OF(tilted); i++) {
        coded_run run = train(CODED_MIXED, 2000, tilted[i]);
        assert_true(share_predicted(&run, 1) > share_predicted(&plain, 1) + 0.02);
        coded_run_free(&run);
    }
    coded_run_free(&plain);

    coded_run wary = train(CODED_SHUFFLED, 1000,
                           "'test': 0.4, 'params': {'strategy': 'ova', 'cost_fn': 50, " SMALL "}");
    assert_string_equal(ev_member_text(wary.summary, "decoder"), "hamming");
    assert_true(share_predicted(&wary, 1) > 0.85);
    coded_run_free(&wary);
}

TEST(smaller_models_are_offered_and_a_tight_cap_is_kept) {
    coded_run run = train_mixed(SMALL ", 'strategy': 'ova', 'max_terms': 2");
    assert_int_equal(member_count(&run), 2);
    assert_true(coded_has_warning(&run, "shared_code_words"));
    coded_run_free(&run);

    run = coded_train(fixture_prepare("x,y\n1,a\n2,b\n3,c\n4,d\n5,e\n6,f\n",
                                      "{'target': 'y', 'params': {'strategy': 'ecoc', " SMALL "}}"),
                      (fixture_driver){0});
    assert_int_equal(run.fit.result.candidate_count, 2);
    assert_int_equal(run.fit.result.candidates[0].terms, 7);
    assert_int_equal(run.fit.result.candidates[1].terms, 31);
    assert_int_equal(run.fit.result.held_out_source, EV_HELD_OUT_TRAINING);
    assert_true(coded_has_warning(&run, "selected_on_training_rows"));
    coded_run_free(&run);
}

TEST(a_class_missing_from_the_held_out_rows_is_still_learned) {
    ev_buffer csv = {0};
    ev_buffer_printf(&csv, "x,y\n500,rare\n");
    for (int x = 0; x < 80; x++) {
        ev_buffer_printf(&csv, "%d,%s\n", x, x < 40 ? "low" : "high");
    }
    coded_run run = coded_train(
        fixture_prepare(csv.data, "{'target': 'y', 'params': {'strategy': 'ova', " SMALL "}}"),
        (fixture_driver){0});
    assert_string_equal(json_string_value(coded_member(&run, 0, "auc_rows")), "validation");
    assert_string_equal(json_string_value(coded_member(&run, 2, "auc_rows")), "training");
    ASSERT_NEAR(json_number_value(coded_member(&run, 2, "auc")), 1, 0);
    coded_run_free(&run);
    ev_buffer_free(&csv);
}

TEST(without_features_the_classes_shares_are_predicted) {
    coded_run run = coded_train(
        fixture_prepare("x,y\n1,a\n1,a\n1,a\n1,b\n",
                        "{'target': 'y', 'validation': 0, 'params': {'strategy': 'ova'}}"),
        (fixture_driver){.reopen = true});
    double *outputs =
        fixture_outputs(&run.fit, &run.prepared->signature, run.prepared->examples->inputs);
    ASSERT_NEAR(outputs[0], 0.75, 1e-3);
    assert_true(coded_has_warning(&run, "no_features"));
    free(outputs);
    coded_run_free(&run);
}

TEST(a_fit_out_of_time_still_gives_a_model) {
    static const char *const requests[] = {
        "'ignore': ['w'], 'test': 0.3, 'params': {'strategy': 'ecoc', 'search': 'shared'}",
        "'ignore': ['w'], 'test': 0.3, 'params': {'strategy': 'ecoc', 'search': 'separate'}"};
    for (size_t i = 0; i < EV_COUNT_OF(requests); i++) {
        coded_run run = coded_train(coded_prepare(CODED_MIXED, 1000, requests[i]),
                                    (fixture_driver){.hurry = true});
        assert_string_equal(run.fit.result.stop_reason, "time_limit");
        assert_in_range(json_integer_value(json_object_get(run.fit.result.stats, "evaluations")), 1,
                        700);
        assert_true(test_metric(&run, "accuracy") > 0.5);
        coded_run_free(&run);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_formula_finds_a_product_among_twenty_columns),
        cmocka_unit_test(shuffled_labels_teach_nothing),
        cmocka_unit_test(a_seed_formula_is_in_the_first_population_and_is_negated_if_need_be),
        cmocka_unit_test(every_variant_learns_is_calibrated_and_prints_what_it_serves),
        cmocka_unit_test(only_the_allowed_functions_appear),
        cmocka_unit_test(patience_ends_a_stale_search_unless_it_is_off),
        cmocka_unit_test(weights_and_costs_move_decisions),
        cmocka_unit_test(smaller_models_are_offered_and_a_tight_cap_is_kept),
        cmocka_unit_test(a_class_missing_from_the_held_out_rows_is_still_learned),
        cmocka_unit_test(without_features_the_classes_shares_are_predicted),
        cmocka_unit_test(a_fit_out_of_time_still_gives_a_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
