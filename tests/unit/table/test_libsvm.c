#include "tables.h"

TEST(features_keep_their_written_index) {
    expect_table((reading){.text = "# about\n1 1:0.5 3:-2 # note\r\n\n-1\t1:007  3:1e2\n2\n"},
                 "label=1|-1|2 f1=0.5|7|0 f2=0|0|0 f3=-2|100|0");
    expect_table((reading){.text = "1 1:2\n0 0:nan"}, "label=1|0 f0=0|~ f1=2|0");
    expect_table((reading){.text = "3 qid:7 1:1\n2 qid:8 2:1\n"},
                 "label=3|2 qid=7|8 f1=1|0 f2=0|1");
    expect_table((reading){.text = "1:1.234\n2:3\n"}, "f1=1.234|0 f2=0|3");
}

TEST(wanted_features_that_are_never_mentioned_are_zero) {
    char *classes[] = {"+1", "-1"};
    const ev_field fields[] = {{.name = "f0"},
                               {.name = "f2"},
                               {.name = "f900"},
                               {.name = "label", EV_CATEGORY, classes, 2},
                               {.name = "age"}};
    const ev_wanted_column wanted[] = {{.field = &fields[0]},
                                       {.field = &fields[1]},
                                       {.field = &fields[2]},
                                       {.field = &fields[3]},
                                       {.field = &fields[4]}};
    expect_table((reading){.text = "1 2:5 7:1\n", .wanted = wanted, .wanted_count = 4},
                 "f0=0 f2=5 f900=0 label=<+1>");
    expect_table((reading){.text = "1 0:5\n", .wanted = wanted + 1, .wanted_count = 1},
                 "f2=0 !unused_index");
    expect_error((reading){.text = "1 2:5\n", .wanted = wanted, .wanted_count = 5},
                 EV_ERR_MISSING_COLUMN, 0, "age", "age");
}

static void expect_format(const char *text, const char *format) {
    ev_error error;
    ev_read_options options = {.dialect = json_object()};
    ev_table_free(ev_table_read((ev_bytes){text, strlen(text)}, &options, &error));
    assert_string_equal(json_string_value(json_object_get(options.dialect, "format")), format);
    json_decref(options.dialect);
}

TEST(times_of_day_are_not_pairs) {
    expect_format("1 12:30\n2 09:15\n", "delimited");
    expect_format("at\n1:5\n", "delimited");
    expect_format("1 2 3:4\n", "delimited");
    expect_format("1 1:25 2:30\n", "libsvm");
    expect_table((reading){.text = "1 2:30\n", .query = "{'format':'libsvm'}"},
                 "label=1 f1=0 f2=30");
}

TEST(faults_are_placed) {
    expect_error((reading){.text = "1 1:1\n\n2 1:x\n"}, EV_ERR_BAD_TABLE, 2, "", "line 3");
    expect_error((reading){.text = "1 1:1\n2 2:1 2:3\n"}, EV_ERR_BAD_TABLE, 2, "", "\"2:3\"");
    expect_error((reading){.text = "1 1:1\n1,2 1:1\n"}, EV_ERR_BAD_TABLE, 2, "", "one numeric");
    expect_error((reading){.text = "1 1:1\n1 -1:1\n"}, EV_ERR_BAD_TABLE, 2, "", "INDEX:NUMBER");
    expect_error((reading){.text = "1 1:1 3:10 2:2"}, EV_ERR_BAD_TABLE, 1, "", "curl -d");
}

TEST(a_small_file_cannot_ask_for_much_memory) {
    expect_error((reading){.text = "1 99998:1\n"}, EV_ERR_TOO_LARGE, 1, "", "at most 99997");
    expect_error((reading){.text = "1 18446744073709551617:1\n"}, EV_ERR_TOO_LARGE, 1, "", "most");
    ev_buffer text = {0};
    for (int row = 0; row < 1000; row++) {
        ev_buffer_printf(&text, "1 90000:1\n");
    }
    expect_error((reading){.text = text.data}, EV_ERR_TOO_LARGE, 0, "", "50000000 cells");
    ev_buffer_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(features_keep_their_written_index),
        cmocka_unit_test(wanted_features_that_are_never_mentioned_are_zero),
        cmocka_unit_test(times_of_day_are_not_pairs),
        cmocka_unit_test(faults_are_placed),
        cmocka_unit_test(a_small_file_cannot_ask_for_much_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
