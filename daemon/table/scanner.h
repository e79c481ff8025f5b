/* Splits delimited text into records and cells, after RFC 4180.
 *
 * libcsv would copy every byte and call back for every cell, wanted or not, and cannot stop after
 * a record. Cells here point into the text, and a scanner is a value: copy it to look ahead. */
#ifndef EVOLVD_TABLE_SCANNER_H
#define EVOLVD_TABLE_SCANNER_H

#include "cell.h"

typedef struct ev_scanner {
    const char *at, *end;
    const char *record; /* where the latest record began */
    char delimiter;     /* a space stands for any run of spaces and tabs */
} ev_scanner;

typedef enum ev_scan_result {
    EV_SCAN_RECORD,
    EV_SCAN_END,
    EV_SCAN_UNCLOSED_QUOTE,
    EV_SCAN_TEXT_AFTER_QUOTE,
} ev_scan_result;

/* Reads the next record that is not a blank line. Stores its first `capacity` cells, without their
 * quotes or the spaces around them, and counts them all; after a fault, those before it. */
ev_scan_result ev_scan_record(ev_scanner *scanner, ev_cell *cells, size_t capacity, size_t *count);

/* Steps over the same record, faster. */
ev_scan_result ev_skip_record(ev_scanner *scanner);

/* The first line end, quoted or not, or else `end`. */
const char *ev_find_line_end(const char *at, const char *end);

#endif
