/* Reading a table in one call, and stating what it should hold. */
#ifndef EVOLVD_TESTS_TABLES_H
#define EVOLVD_TESTS_TABLES_H

#include "check.h"

#include "evolvd/table.h"

#include <string.h>

#define BYTES(literal) ((ev_bytes){literal, sizeof(literal) - 1})

typedef struct reading {
    const char *text;
    ev_bytes bytes;    /* instead of `text` */
    const char *query; /* overrides as JSON, with ' for " */
    const ev_wanted_column *wanted;
    size_t wanted_count;
    size_t piece_bytes;
    json_t *dialect;
    const json_t *accepted;
    bool keep_empty_rows;
} reading;

/* `expected` is a line such as "x=1|2.5|~ y=<a>|<b>|~ !code": each column's numbers or
 * <categories>, with ~ for a missing cell, and then each warning's code. */
void expect_table(reading given, const char *expected);

/* The message or the hint must contain `words`. `column` is "" where none applies. */
void expect_error(reading given, ev_error_code code, int64_t row, const char *column,
                  const char *words);

/* Some warning's message must contain `words`. */
void expect_warning(reading given, const char *words);

/* A job reads a stored table again by its record, and must see what the upload did. */
void expect_same_when_stored(reading given);

/* The table, as expect_table, and the same again once it is stored. `query` may be NULL. */
void expect_stored(const char *query, const char *text, const char *expected);

/* NULL after filling `error`. `warnings` may be NULL. */
ev_table *try_reading(reading given, json_t *warnings, ev_error *error);

/* Parses JSON that has ' for ". */
json_t *quoted_json(const char *text);

#endif
