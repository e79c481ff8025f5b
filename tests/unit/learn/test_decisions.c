#include "check.h"
#include "learn/operating_point.h"
#include "learn/scores.h"
#include "toy.h"

#include <string.h>

const ev_learner *const ev_learners[] = {&toy_learner, NULL};

static char *classes[] = {"0", "1", "2"};
static const ev_signature two_classes = {.classes = classes, .class_count = 2};
static const ev_signature three_classes = {.classes = classes, .class_count = 3};
static const double four_outputs[] = {0.9, 0.1, 0.6, 0.4, 0.65, 0.35, 0.2, 0.8};
static const int32_t four_labels[] = {0, 0, 1, 1};

static json_t *point_on_four_rows(const char *text, const double *weights) {
    ev_error error;
    json_t *body = fixture_json(text);
    ev_scores scores = {{4, 2, four_outputs, four_labels, .weights = weights}, json_object()};
    json_t *point = ev_operating_point_make(&two_classes, &scores, body, &error);
    ASSERT_OK(point, error);
    json_decref(body);
    json_decref(scores.rows_used);
    return point;
}

TEST(costs_and_a_prior_give_the_known_threshold) {
    json_t *point = point_on_four_rows(
        "{'name': 'a', 'positive': '1', 'cost_fp': 1, 'cost_fn': 5, 'prior': 0.5}", NULL);
    assert_at(point, "threshold", "0.35");
    assert_at(point, "risk", "0.25");
    assert_at(point, "fpr", "0.5");
    assert_at(point, "tpr", "1.0");
    assert_at(point, "tp", "2");
    assert_at(point, "fp", "1");
    assert_at(point, "tn", "1");
    assert_at(point, "fn", "0");
    /* From SciPy's binomtest(k, 2).proportion_ci(method="wilson"). */
    ASSERT_NEAR(number_at(point, "intervals.fpr.0"), 0.09453120573423074, 1e-12);
    ASSERT_NEAR(number_at(point, "intervals.tpr.0"), 0.34238022750665303, 1e-12);
    ASSERT_NEAR(number_at(point, "intervals.tpr.1"), 1, 0);
    ASSERT_NEAR(number_at(point, "intervals.risk.0"), 0.5 * 0.09453120573423074, 1e-12);
    assert_non_null(strstr(json_string_value(at_path(point, "note")), "optimistic"));
    json_decref(point);
}

TEST(scaling_the_weights_does_not_narrow_the_intervals) {
    json_t *point = point_on_four_rows("{'name': 'a', 'positive': 1, 'cost_fp': 1, 'cost_fn': 1}",
                                       (double[]){100, 100, 300, 300});
    assert_at(point, "prior", "0.75");
    assert_at(point, "tp", "600");
    ASSERT_NEAR(number_at(point, "intervals.fpr.0"), 0.09453120573423074, 1e-12);
    json_decref(point);
}

TEST(ceilings_and_floors_take_the_best_point_that_meets_them) {
    static const char *const cases[][2] = {
        {"{'name': 'a', 'positive': '1', 'max_fpr': 0.49}", "0.8"},
        {"{'name': 'a', 'positive': '1', 'max_fpr': 0.5}", "0.35"},
        {"{'name': 'a', 'positive': '1', 'max_fpr': 1}", "0.35"},
        {"{'name': 'a', 'positive': '1', 'min_tpr': 0.5}", "0.8"},
        {"{'name': 'a', 'positive': '1', 'min_tpr': 0.51}", "0.35"},
        {"{'name': 'a', 'positive': '1', 'min_tpr': 0}", "null"},
    };
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        json_t *point = point_on_four_rows(cases[i][0], NULL);
        assert_at(point, "threshold", cases[i][1]);
        json_decref(point);
    }
}

TEST(a_cost_matrix_is_measured_by_its_decisions) {
    json_t *point = point_on_four_rows("{'name': 'a', 'costs': [[0, 1], [5, 0]]}", NULL);
    assert_at(point, "confusion", "[[1, 1], [0, 2]]");
    assert_at(point, "risk", "0.25");
    ASSERT_NEAR(number_at(point, "intervals.risk.1"), 0.25 + 1.96 * sqrt(0.25 * 0.75 / 4), 1e-4);
    json_decref(point);
}

static size_t decision(const char *text) {
    ev_error error;
    ev_rule rule;
    json_t *point = text ? fixture_json(text) : NULL;
    ASSERT_OK(ev_rule_load(&three_classes, point, &rule, &error), error);
    size_t decided = ev_rule_decide(&rule, (double[]){0.5, 0.2, 0.3});
    ev_rule_free(&rule);
    json_decref(point);
    return decided;
}

