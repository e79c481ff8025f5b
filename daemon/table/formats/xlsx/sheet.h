/* A worksheet's cells, as text. */
#ifndef EVOLVD_TABLE_SHEET_H
#define EVOLVD_TABLE_SHEET_H

#include "table/formats/records.h"
#include "workbook.h"

/* Gives `records` the sheet's rows from its first to the last that has a value, empty ones too.
 * Numbers and booleans are literals. `sheet` is one of the book's. */
bool ev_sheet_read(const ev_workbook *book, const json_t *sheet, ev_records *records,
                   json_t *warnings, ev_error *error);

/* Reads no further than the first value. A sheet that cannot be read is not known to be empty. */
bool ev_sheet_is_empty(const ev_workbook *book, const json_t *sheet);

#endif
