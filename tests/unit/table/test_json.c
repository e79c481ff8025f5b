#include "tables.h"

TEST(null_and_absent_keys_are_missing_cells) {
    expect_table(
        (reading){.text = "[{\"x\":0.1,\"y\":\"a\"},{\"x\":null,\"z\":true},{\"x\":\"3\"}]"},
        "x=0.1|~|3 y=<a>|~|~ z=~|<true>|~");
    expect_table((reading){.text = " {\"keep\":1,\"rows\":[{\"x\":0.1,\"y\":\"a\"},{\"z\":true},"
                                   "{\"x\":3,\"y\":\"\"}]}"},
                 "x=0.1|~|3 y=<a>|~|~ z=~|<true>|~ !ignored_members");
}

TEST(literals_match_the_levels_that_a_csv_wrote) {
    char *levels[] = {"1", "2.50", "3.0", "TRUE", "007", "9007199254740992"};
    const ev_field code = {
        .name = "c", .type = EV_CATEGORY, .levels = levels, .level_count = EV_COUNT_OF(levels)};
    const ev_field absent = {.name = "n", .type = EV_NUMBER};
    const ev_wanted_column wanted[] = {{.field = &code}, {.field = &absent}};
    expect_table((reading){.text = "[{\"c\":1.0},{\"c\":2.5},{\"c\":3},{\"c\":true},{\"c\":7},"
                                   "{\"c\":0.1},{\"c\":\"3\"},{\"c\":9007199254740993}]",
                           .wanted = wanted,
                           .wanted_count = 2},
                 "c=<1>|<2.50>|<3.0>|<TRUE>|<007>|<0.1>|<3.0>|<9007199254740993> n=~|~|~|~|~|~|~|~ "
                 "!absent_column !unseen_categories");
}

TEST(other_shapes_are_refused) {
    expect_error((reading){.text = "{\"x\":1}"}, EV_ERR_BAD_TABLE, 0, "", "no list of rows");
    expect_error((reading){.text = "[]"}, EV_ERR_BAD_TABLE, 0, "", "no rows");
    expect_error((reading){.text = "[{}]"}, EV_ERR_BAD_TABLE, 0, "", "no columns");
    expect_error((reading){.text = "[[1,2]]"}, EV_ERR_BAD_TABLE, 1, "", "not a JSON object");
    expect_error((reading){.text = "[{\"x\":1},{\"x\":[1]}]"}, EV_ERR_BAD_TABLE, 2, "x", "a list");
    expect_error((reading){.text = "[{\"x\":1,\"x\":2}]"}, EV_ERR_MALFORMED, 0, "", "duplicate");
    expect_error((reading){.text = "{\"rows\":[{"}, EV_ERR_MALFORMED, 0, "", "line 1");
}

TEST(json_has_a_size_limit) {
    size_t size = (size_t)17 << 20U;
    char *text = malloc(size);
    REQUIRE(text, "no memory");
    memset(text, '[', size);
    expect_error((reading){.bytes = {text, size}}, EV_ERR_TOO_LARGE, 0, "", "as CSV");
    free(text);
}

static void expect_json(json_t *actual, const char *expected) {
    json_t *parsed = quoted_json(expected);
    REQUIRE(json_equal(actual, parsed), "%s is not %s", json_dumps(actual, 0), expected);
    json_decref(parsed);
    json_decref(actual);
}

TEST(a_selection_is_described_by_its_own_rows) {
    ev_error error;
    ev_table *table = try_reading((reading){.text = "x,y\n9,a\n?,b\n-1,\n2,a\n"}, NULL, &error);
    ASSERT_OK(table, error);
    ev_table *part = ev_table_select(table, (size_t[]){3, 1, 1, 2}, 4, &error);
    ev_table_free(table);
    ASSERT_OK(part, error);
    expect_json(ev_table_describe(part, &error),
                "[{'name':'x','type':'number','missing':2,'min':-1.0,'max':2.0,'constant':false,"
                "'distinct':2,'distinct_estimated':false,'mean':0.5,'sd':2.1213203435596424,"
                "'quantiles':{'p5':-0.85,'p25':-0.25,'p50':0.5,'p75':1.25,"
                "'p95':1.8499999999999996},'quantile_stride':1,"
                "'histogram':{'edges':[-1.0,0.0,1.0,2.0,3.0],'counts':[1,0,0,1]}},"
                "{'name':'y','type':'category','missing':1,'levels':2,'constant':false,"
                "'distinct':2,'distinct_estimated':false,"
                "'commonest':[{'level':'b','count':2},{'level':'a','count':1}]}]");
    ev_table_free(part);
}

TEST(fields_survive_json) {
    const char *text = "[{'name':'x','type':'number'},"
                       "{'name':'y','type':'category','levels':['b','a']}]";
    ev_error error;
    json_t *stored = quoted_json(text);
    ev_field *fields = ev_fields_from_json(stored, &error);
    ASSERT_OK(fields, error);
    expect_json(ev_fields_to_json(fields, 2, &error), text);
    ev_fields_free(fields, 2);
    json_array_append_new(json_object_get(json_array_get(stored, 1), "levels"), json_null());
    assert_null(ev_fields_from_json(stored, &error));
    assert_int_equal(error.code, EV_ERR_DAMAGED);
    json_decref(stored);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(null_and_absent_keys_are_missing_cells),
        cmocka_unit_test(literals_match_the_levels_that_a_csv_wrote),
        cmocka_unit_test(other_shapes_are_refused),
        cmocka_unit_test(json_has_a_size_limit),
        cmocka_unit_test(a_selection_is_described_by_its_own_rows),
        cmocka_unit_test(fields_survive_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
