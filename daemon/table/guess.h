/* Guesses at how a table's cells are written. Each looks ahead from a scanner at the first record,
 * and `cells` is scratch space for `width` cells. */
#ifndef EVOLVD_TABLE_GUESS_H
#define EVOLVD_TABLE_GUESS_H

#include "scanner.h"

/* In the order in which they win ties. A comma is the likeliest to be inside cells, as in 1,5;2,5.
 */
#define EV_DELIMITERS "\t;|,"

/* As version 0.1 did, for the tables that it stored. */
char ev_guess_first_delimiter(ev_scanner scanner);

/* Sets the notation's decimal mark and evidence. Returns a cell that makes the guess surprising, or
 * one with no text. */
ev_cell ev_guess_decimal(ev_scanner scanner, ev_cell *cells, size_t width, ev_notation *notation);

typedef enum ev_header_guess {
    EV_HEADER_ABSENT,
    EV_HEADER_LIKELY,  /* though some of its names look like cells */
    EV_HEADER_PRESENT, /* words above words */
    EV_HEADER_CERTAIN, /* words above numbers */
} ev_header_guess;

bool ev_guess_header(ev_scanner scanner, ev_cell *cells, size_t width, const ev_notation *notation,
                     ev_header_guess *guess, ev_error *error);

/* Whether the first of these rows gives the columns' units, or underlines their names. */
bool ev_guess_units(ev_scanner rows, size_t width, bool *units, ev_error *error);

#endif
