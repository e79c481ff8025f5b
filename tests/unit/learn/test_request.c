#include "check.h"
#include "toy.h"

#include <string.h>

const ev_learner *const ev_learners[] = {&toy_learner, NULL};

static const char table[] = "x,z,y,w,same,amount,negative,gappy\n"
                            "1,2,cat,1,k,0.5,1,1\n"
                            "2,3,dog,2,k,1.7,-1,\n"
                            "3,1,cat,1,k,2.9,1,3\n"
                            "4,5,dog,1,k,3.1,1,4\n";

typedef struct refusal {
    const char *request;
    ev_error_code code;
    const char *field;
    const char *words; /* in the message or the hint */
} refusal;

static void assert_refused(refusal expected, const ev_sources *sources) {
    ev_error error = {0};
    REQUIRE(!fixture_request(expected.request, sources, &error), "%s passed", expected.request);
    REQUIRE(error.code == expected.code && strcmp(error.field, expected.field) == 0 &&
                (strstr(error.message, expected.words) || strstr(error.hint, expected.words)),
            "%s gave %s in %s: %s (%s)", expected.request, ev_error_name(error.code), error.field,
            error.message, error.hint);
}

static void assert_all_refused(const refusal *refusals, size_t count) {
    ev_source source = fixture_source(table);
    for (size_t i = 0; i < count; i++) {
        assert_refused(refusals[i], &(ev_sources){.dataset = &source});
    }
    fixture_source_free(&source);
}

#define WITH(members) "{'target': 'y', " members "}"

TEST(bad_fields_name_their_cause) {
    static const refusal refusals[] = {
        {"{}", EV_ERR_INVALID, "target", "required"},
        {"{'targte': 'y'}", EV_ERR_UNKNOWN_FIELD, "targte", "\"target\"?"},
        {"{'kind': 'predict'}", EV_ERR_INVALID, "model", "required"},
        {"{'kind': 'fit'}", EV_ERR_INVALID, "kind", "train or predict"},
        {"{'model': 'm'}", EV_ERR_UNKNOWN_FIELD, "model", "predict"},
        {WITH("'population': 5"), EV_ERR_UNKNOWN_FIELD, "population", "inside \"params\""},
        {WITH("'learner': 'toys'"), EV_ERR_INVALID, "learner", "\"toy\"?"},
        {WITH("'ranks': 0"), EV_ERR_INVALID, "ranks", "from 1 to 4096"},
        {WITH("'device': 'cuda:x'"), EV_ERR_INVALID, "device", "cuda:N"},
        {WITH("'validation': 1"), EV_ERR_INVALID, "validation", "under 1"},
        {WITH("'seed': -1"), EV_ERR_INVALID, "seed", "at least 0"},
        {WITH("'seed': 1e30"), EV_ERR_INVALID, "seed", "whole"},
        {WITH("'time_limit': 0"), EV_ERR_INVALID, "time_limit", "from"},
        {WITH("'ignore': [1]"), EV_ERR_INVALID, "ignore", "strings"},
        {WITH("'class_weight': 'balance'"), EV_ERR_INVALID, "class_weight", "\"balanced\"?"},
        {WITH("'class_weight': {'cat': 0}"), EV_ERR_INVALID, "class_weight", "numbers from"},
        {WITH("'params': {'populaton': 5}"), EV_ERR_UNKNOWN_FIELD, "params.populaton",
         "population"},
        {WITH("'params': {'population': 1}"), EV_ERR_INVALID, "params.population", "2 to 100"},
        {WITH("'params': {'population': 2.5}"), EV_ERR_INVALID, "params.population", "whole"},
        {WITH("'params': {'rate': '1'}"), EV_ERR_INVALID, "params.rate", "a number"},
        {WITH("'params': {'refit': 1}"), EV_ERR_INVALID, "params.refit", "true or false"},
        {WITH("'params': {'colour': 'blue'}"), EV_ERR_INVALID, "params.colour", "red, green"},
        {WITH("'params': {'palette': []}"), EV_ERR_INVALID, "params.palette", "one or more"},
        {WITH("'params': {'palette': ['gren']}"), EV_ERR_INVALID, "params.palette", "\"green\"?"},
        {WITH("'params': {'code': [[1], [1, 0]]}"), EV_ERR_INVALID, "params.code", "equally long"},
    };
    assert_all_refused(refusals, EV_COUNT_OF(refusals));
}

