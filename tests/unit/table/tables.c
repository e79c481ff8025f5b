#include "tables.h"

json_t *quoted_json(const char *text) {
    char *copy = strdup(text);
    REQUIRE(copy, "no memory");
    for (char *quote = strchr(copy, '\''); quote; quote = strchr(quote, '\'')) {
        *quote = '"';
    }
    json_t *value = json_loads(copy, 0, NULL);
    free(copy);
    REQUIRE(value, "not JSON: %s", text);
    return value;
}

ev_table *try_reading(reading given, json_t *warnings, ev_error *error) {
    json_t *query = quoted_json(given.query ? given.query : "{}");
    json_t *overrides = ev_table_parse_overrides(query, error);
    ASSERT_OK(overrides, *error);
    ev_bytes bytes = given.text ? (ev_bytes){given.text, strlen(given.text)} : given.bytes;
    /* A copy of the exact size lets the sanitizer see a read past the end. */
    void *copy = ev_duplicate(bytes.data, bytes.size, 1, error);
    ASSERT_OK(copy, *error);
    ev_read_options options = {.overrides = overrides,
                               .wanted = given.wanted,
                               .wanted_count = given.wanted_count,
                               .warnings = warnings,
                               .piece_bytes = given.piece_bytes,
                               .dialect = given.dialect,
                               .accepted = given.accepted,
                               .keep_empty_rows = given.keep_empty_rows};
    ev_table *table = ev_table_read((ev_bytes){copy, bytes.size}, &options, error);
    free(copy);
    json_decref(overrides);
    json_decref(query);
    return table;
}

static void show_column(const ev_column *column, size_t rows, ev_buffer *out) {
    bool numeric = column->field.type == EV_NUMBER;
    size_t missing = 0;
    for (size_t row = 0; row < rows; row++) {
        ev_buffer_append(out, row == 0 ? "=" : "|", 1);
        if (numeric ? isnan(column->numbers[row]) : column->codes[row] == EV_MISSING_CODE) {
            ev_buffer_append(out, "~", 1);
            missing++;
        } else if (numeric) {
            ev_buffer_printf(out, "%.15g", column->numbers[row]);
        } else {
            ev_buffer_printf(out, "<%s>", column->field.levels[column->codes[row]]);
        }
    }
    assert_int_equal(column->missing, missing);
}

static void show_table(const ev_table *table, ev_buffer *out) {
    for (size_t i = 0; i < table->column_count; i++) {
        ev_buffer_printf(out, "%s%s", i > 0 ? " " : "", table->columns[i].field.name);
        show_column(&table->columns[i], table->rows, out);
    }
}

static const char *warning_member(const json_t *warnings, size_t index, const char *name) {
    return json_string_value(json_object_get(json_array_get(warnings, index), name));
}

void expect_table(reading given, const char *expected) {
    ev_error error;
    json_t *warnings = json_array();
    ev_table *table = try_reading(given, warnings, &error);
    REQUIRE(table, "expected %s, but %s", expected, error.message);
    ev_buffer shown = {0};
    show_table(table, &shown);
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        ev_buffer_printf(&shown, " !%s", warning_member(warnings, i, "code"));
    }
    assert_string_equal(shown.data, expected);
    ev_buffer_free(&shown);
    ev_table_free(table);
    json_decref(warnings);
}

void expect_same_when_stored(reading given) {
    ev_error error;
    json_t *dialect = given.dialect = json_object();
    ev_table *first = try_reading(given, NULL, &error);
    ASSERT_OK(first, error);
    ev_field *fields = EV_NEW(ev_field, first->column_count, &error);
    ev_wanted_column *wanted = EV_NEW(ev_wanted_column, first->column_count, &error);
    ASSERT_OK(fields && wanted, error);
    for (size_t i = 0; i < first->column_count; i++) {
        json_t *description = ev_field_describe(&first->columns[i].field);
        assert_true(ev_field_read_description(description, &fields[i]));
        fields[i].name = first->columns[i].field.name;
        wanted[i].field = &fields[i];
        json_decref(description);
    }
    given.dialect = NULL;
    given.accepted = dialect;
    given.wanted = wanted;
    given.wanted_count = first->column_count;
    ev_table *again = try_reading(given, NULL, &error);
    REQUIRE(again, "%s: %s", given.text, error.message);
    ev_buffer shown[2] = {0};
    show_table(first, &shown[0]);
    show_table(again, &shown[1]);
    REQUIRE(strcmp(shown[0].data, shown[1].data) == 0, "%s\ngave %s\nand then %s", given.text,
            shown[0].data, shown[1].data);
    ev_buffer_free(&shown[0]);
    ev_buffer_free(&shown[1]);
    ev_table_free(first);
    ev_table_free(again);
    free(fields);
    free(wanted);
    json_decref(dialect);
}

void expect_stored(const char *query, const char *text, const char *expected) {
    expect_table((reading){.text = text, .query = query}, expected);
    expect_same_when_stored((reading){.text = text, .query = query});
}

void expect_error(reading given, ev_error_code code, int64_t row, const char *column,
                  const char *words) {
    ev_error error;
    REQUIRE(!try_reading(given, NULL, &error), "the table was read, despite \"%s\"", words);
    REQUIRE(strstr(error.message, words) || strstr(error.hint, words), "\"%s; %s\" lacks \"%s\"",
            error.message, error.hint, words);
    assert_int_equal(error.code, code);
    assert_int_equal(error.row, row);
    assert_string_equal(error.column, column);
}

void expect_warning(reading given, const char *words) {
    ev_error error;
    json_t *warnings = json_array();
    ev_table *table = try_reading(given, warnings, &error);
    ASSERT_OK(table, error);
    bool found = false;
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        found = found || strstr(warning_member(warnings, i, "message"), words);
    }
    REQUIRE(found, "no warning says \"%s\"", words);
    ev_table_free(table);
    json_decref(warnings);
}
