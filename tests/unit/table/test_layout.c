/* Telling a table from the text around it. */
#include "tables.h"

#define CLEAN "x=1.5|-2|3 y=<a>|<b>|<c> z=7|8|9"
#define ROWS "1.5,a,7\n-2,b,8\n3,c,9\n"

static void expect_all(const char *const *texts, size_t count, const char *expected) {
    for (size_t i = 0; i < count; i++) {
        expect_stored(NULL, texts[i], expected);
    }
}

TEST(comments_empty_rows_and_stray_separators_are_passed_over) {
    static const char *const texts[] = {
        "# made today\n# by us, for you\n# a, b, c\nx,y,z\n" ROWS,
        "#tag\nx,y,z\n1.5,a,7\n# checked\n-2,b,8\n# padded,,\n3,c,9\n# end\n",
        ",,\nx,y,z\n,,\n1.5,a,7\n\"\",\"\",\"\"\n-2,b,8\n , ,\n3,c,9\n,,\n,\n",
        "x,y,z,\n1.5,a,7,\n-2,b,8\n3,c,9,\n",
        "x,y,z\n1.5,a,7,,\n-2,b,8,,\n3,c,9,,\n",
        "x,y,z,,,\n" ROWS,
        ",x,y,z\n,1.5,a,7\n,-2,b,8\n,3,c,9\n",
        "x,y,z\n1.5,a,7\nx,y,z\n-2,b,8\n3,c,9\n",
        "\ufeffx,y,z\n1.5,a,7\n\ufeffx,y,z\n-2,b,8\n3,c,9\n",
        "\"sep=;\"\r\nx;y;z\r\n1,5;a;7\r\n;;\r\n-2;b;8\r\n3;c;9\r\n",
        "=\"x\",y,z\n" ROWS,
        "x y z\n1.5 a 7\n-2 b 8\n3 c 9\n",
        "# x y z\n 1,5   a 7\n  -2\tb 8\n# a b\n   3 \"c\" 9\n",
        "x\ty\tz\n1.5\t\ta\t7\n-2\tb\t8\n3\tc\t9\n",
    };
    expect_all(texts, EV_COUNT_OF(texts), CLEAN);
}

TEST(titles_units_and_notes_are_skipped_with_a_warning) {
    static const char *const texts[] = {
        "Sales report\nx,y,z\n" ROWS,
        "Sales, 2024\n\"Draft\" only\n\nx,y,z\n" ROWS,
        "Sales report,,\n,,\nExported:,2024-01-31,\nx,y,z\n" ROWS,
        "Sales, by town, in 2024\nx;y;z\n1,5;a;7\n-2;b;8\n3;c;9\n",
        "x,y,z\nkg,,cm\n" ROWS,
        "x | y | z\n----+---+---\n1.5 | a | 7\n-2 | b | 8\n3 | c | 9\n",
        "x,y,z\n" ROWS "Total,,24\n",
        "x,y,z\n" ROWS "(3 rows)",
        "x,y,z\n" ROWS ",,\nSource: us,,\n\"All rights, reserved\",,\n\n",
        "x,y,z\r\n1.5,a,7\r\n-2,b,8\r\n3,c,9\r\n\r\nEND\r\n",
    };
    expect_all(texts, EV_COUNT_OF(texts), CLEAN " !lines_skipped");
    expect_stored(NULL, "```csv\nx,y,z\n" ROWS "```\n", CLEAN " !lines_skipped !lines_skipped");
    expect_stored(NULL, "People\nname,town\nAnn,Oslo\n", "name=<Ann> town=<Oslo> !lines_skipped");
    expect_warning((reading){.text = "x,y,z\n" ROWS "\nTotal,,24\n"}, "\"Total,,24\" on line 6");
}

