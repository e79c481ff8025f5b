/* Reads one column's cells as numbers or dates, and learns from them how they are written.
 *
 * It holds one belief at a time. A cell that refutes it but fits another, such as the other decimal
 * mark, changes the belief, and the column starts again. No belief returns, so that ends. */
#ifndef EVOLVD_TABLE_NUMERALS_H
#define EVOLVD_TABLE_NUMERALS_H

#include "cell.h"

/* A cell kept for a message. */
typedef struct ev_example {
    size_t row; /* from 1; 0 if there is none */
    char text[64];
} ev_example;

typedef struct ev_numerals {
    ev_notation notation;  /* the table's, with this column's decimal mark */
    const ev_style *known; /* from a model or a stored table, or NULL */
    ev_style style;        /* as far as the cells have shown it */
    bool may_be_dates;
    bool proved; /* a cell fits no other decimal mark */
    bool dotted;
    unsigned orders;       /* a bit for each order of dates that still fits */
    ev_date_order order;   /* the one in use */
    ev_example turned;     /* the cell that changed the decimal mark or the order */
    ev_example ambiguous;  /* the first that is something else under another */
    ev_example short_year; /* the first that is another date if its year comes first */
    ev_example century;    /* the first whose short year was read as 2030 or later */
    ev_example odd_unit;
} ev_numerals;

/* `settled` is NULL if the type is to be guessed; `known` says whether its style counts. */
void ev_numerals_open(ev_numerals *column, const ev_notation *table, const ev_field *settled,
                      bool known);

/* Whether a plain number tells nothing new, and so may be read without ev_numerals_take. */
bool ev_numerals_ignore_plain(const ev_numerals *column);

/* Takes the next cell. Sets `*changed` if all cells must be taken again, this one too. */
ev_cell_kind ev_numerals_take(ev_numerals *column, size_t row, ev_cell cell, double *value,
                              bool *changed);

/* After the last cell: whether the dates fit both the day first and the month first. */
bool ev_numerals_undecided(const ev_numerals *column);

/* After the last cell: what a model should remember. */
ev_style ev_numerals_style(const ev_numerals *column, const ev_notation *table);

/* Whether a cell is a number, an amount or a date in any notation. */
bool ev_cell_is_value(ev_cell cell);

#endif
