/* Rows as JSON objects: in a list, in the member "rows" of an object, or one after another. */
#include "evolvd/json.h"
#include "formats.h"
#include "json_scanner.h"
#include "records.h"

#include <string.h>

typedef struct reader {
    ev_json_scanner scanner;
    const ev_read_options *options;
    ev_records records;
} reader;

bool ev_text_is_json(const ev_text *text) {
    ev_json_scanner scanner = {.text = text, .at = text->start};
    if (!ev_json_take(&scanner, '[')) {
        return ev_json_peek(&scanner) == '{';
    }
    /* A header may start with a name such as [id]. */
    return strchr("{[]", ev_json_peek(&scanner)) != NULL;
}

/* Only rows that are not too long for a look are told from the start of one large document. */
bool ev_text_is_json_lines(const ev_text *text) {
    enum { LONGEST_FIRST_ROW = 4 * 1024 * 1024 };
    ev_text top = {.start = text->start};
    top.end = top.start + ev_min_size((size_t)(text->end - text->start), LONGEST_FIRST_ROW);
    ev_json_scanner scanner = {.text = &top, .at = top.start};
    ev_error ignored;
    bool lines = ev_json_peek(&scanner) == '{' && ev_json_skip(&scanner, 0, &ignored) &&
                 ev_json_peek(&scanner) == '{';
    ev_buffer_free(&scanner.room);
    return lines;
}

bool ev_table_is_json_lines(ev_bytes bytes) {
    ev_text text = {.start = bytes.data, .end = (const char *)bytes.data + bytes.size};
    return ev_text_is_json_lines(&text);
}

static bool fail_shape(ev_error *error) {
    ev_error_hint(error, "send [{\"x\": 1, \"y\": \"a\"}, ...], {\"rows\": [...]} or an object on "
                         "each line (format=jsonl, if only one); in pandas, orient='records'");
    return false;
}

/* Rows usually repeat their keys in order, so the one after the last is tried first. */
static bool find_column(reader *in, ev_cell key, size_t *column, ev_error *error) {
    ev_names *names = &in->records.rows.names;
    if (*column < names->count && ev_cell_is(key, names->items[*column])) {
        return true;
    }
    int32_t found = ev_names_find(names, key);
    *column = found == EV_NO_NAME ? names->count : (size_t)found;
    if (*column == EV_MOST_COLUMNS) {
        return EV_FAIL(error, EV_ERR_TOO_LARGE, "the JSON rows have more than %d different keys",
                       EV_MOST_COLUMNS);
    }
    return found != EV_NO_NAME || ev_names_add(names, key, error);
}

static bool read_value(reader *in, size_t column, size_t depth, ev_error *error) {
    const char *name = in->records.rows.names.items[column];
    size_t row = in->records.count + 1;
    char first = ev_json_peek(&in->scanner);
    bool nested = first == '[' || first == '{';
    if (ev_records_has(&in->records, column)) {
        ev_error_set(error, EV_ERR_MALFORMED, "row %zu has a duplicate key, \"%s\"", row, name);
    } else if (nested && (!in->options->wanted || ev_is_wanted(in->options, ev_cell_of(name)))) {
        ev_error_set(error, EV_ERR_BAD_TABLE, "row %zu of column \"%s\" is a list or an object",
                     row, name);
        ev_error_hint(error, "a cell is a number, a string, a boolean or null; flatten the rows "
                             "first, as pandas.json_normalize does");
    } else {
        ev_cell cell = {.text = ""};
        return (nested ? ev_json_skip(&in->scanner, depth, error)
                       : ev_json_take_cell(&in->scanner, &cell, error)) &&
               ev_records_put(&in->records, column, cell, error);
    }
    ev_error_column(error, name);
    return false;
}

