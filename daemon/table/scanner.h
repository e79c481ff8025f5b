/* Splits delimited text into records and cells, after RFC 4180.
 *
 * libcsv would copy every byte and call back for every cell, wanted or not, and cannot stop after
 * a record. Cells here point into the text, and a scanner is a value: copy it to look ahead. */
#ifndef EVOLVD_TABLE_SCANNER_H
#define EVOLVD_TABLE_SCANNER_H

#include "cell.h"

/* Which lines are passed over, beside blank ones. */
typedef struct ev_skips {
    bool empty;           /* those of separators only */
    bool keep_empty_rows; /* but not those of a row's width */
    char comment;         /* or 0 */
    bool any_comment;     /* even if the line would do as a row, as "#ff0000,red" would */
    size_t width;         /* of a row, in cells */
    ev_cell header;       /* a line that may come again, or empty */
} ev_skips;

typedef struct ev_skipped {
    size_t empty, comments, headers;
    const char *joined; /* the first record whose lines would each do as a row, or NULL */
} ev_skipped;

typedef struct ev_scanner {
    const char *at, *end;
    const char *record; /* where the latest record began */
    char delimiter;     /* a space stands for any run of spaces and tabs */
    ev_skips skips;
    ev_skipped skipped;
} ev_scanner;

typedef enum ev_scan_result {
    EV_SCAN_RECORD,
    EV_SCAN_END,
    EV_SCAN_UNCLOSED_QUOTE,
    EV_SCAN_TEXT_AFTER_QUOTE,
} ev_scan_result;

/* Reads the next record that is not to be skipped. Stores its first `capacity` cells, without their
 * quotes or the spaces around them, and counts them all; after a fault, those before it. */
ev_scan_result ev_scan_record(ev_scanner *scanner, ev_cell *cells, size_t capacity, size_t *count);

/* Steps over the same record, faster, and notes whether it is `joined`. */
ev_scan_result ev_skip_record(ev_scanner *scanner);

/* How many cells at the end of the latest record are empty and unquoted. */
size_t ev_trailing_separators(const ev_scanner *scanner);

/* Whether a line starts as comments do: with the mark twice, or with a space or nothing after it.
 */
bool ev_is_comment_like(ev_cell line, char mark);

/* The start of the line that follows `count` line ends, or else `end`. */
const char *ev_after_lines(const char *at, const char *end, size_t count);

/* Where the text ends without its blank lines. */
const char *ev_after_last_text(const char *start, const char *end);

/* From the end of one line to the end of the line above, or else `start`. */
const char *ev_before_line(const char *start, const char *end);

/* Where the text ends without its last `count` lines, from the last that is not blank. */
const char *ev_before_last_lines(const char *start, const char *end, size_t count);

/* The first line end, quoted or not, or else `end`. */
const char *ev_find_line_end(const char *at, const char *end);

#endif
