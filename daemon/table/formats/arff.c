/* Weka's ARFF: a header that declares each attribute, and then rows, dense or sparse. */
#include "evolvd/json.h"
#include "formats.h"
#include "lines.h"
#include "moment.h"
#include "records.h"

#include <stdlib.h>
#include <string.h>

typedef struct attribute {
    bool numeric;
    ev_names values; /* if it is nominal */
    char *pattern;   /* if it is a date that is not in ISO 8601 */
} attribute;

typedef struct reader {
    ev_lines lines;
    ev_records records;
    ev_buffer attributes;
    size_t width;
    size_t row; /* from 1; 0 in the header */
    ev_buffer unquoted, rewritten;
    bool declares_missing_word;
} reader;

typedef struct token {
    ev_cell cell; /* lasts until the next token */
    bool quoted;
} token;

static const char weight_column[] = "instance_weight";

#define FAIL(in, error, ...) EV_FAIL_LINE(&(in)->lines, (in)->row, error, __VA_ARGS__)

static attribute *attribute_at(const reader *in, size_t index) {
    return (attribute *)(void *)in->attributes.data + index;
}

static bool at_line_end(const reader *in) {
    return in->lines.rest.size == 0 || in->lines.rest.text[0] == '%';
}

bool ev_text_is_arff(const ev_text *text) {
    ev_lines lines = ev_lines_of(text, '%');
    return ev_lines_next(&lines) &&
           ev_cell_is_any_case(ev_lines_take_until(&lines, " \t"), "@relation");
}

static char unescaped(char letter) {
    static const char letters[] = "nrt";
    const char *found = strchr(letters, letter);
    return (char)(found ? "\n\r\t"[found - letters] : letter);
}

static bool take_token(reader *in, const char *stops, token *taken, ev_error *error) {
    ev_cell rest = in->lines.rest;
    taken->quoted = rest.size > 0 && (rest.text[0] == '\'' || rest.text[0] == '"');
    if (!taken->quoted) {
        taken->cell = ev_lines_take_until(&in->lines, stops);
        return true;
    }
    in->unquoted.size = 0;
    ev_buffer_append(&in->unquoted, "", 0);
    size_t at = 1;
    for (; at < rest.size && rest.text[at] != rest.text[0]; at++) {
        char byte = rest.text[at];
        if (byte == '\\' && at + 1 < rest.size) {
            byte = unescaped(rest.text[++at]);
        }
        EV_BUFFER_PUT(&in->unquoted, byte);
    }
    if (at == rest.size) {
        return FAIL(in, error, "opens a quote that is never closed");
    }
    ev_lines_skip(&in->lines, at + 1);
    taken->cell = (ev_cell){.text = in->unquoted.data, .size = in->unquoted.size};
    return ev_buffer_check(&in->unquoted, error);
}

/* After the opening brace. */
static bool read_values(reader *in, attribute *nominal, ev_error *error) {
    static const ev_notation usual = {0};
    while (!ev_lines_take_mark(&in->lines, '}')) {
        token value;
        if (in->lines.rest.size == 0 && !ev_lines_next(&in->lines)) {
            return FAIL(in, error, "has a list of values that is never closed");
        }
        if (ev_lines_take_mark(&in->lines, ',') || in->lines.rest.text[0] == '}') {
            continue;
        }
        if (!take_token(in, ",}", &value, error) ||
            !ev_names_add(&nominal->values, value.cell, error)) {
            return false;
        }
        in->declares_missing_word =
            in->declares_missing_word || ev_cell_is_missing_category(value.cell, &usual);
    }
    return true;
}

/* `*type` stays NULL for a time of day, which is left as it is written. */
static bool read_pattern(reader *in, attribute *date, const char **type, ev_error *error) {
    token pattern;
    if (!take_token(in, "%", &pattern, error)) {
        return false;
    }
    if (pattern.cell.size > 0 && !memchr(pattern.cell.text, 'y', pattern.cell.size)) {
        return true;
    }
    *type = "date";
    date->pattern = pattern.cell.size > 0 ? strndup(pattern.cell.text, pattern.cell.size) : NULL;
    return date->pattern || pattern.cell.size == 0 || EV_OUT_OF_MEMORY(error);
}