static bool read_row(reader *in, size_t depth, ev_error *error) {
    ev_json_scanner *scanner = &in->scanner;
    size_t row = in->records.count + 1;
    bool ok = ev_json_take(scanner, '{');
    if (!ok && ev_json_skip(scanner, depth, error)) {
        ev_error_set(error, EV_ERR_BAD_TABLE, "row %zu is not a JSON object", row);
        (void)fail_shape(error);
    }
    size_t column = 0;
    for (bool more = ok && !ev_json_take(scanner, '}'); ok && more; column++) {
        ev_cell key;
        ok = ev_json_take_key(scanner, &key, error) && find_column(in, key, &column, error) &&
             read_value(in, column, depth + 1, error) &&
             ev_json_take_separator(scanner, '}', &more, error);
    }
    if (!ok) {
        error->row = (int64_t)row;
    }
    return ok && ev_records_end_row(&in->records, error);
}

/* After the opening bracket. */
static bool read_list(reader *in, size_t depth, ev_error *error) {
    bool ok = true;
    for (bool more = !ev_json_take(&in->scanner, ']'); ok && more;) {
        ok = read_row(in, depth, error) && ev_json_take_separator(&in->scanner, ']', &more, error);
    }
    return ok;
}

/* Options beside the rows are taken from a plain body, but not from a file, gzip or UTF-16. */
static bool skip_member(reader *in, ev_cell key, bool *warned, ev_error *error) {
    if (!*warned && ev_json_peek(&in->scanner) != 'n') {
        *warned = true;
        if (!ev_warn(in->options->warnings, error, "ignored_members", NULL,
                     "only the rows of this JSON were read; \"%.*s\" had no effect",
                     EV_EXCERPT(key))) {
            return false;
        }
    }
    return ev_json_skip(&in->scanner, 1, error);
}

/* After the opening brace. */
static bool read_members(reader *in, ev_error *error) {
    ev_json_scanner *scanner = &in->scanner;
    bool found = false;
    bool warned = false;
    bool ok = true;
    for (bool more = !ev_json_take(scanner, '}'); ok && more;) {
        ev_cell key;
        if (!ev_json_take_key(scanner, &key, error)) {
            return false;
        }
        if (ev_cell_is(key, "rows") && ev_json_take(scanner, '[')) {
            ok = found ? EV_FAIL(error, EV_ERR_MALFORMED, "the JSON has a duplicate key, \"rows\"")
                       : read_list(in, 2, error);
            found = true;
        } else {
            ok = skip_member(in, key, &warned, error);
        }
        ok = ok && ev_json_take_separator(scanner, '}', &more, error);
    }
    if (ok && !found) {
        ev_error_set(error, EV_ERR_BAD_TABLE, "the JSON has no list of rows");
        ev_error_field(error, "rows");
        return fail_shape(error);
    }
    return ok;
}

static bool read_document(reader *in, ev_error *error) {
    ev_json_scanner *scanner = &in->scanner;
    bool ok = false;
    if (ev_json_take(scanner, '[')) {
        ok = read_list(in, 1, error);
    } else {
        ok = ev_json_take(scanner, '{')
                 ? read_members(in, error)
                 : ev_json_fail_expecting(scanner, "a list of rows", error) || fail_shape(error);
    }
    return ok && (!ev_json_peek(scanner) || ev_json_fail_expecting(scanner, "to end", error));
}

static bool read_lines(reader *in, ev_error *error) {
    bool ok = true;
    while (ok && ev_json_peek(&in->scanner)) {
        ok = read_row(in, 0, error);
    }
    return ok;
}

static ev_table *read_with(bool (*parse)(reader *in, ev_error *error), const ev_text *text,
                           const ev_read_options *options, ev_error *error) {
    reader in = {.scanner = {.text = text, .at = text->start},
                 .options = options,
                 .records = ev_records_open((size_t)(text->end - text->start), options)};
    in.records.rows.sparse = true;
    ev_table *table = parse(&in, error) ? ev_records_to_table(&in.records, options, error) : NULL;
    ev_records_close(&in.records);
    ev_buffer_free(&in.scanner.room);
    return table;
}

ev_table *ev_read_json_rows(const ev_text *text, const ev_read_options *options, ev_error *error) {
    return read_with(read_document, text, options, error);
}

ev_table *ev_read_json_lines(const ev_text *text, const ev_read_options *options, ev_error *error) {
    return read_with(read_lines, text, options, error);
}
