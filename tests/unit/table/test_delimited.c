#include "tables.h"

#include "evolvd/random.h"

static void expect_text(const char *text, const char *expected) {
    expect_table((reading){.text = text}, expected);
}

static void expect_with(const char *query, const char *text, const char *expected) {
    expect_table((reading){.text = text, .query = query}, expected);
}

static void expect_bad(const char *text, int64_t row, const char *column, const char *words) {
    expect_error((reading){.text = text}, EV_ERR_BAD_TABLE, row, column, words);
}

TEST(every_way_to_write_a_table_gives_the_same_one) {
    static const char *const texts[] = {
        "x,y\n1.5,a\n-2,b\n",
        "x,y\r\n1.5,a\r\n-2,b",
        "x,y\r1.5,a\r-2,b\r",
        "\xef\xbb\xbf\"x\",\"y\"\n\"1.5\",\"a\"\n\" -2 \",\"b\"\n",
        "\n \nx,y\n\n1.5,a\r\r\n\t\n-2,b\n\n\n",
        " x , y \n +1.5 ,\ta\n-2e0, \"b\" \n",
        "x;y\n1,5;a\n-2;b\n",
        "x\ty\n1.5\ta\n-2\tb\n",
        "x|y\n1.5|a\n-2|b\n",
        "sep=;\nx;y\n1.5;a\n-2;b\n",
    };
    for (size_t i = 0; i < EV_COUNT_OF(texts); i++) {
        expect_text(texts[i], "x=1.5|-2 y=<a>|<b>");
    }
    expect_with("{'delimiter':'space'}", "  x   y\n1.5\ta \n -2 \"b\"\n", "x=1.5|-2 y=<a>|<b>");
}

TEST(quotes_hold_delimiters_line_breaks_and_quotes) {
    expect_text("\"a \"\"b\"\"\",n\n\"1,x\",1\n\"two\nlines\",2\n\"\"\"\",3\n5\" disk,4\n",
                "a \"b\"=<1,x>|<two\nlines>|<\">|<5\" disk> n=1|2|3|4");
    expect_text("x,note\n1,a;b;c\n2,d;e;f\n", "x=1|2 note=<a;b;c>|<d;e;f>");
    expect_text("a\tb\tc\n\t\t1\n2\t\t\n", "a=~|2 b=~|~ c=1|~");
}

TEST(the_header_is_guessed_and_any_doubt_is_stated) {
    expect_text("1,a\n2,b\n", "column_1=1|2 column_2=<a>|<b> !header_guessed");
    expect_text("1,5;2,5\n3,5;4\n", "column_1=1.5|3.5 column_2=2.5|4 !header_guessed");
    expect_text("p,x\ne,x\np,b\n", "column_1=<p>|<e>|<p> column_2=<x>|<x>|<b> !header_guessed");
    expect_text("colour,size\nred,big\n", "colour=<red> size=<big>");
    expect_text("0,1,2\n.5,7,1\n", "0=0.5 1=7 2=1 !header_guessed");
    expect_text("id,2020\n1,7\n", "id=1 2020=7 !header_guessed");
    expect_with("{'header':'true'}", "10,30\n1,2\n", "10=1 30=2");
    expect_with("{'header':'false'}", "a,b", "column_1=<a> column_2=<b>");
}

TEST(columns_get_distinct_names) {
    expect_text(",x,x,x_3\n1,2,3,4\n",
                "column_1=1 x=2 x_3_=3 x_3=4 !column_renamed !column_renamed");
}

TEST(a_doubtful_decimal_mark_is_never_read_silently) {
    expect_text("x;y\n1,234;1\n", "x=1.234 y=1 !decimal_guessed");
    expect_text("x;y\n77.516;1\n", "x=77.516 y=1 !decimal_guessed");
    expect_text("x;y\n77.516;0.5\n", "x=77.516 y=0.5");
    expect_text("x,y\n\"1,5\",1\n", "x=1.5 y=1 !decimal_guessed");
    expect_text("x,y\n\"1,234\",1\n", "x=1234 y=1 !decimal_guessed");
    expect_text("x;y\n1.234;1,5\n", "x=1234 y=1.5");
    expect_with("{'decimal':'comma'}", "x\ty\n1,234\t1\n", "x=1.234 y=1");
}

TEST(missing_cells_have_many_spellings) {
    expect_text("x,y\n,\n?,?\nNA,NA\nnan,NaN\nNull,null\nNone,None\n-,-\n1,Na\n2,K\n",
                "x=~|~|~|~|~|~|1|2 y=~|~|~|~|<None>|<->|<Na>|<K> !empty_rows");
    expect_with("{'missing':'-999,unknown'}", "x,y\n-999.0,NA\nunknown,unknown\nNA,\n1,US\n",
                "x=~|~|~|1 y=<NA>|~|~|<US> !empty_rows");
}

