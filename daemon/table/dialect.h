/* How delimited text is written: what the user says, what was found when the table was stored, or
 * else a guess. */
#ifndef EVOLVD_TABLE_DIALECT_H
#define EVOLVD_TABLE_DIALECT_H

#include "rows.h"
#include "scanner.h"

typedef struct ev_dialect {
    char delimiter;
    char comment;      /* or 0 */
    size_t skip;       /* lines above the table */
    size_t skip_under; /* records between the header and the rows, such as units */
    size_t skip_last;  /* lines under the table, up to the last that is not blank */
    size_t width;      /* of a row, in columns */
    size_t trailing;   /* empty cells that a row may have beyond that */
    bool header;
    bool header_repeats; /* a row that is the header again is skipped */
    ev_evidence header_evidence;
    ev_notation notation;
} ev_dialect;

/* Settles the dialect, warns of what was doubtful, and sets `*table` to scan from the header or the
 * first row to the last row. */
bool ev_dialect_settle(const ev_text *text, const ev_read_options *options, ev_dialect *dialect,
                       ev_scanner *table, ev_error *error);

/* "comma", "tab" and so on, as the override takes them; for another mark, "delimiter". */
const char *ev_delimiter_name(char delimiter);

/* Adds the dialect's members to `options->dialect`, if there is one. */
bool ev_dialect_report(const ev_dialect *dialect, const ev_skipped *skipped,
                       const ev_read_options *options, ev_error *error);

#endif
