/* The term for one column, judged by itself. */
#ifndef EVOLVD_AUTOCLASS_COLUMN_TERM_H
#define EVOLVD_AUTOCLASS_COLUMN_TERM_H

#include "learn/autoclass/terms.h"
#include "learn/autoclass/wishes.h"

/* It is ignored, or a discrete with values, or else a real. */
typedef struct ev_column_term {
    const char *why_ignored; /* static text that follows the column's name */
    ev_class_discrete discrete;
    ev_class_real real;
    bool error_raised; /* the wished error was too fine for the kernels */
} ev_column_term;

/* `term` starts zeroed. The caller frees its values, even after a failure. */
bool ev_column_term_choose(const ev_examples *examples, size_t input, const ev_wish *wish,
                           ev_column_term *term, ev_error *error);

#endif
