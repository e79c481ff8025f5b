/* Delimited text as rows: settles the dialect, names the columns, and checks each record's shape.
 */
#include "evolvd/json.h"
#include "guess.h"
#include "pieces.h"

#include <stdlib.h>
#include <string.h>

typedef struct reader {
    const ev_text *text;
    const ev_read_options *options;
    ev_rows rows;
    ev_scanner first; /* at the first record, and once the header is read, at the first row */
    ev_scanner scanner;
    size_t width;
    ev_cell *cells; /* one record, while guessing */
} reader;

static const char *delimiter_name(char delimiter) {
    switch (delimiter) {
    case ',':
        return "commas";
    case ';':
        return "semicolons";
    case '\t':
        return "tabs";
    case '|':
        return "pipes";
    default:
        return "the given delimiter";
    }
}

static size_t current_line(const reader *in) {
    return ev_text_line(in->text, in->scanner.record);
}

static void name_column(const reader *in, size_t index, ev_error *error) {
    if (index < in->rows.names.count) {
        ev_error_column(error, in->rows.names.items[index]);
    }
}

static void report_flaw(const reader *in, const ev_cell *cells, size_t count, ev_error *error) {
    ev_text_report_flaw(in->text, error);
    for (size_t i = 0; cells && i < ev_min_size(count, in->width); i++) {
        if (in->text->flaw < cells[i].text + cells[i].size) {
            name_column(in, i, error);
            return;
        }
    }
}

static void report_quote(const reader *in, ev_scan_result result, size_t index, ev_error *error) {
    ev_error_set(error, EV_ERR_BAD_TABLE, "cell %zu of line %zu %s", index + 1, current_line(in),
                 result == EV_SCAN_UNCLOSED_QUOTE ? "opens a quote that is never closed"
                                                  : "has an unclosed quote, or text after one");
    ev_error_hint(error,
                  "write a quote inside a quoted cell as two quotes; if cells are not separated "
                  "by %s, set delimiter",
                  delimiter_name(in->scanner.delimiter));
    name_column(in, index, error);
}

static void report_ragged(const reader *in, size_t count, ev_error *error) {
    ev_error_set(error, EV_ERR_BAD_TABLE, "line %zu has %zu cell%s, but the table starts with %zu",
                 current_line(in), count, count == 1 ? "" : "s", in->width);
    ev_error_hint(error,
                  "cells were split at %s: quote those that hold one, or set delimiter; remove "
                  "any titles, comments and totals",
                  delimiter_name(in->scanner.delimiter));
    name_column(in, count, error);
}

/* Reads a record; `*count` is 0 at the end. */
static bool scan(reader *in, ev_cell *cells, size_t *count, ev_error *error) {
    ev_scan_result result = ev_scan_record(&in->scanner, cells, in->width, count);
    bool whole = result == EV_SCAN_RECORD || result == EV_SCAN_END;
    if (in->text->flaw && (!whole || in->text->flaw < in->scanner.at)) {
        report_flaw(in, cells, *count, error);
        return false;
    }
    if (!whole) {
        report_quote(in, result, *count, error);
    }
    return whole;
}

static bool read_row(reader *in, ev_cell *cells, ev_error *error) {
    size_t count = 0;
    if (!scan(in, cells, &count, error)) {
        return false;
    }
    if (count != in->width) {
        report_ragged(in, count, error);
    }
    return count == in->width;
}

static bool read_piece(const void *source, const ev_piece *piece, ev_split *split,
                       ev_error *error) {
    reader in = *(const reader *)source;
    in.scanner = in.first;
    in.scanner.at = piece->text;
    for (split->rows = 0; split->rows < piece->rows; split->rows++) {
        if (!read_row(&in, split->cells + split->rows * in.width, error)) {
            error->row = (int64_t)(piece->first_row + split->rows) + 1;
            return false;
        }
    }
    return true;
}

