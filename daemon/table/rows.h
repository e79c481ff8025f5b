/* What every format comes down to: named columns, and rows of cells. */
#ifndef EVOLVD_TABLE_ROWS_H
#define EVOLVD_TABLE_ROWS_H

#include "evolvd/table.h"
#include "names.h"
#include "text.h"

enum { EV_MOST_COLUMNS = 100000 };

#define EV_LINE_BREAKS_HINT \
    "curl -d removes line breaks: send the file with --data-binary @FILE or -F data=@FILE"

/* Neighbouring rows that can be read without the others. */
typedef struct ev_piece {
    const char *text; /* where delimited rows start */
    size_t first_row;
    size_t rows;
} ev_piece;

/* A piece's cells. */
typedef struct ev_split {
    ev_cell *cells; /* rows x names */
    size_t rows;    /* after an error, those before it */
} ev_split;

typedef struct ev_rows {
    ev_names names;
    ev_notation notation;
    size_t count;
    ev_piece *pieces;
    size_t piece_count;
    bool sparse; /* a column may be left out, when all its cells are missing */
    bool mapped; /* the pieces' text lies in a mapped file */
    const void *source;
    /* Several threads call it at once. */
    bool (*read)(const void *source, const ev_piece *piece, ev_split *split, ev_error *error);
} ev_rows;

/* The caller has made room for it. */
static inline void ev_rows_add_piece(ev_rows *rows, const char *text, size_t count) {
    if (count > 0) {
        rows->pieces[rows->piece_count++] = (ev_piece){text, rows->count, count};
        rows->count += count;
    }
}

/* By default, a piece's cells fit a core's cache. */
static inline size_t ev_piece_bytes(const ev_read_options *options) {
    return options->piece_bytes > 0 ? options->piece_bytes : (size_t)128 * 1024;
}

void ev_rows_free(ev_rows *rows);

/* Reads the rows into typed columns. An error about one cell has its `row` set. */
ev_table *ev_rows_to_table(const ev_rows *rows, const ev_read_options *options, ev_error *error);

/* The other formats are in formats/formats.h. */
ev_table *ev_read_delimited(const ev_text *text, const ev_read_options *options, ev_error *error);

/* Adds a fact to the report of how the table is written, if one is wanted and `value` is not NULL.
 */
bool ev_report_dialect(const ev_read_options *options, const char *name, const char *value,
                       ev_error *error);

static inline const char *ev_override_text(const ev_read_options *options, const char *name) {
    return json_string_value(json_object_get(options->overrides, name));
}

#endif
