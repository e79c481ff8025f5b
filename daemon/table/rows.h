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
    /* Fills a cell for each name, unless it is past the last row. `row` counts up from 0, and may
     * start again. The cells' text must last while the next batch is read. */
    bool (*read)(void *source, size_t row, ev_cell *cells, bool *found, ev_error *error);
} ev_rows;

/* Rows are read in batches whose cells fit a core's cache. */
static inline size_t ev_batch_rows(const ev_rows *rows) {
    enum { BATCH_CELLS = 32 * 1024 };
    return 1 + ev_min_size(rows->most_rows, BATCH_CELLS / (rows->names.count + 1));
}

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
