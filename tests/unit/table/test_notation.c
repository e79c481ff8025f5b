/* Amounts and dates. */
#include "tables.h"

#include "evolvd/random.h"

#include <time.h>

static void expect_cell(const char *query, const char *cell, const char *expected) {
    ev_buffer text = {0};
    ev_buffer shown = {0};
    ev_buffer_printf(&text, "x\ty\n%s\t7\n", cell);
    ev_buffer_printf(&shown, "x=%s y=7", expected);
    expect_stored(query, text.data, shown.data);
    ev_buffer_free(&text);
    ev_buffer_free(&shown);
}

static void expect_no_cell(const char *query, const char *cell) {
    ev_buffer text = {0};
    ev_buffer_printf(&text, "x\ty\n%s\t7\n", cell);
    expect_error((reading){.text = text.data, .query = query}, EV_ERR_BAD_TABLE, 1, "x", cell);
    ev_buffer_free(&text);
}

TEST(amounts_have_their_plain_values) {
    static const char *const cases[][2] = {{"1,234.5", "1234.5"},
                                           {"1.234,5", "1234.5"},
                                           {"1 234,5", "1234.5"},
                                           {"1\u00a0234", "1234"},
                                           {"1\u202f234\u202f567", "1234567"},
                                           {"1\u2009234.5", "1234.5"},
                                           {"1'234.50", "1234.5"},
                                           {"1\u2019234", "1234"},
                                           {"12,34,567.5", "1234567.5"},
                                           {"1.234.567,5", "1234567.5"},
                                           {"12%", "0.12"},
                                           {"-1,5 %", "-0.015"},
                                           {"$5", "5"},
                                           {"-$1,200.00", "-1200"},
                                           {"$-5", "-5"},
                                           {"5,50\u00a0\u20ac", "5.5"},
                                           {"R$ 3", "3"},
                                           {"CHF 1'000", "1000"},
                                           {"12 EUR", "12"},
                                           {"\u20b91,00,000", "100000"},
                                           {"(12.5)", "-12.5"},
                                           {"$ (5)", "-5"},
                                           {"($5)", "-5"},
                                           {"12-", "-12"},
                                           {"$ -", "0"},
                                           {"\u22121.5e\u22122", "-0.015"},
                                           {"=\"12\"", "12"},
                                           {"#DIV/0!", "~"}};
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        expect_cell(NULL, cases[i][0], cases[i][1]);
    }
}

TEST(near_misses_are_not_amounts) {
    static const char *const cells[] = {
        "1,23,45", "1,2345.6", "1234,567.8", "0,123.4", "1 2", "1,234 567.8", "192.168.1.1", "(5",
        "-(5)",    "--5",      "$5%",        "5+",      "1-2", "$",           "123,45,678"};
    for (size_t i = 0; i < EV_COUNT_OF(cells); i++) {
        expect_no_cell("{'types':'x:number'}", cells[i]);
    }
}

TEST(a_percentage_is_the_same_double_as_its_fraction) {
    ev_error error;
    ev_table *table =
        try_reading((reading){.text = "x,y\n0.7%,0.007\n57.3%,0.573\n"}, NULL, &error);
    ASSERT_OK(table, error);
    assert_memory_equal(table->columns[0].numbers, table->columns[1].numbers, 2 * sizeof(double));
    ev_table_free(table);
}

TEST(a_column_settles_its_own_marks_or_says_that_it_cannot) {
    expect_stored(NULL, "x;y\n1.234;1\n1.234,5;2\n", "x=1234|1234.5 y=1|2");
    expect_stored(NULL, "x;y\n1.5;1,5\n1.234;1,234\n", "x=1.5|1.234 y=1.5|1.234 !decimal_guessed");
    expect_stored(NULL, "x,y\n\"1,234\",0.5\n9,1\n", "x=1234|9 y=0.5|1");
    expect_warning((reading){.text = "x,y\n9,1\n\"1,234\",1\n"},
                   "\"1,234\" in row 2 of column \"x\"");
    expect_warning((reading){.text = "x;y\n1.5;1\n2,5;1\n"},
                   "row 1 is \"1.5\", while row 2 is \"2,5\"");
    expect_stored("{'decimal':'comma'}", "x;y\n1.234;1\n", "x=1234 y=1");
    expect_stored(NULL, "x,y\n15,$1\n12%,\u20ac1\n", "x=15|0.12 y=1|1 !mixed_units !mixed_units");
    expect_stored("{'missing':'-999'}", "x,y\n$-999,1\n$5,1\n", "x=~|5 y=1|1");
    expect_stored(NULL, "x,y\n=\"007\",1\n\"=\"\"12\"\"\",2\n",
                  "x=<007>|<12> y=1|2 !codes_as_categories");
}