static bool read_type(reader *in, attribute *declared, const char **type, ev_error *error) {
    if (ev_lines_take_mark(&in->lines, '{')) {
        *type = "category";
        return read_values(in, declared, error);
    }
    ev_cell word = ev_lines_take_until(&in->lines, " \t[(%");
    declared->numeric = ev_cell_is_any_case(word, "numeric") || ev_cell_is_any_case(word, "real") ||
                        ev_cell_is_any_case(word, "integer");
    if (declared->numeric || ev_cell_is_any_case(word, "string")) {
        *type = declared->numeric ? "number" : "category";
        return true;
    }
    if (ev_cell_is_any_case(word, "date")) {
        return read_pattern(in, declared, type, error);
    }
    return FAIL(in, error,
                "declares the type \"%.*s\"; evolvd reads numeric, real, integer, string, date and "
                "a list of values",
                EV_EXCERPT(word));
}

static bool read_attribute(reader *in, ev_error *error) {
    ev_names *names = &in->records.rows.names;
    token name;
    if (in->width + 1 >= EV_MOST_COLUMNS) {
        return EV_FAIL(error, EV_ERR_TOO_LARGE, "the table has too many columns; the limit is %d",
                       EV_MOST_COLUMNS);
    }
    if (!take_token(in, " \t{", &name, error)) {
        return false;
    }
    if (name.cell.size == 0 || ev_names_find(names, name.cell) != EV_NO_NAME) {
        return FAIL(in, error, "declares an attribute whose name, \"%.*s\", is empty or taken",
                    EV_EXCERPT(name.cell));
    }
    const attribute blank = {0};
    EV_BUFFER_PUT(&in->attributes, blank);
    if (!ev_buffer_check(&in->attributes, error) || !ev_names_add(names, name.cell, error)) {
        return false;
    }
    const char *type = NULL;
    const char *kept = names->items[in->width++];
    return read_type(in, attribute_at(in, in->width - 1), &type, error) &&
           (!type || ev_records_declare(&in->records, kept, type, error));
}

static bool read_header(reader *in, ev_error *error) {
    while (ev_lines_next(&in->lines)) {
        ev_cell word = ev_lines_take_until(&in->lines, " \t%'\"");
        if (ev_cell_is_any_case(word, "@data")) {
            return (in->width > 0 || FAIL(in, error, "has @data before any @attribute")) &&
                   (at_line_end(in) || FAIL(in, error, "has more after @data"));
        }
        if (!ev_cell_is_any_case(word, "@attribute") && !ev_cell_is_any_case(word, "@relation")) {
            return FAIL(in, error, "starts with \"%.*s\", where ARFF has @attribute or @data",
                        EV_EXCERPT(word));
        }
        if (ev_cell_is_any_case(word, "@attribute") && !read_attribute(in, error)) {
            return false;
        }
    }
    ev_error_set(error, EV_ERR_BAD_TABLE, "the ARFF file has no line that says @data");
    ev_error_hint(error, EV_LINE_BREAKS_HINT);
    return false;
}

static bool put_value(reader *in, size_t column, token value, ev_error *error) {
    const attribute *declared = attribute_at(in, column);
    const char *name = in->records.rows.names.items[column];
    ev_cell cell = value.cell;
    int64_t moment = 0;
    if (cell.size == 0 || (!value.quoted && ev_cell_is(cell, "?"))) {
        cell.size = 0;
    } else if (declared->values.count > 0 && ev_names_find(&declared->values, cell) == EV_NO_NAME) {
        (void)FAIL(in, error, "has \"%.*s\", which is not among the declared values of \"%s\"",
                   EV_EXCERPT(cell), name);
        ev_error_column(error, name);
        return false;
    } else if (declared->pattern && !ev_parse_moment(cell, declared->pattern, &moment)) {
        (void)FAIL(in, error, "has \"%.*s\", which is not a date of the form %.60s",
                   EV_EXCERPT(cell), declared->pattern);
        ev_error_column(error, name);
        return false;
    } else if (declared->pattern) {
        in->rewritten.size = 0;
        ev_write_moment(&in->rewritten, moment, false);
        cell = (ev_cell){.text = in->rewritten.data, .size = in->rewritten.size};
    }
    cell.literal = declared->numeric;
    return ev_buffer_check(&in->rewritten, error) &&
           ev_records_put(&in->records, column, cell, error);
}

/* Weka also takes blanks between values, and people also leave blanks in values unquoted. */
static bool read_dense(reader *in, ev_error *error) {
    bool commas = in->width == 1 || memchr(in->lines.rest.text, ',', in->lines.rest.size);
    bool promised = false; /* by a comma */
    for (size_t column = 0; column < in->width; column++) {
        token value;
        if (at_line_end(in) && !promised) {
            return FAIL(in, error, "has %zu value%s, but %zu attributes are declared", column,
                        column == 1 ? "" : "s", in->width);
        }
        const char *stops = column + 1 < in->width ? "," : ",%{";
        if (!take_token(in, commas ? stops : " \t%", &value, error) ||
            !put_value(in, column, value, error)) {
            return false;
        }
        promised = column + 1 < in->width && ev_lines_take_mark(&in->lines, ',');
    }
    return true;
}

