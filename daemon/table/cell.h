/* One cell's text, and what it spells. */
#ifndef EVOLVD_TABLE_CELL_H
#define EVOLVD_TABLE_CELL_H

#include "evolvd/table.h"

/* Borrowed text with no terminator. */
typedef struct ev_cell {
    const char *text;
    size_t size;
    bool escaped; /* each quote in the text is doubled */
    bool literal; /* a JSON number or boolean, whose first spelling is lost */
} ev_cell;

/* What a guess rests on. */
typedef enum ev_evidence { EV_NO_EVIDENCE, EV_DOUBTFUL, EV_CLEAR, EV_GIVEN } ev_evidence;

/* How a table writes its values. */
typedef struct ev_notation {
    char decimal;
    ev_evidence evidence;     /* for the decimal mark; a column may differ unless it is given */
    ev_date_order date_order; /* if it is given */
    bool commas_separate;     /* which speaks against decimal commas, though it proves nothing */
    bool first_rules;         /* the table was stored by version 0.1, and is read as it was then */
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
/* Trimmed, and without the ="..." in which programs wrap text to keep Excel from changing it. */
ev_cell ev_cell_content(ev_cell cell);
bool ev_cell_is(ev_cell cell, const char *text);
bool ev_cell_is_any_case(ev_cell cell, const char *text);

/* Whether a column of this name is among the wanted ones. */
bool ev_is_wanted(const ev_read_options *options, ev_cell name);

/* Appends the text with its quotes undoubled. */
void ev_cell_append(ev_cell cell, ev_buffer *out);

/* The cell as a plain number; amounts and dates are text. `*value` is NaN for a missing cell. */
ev_cell_kind ev_cell_number(ev_cell cell, const ev_notation *notation, double *value);

/* Whether the user has listed this number as missing. */
bool ev_is_missing_value(double value, const ev_notation *notation);

/* Fewer words are missing here than among numbers: "None" and "-" are ordinary categories. */
bool ev_cell_is_missing_category(ev_cell cell, const ev_notation *notation);

typedef struct ev_words {
    const char *const *items;
    size_t count;
} ev_words;

/* The usual spellings of a missing cell, for exports that must read cells alike. */
extern const ev_words ev_missing_anywhere, ev_missing_numbers_in_any_case, ev_failed_formulas;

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
