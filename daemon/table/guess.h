/* Guesses at how delimited text is written. Each looks ahead from a scanner at the first record.
 * They use the text alone, so a stored table is read alike whichever columns are wanted. */
#ifndef EVOLVD_TABLE_GUESS_H
#define EVOLVD_TABLE_GUESS_H

#include "scanner.h"

char ev_guess_delimiter(ev_scanner scanner);

/* `cells` is scratch space for a record of `width` cells. `*doubt` receives a cell that could as
 * well be read the other way, or stays as it is. */
char ev_guess_decimal(ev_scanner scanner, ev_cell *cells, size_t width, ev_cell *doubt);

typedef enum ev_header_guess {
    EV_HEADER_PRESENT,
    EV_HEADER_LIKELY, /* though some of its names are numbers */
    EV_HEADER_ABSENT,
} ev_header_guess;

bool ev_guess_header(ev_scanner scanner, ev_cell *cells, size_t width, const ev_notation *notation,
                     ev_header_guess *guess, ev_error *error);

#endif
