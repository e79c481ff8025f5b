/* A model written out for people: all that is needed to work out a prediction by hand. The outline
 * is written once, and a markup says how it is set. */
#ifndef EVOLVD_EXPORT_REPORT_H
#define EVOLVD_EXPORT_REPORT_H

#include "learn/export/formats.h"
#include "learn/gp/formula.h"

typedef struct ev_brackets {
    const char *open;
    const char *close;
} ev_brackets;

typedef struct ev_markup {
    const ev_formula_notation *notation;
    ev_brackets document, heading, paragraph;
    ev_brackets equation; /* a line of its own */
    ev_brackets math;     /* within a paragraph */
    ev_brackets index;    /* after a function's name */
} ev_markup;

bool ev_report_write(const ev_export *export, const ev_markup *markup, ev_buffer *out,
                     ev_error *error);

/* Whether a character would show nothing, move the cursor, or reorder the text around it. */
bool ev_character_is_unseen(int32_t character);

#endif
