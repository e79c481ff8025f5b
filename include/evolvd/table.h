/* Tables: bytes in, typed columns out. Nothing here keeps global state; a table that is not being
 * changed may be read from any number of threads. */
#ifndef EVOLVD_TABLE_H
#define EVOLVD_TABLE_H

#include "evolvd/memory.h"

#include <jansson.h>
#include <math.h>

/* How cells are held. Dates are numbers, of days since 1970-01-01 in UTC, so only readers of text
 * need tell them apart. */
typedef enum ev_column_type { EV_NUMBER, EV_CATEGORY } ev_column_type;

/* The order of a date such as 01/02/03. Dates such as 2024-01-31 and 31 Jan 2024 show their own. */
typedef enum ev_date_order { EV_ORDER_UNKNOWN, EV_DMY, EV_MDY, EV_YMD } ev_date_order;

/* How a column of numbers was written (docs/tables.md); all zeros if plainly. A model keeps it,
 * because a few new rows cannot show what 1.234 or 01/02/2024 means. */
typedef struct ev_style {
    bool date;
    ev_date_order date_order;
    char decimal; /* '.' or ','; 0 where that is left to each table */
    bool grouped; /* it had thousands marks */
    char unit[8]; /* "%", whose numbers are divided by 100, or a currency, or "" */
} ev_style;

/* A column without its cells: what a model remembers of an input. */
typedef struct ev_field {
    char *name;
    ev_column_type type;
    char **levels; /* the categories, as written */
    size_t level_count;
    ev_style style;
} ev_field;

enum { EV_MISSING_CODE = -1 };

typedef struct ev_column {
    ev_field field;
    size_t missing;
    double *numbers; /* EV_NUMBER: one per row; finite, or NaN where missing */
    int32_t *codes;  /* EV_CATEGORY: one per row; an index into the levels, or EV_MISSING_CODE */
} ev_column;

static inline bool ev_cell_is_missing(const ev_column *column, size_t row) {
    return column->field.type == EV_NUMBER ? isnan(column->numbers[row]) : column->codes[row] < 0;
}

/* Appends the cell of a column of dates in ISO 8601, to the second. */
void ev_write_date(ev_buffer *out, double days);

typedef struct ev_table {
    size_t rows;
    size_t column_count;
    ev_column *columns;
} ev_table;

/* A column to read by name, with its type settled. Levels that `field` lists keep their codes;
 * others are added after them, so a code of `field->level_count` or more is an unseen category. */
typedef struct ev_wanted_column {
    const ev_field *field;
    bool optional; /* if the table lacks it, every cell is missing */
    bool verbatim; /* a category whose cells are to be echoed: only an empty cell is missing */
} ev_wanted_column;

typedef struct ev_read_options {
    const json_t *overrides; /* from ev_table_parse_overrides, or NULL */
    /* The result has exactly these columns, in this order; a name may come twice. NULL reads every
     * column and guesses its type. */
    const ev_wanted_column *wanted;
    size_t wanted_count;
    json_t *warnings;   /* an array that receives warnings (see json.h), or NULL */
    size_t piece_bytes; /* what a thread reads at a time, or 0; the result is the same */
    bool mapped;        /* the bytes lie in a mapped file, so pages that are read may be dropped */
    json_t *dialect;    /* an object that receives how the table is written, or NULL */
    /* What `dialect` received when a stored table was accepted, which is then not guessed again.
     * JSON null for one that was stored without it, and is read by the rules of version 0.1. */
    const json_t *accepted;
    bool keep_empty_rows; /* lines such as ",,," are rows, so that predictions stay in step */
    /* The daemon's bound on what a new table may expand to. 0 for one that is already stored. */
    size_t max_expanded_bytes;
} ev_read_options;

/* Checks an object of query strings (the overrides of docs/tables.md) and returns a new object in
 * one canonical form, fit for storing and comparing. */
json_t *ev_table_parse_overrides(const json_t *query, ev_error *error);

/* Reads a table in any format of docs/formats.md. The caller frees the table, which has at
 * least one row. JSON rows never lack a column: a key that no row has gets a warning. */
ev_table *ev_table_read(ev_bytes bytes, const ev_read_options *options, ev_error *error);

/* The name as a constant, or NULL if no format of tables has it. */
const char *ev_table_format_named(const char *name);

/* Whether UTF-8 starts with two JSON objects, and so is JSON Lines rather than one document. */
bool ev_table_is_json_lines(ev_bytes bytes);

/* Fails with `code` if UTF-8 has a Markdown fence or a comment before the first key of its JSON. */
bool ev_check_json_is_bare(ev_bytes bytes, ev_error_code code, ev_error *error);

/* A new table of the given rows, in that order, with the same levels. */
ev_table *ev_table_select(const ev_table *table, const size_t *rows, size_t count, ev_error *error);

/* A new array with each column's name, type, missing count and profile (docs/columns.md). */
json_t *ev_table_describe(const ev_table *table, ev_error *error);

/* A table with no rows and zeroed columns, for the caller to fill with memory that it gives up. */
ev_table *ev_table_new(size_t column_count, ev_error *error);
void ev_table_free(ev_table *table);

/* "number", "category" or "date", and back. */
const char *ev_field_type_name(const ev_field *field);
bool ev_field_type_parse(const char *name, ev_field *field);

/* "dmy", "mdy", "ymd" or NULL, and back. Other names, and NULL, give EV_ORDER_UNKNOWN. */
const char *ev_date_order_name(ev_date_order order);
ev_date_order ev_date_order_parse(const char *name);

/* A new {name, type}, with `notation` unless the style is plain. NULL if memory runs out. */
json_t *ev_field_describe(const ev_field *field);

/* Sets the type and the style from such an object; false if it has no valid type. */
bool ev_field_read_description(const json_t *description, ev_field *field);

/* `copy` starts zeroed, and is to be cleared even after a failure. */
bool ev_field_copy(const ev_field *field, ev_field *copy, ev_error *error);
void ev_field_clear(ev_field *field);

/* Fields as a new JSON array of {name, type, notation, levels}, and back. */
json_t *ev_fields_to_json(const ev_field *fields, size_t count, ev_error *error);
ev_field *ev_fields_from_json(const json_t *array, ev_error *error);
void ev_fields_free(ev_field *fields, size_t count);

#endif