TEST(numbers_that_become_categories_are_reported) {
    const char *stray = "x,y\n1.50,1\n2,1\noops,1\n";
    expect_text(stray, "x=<1.50>|<2>|<oops> y=1|1|1 !numbers_as_categories");
    expect_warning((reading){.text = stray}, "row 3 is \"oops\"");
    expect_with("{'types':'x:category'}", stray, "x=<1.50>|<2>|<oops> y=1|1|1");
    expect_text("x,y\n5 kg,1\n6 kg,1\n", "x=<5 kg>|<6 kg> y=1|1 !numbers_as_categories");
    expect_text("x,y\n11th,0.5\n9th,0\n", "x=<11th>|<9th> y=0.5|0");
    expect_text("zip,y\n90210,1\n02134,1\n", "zip=<90210>|<02134> y=1|1 !codes_as_categories");
    expect_with("{'types':'zip:number'}", "zip,y\n02134,1\n", "zip=2134 y=1");
}

TEST(categories_that_differ_only_in_form_are_reported) {
    static const char *const twins[] = {"\u00c9", "e\u0301", "\u00e9.", "\" \u00e9\""};
    for (size_t i = 0; i < EV_COUNT_OF(twins); i++) {
        ev_buffer text = {0};
        ev_buffer_printf(&text, "x,y\n1,\u00e9\n2,e\n3,%s\n", twins[i]);
        expect_warning((reading){.text = text.data}, "both \"\u00e9\" and");
        ev_buffer_free(&text);
    }
    expect_text("x,y\n1,\u00e9\n2,e\n", "x=1|2 y=<\u00e9>|<e>");
}

TEST(malformed_tables_name_the_place_and_the_cure) {
    expect_bad("a,b,c\n1,2,3\n\n4,5\n", 2, "c", "line 4 has 2 cells");
    expect_bad("a,b\n1,2\n3,4,5\n", 2, "", "set delimiter");
    expect_bad("a,b\n1,2\n3,\"x\n4,y\n", 2, "b", "never closed");
    expect_bad("a,b\n1,\"x\n4,\"y\"\n", 1, "b", "unclosed quote");
    expect_bad("a,b\n1,\u00e9\n2,caf\xe9\n", 2, "b", "encoding=");
    expect_text("a,b\n1,2\n-Inf,3\n", "a=1|~ b=2|3 !infinite_values");
    expect_text("a,b\n1,1e999\n", "a=1 b=~ !infinite_values");
    expect_bad("a,b1,23,4", 0, "", "--data-binary");
    expect_bad("", 0, "", "empty");
    expect_bad(" \n\n", 0, "", "empty");
    expect_bad("a,b\n", 0, "", "no rows");
    expect_error((reading){.bytes = BYTES("a,b\n1\0,2\n")}, EV_ERR_BAD_TABLE, 1, "a", "NUL");
    expect_text("a,b\nInf,1\nCav,2\nArt,3\n", "a=<Inf>|<Cav>|<Art> b=1|2|3");
}

TEST(wanted_columns_come_by_name_with_their_types) {
    char *levels[] = {"b", "NA", "a"};
    const ev_field kind = {.name = "kind", .type = EV_CATEGORY, .levels = levels, .level_count = 3};
    const ev_field size = {.name = "size", .type = EV_NUMBER};
    const ev_field echo = {.name = "size", .type = EV_CATEGORY};
    const ev_field other = {.name = "other", .type = EV_NUMBER};
    const ev_wanted_column wanted[] = {{.field = &kind},
                                       {.field = &size},
                                       {.field = &echo, .verbatim = true},
                                       {.field = &other, .optional = true}};
    reading given = {.text = "junk,size,kind\ninf,07,a\n1,?,new\n2,1.50,NA\n3,,?\n",
                     .wanted = wanted,
                     .wanted_count = 4};
    expect_table(given, "kind=<a>|<new>|<NA>|~ size=7|~|1.5|~ size=<07>|<?>|<1.50>|~ "
                        "other=~|~|~|~ !unseen_categories");
    ev_error error;
    ev_table *table = try_reading(given, NULL, &error);
    ASSERT_OK(table, error);
    assert_memory_equal(table->columns[0].codes, ((int32_t[]){2, 3, 1, -1}), 4 * sizeof(int32_t));
    ev_table_free(table);

    given.text = "Size,kind\n1,a\n";
    expect_error(given, EV_ERR_MISSING_COLUMN, 0, "size", "did you mean \"Size\"");
    given.text = "size,kind\n1,a\nbig,a\n";
    expect_error(given, EV_ERR_BAD_TABLE, 2, "size", "\"big\"");
}