TEST(points_that_may_group_thousands_are_doubted) {
    expect_stored(NULL, "x,y\n12.500,a\n999,b\n", "x=12.5|999 y=<a>|<b> !decimal_guessed");
    expect_stored(NULL, "x\ty\n999 \u20ac\t1\n1.200 \u20ac\t2\n",
                  "x=999|1.2 y=1|2 !decimal_guessed");
    expect_stored(NULL, "x,y\n12.500,1\n999.000,2\n", "x=12.5|999 y=1|2");
    expect_stored(NULL, "x,y\n12.501,1\n999,2\n", "x=12.501|999 y=1|2");
    expect_stored(NULL, "x,y\n12.500,1\n999,0.25\n", "x=12.5|999 y=1|0.25");
}

TEST(a_short_year_that_spreadsheets_read_otherwise_is_doubted) {
    const char *order = "{'date_order':'dmy'}";
    expect_cell(order, "01/01/29", "21550");
    expect_cell(order, "01/01/69", "-365");
    expect_stored(order, "x,y\n01/01/30,7\n", "x=21915 y=7 !century_guessed");
    expect_warning((reading){.text = "x,y\n1 Jan 70,1\n1 Jan 68,1\n"}, "\"1 Jan 68\" in row 2");
}

TEST(dates_are_days_since_1970) {
    static const char *const days[] = {"2024-01-31",
                                       "2024/1/31",
                                       "31/01/2024",
                                       "1/31/2024",
                                       "31.01.2024",
                                       "31.01.24",
                                       "31-01-2024",
                                       "31 Jan 2024",
                                       "31-JAN-24",
                                       "31JAN2024",
                                       "January 31st, 2024",
                                       "Wed, 31 Jan 2024 00:00:00 GMT",
                                       "2024-01-31T02:00:00+02:00",
                                       "2024-01-30 19:00-0500",
                                       "1/31/2024 12:00 AM",
                                       "2024-01-31T00:00:00.000Z"};
    for (size_t i = 0; i < EV_COUNT_OF(days); i++) {
        expect_cell(NULL, days[i], "19753");
    }
    expect_cell(NULL, "1/31/2024 6:00:00 pm", "19753.75");
    expect_cell(NULL, "1969-12-31 12:00", "-0.5");
    expect_cell(NULL, "2024-01", "19723");
    expect_cell(NULL, "Jan 2024", "19723");
    expect_cell(NULL, "20240131", "20240131");
    expect_cell("{'types':'x:date'}", "20240131", "19753");
    static const char *const others[] = {"2023-02-29", "1900-02-29", "2024-13-01",
                                         "1.2.10",     "45322",      "2024-01-31 25:00",
                                         "31/01-2024", "Janx 2024",  "12:30"};
    for (size_t i = 0; i < EV_COUNT_OF(others); i++) {
        expect_no_cell("{'types':'x:date'}", others[i]);
    }
}

TEST(dates_agree_with_the_c_library) {
    enum { ROWS = 2000 };
    ev_random random = ev_random_stream(3, 0);
    time_t seconds[ROWS];
    ev_buffer text = {0};
    ev_buffer_printf(&text, "a;b;c;d\n");
    for (size_t row = 0; row < ROWS; row++) {
        struct tm parts;
        char line[200];
        seconds[row] = ((time_t)ev_random_below(&random, 300000) - 150000) * 86400 +
                       (time_t)ev_random_below(&random, 86400);
        assert_true(strftime(line, sizeof line,
                             "%FT%TZ;%d/%m/%Y %T;%m/%d/%Y %I:%M:%S %p;%a %d %B %Y %T",
                             gmtime_r(&seconds[row], &parts)) > 0);
        ev_buffer_printf(&text, "%s\n", line);
    }
    ev_error error;
    ev_table *table = try_reading((reading){.text = text.data}, NULL, &error);
    ASSERT_OK(table, error);
    for (size_t i = 0; i < table->column_count; i++) {
        assert_string_equal(ev_field_type_name(&table->columns[i].field), "date");
        for (size_t row = 0; row < ROWS; row++) {
            ASSERT_NEAR(table->columns[i].numbers[row], (double)seconds[row] / 86400, 1e-9);
        }
    }
    ev_table_free(table);
    ev_buffer_free(&text);
}