TEST(rules_decide_as_documented) {
    assert_int_equal(decision(NULL), 0);
    assert_int_equal(decision("{'positive': '1', 'threshold': 0.2}"), 1);
    assert_int_equal(decision("{'positive': '1', 'threshold': 0.21}"), 0);
    assert_int_equal(decision("{'positive': '0', 'threshold': 0.6}"), 2);
    assert_int_equal(decision("{'positive': '0', 'threshold': null}"), 2);
    assert_int_equal(decision("{'costs': [[0, 1, 1], [9, 0, 9], [1, 1, 0]]}"), 1);
}

static json_t *curves_of(const ev_model *model, const ev_scores *scores, ev_curve_kind kind,
                         size_t max_points) {
    ev_error error;
    ev_buffer text = {0};
    ASSERT_OK(ev_curves_write(model, scores, kind, max_points, &text, &error), error);
    return parsed(&text);
}

TEST(curves_have_every_point_unless_thinned) {
    ev_model model = {.signature = two_classes};
    ev_scores scores = {{4, 2, four_outputs, .labels = four_labels}, json_object()};
    json_t *roc = curves_of(&model, &scores, EV_CURVE_ROC, 0);
    assert_at(
        roc, "curves.1",
        "{'positive': ['1'], 'auc': 0.75, 'points': [{'threshold': null, 'fpr': 0, 'tpr': 0},"
        "{'threshold': 0.8, 'fpr': 0, 'tpr': 0.5}, {'threshold': 0.4, 'fpr': 0.5, 'tpr': 0.5},"
        "{'threshold': 0.35, 'fpr': 0.5, 'tpr': 1}, {'threshold': 0.1, 'fpr': 1, 'tpr': 1}]}");
    json_t *thin = curves_of(&model, &scores, EV_CURVE_ROC, 4);
    assert_at(thin, "curves.1.auc", "0.75");
    assert_at(thin, "curves.1.points.2.threshold", "0.35");
    json_t *precision = curves_of(&model, &scores, EV_CURVE_PRECISION_RECALL, 0);
    ASSERT_NEAR(number_at(precision, "curves.1.average_precision"), 5.0 / 6, 1e-12);
    assert_at(precision, "curves.1.points.2",
              "{'threshold': 0.4, 'precision': 0.5, 'recall': 0.5}");
    json_t *calibration = curves_of(&model, &scores, EV_CURVE_CALIBRATION, 0);
    ASSERT_NEAR(number_at(calibration, "curves.1.ece"), (0.1 + 0.4 + 0.65 + 0.2) / 4, 1e-12);
    json_decref(roc);
    json_decref(thin);
    json_decref(precision);
    json_decref(calibration);
    json_decref(scores.rows_used);
}

TEST(stored_scores_give_the_curves_of_their_table) {
    static const char held_out[] = "a,b,w,y\n4,0,1,no\n0,3,2,yes\n0,8,1,yes\n0,4,3,no\n";
    ev_error error;
    toy_trained trained =
        toy_train("a,b,w,y\n1,0,1,no\n0,1,1,yes\n",
                  "{'target': 'y', 'weight': 'w', 'validation': 'v'}", held_out, NULL);
    ev_source source = {.bytes = {held_out, strlen(held_out)}};
    ev_scores *stored =
        ev_scores_load(trained.model, ev_buffer_bytes(&trained.published.scores), &error);
    ev_scores *fresh = ev_scores_of_table(trained.model, &source, "v", &error);
    ASSERT_OK(stored && fresh, error);
    json_t *first = curves_of(trained.model, stored, EV_CURVE_ROC, 0);
    json_t *second = curves_of(trained.model, fresh, EV_CURVE_ROC, 0);
    assert_true(json_equal(at_path(first, "curves"), at_path(second, "curves")));
    assert_at(first, "curves.1.auc", "0.5");
    assert_at(second, "rows_used",
              "{'source': 'dataset', 'rows': 4, 'optimistic': false, 'dataset': 'v'}");
    ev_buffer text = {0};
    ASSERT_OK(ev_subproblem_curves_write(trained.model, &source, "fixture", &text, &error), error);
    json_t *subproblems = parsed(&text);
    assert_at(subproblems, "rows_used.optimistic", "true");
    assert_at(subproblems, "curves.0.auc", "0.625");
    json_decref(subproblems);
    json_decref(first);
    json_decref(second);
    ev_scores_free(stored);
    ev_scores_free(fresh);
    toy_trained_free(&trained);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(costs_and_a_prior_give_the_known_threshold),
        cmocka_unit_test(scaling_the_weights_does_not_narrow_the_intervals),
        cmocka_unit_test(ceilings_and_floors_take_the_best_point_that_meets_them),
        cmocka_unit_test(a_cost_matrix_is_measured_by_its_decisions),
        cmocka_unit_test(rules_decide_as_documented),
        cmocka_unit_test(curves_have_every_point_unless_thinned),
        cmocka_unit_test(stored_scores_give_the_curves_of_their_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
