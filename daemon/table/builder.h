/* Fills one column from cells.
 *
 * A column of unknown type starts as numbers. If a cell proves that, or their notation, wrong, the
 * builder changes it and waits for the rows to be read again, so that no text is kept for columns
 * of numbers. */
#ifndef EVOLVD_TABLE_BUILDER_H
#define EVOLVD_TABLE_BUILDER_H

#include "evolvd/table.h"
#include "names.h"
#include "numerals.h"

typedef enum ev_builder_state {
    EV_BUILDER_FILLING,
    EV_BUILDER_WAITING,
    EV_BUILDER_DONE,
} ev_builder_state;

typedef struct ev_builder {
    ev_column *column;
    const ev_notation *notation;
    size_t capacity;
    int32_t source; /* which cell of each row, or EV_NO_NAME */
    bool known;     /* the wanted field comes from a model or a stored table, style and all */
    ev_builder_state state;
    unsigned changes; /* of the type or the notation */
    ev_numerals numerals;
    bool guessed;
    bool verbatim;
    bool undecided;    /* dates that are kept as categories, because their order is unknown */
    size_t infinities; /* they are stored as missing */
    size_t first_infinity;
    size_t spoiled_row; /* from 1: where the column proved not to be of numbers */
    size_t known_levels;
    ev_names levels;
    ev_names known_values; /* each known level as a JSON literal would spell it */
    ev_buffer unescaped;
} ev_builder;

/* The caller has set the members down to `known`. A NULL `wanted` leaves the type to be guessed.
 */
bool ev_builder_open(ev_builder *builder, const char *name, const ev_wanted_column *wanted,
                     ev_error *error);

/* One column's cells in neighbouring rows. */
typedef struct ev_cell_column {
    const ev_cell *cells;
    size_t stride;
    size_t first_row;
    size_t rows;
} ev_cell_column;

/* The leading cells that are numbers or missing, and so tell a builder nothing new. */
typedef struct ev_plain_run {
    size_t rows;
    size_t missing;
    unsigned changes; /* the builder's, at the time */
} ev_plain_run;

/* Stores the plain run, if the column is of numbers. Threads may do so at once, for different rows
 * in any order. */
ev_plain_run ev_builder_convert(const ev_builder *builder, ev_cell_column cells);

/* Takes the rows that come next, with what converting them gave. */
bool ev_builder_add(ev_builder *builder, ev_cell_column cells, ev_plain_run run, ev_error *error);

/* After the last row. Unless the builder is then done, it needs every row again. */
bool ev_builder_end_pass(ev_builder *builder, ev_error *error);

/* Frees what the builder holds beside its column. */
void ev_builder_close(ev_builder *builder);

#endif
