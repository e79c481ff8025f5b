#include "check.h"
#include "learn/scores.h"
#include "toy.h"

#include <string.h>

const ev_learner *const ev_learners[] = {&toy_learner, NULL};

static const char training[] = "a,b,y\n1,0,no\n0,1,yes\n2,0,no\n";
static const char validation[] = "a,b,y\n4,0,no\n0,4,yes\n0,8,yes\n0,4,no\n";
static const char test_rows[] = "a,b,y\n4,0,no\n0,4,maybe\n";
static const char request[] = "{'target': 'y', 'validation': 'v', 'test': 't', 'operating_points':"
                              "[{'name': 'sure', 'positive': 'yes', 'max_fpr': 0}]}";

static double validation_loss(double scale) {
    return (2 * log1p(exp(-4 * scale)) + log1p(exp(-8 * scale)) + log1p(exp(4 * scale))) / 4;
}

TEST(a_model_describes_itself) {
    toy_trained trained = toy_train(training, request, validation, test_rows);
    const json_t *model = trained.model->description;
    assert_true(json_equal(model, trained.published.description));
    assert_at(model, "classes", "['no', 'yes']");
    assert_at(model, "columns.1", "{'name': 'b', 'type': 'number', 'min': 0.0, 'max': 1.0}");
    assert_at(model, "sha256", "'abc'");
    assert_at(model, "metrics.validation.source", "'validation'");
    assert_at(model, "metrics.validation.rows", "4");
    assert_at(model, "metrics.validation.optimistic", "false");
    assert_at(model, "metrics.validation.confusion", "[[1, 1], [0, 2]]");
    assert_at(model, "metrics.test.accuracy", "0.5");
    assert_at(model, "summary.size_curve.1.nodes", "6");
    assert_int_equal(json_object_size(at_path(model, "summary.size_curve.1")), 4);
    ASSERT_NEAR(number_at(model, "summary.size_curve.0.log_loss"), validation_loss(0.25), 1e-12);
    ASSERT_NEAR(number_at(model, "summary.size_curve.2.log_loss"), validation_loss(1), 1e-12);
    assert_at(trained.published.operating_points, "0.tpr", "0.5");
    json_t *curves = parsed(&trained.published.curves);
    assert_at(curves, "curves.1.positive", "['yes']");
    assert_at(curves, "curves.1.auc", "0.875");
    assert_at(curves, "curves.1.points.1", "{'threshold': 8, 'fpr': 0, 'tpr': 0.5}");
    json_decref(curves);
    toy_trained_free(&trained);
}

TEST(without_held_out_rows_the_figures_say_they_are_optimistic) {
    toy_trained trained = toy_train(
        "x,y\n1,1\n2,4\n", "{'target': 'y', 'task': 'regression', 'validation': 0}", NULL, NULL);
    const json_t *model = trained.model->description;
    assert_at(model, "metrics.validation.source", "'training'");
    assert_at(model, "metrics.validation.optimistic", "true");
    ASSERT_NEAR(number_at(model, "summary.size_curve.2.rmse"), sqrt(2), 1e-12);
    assert_null(at_path(model, "metrics.test"));
    toy_trained_free(&trained);
}

TEST(a_learners_own_held_out_outputs_are_the_ones_scored) {
    ev_error error;
    ev_prepared *prepared = fixture_prepare(training, "{'target': 'y'}");
    ev_fit_result result = toy_result(prepared);
    result.held_out = prepared->examples;
    result.held_out_source = EV_HELD_OUT_OUT_OF_FOLD;
    result.candidates[2].held_out_outputs =
        ev_duplicate((double[]){0, 1, 0, 1, 0, 1}, 6, sizeof(double), &error);
    ev_published out = {0};
    ASSERT_OK(ev_publish(prepared, &result, NULL, NULL, &out, &error), error);
    assert_at(out.description, "metrics.validation.source", "'out_of_fold'");
    assert_at(out.description, "metrics.validation.confusion", "[[0, 2], [0, 1]]");
    json_t *curves = parsed(&out.curves);
    assert_at(curves, "rows_used.optimistic", "true");
    json_decref(curves);
    ev_published_free(&out);
    ev_fit_result_free(prepared->method, &result);
    ev_prepared_free(prepared);
}

TEST(an_operating_point_without_positive_rows_does_not_cost_the_model) {
    toy_trained trained = toy_train(training, request, "a,b,y\n4,0,no\n", validation);
    assert_at(trained.published.operating_points, "", "[]");
    assert_at(trained.warnings, "1.code", "'operating_point_not_made'");
    toy_trained_free(&trained);
}

