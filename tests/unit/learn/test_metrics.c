#include "check.h"
#include "learn/metrics.h"
#include "toy.h"

const ev_learner *const ev_learners[] = {&toy_learner, NULL};

static const double probabilities[] = {0.75, 0.15, 0.1,  0.25, 0.55, 0.2,  0.25, 0.55,
                                       0.2,  0.1,  0.25, 0.65, 0.45, 0.35, 0.2,  0.05,
                                       0.1,  0.85, 0.35, 0.2,  0.45, 0.1,  0.85, 0.05};
static const int32_t labels[] = {0, 1, 0, 2, 1, 2, 0, 2};
static const double weights[] = {1, 2, 0.5, 3, 1, 1, 2.5, 1};

static json_t *metrics_of(ev_scored_rows scored) {
    ev_error error;
    json_t *metrics = ev_metrics(&scored, &error);
    ASSERT_OK(metrics, error);
    return metrics;
}

/* From scikit-learn 1.9.1 with sample_weight; the areas are macro means of one against the rest. */
TEST(classification_matches_scikit_learn) {
    json_t *metrics = metrics_of((ev_scored_rows){8, 3, probabilities, labels, .weights = weights});
    ASSERT_NEAR(number_at(metrics, "accuracy"), 0.5833333333333334, 1e-12);
    ASSERT_NEAR(number_at(metrics, "balanced_accuracy"), 0.5722222222222223, 1e-12);
    ASSERT_NEAR(number_at(metrics, "auc"), 0.8474922839506173, 1e-12);
    ASSERT_NEAR(number_at(metrics, "average_precision"), 0.7646825396825396, 1e-12);
    ASSERT_NEAR(number_at(metrics, "log_loss"), 0.8584567201331224, 1e-12);
    assert_at(metrics, "confusion", "[[1, 0.5, 2.5], [1, 2, 0], [0, 1, 4]]");
    json_decref(metrics);
}

TEST(regression_matches_scikit_learn) {
    ev_scored_rows scored = {4, 0, (double[]){2.5, 0, 2, 8}, .targets = (double[]){3, -0.5, 2, 7},
                             .weights = weights};
    json_t *metrics = metrics_of(scored);
    ASSERT_NEAR(number_at(metrics, "rmse"), 0.7595545253127499, 1e-12);
    ASSERT_NEAR(number_at(metrics, "r2"), 0.9463401210787011, 1e-12);
    json_decref(metrics);
    scored.targets = (double[]){0.1, 0.1, 0.1, 0.1};
    metrics = metrics_of(scored);
    assert_at(metrics, "r2", "null");
    json_decref(metrics);
}

TEST(calibration_compares_confidence_with_accuracy) {
    json_t *metrics = metrics_of((ev_scored_rows){8, 3, probabilities, labels, .weights = weights});
    double gaps = 3.5 * 0.45 + 2.5 * (0.8 - 0.55) + 3 * 0.35 + 1 * 0.25 + 2 * (0.85 - 0.5);
    ASSERT_NEAR(number_at(metrics, "calibration.ece"), gaps / 12, 1e-12);
    assert_int_equal(json_array_size(at_path(metrics, "calibration.points")), 5);
    ASSERT_NEAR(number_at(metrics, "calibration.points.1.from"), 0.5, 0);
    ASSERT_NEAR(number_at(metrics, "calibration.points.1.observed"), 0.8, 1e-12);
    json_decref(metrics);
}

TEST(unknown_classes_are_wrong_and_absent_ones_are_not_averaged) {
    json_t *metrics =
        metrics_of((ev_scored_rows){3, 3, probabilities, .labels = (int32_t[]){0, 1, -1}});
    ASSERT_NEAR(number_at(metrics, "accuracy"), 2.0 / 3, 1e-12);
    ASSERT_NEAR(number_at(metrics, "balanced_accuracy"), 1, 0);
    ASSERT_NEAR(number_at(metrics, "auc"), (1 + 0.75) / 2, 0);
    assert_at(metrics, "unknown_class_rows", "1");
    json_decref(metrics);
    metrics = metrics_of((ev_scored_rows){1, 2, (double[]){0, 1}, .labels = labels});
    assert_at(metrics, "auc", "null");
    ASSERT_NEAR(number_at(metrics, "log_loss"), 15 * log(10), 1e-12);
    json_decref(metrics);
}

TEST(softmax_survives_large_scores) {
    double scores[] = {1000, 1000 + log(3), -1e300};
    ASSERT_NEAR(ev_softmax(scores, 3), 1000 + log(4), 1e-9);
    ASSERT_NEAR(scores[0], 0.25, 1e-12);
    ASSERT_NEAR(scores[1], 0.75, 1e-12);
    ASSERT_NEAR(scores[2], 0, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(classification_matches_scikit_learn),
        cmocka_unit_test(regression_matches_scikit_learn),
        cmocka_unit_test(calibration_compares_confidence_with_accuracy),
        cmocka_unit_test(unknown_classes_are_wrong_and_absent_ones_are_not_averaged),
        cmocka_unit_test(softmax_survives_large_scores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
