/* What the sheets of an xlsx workbook share. */
#ifndef EVOLVD_TABLE_WORKBOOK_H
#define EVOLVD_TABLE_WORKBOOK_H

#include "styles.h"

typedef struct ev_workbook {
    ev_archive *archive;
    json_t *sheets; /* [{name, part, hidden}] in the order of their tabs, without charts */
    ev_cell_styles styles;
    ev_buffer strings;     /* the text of all shared strings */
    ev_buffer string_ends; /* a size_t for each */
    bool uncalculated;     /* its writer asks that the formulas be worked out on opening */
} ev_workbook;

/* The caller closes the workbook, even on failure. */
bool ev_workbook_open(ev_archive *archive, ev_workbook *book, ev_error *error);
void ev_workbook_close(ev_workbook *book);

/* False if there is no such string. */
bool ev_workbook_string(const ev_workbook *book, size_t index, ev_cell *cell);

#endif