TEST(overrides_say_what_to_skip) {
    expect_stored("{'skip':'2','skip_last':'2'}", "1,2,3\n\nx,y,z\n" ROWS "4,d,1\n5\n\n", CLEAN);
    expect_stored("{'comment':'%'}", "% a,b,c\nx,y,z\n%1,a,2\n" ROWS, CLEAN);
    expect_stored("{'skip_last':'0'}", "x,y\na,1\nTotal,2\n", "x=<a>|<Total> y=1|2");
    expect_error((reading){.text = "x,y\n1,2\n# a\n3,4\n", .query = "{'comment':'none'}"},
                 EV_ERR_BAD_TABLE, 2, "y", "line 3");
    expect_error((reading){.text = "x,y\n1,2\n", .query = "{'skip':'5'}"}, EV_ERR_BAD_TABLE, 0, "",
                 "empty");
}

TEST(rows_are_not_taken_for_notes) {
    expect_stored(NULL, "c,n\n#ff0000,1\n# 2,2\n#N/A,3\n", "c=<#ff0000>|<# 2>|~ n=1|2|3");
    expect_stored(NULL, "# of rooms,price\n1,2\n3,4\n", "# of rooms=1|3 price=2|4");
    expect_stored(NULL, "town,n\nOslo,1\nNew York,\n", "town=<Oslo>|<New York> n=1|~");
    expect_stored(NULL, "k,n\na,1\nTotal,1\nb,2\nTotal,2\n", "k=<a>|<Total>|<b>|<Total> n=1|1|2|2");
    expect_stored(NULL, "n,t\n1,a\n2,\"b\n\nNote: c\"\n", "n=1|2 t=<a>|<b\n\nNote: c>");
    expect_stored(NULL, ",x\n0,5\n1,6\n", "column_1=0|1 x=5|6 !column_renamed");
    expect_stored(NULL, "\"x\" \"y\"\n\"1\" 5 6\n\"2\" 7 8\n",
                  "column_1=1|2 x=5|7 y=6|8 !column_renamed");
    expect_stored(NULL, "full name\nAnn Lee\nBo Ek\n", "full name=<Ann Lee>|<Bo Ek> !one_column");
    expect_stored(NULL, "at\n2024-01-31 12:00\n2024-01-31 18:00\n",
                  "at=19753.5|19753.75 !one_column");
    expect_stored(NULL, "car model\tn\nMazda 3\t1\nMazda 6\t2\n",
                  "car model=<Mazda 3>|<Mazda 6> n=1|2");
    expect_stored(NULL, "2024-01-31,a\n2024-02-01,b\n",
                  "column_1=19753|19754 column_2=<a>|<b> !header_guessed");
}

TEST(faulty_rows_are_refused_and_not_skipped) {
    static const struct {
        const char *text;
        int64_t row;
        const char *column;
    } cases[] = {{"x,y,z\n" ROWS "4,d", 4, "z"}, {"t,n\nOslo,1\nRome,2\nNew Yo", 3, "n"},
                 {"x,y\n" ROWS, 1, ""},          {"x\n1,5\n2,5\n3,5\n", 1, ""},
                 {"x,y\n1,a\n" ROWS, 2, ""},     {"t,n,m\na,1,2\nLee, Ann,3,\nb,4,5\n", 2, ""}};
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        expect_error((reading){.text = cases[i].text}, EV_ERR_BAD_TABLE, cases[i].row,
                     cases[i].column, "skip");
    }
}

TEST(rows_to_predict_stay_in_step) {
    expect_table((reading){.text = "x,y,z\n,,\n1,2,3\n,\n,,\n", .keep_empty_rows = true},
                 "x=~|1|~ y=~|2|~ z=~|3|~ !empty_rows");
    expect_warning((reading){.text = "x\r\n1\r\n\r\n3\r\n", .keep_empty_rows = true},
                   "line 3 is blank");
    expect_table((reading){.text = "\nx\r\n1\r\n3\r\n\r\n", .keep_empty_rows = true},
                 "x=1|3 !one_column");
}