static void choose_delimiter(reader *in) {
    ev_scanner *first = &in->first;
    *first = (ev_scanner){.at = in->text->start, .end = in->text->end};
    /* Excel's way to name the delimiter is a first line such as "sep=;". */
    if (first->end - first->at > 5 && memcmp(first->at, "sep=", 4) == 0 &&
        strchr(",;|\t", first->at[4]) && first->at[4] &&
        (first->at[5] == '\r' || first->at[5] == '\n')) {
        first->delimiter = first->at[4];
        first->at += 5;
    }
    const char *given = ev_override_text(in->options, "delimiter");
    if (given) {
        first->delimiter = given[0];
    } else if (!first->delimiter) {
        first->delimiter = ev_guess_delimiter(*first);
    }
}

static bool measure_width(reader *in, ev_error *error) {
    size_t width = 0;
    in->scanner = in->first;
    if (!scan(in, NULL, &width, error)) {
        return false;
    }
    if (width == 0) {
        return EV_FAIL(error, EV_ERR_BAD_TABLE, "the table is empty");
    }
    if (in->scanner.at == in->scanner.end &&
        !json_is_false(json_object_get(in->options->overrides, "header"))) {
        ev_error_set(error, EV_ERR_BAD_TABLE,
                     "the table has no rows: it is one line, with no line break");
        ev_error_hint(error, "curl -d removes line breaks: send the file with --data-binary @FILE "
                             "or -F data=@FILE");
        return false;
    }
    if (width > EV_MOST_COLUMNS) {
        return EV_FAIL(error, EV_ERR_TOO_LARGE, "the table has %zu columns; the limit is %d", width,
                       EV_MOST_COLUMNS);
    }
    in->width = width;
    in->cells = EV_NEW(ev_cell, width, error);
    return in->cells != NULL;
}

static bool choose_notation(reader *in, ev_error *error) {
    ev_notation *notation = &in->rows.notation;
    notation->missing = json_object_get(in->options->overrides, "missing");
    const char *given = ev_override_text(in->options, "decimal");
    if (given) {
        notation->decimal = given[0];
        return true;
    }
    ev_cell doubt = {0};
    notation->decimal = ev_guess_decimal(in->first, in->cells, in->width, &doubt);
    const char *mark = notation->decimal == ',' ? "comma" : "point";
    return !doubt.text ||
           ev_warn(in->options->warnings, error, "decimal_guessed", NULL,
                   "the %s in \"%.*s\" was read as a decimal mark; set decimal=%s to confirm that, "
                   "or remove it if it groups thousands",
                   mark, EV_EXCERPT(doubt), mark);
}

static bool names_a_wanted_column(const reader *in) {
    const ev_read_options *options = in->options;
    for (size_t i = 0; options->wanted && i < options->wanted_count; i++) {
        bool found = false;
        for (size_t cell = 0; !found && cell < in->width; cell++) {
            found = ev_cell_is(in->cells[cell], options->wanted[i].field->name);
        }
        if (found) {
            return true;
        }
    }
    return false;
}

/* As a model does that was trained on a table with no header. */
static bool wants_unnamed_columns(const reader *in) {
    static const char prefix[] = "column_";
    const ev_read_options *options = in->options;
    for (size_t i = 0; options->wanted && i < options->wanted_count; i++) {
        if (strncmp(options->wanted[i].field->name, prefix, strlen(prefix)) != 0) {
            return false;
        }
    }
    return options->wanted != NULL;
}

