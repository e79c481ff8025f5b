/* What every format comes down to: named columns, and rows of cells. */
#ifndef EVOLVD_TABLE_ROWS_H
#define EVOLVD_TABLE_ROWS_H

#include "evolvd/table.h"
#include "names.h"
#include "text.h"

enum { EV_MOST_COLUMNS = 100000 };

typedef struct ev_rows {
    ev_names names;
    ev_notation notation;
    size_t most_rows;
    bool sparse; /* a column may be left out, when all its cells are missing */
    void *source;
    /* Points `*cells` at a cell for each name, or at NULL after the last row. `row` counts up from
     * 0, and may start again. */
    bool (*read)(void *source, size_t row, const ev_cell **cells, ev_error *error);
} ev_rows;

/* Reads the rows into typed columns. An error about one cell has its `row` set. */
ev_table *ev_rows_to_table(const ev_rows *rows, const ev_read_options *options, ev_error *error);

/* The formats. */
bool ev_text_is_json(const ev_text *text);
ev_table *ev_read_json_rows(const ev_text *text, const ev_read_options *options, ev_error *error);
ev_table *ev_read_delimited(const ev_text *text, const ev_read_options *options, ev_error *error);

static inline const char *ev_override_text(const ev_read_options *options, const char *name) {
    return json_string_value(json_object_get(options->overrides, name));
}

#endif
