/* JSON, a token at a time.
 *
 * Jansson builds a tree of up to 80 times its text, and refuses the NaN that Python writes and the
 * integers that are too long to be anything but codes. So it only undoes escapes here. */
#ifndef EVOLVD_TABLE_JSON_SCANNER_H
#define EVOLVD_TABLE_JSON_SCANNER_H

#include "table/cell.h"
#include "table/text.h"

enum { EV_MOST_JSON_DEPTH = 64 };

typedef struct ev_json_scanner {
    const ev_text *text;
    const char *at;
    ev_buffer room; /* for a cell that is not as written; the caller frees it */
} ev_json_scanner;

/* Steps over blanks, and gives the next byte, or NUL at the end. */
char ev_json_peek(ev_json_scanner *scanner);

/* Takes that mark if it comes next. */
bool ev_json_take(ev_json_scanner *scanner, char mark);

/* Sets an error that names the place, and what should have been there. Returns false. */
bool ev_json_fail_expecting(ev_json_scanner *scanner, const char *expected, ev_error *error);

/* Takes a string, number, boolean or null. The cell lasts until the next one is taken. */
bool ev_json_take_cell(ev_json_scanner *scanner, ev_cell *cell, ev_error *error);

/* Takes a member's name and its colon. */
bool ev_json_take_key(ev_json_scanner *scanner, ev_cell *key, ev_error *error);

/* Takes the comma after an item, or else the `closer`, and then clears `*more`. */
bool ev_json_take_separator(ev_json_scanner *scanner, char closer, bool *more, ev_error *error);

/* Steps over any value that lies within `depth` lists and objects. */
bool ev_json_skip(ev_json_scanner *scanner, size_t depth, ev_error *error);

#endif
