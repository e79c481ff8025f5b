#include "check.h"
#include "evolvd/prediction.h"
#include "toy.h"

#include <string.h>

const ev_learner *const ev_learners[] = {&toy_learner, NULL};

static toy_trained classifier(void) {
    return toy_train("a,b,c,y\n1,0,red,no\n0,1,red,\"yes, \"\"sir\"\"\"\n", "{'target': 'y'}", NULL,
                     NULL);
}

static toy_trained regressor(void) {
    return toy_train("x,y\n1,1\n2,4\n", "{'target': 'y', 'task': 'regression'}", NULL, NULL);
}

static ev_buffer predicted(const ev_model *model, const char *table, const char *options,
                           const json_t *point, ev_format format) {
    ev_error error;
    ev_buffer text = {0};
    json_t *given = fixture_json(options);
    json_t *checked = ev_request_parse_options(given, &error);
    ev_source source = {.bytes = {table, strlen(table)}};
    ASSERT_OK(checked && ev_predict(model, &source, checked, point, format, &text, NULL, &error),
              error);
    json_decref(given);
    json_decref(checked);
    return text;
}

static json_t *answer(const ev_model *model, const char *table, const char *options,
                      const json_t *point) {
    ev_buffer text = predicted(model, table, options, point, EV_FORMAT_JSON);
    return parsed(&text);
}

static const char new_rows[] = "id,c,b,a\n007,red,0,0\n\"x\\\n\"\"y\",pink,1000,0.0\n,red,0,1e3\n";

TEST(json_has_decisions_probabilities_and_kept_cells_as_written) {
    toy_trained trained = classifier();
    json_t *json =
        answer(trained.model, new_rows, "{'keep': ['id', 'a', 'id'], 'explain': true}", NULL);
    assert_at(json, "predictions", "['no', 'yes, \\\"sir\\\"', 'no']");
    assert_at(json, "probabilities", "[[0.5, 0.5], [0, 1], [1, 0]]");
    assert_at(json, "kept", "{'id': ['007', 'x\\\\\\n\\\"y', null], 'a': ['0', '0.0', '1e3']}");
    assert_at(json, "explanations.2", "{'row': 2}");
    assert_at(json, "warnings.0.code", "'unseen_categories'");
    assert_null(at_path(json, "metrics"));
    json_decref(json);
    toy_trained_free(&trained);
}

TEST(csv_quotes_what_needs_it) {
    toy_trained trained = classifier();
    ev_buffer csv = predicted(trained.model, new_rows, "{'keep': ['id'], 'explain': true}", NULL,
                              EV_FORMAT_CSV);
    assert_string_equal(csv.data, "id,prediction,p_no,\"p_yes, \"\"sir\"\"\",explanation\n"
                                  "007,no,0.5,0.5,\"{\"\"row\"\":0}\"\n"
                                  "\"x\\\n\"\"y\",\"yes, \"\"sir\"\"\",0,1,\"{\"\"row\"\":1}\"\n"
                                  ",no,1,0,\"{\"\"row\"\":2}\"\n");
    ev_buffer_free(&csv);
    toy_trained_free(&trained);
}

TEST(json_rows_may_lack_cells_and_the_target) {
    toy_trained trained = classifier();
    json_t *json = answer(trained.model,
                          "{\"rows\": [{\"a\": 1000, \"b\": null}, {\"c\": \"red\"}]}", "{}", NULL);
    assert_at(json, "probabilities", "[[1, 0], [0.5, 0.5]]");
    assert_at(json, "warnings.0.code", "'out_of_range'");
    assert_int_equal(json_array_size(json_object_get(json, "warnings")), 1);
    json_decref(json);
    toy_trained_free(&trained);
}

TEST(rows_with_the_target_are_scored_by_the_decisions_given) {
    static const char rows[] = "a,b,c,y\n1,0,red,no\n3,0,red,no\n0,0,red,\n3,0,red,other\n";
    toy_trained trained = classifier();
    json_t *plain = answer(trained.model, rows, "{}", NULL);
    assert_at(plain, "rows", "4");
    assert_at(plain, "metrics.rows", "3");
    assert_at(plain, "metrics.confusion", "[[2, 0], [0, 0]]");
    ASSERT_NEAR(number_at(plain, "metrics.accuracy"), 2.0 / 3, 1e-12);
    json_t *point = fixture_json("{'name': 'strict', 'positive': 'no', 'threshold': 0.9}");
    json_t *strict = answer(trained.model, rows, "{}", point);
    assert_at(strict, "operating_point", "'strict'");
    assert_at(strict, "predictions.0", "'yes, \\\"sir\\\"'");
    assert_at(strict, "metrics.confusion", "[[1, 1], [0, 0]]");
    json_decref(plain);
    json_decref(point);
    json_decref(strict);
    toy_trained_free(&trained);
}