TEST(the_order_of_day_and_month_is_never_a_silent_guess) {
    const char *open = "d,y\n01/01/2024,1\n01/02/2024,1\n";
    expect_stored(NULL, open, "d=<01/01/2024>|<01/02/2024> y=1|1 !date_order_unknown");
    expect_stored("{'date_order':'dmy'}", open, "d=19723|19754 y=1|1");
    expect_stored("{'date_order':'mdy'}", open, "d=19723|19724 y=1|1");
    expect_error((reading){.text = open, .query = "{'types':'d:date'}"}, EV_ERR_BAD_TABLE, 2, "d",
                 "date_order=dmy");
    expect_stored(NULL, "d,y\n01/02/2024,1\n01/13/2024,1\n", "d=19724|19735 y=1|1");
    expect_stored(NULL, "d,y\n01.02.2024,1\n", "d=19754 y=1");
    expect_stored(NULL, "d,y\n31/01/24,1\n", "d=19753 y=1 !date_order_guessed");
    expect_stored("{'date_order':'ymd'}", "d,y\n24/01/31,1\n", "d=19753 y=1");
    expect_warning((reading){.text = "d,y\n13/01/2024,1\n01/13/2024,1\n"},
                   "row 2 is \"01/13/2024\", while row 1 is \"13/01/2024\"");
}

static reading for_model(const ev_style *style, const char *text) {
    static ev_field field = {.name = "x"};
    static const ev_wanted_column wanted = {.field = &field};
    field.style = *style;
    return (reading){.text = text, .wanted = &wanted, .wanted_count = 1};
}

TEST(new_rows_are_read_as_the_training_table_was) {
    const ev_style german = {.decimal = ',', .grouped = true};
    expect_table(for_model(&german, "x\n1.234\n"), "x=1234");
    expect_table(for_model(&german, "x,y\n1.234,a\n"), "x=1234 !decimal_guessed");
    expect_table(for_model(&german, "[{\"x\":\"1.234\"},{\"x\":1.234}]"), "x=1234|1.234");
    expect_table(for_model(&german, "x,y\n1.234,0.5\n"), "x=1.234");
    const ev_style commas = {.decimal = ','};
    expect_table(for_model(&commas, "[{\"x\":\"1,234\"}]"), "x=1.234");
    expect_table(for_model(&commas, "x\n1.234\n"), "x=1.234");
    expect_table(for_model(&commas, "x,y\n\"1,234\",0.5\n"), "x=1234 !decimal_guessed");
    const ev_style percent = {.unit = "%"};
    expect_table(for_model(&percent, "x\n12%\n0.12\n"), "x=0.12|0.12");
    expect_table(for_model(&percent, "x\n12\n"), "x=12 !mixed_units");
    expect_table(for_model(&(ev_style){0}, "x\n12%\n"), "x=0.12 !mixed_units");
    const ev_style american = {.date = true, .date_order = EV_MDY};
    expect_table(for_model(&american, "x\n01/02/2024\n2024-01-02\n"), "x=19724|19724");
    expect_error(for_model(&american, "x\n13/02/2024\n"), EV_ERR_BAD_TABLE, 1, "x",
                 "date_order=dmy");
    const ev_style iso = {.date = true};
    expect_table(for_model(&iso, "x\n31/01/2024\n"), "x=19753");
    expect_error(for_model(&iso, "x\n01/02/2024\n"), EV_ERR_BAD_TABLE, 1, "x", "date_order");
    expect_error(for_model(&iso, "[{\"x\":19753}]"), EV_ERR_BAD_TABLE, 1, "x", "not a date");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amounts_have_their_plain_values),
        cmocka_unit_test(near_misses_are_not_amounts),
        cmocka_unit_test(a_percentage_is_the_same_double_as_its_fraction),
        cmocka_unit_test(a_column_settles_its_own_marks_or_says_that_it_cannot),
        cmocka_unit_test(points_that_may_group_thousands_are_doubted),
        cmocka_unit_test(a_short_year_that_spreadsheets_read_otherwise_is_doubted),
        cmocka_unit_test(dates_are_days_since_1970),
        cmocka_unit_test(dates_agree_with_the_c_library),
        cmocka_unit_test(the_order_of_day_and_month_is_never_a_silent_guess),
        cmocka_unit_test(new_rows_are_read_as_the_training_table_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
