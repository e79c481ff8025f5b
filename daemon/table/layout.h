/* Finds the delimiter and where the table starts, from the first lines of the text. */
#ifndef EVOLVD_TABLE_LAYOUT_H
#define EVOLVD_TABLE_LAYOUT_H

#include "scanner.h"

typedef struct ev_layout_request {
    char delimiter; /* or 0 to guess it */
    bool titles;    /* lines above the table may be skipped */
    char comment;   /* or 0 */
    bool comment_given;
    const ev_read_options *options;
} ev_layout_request;

typedef struct ev_layout {
    char delimiter;
    char rival; /* another that splits the lines as evenly, or 0 */
    const char *start;
    bool titled;     /* something other than comments lies above `start` */
    size_t width;    /* in columns */
    size_t trailing; /* empty cells that rows have beyond those */
    bool row_names;  /* the header has no name for the first column, as R writes it */
    bool first_column_of_values;
    bool totals_inside; /* "Total" labels rows in the midst of the table */
} ev_layout;

bool ev_guess_layout(ev_scanner text, const ev_layout_request *request, ev_layout *layout,
                     ev_error *error);

#endif