/* After the opening brace. */
static bool read_sparse(reader *in, ev_error *error) {
    while (!ev_lines_take_mark(&in->lines, '}')) {
        ev_cell index = ev_lines_take_until(&in->lines, " \t,}");
        size_t column = 0;
        token value;
        if (!ev_parse_index(index, &column) || column >= in->width) {
            return FAIL(in, error, "has \"%.*s\" where an index from 0 to %zu, or }, should be",
                        EV_EXCERPT(index), in->width - 1);
        }
        if (ev_records_has(&in->records, column)) {
            return FAIL(in, error, "has index %zu twice", column);
        }
        if (!take_token(in, ",}", &value, error) || !put_value(in, column, value, error)) {
            return false;
        }
        (void)ev_lines_take_mark(&in->lines, ',');
    }
    return true;
}

static bool read_row(reader *in, ev_error *error) {
    in->row++;
    if (!(ev_lines_take_mark(&in->lines, '{') ? read_sparse(in, error) : read_dense(in, error))) {
        return false;
    }
    (void)ev_lines_take_mark(&in->lines, ',');
    if (ev_lines_take_mark(&in->lines, '{')) {
        ev_cell weight = ev_lines_take_until(&in->lines, "}");
        weight.literal = true;
        if (!ev_lines_take_mark(&in->lines, '}')) {
            return FAIL(in, error, "has a weight that is never closed");
        }
        if (!ev_records_put(&in->records, in->width, weight, error)) {
            return false;
        }
    }
    return (at_line_end(in) ||
            FAIL(in, error, "has more values than the %zu declared attributes", in->width)) &&
           ev_records_end_row(&in->records, error);
}

static bool add_weights(reader *in, json_t *warnings, ev_error *error) {
    ev_records *records = &in->records;
    if (ev_names_find(&records->rows.names, ev_cell_of(weight_column)) != EV_NO_NAME) {
        return EV_FAIL(error, EV_ERR_BAD_TABLE,
                       "the rows have weights in braces, and also an attribute \"%s\"",
                       weight_column);
    }
    records->absent[in->width] = ev_cell_of("1");
    return ev_names_add(&records->rows.names, ev_cell_of(weight_column), error) &&
           ev_records_declare(records, weight_column, "number", error) &&
           ev_warn(warnings, error, "instance_weights", weight_column,
                   "the rows' weights are in the column \"%s\"; train with weight=%s, or it will "
                   "be an input",
                   weight_column, weight_column);
}

/* What a sparse row leaves out is number 0 of its attribute: zero, or the first declared value. */
static bool settle_absent_cells(reader *in, json_t *warnings, ev_error *error) {
    ev_cell *absent = in->records.absent = EV_NEW(ev_cell, in->width + 1, error);
    for (size_t i = 0; absent && i < in->width; i++) {
        const attribute *declared = attribute_at(in, i);
        const char *unlisted = declared->numeric ? "0" : "";
        absent[i] = ev_cell_of(declared->values.count > 0 ? declared->values.items[0] : unlisted);
    }
    return absent &&
           (ev_records_width(&in->records) <= in->width || add_weights(in, warnings, error));
}

ev_table *ev_read_arff(const ev_text *text, const ev_read_options *options, ev_error *error) {
    reader in = {.lines = ev_lines_of(text, '%'),
                 .records = ev_records_open((size_t)(text->end - text->start), options)};
    json_t *no_spellings = ev_json_checked(json_array(), error);
    bool ok = no_spellings && read_header(&in, error);
    while (ok && ev_lines_next(&in.lines)) {
        ok = read_row(&in, error);
    }
    /* A declared value such as NA is a category. */
    if (in.declares_missing_word && !in.records.rows.notation.missing) {
        in.records.rows.notation.missing = no_spellings;
    }
    ev_table *table = ok && settle_absent_cells(&in, options->warnings, error)
                          ? ev_records_to_table(&in.records, options, error)
                          : NULL;
    for (size_t i = 0; i < in.width; i++) {
        ev_names_free(&attribute_at(&in, i)->values);
        free(attribute_at(&in, i)->pattern);
    }
    json_decref(no_spellings);
    ev_buffer_free(&in.attributes);
    ev_buffer_free(&in.unquoted);
    ev_buffer_free(&in.rewritten);
    ev_records_close(&in.records);
    return table;
}
