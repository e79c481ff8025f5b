/* One cell's text, and what it spells. */
#ifndef EVOLVD_TABLE_CELL_H
#define EVOLVD_TABLE_CELL_H

#include "evolvd/memory.h"

#include <jansson.h>

/* Borrowed text with no terminator. */
typedef struct ev_cell {
    const char *text;
    size_t size;
    bool escaped; /* each quote in the text is doubled */
    bool literal; /* a JSON number or boolean, whose first spelling is lost */
} ev_cell;

/* How a table writes its values. */
typedef struct ev_notation {
    char decimal;
    const json_t *missing; /* the user's spellings of a missing cell, or NULL for the usual ones */
} ev_notation;

typedef enum ev_cell_kind {
    EV_CELL_NUMBER,
    EV_CELL_CODE, /* a whole number with a leading zero */
    EV_CELL_MISSING,
    EV_CELL_INFINITE,
    EV_CELL_TEXT,
} ev_cell_kind;

ev_cell ev_cell_of(const char *text);
ev_cell ev_cell_trimmed(ev_cell cell);
bool ev_cell_is(ev_cell cell, const char *text);
bool ev_cell_is_any_case(ev_cell cell, const char *text);

/* Appends the text with its quotes undoubled. */
void ev_cell_append(ev_cell cell, ev_buffer *out);

/* The cell as a column of numbers sees it. `*value` is NaN for a missing cell. */
ev_cell_kind ev_cell_number(ev_cell cell, const ev_notation *notation, double *value);

/* Fewer words are missing here than among numbers: "None" and "-" are ordinary categories. */
bool ev_cell_is_missing_category(ev_cell cell, const ev_notation *notation);

/* Room for the text of a literal. */
typedef struct ev_spelling {
    char text[32];
} ev_spelling;

/* A literal with just enough digits to read back exactly. */
ev_cell ev_cell_from_number(double value, ev_spelling *room);

/* NULL and null give an empty cell. */
ev_cell ev_cell_from_json(const json_t *value, ev_spelling *room);

/* For "%.*s": the start of a cell, cut between characters. */
int ev_cell_excerpt_size(ev_cell cell);
#define EV_EXCERPT(cell) ev_cell_excerpt_size(cell), (cell).text

#endif