TEST(a_bad_target_costs_only_the_metrics) {
    toy_trained trained = regressor();
    json_t *json = answer(trained.model, "x,y\n0.1,tbd\n", "{}", NULL);
    assert_at(json, "predictions", "[0.1]");
    assert_at(json, "warnings.0.code", "'not_scored'");
    assert_null(at_path(json, "probabilities"));
    json_decref(json);
    toy_trained_free(&trained);
}

TEST(the_training_spellings_of_a_missing_cell_hold_for_other_tables) {
    ev_error error;
    json_t *query = fixture_json("{'missing': '-999'}");
    json_t *overrides = ev_table_parse_overrides(query, &error);
    ev_source training = fixture_source("x,y\n1,1\n2,4\n");
    ev_source other = fixture_source("x,y\n-999,0\n5,-999\n");
    training.overrides = overrides;
    ev_sources sources = {&training, NULL, &other};
    json_t *request =
        fixture_request("{'target': 'y', 'task': 'regression', 'test': 't'}", &sources, &error);
    ev_prepared *prepared = request ? ev_prepare(request, &sources, NULL, &error) : NULL;
    ASSERT_OK(prepared, error);
    ev_fit_result result = toy_result(prepared);
    toy_trained trained = {0};
    ASSERT_OK(ev_publish(prepared, &result, NULL, NULL, &trained.published, &error), error);
    trained.model = ev_model_load(ev_buffer_bytes(&trained.published.model), &error);
    ASSERT_OK(trained.model, error);
    assert_at(trained.model->description, "metrics.test.rmse", "0.0");
    json_t *json = answer(trained.model, other.bytes.data, "{}", NULL);
    assert_at(json, "predictions", "[0, 5]");
    json_decref(json);
    toy_trained_free(&trained);
    ev_fit_result_free(prepared->method, &result);
    ev_prepared_free(prepared);
    json_decref(request);
    json_decref(overrides);
    json_decref(query);
    fixture_source_free(&training);
    fixture_source_free(&other);
}

TEST(a_missing_column_is_named) {
    ev_error error;
    toy_trained trained = classifier();
    ev_source source = fixture_source("a,c\n1,red\n");
    assert_null(ev_prediction_open(trained.model, &source, NULL, NULL, &error));
    assert_int_equal(error.code, EV_ERR_MISSING_COLUMN);
    assert_string_equal(error.column, "b");
    assert_false(ev_prediction_check(trained.model, &source, NULL, &error));
    assert_string_equal(error.column, "b");
    json_t *options = fixture_json("{'keep': ['id']}");
    assert_false(ev_prediction_check(trained.model, &source, options, &error));
    assert_string_equal(error.field, "keep");
    json_decref(options);
    fixture_source_free(&source);
    toy_trained_free(&trained);
}

TEST(a_long_table_comes_in_steps_and_pieces_in_order) {
    enum { ROWS = 300000 };
    ev_error error;
    ev_buffer table = {0};
    ev_buffer_printf(&table, "x\n");
    for (int row = 0; row < ROWS; row++) {
        ev_buffer_printf(&table, "%.17g\n", row / 7.0);
    }
    toy_trained trained = regressor();
    ev_source source = {.bytes = ev_buffer_bytes(&table)};
    ev_prediction *prediction = ev_prediction_open(trained.model, &source, NULL, NULL, &error);
    ASSERT_OK(prediction, error);
    for (ev_step step = {0}; !step.done;) {
        double before = step.fraction;
        ASSERT_OK(ev_prediction_step(prediction, &step, &error), error);
        assert_true(step.fraction > before);
    }
    ev_buffer text = {0};
    size_t pieces = 0;
    for (ev_prediction_cursor cursor = {.format = EV_FORMAT_JSON}; !cursor.done; pieces++) {
        ASSERT_OK(ev_prediction_write(prediction, &cursor, &text, &error), error);
    }
    assert_true(pieces > 3);
    json_t *json = parsed(&text);
    const json_t *values = at_path(json, "predictions");
    assert_int_equal(json_array_size(values), ROWS);
    for (int row = 0; row < ROWS; row++) {
        ASSERT_NEAR(json_number_value(json_array_get(values, (size_t)row)), row / 7.0, 0);
    }
    json_decref(json);
    ev_prediction_free(prediction);
    ev_buffer_free(&table);
    toy_trained_free(&trained);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_has_decisions_probabilities_and_kept_cells_as_written),
        cmocka_unit_test(csv_quotes_what_needs_it),
        cmocka_unit_test(json_rows_may_lack_cells_and_the_target),
        cmocka_unit_test(rows_with_the_target_are_scored_by_the_decisions_given),
        cmocka_unit_test(a_bad_target_costs_only_the_metrics),
        cmocka_unit_test(the_training_spellings_of_a_missing_cell_hold_for_other_tables),
        cmocka_unit_test(a_missing_column_is_named),
        cmocka_unit_test(a_long_table_comes_in_steps_and_pieces_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