static bool take(const toy_trained *from, int max_terms, toy_trained *out, ev_error *error) {
    json_t *body = json_pack("{si}", "max_terms", max_terms);
    json_t *origin = fixture_json("{'created_at': 'now'}");
    *out = (toy_trained){0};
    if (ev_publish_smaller(from->model, ev_buffer_bytes(&from->published.smaller), body, origin,
                           &out->published, error) &&
        out->published.description) {
        out->model = ev_model_load(ev_buffer_bytes(&out->published.model), error);
    }
    json_decref(body);
    json_decref(origin);
    return out->model != NULL;
}

TEST(a_smaller_model_has_its_own_figures_and_smaller_models) {
    ev_error error;
    toy_trained whole = toy_train(training, request, validation, test_rows);
    toy_trained half;
    toy_trained quarter;
    toy_trained none;
    ASSERT_OK(take(&whole, 3, &half, &error), error);
    const json_t *model = half.model->description;
    assert_at(model, "summary.scale", "0.5");
    assert_at(model, "created_at", "'now'");
    assert_at(model, "sha256", "'abc'");
    assert_int_equal(json_array_size(at_path(model, "summary.size_curve")), 2);
    ASSERT_NEAR(number_at(model, "metrics.validation.log_loss"), validation_loss(0.5), 1e-12);
    ASSERT_NEAR(number_at(model, "metrics.test.log_loss"), log1p(exp(-2)), 1e-12);
    ASSERT_NEAR(number_at(half.published.operating_points, "0.threshold"), 1 / (1 + exp(-4)),
                1e-12);
    ASSERT_OK(take(&half, 1, &quarter, &error), error);
    assert_at(quarter.model->description, "summary.scale", "0.25");
    assert_int_equal(quarter.published.smaller.size, 0);
    assert_false(take(&quarter, 1, &none, &error));
    assert_false(take(&whole, 4, &none, &error));
    assert_false(take(&whole, 0, &none, &error));
    assert_non_null(strstr(error.message, "1, 2, 4"));
    toy_trained_free(&whole);
    toy_trained_free(&half);
    toy_trained_free(&quarter);
}

TEST(any_changed_or_lost_byte_is_noticed) {
    ev_error error;
    toy_trained trained = toy_train(training, request, validation, test_rows);
    ev_buffer *file = &trained.published.model;
    for (size_t i = 0; i < file->size; i++) {
        file->data[i] ^= 1;
        assert_null(ev_model_load(ev_buffer_bytes(file), &error));
        assert_int_equal(error.code, EV_ERR_DAMAGED);
        file->data[i] ^= 1;
        assert_null(ev_model_load((ev_bytes){file->data, i}, &error));
    }
    assert_null(ev_scores_load(trained.model, ev_buffer_bytes(file), &error));
    toy_trained_free(&trained);
}

TEST(a_sample_keeps_rare_classes_and_every_class_total) {
    enum { ROWS = 1000 };
    static const double outputs[2 * ROWS];
    int32_t labels[ROWS] = {[7] = 1, [500] = 1, [999] = 1};
    ev_error error;
    json_t *used = json_object();
    ev_scores *sample =
        ev_scores_sample(&(ev_scored_rows){ROWS, 2, outputs, .labels = labels}, 100, used, &error);
    ASSERT_OK(sample, error);
    assert_at(sample->rows_used, "", "{'rows': 100, 'sampled_from': 1000}");
    double totals[2] = {0};
    for (size_t row = 0; row < sample->scored.rows; row++) {
        totals[sample->scored.labels[row]] += sample->scored.weights[row];
    }
    ASSERT_NEAR(totals[0], 997, 1e-9);
    ASSERT_NEAR(totals[1], 3, 0);
    ev_scores_free(sample);
    json_decref(used);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_describes_itself),
        cmocka_unit_test(without_held_out_rows_the_figures_say_they_are_optimistic),
        cmocka_unit_test(a_learners_own_held_out_outputs_are_the_ones_scored),
        cmocka_unit_test(an_operating_point_without_positive_rows_does_not_cost_the_model),
        cmocka_unit_test(a_smaller_model_has_its_own_figures_and_smaller_models),
        cmocka_unit_test(any_changed_or_lost_byte_is_noticed),
        cmocka_unit_test(a_sample_keeps_rare_classes_and_every_class_total),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
