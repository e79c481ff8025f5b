/* Rows whose cells arrive one by one, in any order, and perhaps not at all.
 *
 * The parsers of JSON, ARFF, LIBSVM and xlsx go through their input once and leave the cells' text
 * here. The builders then type it as they do delimited text, so no format has its own rules. */
#ifndef EVOLVD_TABLE_RECORDS_H
#define EVOLVD_TABLE_RECORDS_H

#include "table/rows.h"

typedef struct ev_records {
    ev_rows rows; /* the parser gives the names, and may set `sparse` and the notation */
    size_t count; /* of finished rows */
    size_t most_cells;
    ev_buffer cells;  /* for each: its column, its size and its text */
    ev_buffer ends;   /* a size_t for each row: where its cells end */
    ev_buffer latest; /* a size_t for each column: the last row, from 1, that mentioned it */
    ev_cell *absent;  /* for each column, the cell that silence means; NULL if that is missing */
    uint32_t *placed; /* where each column that was put stands among the names; NULL if as put */
    json_t *types;    /* as the override has them: those that the file declares */
} ev_records;

/* `size` is that of the input, which bounds the cells that it may stand for. */
ev_records ev_records_open(size_t size, const ev_read_options *options);
void ev_records_close(ev_records *records);

/* Whether the row in hand has a cell for that column yet. */
bool ev_records_has(const ev_records *records, size_t column);

/* Whether any row has. The column is below the width. */
bool ev_records_mention(const ev_records *records, size_t column);

/* Copies a cell that is not escaped. The column is below EV_MOST_COLUMNS. */
bool ev_records_put(ev_records *records, size_t column, ev_cell cell, ev_error *error);
bool ev_records_end_row(ev_records *records, ev_error *error);

/* One past the last column that has a cell. */
size_t ev_records_width(const ev_records *records);

/* Fills in a row's cells, which the records still own. All its columns are below `width`. */
void ev_records_read_row(const ev_records *records, size_t row, size_t width, ev_cell *cells);

bool ev_records_declare(ev_records *records, const char *column, const char *type, ev_error *error);

ev_table *ev_records_to_table(ev_records *records, const ev_read_options *options, ev_error *error);

/* A real number as a literal, in the one spelling that its value has. `room` holds the text. */
ev_cell ev_respell_real(ev_cell written, ev_buffer *room);

#endif