TEST(numbers_round_as_strtod_does) {
    enum { ROWS = 2000 };
    ev_random random = ev_random_stream(1, 0);
    double expected[ROWS];
    ev_buffer text = {0};
    ev_buffer_printf(&text, "x\n");
    for (size_t row = 0; row < ROWS; row++) {
        size_t start = text.size;
        double value = ldexp(ev_random_normal(&random), (int)ev_random_below(&random, 2080) - 1080);
        ev_buffer_printf(&text, "%.*g\n", 1 + (int)ev_random_below(&random, 25), value);
        expected[row] = strtod(text.data + start, NULL);
    }
    ev_error error;
    ev_table *table = try_reading((reading){.text = text.data}, NULL, &error);
    ASSERT_OK(table, error);
    assert_int_equal(table->rows, ROWS);
    assert_memory_equal(table->columns[0].numbers, expected, sizeof expected);
    ev_table_free(table);
    ev_buffer_free(&text);
}

enum { LONG_ROWS = 40000 }; /* several batches */

static void write_long_table(bool json, const char *last_cell, ev_buffer *text) {
    ev_buffer_printf(text, json ? "[" : "a,b,c\n");
    for (size_t row = 0; row < LONG_ROWS; row++) {
        ev_buffer_printf(text, json ? "{\"a\":%zu,\"b\":\"k%zu\",\"c\":%s}%s" : "%zu,k%zu,%s%s",
                         row, row % 1000, row + 1 < LONG_ROWS ? "0.5" : last_cell,
                         json ? (row + 1 < LONG_ROWS ? "," : "]") : "\n");
    }
}

TEST(long_tables_keep_every_cell_in_its_row) {
    for (int json = 0; json < 2; json++) {
        ev_buffer text = {0};
        write_long_table(json, "\"late\"", &text);
        ev_error error;
        ev_table *table = try_reading((reading){.text = text.data}, NULL, &error);
        ASSERT_OK(table, error);
        assert_int_equal(table->rows, LONG_ROWS);
        for (size_t row = 0; row < LONG_ROWS; row++) {
            ASSERT_NEAR(table->columns[0].numbers[row], (double)row, 0);
            assert_int_equal(table->columns[1].codes[row], row % 1000);
            assert_int_equal(table->columns[2].codes[row], row + 1 == LONG_ROWS);
        }
        expect_error((reading){.text = text.data, .query = "{'types':'c:number'}"},
                     EV_ERR_BAD_TABLE, LONG_ROWS, "c", "late");
        ev_table_free(table);
        ev_buffer_free(&text);
    }
}

TEST(random_text_is_refused_or_read_the_same_twice) {
    static const char *const pieces[] = {
        ",", ",", ",",   "\n",       "\n",        "\r",    "\"",  ";",    "\t", " ",
        "1", "0", ".",   "a",        "NA",        "é",     "inf", "\xff", "#",  "%",
        "$", "-", "234", "1/2/2024", "13/2/2024", "Total", "=",   "\n\n"};
    ev_random random = ev_random_stream(2, 0);
    size_t read = 0;
    for (size_t trial = 0; trial < 30000; trial++) {
        ev_buffer text = {0};
        for (size_t left = 1 + ev_random_below(&random, 20); left > 0; left--) {
            ev_buffer_printf(&text, "%s", pieces[ev_random_below(&random, EV_COUNT_OF(pieces))]);
        }
        ev_error error;
        json_t *warnings = json_array();
        reading given = {.text = text.data};
        ev_table *table = try_reading(given, warnings, &error);
        if (table) {
            read++;
            expect_same_when_stored(given);
        } else {
            REQUIRE(error.code == EV_ERR_BAD_TABLE, "%s: %s", text.data, error.message);
        }
        ev_table_free(table);
        json_decref(warnings);
        ev_buffer_free(&text);
    }
    assert_true(read > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_to_write_a_table_gives_the_same_one),
        cmocka_unit_test(quotes_hold_delimiters_line_breaks_and_quotes),
        cmocka_unit_test(the_header_is_guessed_and_any_doubt_is_stated),
        cmocka_unit_test(columns_get_distinct_names),
        cmocka_unit_test(a_doubtful_decimal_mark_is_never_read_silently),
        cmocka_unit_test(missing_cells_have_many_spellings),
        cmocka_unit_test(numbers_that_become_categories_are_reported),
        cmocka_unit_test(categories_that_differ_only_in_form_are_reported),
        cmocka_unit_test(malformed_tables_name_the_place_and_the_cure),
        cmocka_unit_test(wanted_columns_come_by_name_with_their_types),
        cmocka_unit_test(numbers_round_as_strtod_does),
        cmocka_unit_test(long_tables_keep_every_cell_in_its_row),
        cmocka_unit_test(random_text_is_refused_or_read_the_same_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
