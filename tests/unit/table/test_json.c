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
    expect_error((reading){.text = "[{\"x\":1,\"x\":2}]"}, EV_ERR_MALFORMED, 1, "x", "duplicate");
    expect_error((reading){.text = "{\"rows\":[{"}, EV_ERR_MALFORMED, 1, "", "line 1");
}

TEST(json_lines_are_rows) {
    expect_table((reading){.text = "{\"x\":1,\"y\":\"a\"}\r\n\n{\"y\":\"b\",\"x\":2.5}"},
                 "x=1|2.5 y=<a>|<b>");
    expect_table((reading){.text = "{\"rows\":1}\n{\"rows\":2}\n"}, "rows=1|2");
    expect_table((reading){.text = "{\"x\":1}\n", .query = "{'format':'jsonl'}"}, "x=1");
    expect_error((reading){.text = "{\"x\":1}\n{\"x\":2}\n{\"x\":"}, EV_ERR_MALFORMED, 3, "",
                 "ends at line 3");
    expect_error((reading){.text = "{\"x\":1}\n{\"x\":2}\n[3]"}, EV_ERR_BAD_TABLE, 3, "", "object");
}

TEST(cells_are_spelled_by_value) {
    expect_table((reading){.text = "[{\"c\":\"\\u00e9\\n\\\"\\ud83d\\ude00\"},{\"c\":2.50},"
                                   "{\"c\":1e5},{\"c\":0.10000000000000001},{\"c\":1E-5},"
                                   "{\"c\":123456789012345678901},{\"c\":-3.0}]"},
                 "c=<é\n\"😀>|<2.5>|<100000>|<0.1>|<1e-05>|<123456789012345678901>|<-3> "
                 "!numbers_as_categories");
    expect_table((reading){.text = "[{\"\\u0078\":NaN,\"y\":1},{\"x\":2,\"y\":3}]"}, "x=~|2 y=1|3");
}

TEST(what_is_not_json_is_refused) {
    static const char *const values[] = {"01", "1.",          ".5",          "+1",      "1e",
                                         "-",  "tru",         "'a'",         "\"\\q\"", "\"a\nb\"",
                                         "1,", "\"\\ud83d\"", "\"\\u0000\"", "1 2",     ""};
    for (size_t i = 0; i < EV_COUNT_OF(values); i++) {
        ev_buffer text = {0};
        ev_buffer_printf(&text, "[{\"x\":0},\n{\"x\":%s}]", values[i]);
        expect_error((reading){.text = text.data}, EV_ERR_MALFORMED, 2, "", "line 2");
        ev_buffer_free(&text);
    }
    expect_error((reading){.text = "[{\"x\":1}] [{\"x\":2}]"}, EV_ERR_MALFORMED, 0, "", "to end");
    expect_error((reading){.text = "{\"rows\":[{\"x\":1}],\"rows\":[{\"x\":2}]}"}, EV_ERR_MALFORMED,
                 0, "", "duplicate");
}

TEST(nested_values_are_skipped_where_they_are_not_wanted) {
    const ev_field x = {.name = "x", .type = EV_NUMBER};
    expect_table((reading){.text = "[{\"tags\":[{\"x\":\"]\"}],\"x\":1}]",
                           .wanted = &(ev_wanted_column){.field = &x},
                           .wanted_count = 1},
                 "x=1");
}

TEST(json_has_a_depth_limit) {
    static char brackets[100000];
    memset(brackets, '[', sizeof brackets);
    expect_error((reading){.bytes = {brackets, sizeof brackets}}, EV_ERR_TOO_LARGE, 1, "",
                 "more than 64 deep");
}

TEST(a_long_list_is_read) {
    enum { ROWS = 20000 };
    ev_buffer text = {0};
    for (int row = 0; row < ROWS; row++) {
        ev_buffer_printf(&text, "%c{\"x\":%d.5%1000s}", row == 0 ? '[' : ',', row, "");
    }
    ev_buffer_append(&text, "]", 1);
    assert_true(text.size > (size_t)16 << 20U);
    ev_error error;
    ev_table *table = try_reading((reading){.bytes = ev_buffer_bytes(&text)}, NULL, &error);
    ASSERT_OK(table, error);
    assert_int_equal(table->rows, ROWS);
    for (size_t row = 0; row < ROWS; row++) {
        ASSERT_NEAR(table->columns[0].numbers[row], (double)row + 0.5, 0);
    }
    ev_table_free(table);
    ev_buffer_free(&text);
}

TEST(rows_with_ever_new_keys_are_refused) {
    ev_buffer text = {0};
    for (int row = 0; row < 10000; row++) {
        ev_buffer_printf(&text, "{\"k%d\":1}\n", row);
    }
    expect_error((reading){.text = text.data}, EV_ERR_TOO_LARGE, 0, "", "50000000 cells");
    ev_buffer_free(&text);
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
        cmocka_unit_test(json_lines_are_rows),
        cmocka_unit_test(cells_are_spelled_by_value),
        cmocka_unit_test(what_is_not_json_is_refused),
        cmocka_unit_test(nested_values_are_skipped_where_they_are_not_wanted),
        cmocka_unit_test(json_has_a_depth_limit),
        cmocka_unit_test(a_long_list_is_read),
        cmocka_unit_test(rows_with_ever_new_keys_are_refused),
        cmocka_unit_test(a_selection_is_described_by_its_own_rows),
        cmocka_unit_test(fields_survive_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