TEST(requests_that_do_not_suit_the_table_name_their_cause) {
    static const refusal refusals[] = {
        {"{'target': 'amuont'}", EV_ERR_MISSING_COLUMN, "target", "\"amount\"?"},
        {"{'target': 'same'}", EV_ERR_BAD_TARGET, "target", "single class"},
        {"{'target': 'amount'}", EV_ERR_BAD_TARGET, "target", "regression"},
        {WITH("'task': 'regression'"), EV_ERR_BAD_TARGET, "target", "text"},
        {WITH("'ignore': ['q']"), EV_ERR_MISSING_COLUMN, "ignore", "\"q\""},
        {WITH("'group': 'q'"), EV_ERR_MISSING_COLUMN, "group", "\"q\""},
        {WITH("'ignore': ['x', 'z', 'w', 'same', 'amount', 'negative', 'gappy']"), EV_ERR_INVALID,
         "ignore", "no input columns"},
        {WITH("'weight': 'same'"), EV_ERR_INVALID, "weight", "text"},
        {WITH("'weight': 'negative'"), EV_ERR_INVALID, "weight", "row 2"},
        {WITH("'weight': 'gappy'"), EV_ERR_INVALID, "weight", "row 2"},
        {WITH("'order_by': 'gappy'"), EV_ERR_INVALID, "order_by", "row 2"},
        {WITH("'class_weight': {'cow': 2}"), EV_ERR_INVALID, "class_weight", "cow"},
        {"{'target': 'x', 'task': 'regression', 'class_weight': 'balanced'}", EV_ERR_INVALID,
         "class_weight", "regression"},
    };
    assert_all_refused(refusals, EV_COUNT_OF(refusals));
}

#define POINT(members) WITH("'operating_points': [{'name': 'a', " members "}]")

TEST(bad_operating_points_name_their_cause) {
    static const refusal refusals[] = {
        {POINT("'positive': 'cow', 'max_fpr': 0.1"), EV_ERR_INVALID, "operating_points[0].positive",
         "cow"},
        {POINT("'max_fpr': 0.1"), EV_ERR_INVALID, "operating_points[0].positive", "required"},
        {POINT("'positive': 'cat'"), EV_ERR_INVALID, "operating_points[0]", "exactly one"},
        {POINT("'max_fpr': 0.1, 'min_tpr': 0.1"), EV_ERR_INVALID, "operating_points[0]",
         "exactly one"},
        {POINT("'positive': 'cat', 'cost_fp': 1"), EV_ERR_INVALID, "operating_points[0].cost_fn",
         "absent"},
        {POINT("'max_fpr': 0.1, 'prior': 0.5"), EV_ERR_INVALID, "operating_points[0].prior",
         "only with"},
        {POINT("'costs': [[0, 1]]"), EV_ERR_INVALID, "operating_points[0].costs", "2 lists of 2"},
        {POINT("'costs': [[0, 1], [1, 0]]}, {'name': 'a', 'costs': [[0, 1], [1, 0]]"),
         EV_ERR_INVALID, "operating_points[1].name", "two"},
    };
    assert_all_refused(refusals, EV_COUNT_OF(refusals));
}

TEST(too_many_classes_are_refused) {
    ev_buffer csv = {0};
    ev_buffer_printf(&csv, "x,y\n");
    for (int row = 0; row < 600; row++) {
        ev_buffer_printf(&csv, "%d,c%d\n", row, row / 2);
    }
    ev_source source = fixture_source(csv.data);
    ev_sources sources = {.dataset = &source};
    assert_refused((refusal){"{'target': 'y'}", EV_ERR_BAD_TARGET, "target", "too many"}, &sources);
    assert_refused((refusal){"{'target': 'x'}", EV_ERR_BAD_TARGET, "target", "continuous"},
                   &sources);
    fixture_source_free(&source);
    ev_buffer_free(&csv);
}