TEST(stray_quotes_that_join_rows_are_reported) {
    expect_warning((reading){.text = "t,n\r\na,1\r\n\",2\r\nb,3\r\n\",4\r\n"},
                   "line 3 makes one cell");
    expect_stored(NULL, "n,t\n1,\"Main St,\nOslo\"\n", "n=1 t=<Main St,\nOslo>");
}

TEST(a_doubtful_delimiter_or_header_is_reported) {
    expect_warning((reading){.text = "1,a|b,3\n2,c|d,4\n"}, "delimiter=comma");
    expect_stored(NULL, "x, kg;y\n1,5;2\n2,5;3\n", "x, kg=1.5|2.5 y=2|3");
    expect_stored(NULL, "Ann,Oslo,yes\nBo,Rome,yes\n",
                  "Ann=<Bo> Oslo=<Rome> yes=<yes> !header_guessed");
    expect_stored(NULL, "?,a\n1,b\n", "?=1 a=<b> !header_guessed");
}

TEST(names_that_clash_are_reported) {
    static const ev_field field = {.name = "x"};
    static const ev_wanted_column wanted = {.field = &field};
    expect_table((reading){.text = "x,x\n1,2\n", .wanted = &wanted, .wanted_count = 1},
                 "x=1 !column_renamed");
    expect_table((reading){.text = "x,y,y\n1,2,3\n", .wanted = &wanted, .wanted_count = 1}, "x=1");
    expect_table((reading){.text = "[{\"x\":1},{\"X\":2}]", .wanted = &wanted, .wanted_count = 1},
                 "x=1|~ !similar_keys");
    expect_table((reading){.text = "[{\"x\":1,\"X\":2}]"}, "x=1 X=2");
}

TEST(an_override_with_no_effect_is_reported) {
    expect_stored("{'skip_last':'1'}", "[{\"x\":1},{\"x\":2}]", "x=1|2 !override_ignored");
    expect_stored("{'sheet':'2','skip':'0'}", "x,y\n1,2\n", "x=1 y=2 !override_ignored");
}

TEST(a_stored_table_is_read_by_its_record) {
    json_t *record = quoted_json("{'delimiter':'|','decimal':',','header':true,'skip':1,'cells':2,"
                                 "'evidence':{'header':'clear','decimal':'clear'}}");
    expect_table((reading){.text = "a;b\n1|2\n1,234|c;d\n", .accepted = record}, "1=1.234 2=<c;d>");
    json_decref(record);
}

/* The expected tables are what version 0.1 gave. */
TEST(a_table_stored_without_a_record_is_read_as_it_was) {
    static const char *const cases[][2] = {
        {"t,n\n=\"a\",1\n,\nTotal,1\n", "t=<=\"a\">|~|<Total> n=1|~|1 !empty_rows"},
        {"Title,,\nx,y,z\na,b,c\n", "Title=<x>|<a> column_2=<y>|<b> column_3=<z>|<c>"},
        {"a b c\nd e f\n", "a b c=<d e f> !one_column"}};
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        expect_table((reading){.text = cases[i][0], .accepted = json_null()}, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comments_empty_rows_and_stray_separators_are_passed_over),
        cmocka_unit_test(titles_units_and_notes_are_skipped_with_a_warning),
        cmocka_unit_test(overrides_say_what_to_skip),
        cmocka_unit_test(rows_are_not_taken_for_notes),
        cmocka_unit_test(faulty_rows_are_refused_and_not_skipped),
        cmocka_unit_test(rows_to_predict_stay_in_step),
        cmocka_unit_test(stray_quotes_that_join_rows_are_reported),
        cmocka_unit_test(a_doubtful_delimiter_or_header_is_reported),
        cmocka_unit_test(names_that_clash_are_reported),
        cmocka_unit_test(an_override_with_no_effect_is_reported),
        cmocka_unit_test(a_stored_table_is_read_by_its_record),
        cmocka_unit_test(a_table_stored_without_a_record_is_read_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