/* Leaves the first record in the reader's cells. */
static bool choose_header(reader *in, bool *present, ev_error *error) {
    const json_t *given = json_object_get(in->options->overrides, "header");
    ev_header_guess guess = json_is_true(given) ? EV_HEADER_PRESENT : EV_HEADER_ABSENT;
    size_t count = 0;
    in->scanner = in->first;
    if ((!given &&
         !ev_guess_header(in->first, in->cells, in->width, &in->rows.notation, &guess, error)) ||
        !scan(in, in->cells, &count, error)) {
        return false;
    }
    if (!given && guess != EV_HEADER_PRESENT && names_a_wanted_column(in)) {
        guess = EV_HEADER_PRESENT;
    } else if (guess == EV_HEADER_LIKELY && wants_unnamed_columns(in)) {
        guess = EV_HEADER_ABSENT;
    }
    *present = guess != EV_HEADER_ABSENT;
    return given || guess == EV_HEADER_PRESENT ||
           ev_warn(in->options->warnings, error, "header_guessed", NULL, "%s",
                   *present
                       ? "the first line was read as column names, though some are numbers; "
                         "set header=false if it is a row"
                       : "the first line was read as a row, and the columns are named "
                         "column_1, column_2 and so on; set header=true if it has their names");
}

/* An empty name becomes column_N, and a repeated one NAME_N, where N is the column's position. A
 * new name never takes one that is `written` elsewhere in the header. */
static bool add_name(reader *in, const ev_names *written, size_t index, ev_error *error) {
    ev_names *names = &in->rows.names;
    const char *given = index < written->count ? written->items[index] : "";
    if (given[0] && ev_names_find(names, ev_cell_of(given)) == EV_NO_NAME) {
        return ev_names_add(names, ev_cell_of(given), error);
    }
    ev_buffer name = {0};
    ev_buffer_printf(&name, "%s_%zu", given[0] ? given : "column", index + 1);
    while (!name.failed && (ev_names_find(written, ev_cell_of(name.data)) != EV_NO_NAME ||
                            ev_names_find(names, ev_cell_of(name.data)) != EV_NO_NAME)) {
        ev_buffer_append(&name, "_", 1);
    }
    bool ok = ev_buffer_check(&name, error) && ev_names_add(names, ev_cell_of(name.data), error) &&
              (written->count == 0 ||
               ev_warn(in->options->warnings, error, "column_renamed", name.data,
                       "column %zu has %s, so it is called \"%s\"", index + 1,
                       given[0] ? "the name of an earlier one" : "no name", name.data));
    ev_buffer_free(&name);
    return ok;
}

static bool name_columns(reader *in, ev_error *error) {
    bool header = false;
    bool ok = choose_header(in, &header, error);
    ev_names written = {0};
    for (size_t i = 0; ok && header && i < in->width; i++) {
        ev_buffer name = {0};
        ev_cell_append(ev_cell_trimmed(in->cells[i]), &name);
        ok = ev_buffer_check(&name, error) && ev_names_add(&written, ev_cell_of(name.data), error);
        ev_buffer_free(&name);
    }
    for (size_t i = 0; ok && i < in->width; i++) {
        ok = add_name(in, &written, i, error);
    }
    ev_names_free(&written);
    if (header) {
        in->first = in->scanner;
    }
    return ok;
}

static bool warn_of_one_column(const reader *in, ev_error *error) {
    return in->width > 1 || in->options->wanted || ev_override_text(in->options, "delimiter") ||
           ev_warn(in->options->warnings, error, "one_column", NULL,
                   "the table has one column; if its cells are separated by something other than "
                   "commas, semicolons, tabs or pipes, set delimiter, as in delimiter=space");
}

ev_table *ev_read_delimited(const ev_text *text, const ev_read_options *options, ev_error *error) {
    reader in = {.text = text, .options = options, .rows = {.source = &in, .read = read_piece}};
    ev_table *table = NULL;
    in.rows.mapped = options->mapped && !text->owned.data;
    choose_delimiter(&in);
    if (measure_width(&in, error) && choose_notation(&in, error) && name_columns(&in, error) &&
        warn_of_one_column(&in, error) &&
        ev_cut_pieces(in.first, ev_piece_bytes(options), &in.rows, error)) {
        table = ev_rows_to_table(&in.rows, options, error);
    }
    ev_rows_free(&in.rows);
    free(in.cells);
    return table;
}