TEST(held_out_tables_need_the_columns_and_a_known_class) {
    ev_source tables[] = {fixture_source("x,z,y\n1,1,a\n2,2,b\n"), fixture_source("x,y\n1,a\n"),
                          fixture_source("x,z\n1,1\n"), fixture_source("x,z,y\n1,1,c\n")};
    assert_refused((refusal){WITH("'test': 'id'"), EV_ERR_MISSING_COLUMN, "test", "\"z\""},
                   &(ev_sources){tables, NULL, &tables[1]});
    assert_refused(
        (refusal){WITH("'validation': 'id'"), EV_ERR_MISSING_COLUMN, "validation", "\"y\""},
        &(ev_sources){tables, &tables[2], NULL});
    assert_refused((refusal){WITH("'validation': 'id'"), EV_ERR_INVALID, "validation", "a class"},
                   &(ev_sources){tables, &tables[3], NULL});
    for (size_t i = 0; i < EV_COUNT_OF(tables); i++) {
        fixture_source_free(&tables[i]);
    }
}

TEST(a_completed_request_can_be_posted_again) {
    ev_error error;
    ev_source source = fixture_source(table);
    ev_sources sources = {.dataset = &source};
    json_t *first = fixture_request(WITH("'params': {'population': 20.0}"), &sources, &error);
    ASSERT_OK(first, error);
    assert_at(first, "learner", "'toy'");
    assert_at(first, "seed", "1");
    assert_at(first, "validation", "null");
    assert_at(first, "params.population", "20");
    assert_at(first, "params.rounds", "3");
    json_t *second = ev_request_parse(first, &error);
    ASSERT_OK(second && ev_request_check_training(second, &sources, &error), error);
    assert_true(json_equal(first, second));
    json_decref(first);
    json_decref(second);
    fixture_source_free(&source);
}

TEST(form_fields_take_their_types) {
    ev_error error;
    json_t *form =
        fixture_json("{'target': '7', 'seed': '7', 'ignore': 'a, b c', 'keep': '[]',"
                     "'validation': '.25', 'test': '0e12345678', 'explain': '1',"
                     "'class_weight': 'balanced', 'params': '{}', 'name': '', 'odd': '1'}");
    json_t *typed = ev_request_from_form(form, &error);
    assert_at(typed, "",
              "{'target': '7', 'seed': 7, 'ignore': ['a', 'b c'], 'keep': [], 'validation': 0.25,"
              "'test': '0e12345678', 'explain': true, 'class_weight': 'balanced', 'params': {},"
              "'name': null, 'odd': '1'}");
    json_decref(form);
    json_decref(typed);
}

TEST(learners_describe_their_parameters) {
    ev_error error;
    json_t *learners = ev_learners_describe(&error);
    assert_at(learners, "items.0.params.0",
              "{'name': 'population', 'type': 'integer', 'default': 10, 'required': false,"
              "'minimum': 2, 'maximum': 100, 'description': 'A whole number.'}");
    assert_at(learners, "items.0.params.4.choices", "['red', 'green']");
    assert_at(learners, "request.predict.0.name", "'kind'");
    json_decref(learners);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_fields_name_their_cause),
        cmocka_unit_test(requests_that_do_not_suit_the_table_name_their_cause),
        cmocka_unit_test(bad_operating_points_name_their_cause),
        cmocka_unit_test(too_many_classes_are_refused),
        cmocka_unit_test(held_out_tables_need_the_columns_and_a_known_class),
        cmocka_unit_test(a_completed_request_can_be_posted_again),
        cmocka_unit_test(form_fields_take_their_types),
        cmocka_unit_test(learners_describe_their_parameters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
