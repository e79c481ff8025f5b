/* Number formats. A workbook stores dates and codes as plain numbers, and only these tell. */
#ifndef EVOLVD_TABLE_STYLES_H
#define EVOLVD_TABLE_STYLES_H

#include "table/cell.h"
#include "table/formats/archive.h"

/* Starts as {0}, which has no styles. */
typedef struct ev_cell_styles {
    ev_buffer formats; /* one for each style */
    bool from_1904;    /* the day on which dates count 0 */
} ev_cell_styles;

bool ev_cell_styles_read(ev_archive *archive, const char *part, ev_cell_styles *styles,
                         ev_error *error);

/* If the style shows `value` as a date, a time or a code with leading zeros, appends that. */
bool ev_cell_styles_show(const ev_cell_styles *styles, size_t style, double value, ev_buffer *out);

#endif
