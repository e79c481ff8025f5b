/* JSON rows as rows of cells. Numbers are spelled out, so that both formats share one reader. */
#include "rows.h"

#include "evolvd/json.h"

#include <stdlib.h>
#include <string.h>

/* Jansson's tree takes up to 80 times the text, and sparse rows still fill every cell. */
enum { MOST_MEBIBYTES = 16, MOST_CELLS = 50 * 1000 * 1000 };

typedef struct reader {
    json_t *array;
    ev_rows rows;
} reader;

static ev_cell content(const char *start, const char *end) {
    return ev_cell_trimmed((ev_cell){.text = start, .size = (size_t)(end - start)});
}

bool ev_text_is_json(const ev_text *text) {
    ev_cell all = content(text->start, text->end);
    if (all.size == 0 || (all.text[0] != '{' && all.text[0] != '[')) {
        return false;
    }
    /* A header may start with a name such as [id]. */
    ev_cell rest = content(all.text + 1, text->end);
    return all.text[0] == '{' || rest.size == 0 || rest.text[0] == '{' || rest.text[0] == '[' ||
           rest.text[0] == ']';
}

static bool read_row(const reader *in, size_t row, ev_cell *cells, ev_spelling *spellings,
                     ev_error *error) {
    const json_t *object = json_array_get(in->array, row);
    for (size_t i = 0; i < in->rows.names.count; i++) {
        const char *name = in->rows.names.items[i];
        const json_t *value = json_object_get(object, name);
        if (json_is_array(value) || json_is_object(value)) {
            ev_error_set(error, EV_ERR_BAD_TABLE, "row %zu of column \"%s\" is a list or an object",
                         row + 1, name);
            ev_error_hint(error, "a cell is a number, a string, a boolean or null");
            ev_error_column(error, name);
            error->row = (int64_t)row + 1;
            return false;
        }
        cells[i] = ev_cell_from_json(value, &spellings[i]);
    }
    return true;
}

static bool read_piece(const void *source, const ev_piece *piece, ev_split *split,
                       ev_error *error) {
    const reader *in = source;
    for (split->rows = 0; split->rows < piece->rows; split->rows++) {
        size_t at = split->rows * in->rows.names.count;
        if (!read_row(in, piece->first_row + split->rows, split->cells + at, split->spellings + at,
                      error)) {
            return false;
        }
    }
    return true;
}

static bool cut_pieces(reader *in, size_t piece_bytes, ev_error *error) {
    size_t count = json_array_size(in->array);
    size_t each = piece_bytes / sizeof(ev_spelling) / (in->rows.names.count + 1) + 1;
    in->rows.pieces = EV_NEW(ev_piece, count / each + 1, error);
    while (in->rows.pieces && in->rows.count < count) {
        ev_rows_add_piece(&in->rows, NULL, ev_min_size(each, count - in->rows.count));
    }
    return in->rows.pieces != NULL;
}

static bool fail_shape(ev_error *error) {
    ev_error_hint(error, "send one document, as in {\"rows\": [{\"x\": 1, \"y\": \"a\"}]}");
    return false;
}

static bool collect_names(reader *in, ev_error *error) {
    if (!json_is_array(in->array)) {
        ev_error_set(error, EV_ERR_BAD_TABLE, "the JSON has no list of rows");
        ev_error_field(error, "rows");
        return fail_shape(error);
    }
    ev_names *names = &in->rows.names;
    size_t count = json_array_size(in->array);
    for (size_t row = 0; row < count; row++) {
        json_t *object = json_array_get(in->array, row);
        if (!json_is_object(object)) {
            ev_error_set(error, EV_ERR_BAD_TABLE, "row %zu is not a JSON object", row + 1);
            error->row = (int64_t)row + 1;
            return fail_shape(error);
        }
        for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
            ev_cell name = ev_cell_of(json_object_iter_key(at));
            if (ev_names_find(names, name) == EV_NO_NAME && !ev_names_add(names, name, error)) {
                return false;
            }
        }
    }
    return (names->count <= EV_MOST_COLUMNS && names->count * count <= MOST_CELLS) ||
           EV_FAIL(error, EV_ERR_TOO_LARGE, "%zu JSON rows with %zu different keys are too many",
                   count, names->count);
}

static json_t *parse(const ev_text *text, ev_error *error) {
    size_t size = (size_t)(text->end - text->start);
    if (size > (size_t)MOST_MEBIBYTES << 20U) {
        ev_error_set(error, EV_ERR_TOO_LARGE, "JSON rows are limited to %d MiB", MOST_MEBIBYTES);
        ev_error_hint(error, "send the table as CSV");
        return NULL;
    }
    if (text->flaw) {
        ev_text_report_flaw(text, error);
        return NULL;
    }
    json_error_t fault;
    json_t *document = json_loadb(text->start, size, JSON_REJECT_DUPLICATES, &fault);
    if (!document) {
        ev_error_set(error, EV_ERR_MALFORMED, "the JSON is malformed at line %d, character %d: %s",
                     fault.line, fault.column, fault.text);
        (void)fail_shape(error);
    }
    return document;
}

/* Options beside the rows are taken from a plain body, but not from a file, gzip or UTF-16. */
static bool warn_of_other_members(json_t *document, json_t *warnings, ev_error *error) {
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach(document, name, value) {
        if (strcmp(name, "rows") != 0 && !json_is_null(value)) {
            return ev_warn(warnings, error, "ignored_members", NULL,
                           "only the rows of this JSON were read; \"%s\" had no effect", name);
        }
    }
    return true;
}

ev_table *ev_read_json_rows(const ev_text *text, const ev_read_options *options, ev_error *error) {
    json_t *document = parse(text, error);
    if (!document) {
        return NULL;
    }
    const char *decimal = ev_override_text(options, "decimal");
    reader in = {.array = json_is_array(document) ? document : json_object_get(document, "rows"),
                 .rows = {.notation = {.decimal = *(decimal ? decimal : "."),
                                       .missing = json_object_get(options->overrides, "missing")},
                          .sparse = true,
                          .spelled = true,
                          .source = &in,
                          .read = read_piece}};
    ev_table *table = NULL;
    if (collect_names(&in, error) && warn_of_other_members(document, options->warnings, error) &&
        cut_pieces(&in, ev_piece_bytes(options), error)) {
        table = ev_rows_to_table(&in.rows, options, error);
    }
    ev_rows_free(&in.rows);
    json_decref(document);
    return table;
}
