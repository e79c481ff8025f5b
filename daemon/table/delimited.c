/* Delimited text as rows: finds them by the dialect, and checks each record's shape. */
#include "evolvd/json.h"
#include "header.h"
#include "pieces.h"

#include <stdlib.h>
#include <string.h>

typedef struct reader {
    const ev_text *text;
    const ev_read_options *options;
    ev_dialect dialect;
    ev_skipped skipped;
    ev_rows rows;
    ev_scanner first; /* at the first record, and once the header is read, at the first row */
    ev_scanner scanner;
    size_t width;
    bool may_lack_last; /* the header ends in a separator, which rows need not */
    ev_cell *cells;     /* the first record */
} reader;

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
                  "by %ss, set delimiter",
                  ev_delimiter_name(in->scanner.delimiter));
    name_column(in, index, error);
}

static void report_ragged(const reader *in, size_t count, ev_error *error) {
    ev_error_set(error, EV_ERR_BAD_TABLE, "line %zu has %zu cell%s, but the table starts with %zu",
                 current_line(in), count, count == 1 ? "" : "s", in->width);
    ev_error_hint(error,
                  "cells were split at %ss: quote those that hold one, or set delimiter; to leave "
                  "out titles, notes or comments, set skip, skip_last or comment",
                  ev_delimiter_name(in->scanner.delimiter));
    if (in->width == 1 && in->scanner.delimiter == ',') {
        ev_error_hint(error, "for one column with commas in it, set delimiter=semicolon; to leave "
                             "out titles, notes or comments, set skip, skip_last or comment");
    }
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
    if (count == in->width) {
        return true;
    }
    /* An empty cell too many may also come from an unquoted delimiter, so only those that most rows
     * have are let pass. */
    size_t extra = count - in->width;
    if (count > in->width && extra <= in->dialect.trailing &&
        extra <= ev_trailing_separators(&in->scanner)) {
        return true;
    }
    if (count + 1 == in->width && in->may_lack_last) {
        cells[count] = ev_cell_of("");
        return true;
    }
    report_ragged(in, count, error);
    return false;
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

/* Leaves the first record in the reader's cells, and the scanner after it. */
static bool read_first_record(reader *in, ev_error *error) {
    size_t width = in->dialect.width;
    if (width > EV_MOST_COLUMNS) {
        return EV_FAIL(error, EV_ERR_TOO_LARGE, "the table has %zu columns; the limit is %d", width,
                       EV_MOST_COLUMNS);
    }
    size_t count = 0;
    in->scanner = in->first;
    in->scanner.skips.comment = 0; /* a header may look like one */
    in->width = width + 1;
    in->cells = EV_NEW(ev_cell, in->width, error);
    if (!in->cells || !scan(in, in->cells, &count, error)) {
        return false;
    }
    in->width = width;
    if (count == 0) {
        return EV_FAIL(error, EV_ERR_BAD_TABLE, "the table is empty");
    }
    if (count > width && in->scanner.delimiter == ' ') { /* a comment mark before the names */
        memmove(in->cells, in->cells + 1, width * sizeof *in->cells);
    } else if (count + 1 == width) { /* no name for the rows' names */
        memmove(in->cells + 1, in->cells, count * sizeof *in->cells);
        in->cells[0] = ev_cell_of("");
    } else if (count < width) {
        return EV_FAIL(error, EV_ERR_DAMAGED, "the dataset does not match its record");
    }
    if (in->scanner.at == in->text->end && in->dialect.skip == 0 &&
        !json_is_false(json_object_get(in->options->overrides, "header"))) {
        ev_error_set(error, EV_ERR_BAD_TABLE,
                     "the table has no rows: it is one line, with no line break");
        ev_error_hint(error, EV_LINE_BREAKS_HINT);
        return false;
    }
    return true;
}

static bool name_columns(reader *in, ev_error *error) {
    ev_dialect *dialect = &in->dialect;
    if (!ev_header_confirm(dialect, in->cells, in->options, error)) {
        return false;
    }
    in->may_lack_last = in->width > 1 && in->cells[in->width - 1].size == 0 && dialect->header;
    for (size_t i = 0; !dialect->header && i < in->width; i++) {
        in->cells[i] = ev_cell_of("");
    }
    return ev_header_name(in->cells, in->width, dialect->notation.first_rules, &in->rows.names,
                          error) &&
           ev_header_check_wanted(in->cells, &in->rows.names, in->options, error);
}

/* Moves `first` to the rows. */
static void find_rows(reader *in) {
    const ev_dialect *dialect = &in->dialect;
    ev_scanner *first = &in->first;
    if (dialect->header) {
        first->at = in->scanner.at;
    }
    for (size_t i = 0; i < dialect->skip_under && ev_skip_record(first) == EV_SCAN_RECORD; i++) {
    }
    if (dialect->header && dialect->header_repeats) {
        const char *start = in->scanner.record;
        /* Pieces are cut at line ends, so only a header of one line can be told everywhere. */
        size_t size = (size_t)(in->scanner.at - start);
        size = ev_find_line_end(start, in->scanner.at) == in->scanner.at ? size : 0;
        first->skips.header = (ev_cell){.text = start, .size = size};
    }
    ev_scanner ahead = *first;
    if (in->options->keep_empty_rows || ev_skip_record(&ahead) == EV_SCAN_END) {
        first->skips.keep_empty_rows = true;
    }
    in->skipped = first->skipped;
}

static bool warn_of_one_column(const reader *in, ev_error *error) {
    return in->width > 1 || in->options->wanted || ev_override_text(in->options, "delimiter") ||
           ev_warn(in->options->warnings, error, "one_column", NULL,
                   "the table has one column; if its cells are separated by something other than "
                   "commas, semicolons, tabs, pipes or spaces, set delimiter, as in delimiter=:");
}

static bool warn_of_joined(const reader *in, ev_error *error) {
    return !in->skipped.joined ||
           ev_warn(in->options->warnings, error, "rows_joined", NULL,
                   "a quote on line %zu makes one cell of several lines that look like rows; if "
                   "they are rows, remove the quote or write it as \"\"\"\"",
                   ev_text_line(in->text, in->skipped.joined));
}

/* With one column, a spreadsheet saves an empty cell as a blank line. */
static bool warn_of_blank_line(const reader *in, ev_error *error) {
    if (in->width > 1 || !in->options->keep_empty_rows) {
        return true;
    }
    ev_scanner rows = in->first;
    for (const char *before = rows.at; ev_skip_record(&rows) == EV_SCAN_RECORD; before = rows.at) {
        const char *next = ev_after_lines(before, rows.end, 1);
        if (ev_find_line_end(next, rows.end) < rows.record) {
            return ev_warn(in->options->warnings, error, "lines_skipped", NULL,
                           "line %zu is blank and was skipped, so later predictions come earlier "
                           "than their lines; write a missing cell as \"\"",
                           ev_text_line(in->text, next));
        }
    }
    return true;
}

static bool open_rows(reader *in, ev_error *error) {
    if (!ev_dialect_settle(in->text, in->options, &in->dialect, &in->first, error) ||
        !read_first_record(in, error) || !name_columns(in, error)) {
        return false;
    }
    in->rows.notation = in->dialect.notation;
    in->rows.notation.commas_separate = in->dialect.delimiter == ',' && in->width > 1;
    find_rows(in);
    return warn_of_one_column(in, error) &&
           ev_cut_pieces(in->first, ev_piece_bytes(in->options), &in->rows, &in->skipped, error) &&
           warn_of_joined(in, error) && warn_of_blank_line(in, error) &&
           ev_dialect_report(&in->dialect, &in->skipped, in->options, error);
}

ev_table *ev_read_delimited(const ev_text *text, const ev_read_options *options, ev_error *error) {
    reader in = {.text = text, .options = options, .rows = {.source = &in, .read = read_piece}};
    in.rows.mapped = options->mapped && !text->owned.data;
    ev_table *table = open_rows(&in, error) ? ev_rows_to_table(&in.rows, options, error) : NULL;
    if (table && !options->wanted && !in.dialect.notation.first_rules &&
        !ev_header_tidy(in.cells, in.dialect.header, table, options->warnings, error)) {
        ev_table_free(table);
        table = NULL;
    }
    ev_rows_free(&in.rows);
    free(in.cells);
    return table;
}
