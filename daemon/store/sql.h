/* Statements with bound values, and rows as JSON. The caller holds the connection's lock. */
#ifndef EVOLVD_STORE_SQL_H
#define EVOLVD_STORE_SQL_H

#include "evolvd/json.h"

#include <sqlite3.h>

/* A NULL text or JSON value binds NULL. */
typedef struct ev_sql_value {
    enum { EV_SQL_TEXT, EV_SQL_INTEGER, EV_SQL_JSON, EV_SQL_BLOB } type;
    const char *text;
    int64_t integer;
    const json_t *json;
    ev_bytes blob;
} ev_sql_value;

#define SQL_TEXT(value) ((ev_sql_value){.type = EV_SQL_TEXT, .text = (value)})
#define SQL_INTEGER(value) ((ev_sql_value){.type = EV_SQL_INTEGER, .integer = (value)})
#define SQL_JSON(value) ((ev_sql_value){.type = EV_SQL_JSON, .json = (value)})
#define SQL_BLOB(value) ((ev_sql_value){.type = EV_SQL_BLOB, .blob = (value)})

typedef struct ev_sql {
    const char *text;
    const ev_sql_value *values;
    size_t value_count;
} ev_sql;

#define SQL(text, ...)                             \
    ((ev_sql){text, (ev_sql_value[]){__VA_ARGS__}, \
              sizeof((ev_sql_value[]){__VA_ARGS__}) / sizeof(ev_sql_value)})

typedef bool ev_sql_visitor(void *context, sqlite3_stmt *row, ev_error *error);

bool ev_sql_visit(sqlite3 *db, ev_sql sql, ev_sql_visitor *visit, void *context, ev_error *error);
bool ev_sql_run(sqlite3 *db, ev_sql sql, ev_error *error);
/* Any number of statements, without values. */
bool ev_sql_script(sqlite3 *db, const char *script, ev_error *error);

/* An array of objects keyed by column name. A column named `record` is spread into its row. */
json_t *ev_sql_rows(sqlite3 *db, ev_sql sql, ev_error *error);

/* The same, up to `limit` rows or fewer large ones. `more` says whether any is left. */
json_t *ev_sql_page(sqlite3 *db, ev_sql sql, size_t limit, bool *more, ev_error *error);

/* The first row, or JSON null if there is none. */
json_t *ev_sql_row(sqlite3 *db, ev_sql sql, ev_error *error);

#endif
