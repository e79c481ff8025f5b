/* Reading in pieces on several threads gives what reading in one piece on one thread gives. */
#include "tables.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "evolvd/random.h"

enum { TABLES = 1500, ONE_PIECE = 1 << 30 };

#define PICK(seed, choices) ((choices)[draw(seed, EV_COUNT_OF(choices))])

static const char *const numbers[] = {"1", "-2.5", "3e2", "", "NA", " 7 ", "\"8\"", "0.125"};
static const char *const words[] = {"a",
                                    "B",
                                    "b",
                                    "\u00e9\u20ac\U0001f600",
                                    "\"x\ny\"",
                                    "\"\n\"",
                                    "\"\r\n\r\n\"",
                                    "\"q\"\"\n\"\"r\"",
                                    "\"1,2\n3,4\n5,6\n\"",
                                    "5\" nail",
                                    "\",\"",
                                    "?"};
static const char *const surprises[] = {"oops", "007",  "inf",      "\"open",           "\"a\"b",
                                        "1,2",  "\xff", "\xe2\x82", "\x80\x80\x80\x80", "\n",
                                        "12%",  "$5",   "\"1,5\"",  "\"1,234\""};
static const char *const line_ends[] = {"\n",   "\n",       "\r\n",       "\r",
                                        "\n\n", "\n  \r\n", "\n# note\n", "\n,\n"};
static const char *const dates[] = {"1/2/2024", "3/4/2024", "2024-05-06", "", "1/13/2024"};

static size_t draw(uint64_t *seed, size_t below) {
    *seed = ev_derive_seed(*seed, 1);
    return *seed % below;
}

static void write_table(uint64_t *seed, ev_buffer *text) {
    static const char *const delimiters[] = {",", ",", ";", "\t"};
    const char *delimiter = PICK(seed, delimiters);
    size_t width = 1 + draw(seed, 4);
    size_t rows = 1 + draw(seed, 40);
    size_t worded = draw(seed, 16); /* a bit for each column */
    for (size_t row = 0; row <= rows; row++) {
        for (size_t i = 0; i < width; i++) {
            const char *cell = worded >> i & 1U ? PICK(seed, words) : PICK(seed, numbers);
            cell = i == 2 && worded % 2 ? PICK(seed, dates) : cell;
            if (row == 0) {
                ev_buffer_printf(text, "c%zu", i);
            } else {
                cell = draw(seed, rows * width) == 0 ? PICK(seed, surprises) : cell;
                ev_buffer_printf(text, "%s", cell);
            }
            ev_buffer_printf(text, "%s", i + 1 < width ? delimiter : "");
        }
        ev_buffer_printf(text, "%s", row < rows || draw(seed, 2) ? PICK(seed, line_ends) : "");
    }
}

static void record_column(const ev_column *column, size_t rows, ev_buffer *out) {
    ev_buffer_printf(out, "\n%s, %zu missing:", column->field.name, column->missing);
    for (size_t i = 0; i < column->field.level_count; i++) {
        ev_buffer_printf(out, " <%s>", column->field.levels[i]);
    }
    for (size_t row = 0; row < rows; row++) {
        ev_buffer_printf(out, " %.17g",
                         column->numbers ? column->numbers[row] : column->codes[row]);
    }
}

/* Writes down all that a reading gives, and returns whether that is a table. */
static bool record(reading given, size_t threads, size_t piece_bytes, ev_buffer *out) {
    ev_parallel_set_threads(threads);
    given.piece_bytes = piece_bytes;
    ev_error error;
    json_t *warnings = json_array();
    given.dialect = json_object();
    ev_table *table = try_reading(given, warnings, &error);
    bool read = table != NULL;
    ev_json_write(warnings, out);
    for (size_t i = 0; read && i < table->column_count; i++) {
        record_column(&table->columns[i], table->rows, out);
    }
    if (read) {
        ev_json_write(given.dialect, out);
    } else {
        ev_buffer_printf(out, "%d in row %lld of %s: %s; %s", (int)error.code, (long long)error.row,
                         error.column, error.message, error.hint);
    }
    ev_table_free(table);
    json_decref(warnings);
    json_decref(given.dialect);
    return read;
}

static bool compare_readings(reading given, uint64_t *seed) {
    ev_buffer whole = {0};
    bool read = record(given, 1, ONE_PIECE, &whole);
    for (size_t most = 4; most <= 256; most *= 8) {
        ev_buffer cut = {0};
        size_t piece_bytes = 1 + draw(seed, most);
        record(given, 1 + draw(seed, 3), piece_bytes, &cut);
        REQUIRE(strcmp(cut.data, whole.data) == 0, "%s\nin pieces of %zu gave %s\nand not %s",
                given.text, piece_bytes, cut.data, whole.data);
        ev_buffer_free(&cut);
    }
    ev_buffer_free(&whole);
    return read;
}

TEST(pieces_and_threads_change_nothing) {
    static const char *const queries[] = {"{}", "{}", "{'header':'false'}", "{'delimiter':'space'}",
                                          "{'types':'c0:number'}"};
    char *levels[] = {"b", "x\ny"};
    const ev_field fields[] = {
        {.name = "c1", .type = EV_CATEGORY, .levels = levels, .level_count = 2},
        {.name = "c0"},
        {.name = "other"}};
    const ev_wanted_column wanted[] = {{.field = &fields[0], .optional = true},
                                       {.field = &fields[1]},
                                       {.field = &fields[2], .optional = true}};
    uint64_t seed = 1;
    size_t read = 0;
    for (size_t i = 0; i < TABLES; i++) {
        ev_buffer text = {0};
        write_table(&seed, &text);
        reading given = {.text = text.data, .query = PICK(&seed, queries)};
        if (draw(&seed, 4) == 0) {
            given.keep_empty_rows = true;
            given.wanted = wanted;
            given.wanted_count = EV_COUNT_OF(wanted);
        }
        read += compare_readings(given, &seed);
        ev_buffer_free(&text);
    }
    assert_in_range(read, TABLES / 4, 3 * TABLES / 4);
}

TEST(quoted_lines_that_look_like_rows_cross_any_border) {
    for (size_t bytes = 1; bytes < 30; bytes++) {
        expect_table(
            (reading){.text = "x,y\n1,\"2\n3,4\n5,\"\n6,b\n7,\"\n\"\n", .piece_bytes = bytes},
            "x=1|6|7 y=<2\n3,4\n5,>|<b>|~ !rows_joined");
    }
}

TEST(json_rows_keep_their_order) {
    const char *rows = "[{\"x\":1,\"y\":2.5},{\"y\":\"b\"},{\"x\":3,\"y\":true}]";
    expect_table((reading){.text = rows, .piece_bytes = 1}, "x=1|~|3 y=<2.5>|<b>|<true>");
}

TEST(the_first_error_is_by_row_and_then_by_column) {
    for (size_t bytes = 1; bytes < 40; bytes++) {
        reading given = {.text = "x,y,z\n1,2,3\n4,b,c\na,5,6\n7,8\n",
                         .query = "{'types':'x:number,y:number,z:number'}",
                         .piece_bytes = bytes};
        expect_error(given, EV_ERR_BAD_TABLE, 2, "y", "not a number");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_and_threads_change_nothing),
        cmocka_unit_test(quoted_lines_that_look_like_rows_cross_any_border),
        cmocka_unit_test(json_rows_keep_their_order),
        cmocka_unit_test(the_first_error_is_by_row_and_then_by_column),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
