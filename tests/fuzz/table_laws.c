#include "table_laws.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "evolvd/text.h"
#include "fuzz.h"

#include <math.h>
#include <string.h>

enum { MOST_EXPANDED = 64 * 1024 };

typedef struct outcome {
    ev_table *table;
    ev_error error;
    json_t *warnings, *dialect;
} outcome;

json_t *take_overrides(ev_bytes *input) {
    const char *start = input->data;
    const char *end =
        input->size > 2 && memcmp(start, "?{", 2) == 0 ? memchr(start, '\n', input->size) : NULL;
    if (!end) {
        return json_object();
    }
    *input = (ev_bytes){end + 1, input->size - (size_t)(end + 1 - start)};
    ev_error error;
    json_t *query = json_loadb(start + 1, (size_t)(end - start - 1), 0, NULL);
    json_t *overrides = query ? ev_table_parse_overrides(query, &error) : NULL;
    json_t *again = overrides ? ev_table_parse_overrides(overrides, &error) : NULL;
    HOLDS(!overrides || json_equal(overrides, again), "canonical overrides parse to others");
    json_decref(again);
    json_decref(query);
    return overrides;
}

static outcome read_with(ev_bytes bytes, ev_read_options options) {
    outcome got = {.warnings = json_array(), .dialect = json_object()};
    options.warnings = got.warnings;
    options.dialect = got.dialect;
    got.table = ev_table_read(bytes, &options, &got.error);
    return got;
}

static void discard(outcome *got) {
    ev_table_free(got->table);
    json_decref(got->warnings);
    json_decref(got->dialect);
}

static const char *level_at(const ev_column *column, size_t row) {
    int32_t code = column->codes[row];
    HOLDS(code >= EV_MISSING_CODE && code < (int32_t)column->field.level_count, "code %d", code);
    return code == EV_MISSING_CODE ? NULL : column->field.levels[code];
}

static void check_same_column(const ev_column *a, const ev_column *b, size_t rows,
                              const char *law) {
    const char *name = a->field.name;
    HOLDS(strcmp(name, b->field.name) == 0 && a->field.type == b->field.type, "%s: %s", law, name);
    size_t missing = 0;
    for (size_t row = 0; row < rows; row++) {
        if (a->field.type == EV_NUMBER) {
            double x = a->numbers[row];
            double y = b->numbers[row];
            HOLDS(isnan(x) ? isnan(y) : x == y && isfinite(x), "%s: row %zu of %s: %.17g, %.17g",
                  law, row + 1, name, x, y);
            missing += isnan(x) != 0;
        } else {
            const char *x = level_at(a, row);
            const char *y = level_at(b, row);
            HOLDS(x && y ? strcmp(x, y) == 0 : x == y, "%s: row %zu of %s", law, row + 1, name);
            missing += !x;
        }
    }
    HOLDS(a->missing == missing && b->missing == missing, "%s: %s", law, name);
}

static void check_same_table(const ev_table *table, const outcome *other, const char *law) {
    HOLDS(other->table, "%s: %s", law, other->error.message);
    HOLDS(table->rows == other->table->rows && table->column_count == other->table->column_count,
          "%s: %zu rows against %zu", law, table->rows, other->table->rows);
    for (size_t i = 0; i < table->column_count; i++) {
        check_same_column(&table->columns[i], &other->table->columns[i], table->rows, law);
    }
}

static void check_pieces(ev_bytes bytes, ev_read_options options, const outcome *whole) {
    options.piece_bytes = 1 + bytes.size % 23;
    outcome cut = read_with(bytes, options);
    if (whole->table) {
        check_same_table(whole->table, &cut, "pieces");
        HOLDS(json_equal(whole->warnings, cut.warnings) && json_equal(whole->dialect, cut.dialect),
              "%s against %s", json_dumps(whole->dialect, 0), json_dumps(cut.dialect, 0));
    } else {
        HOLDS(!cut.table && strcmp(whole->error.message, cut.error.message) == 0 &&
                  whole->error.row == cut.error.row,
              "\"%s\" against \"%s\"", whole->error.message, cut.error.message);
    }
    discard(&cut);
}

/* As training reads it: by the stored dialect, and with each column's described type. */
static void check_stored(ev_bytes bytes, const json_t *overrides, const outcome *first) {
    const ev_table *table = first->table;
    ev_error error;
    json_t *described = ev_table_describe(table, &error);
    ev_field *fields = EV_NEW(ev_field, table->column_count, &error);
    ev_wanted_column *wanted = EV_NEW(ev_wanted_column, table->column_count, &error);
    HOLDS(described && fields && wanted, "%s", error.message);
    for (size_t i = 0; i < table->column_count; i++) {
        HOLDS(ev_field_read_description(json_array_get(described, i), &fields[i]), "column %zu", i);
        fields[i].name = table->columns[i].field.name;
        wanted[i].field = &fields[i];
    }
    outcome again = read_with(bytes, (ev_read_options){.overrides = overrides,
                                                       .accepted = first->dialect,
                                                       .wanted = wanted,
                                                       .wanted_count = table->column_count});
    check_same_table(table, &again, "stored");
    discard(&again);
    free(wanted);
    free(fields);
    json_decref(described);
}

/* False for a level such as ="a", which would be unwrapped once more. */
static bool print_row(const ev_table *table, size_t row, ev_buffer *out) {
    for (const ev_column *at = table->columns; at < table->columns + table->column_count; at++) {
        ev_write_text(out, at == table->columns ? "{" : ",");
        ev_write_json_string(out, at->field.name);
        ev_write_text(out, ":");
        const char *level = at->field.type == EV_NUMBER ? NULL : level_at(at, row);
        if (level && level[0] == '=') {
            return false;
        }
        if (level) {
            ev_write_json_string(out, level);
        } else {
            ev_write_number(out, at->field.type == EV_NUMBER ? at->numbers[row] : NAN);
        }
    }
    ev_write_text(out, "}\n");
    return true;
}

static void check_printed(const ev_table *table) {
    ev_buffer text = {0};
    json_t *types = json_object();
    json_t *overrides = json_pack("{ss s[] so}", "format", "jsonl", "missing", "types", types);
    for (size_t i = 0; i < table->column_count; i++) {
        const ev_field *field = &table->columns[i].field;
        (void)json_object_set_new(types, field->name,
                                  json_string(field->type == EV_NUMBER ? "number" : "category"));
    }
    bool printable = true;
    for (size_t row = 0; printable && row < table->rows; row++) {
        printable = print_row(table, row, &text);
    }
    if (printable) {
        outcome back = read_with(ev_buffer_bytes(&text), (ev_read_options){.overrides = overrides});
        check_same_table(table, &back, "printed");
        discard(&back);
    }
    json_decref(overrides);
    ev_buffer_free(&text);
}

void check_table_laws(ev_bytes bytes, const json_t *overrides) {
    ev_parallel_set_threads(1);
    ev_read_options options = {.overrides = overrides, .max_expanded_bytes = MOST_EXPANDED};
    outcome whole = read_with(bytes, options);
    check_pieces(bytes, options, &whole);
    if (whole.table) {
        HOLDS(whole.table->rows > 0 && whole.table->column_count > 0, "an empty table was read");
        check_stored(bytes, overrides, &whole);
        check_printed(whole.table);
    } else {
        json_t *reply = ev_error_to_json(&whole.error);
        unsigned status = ev_error_http_status(whole.error.code);
        HOLDS(reply && whole.error.message[0] && status >= 400 && status < 500, "%u: %s", status,
              whole.error.message);
        json_decref(reply);
    }
    discard(&whole);
}
