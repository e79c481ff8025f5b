#include "store/sql.h"

#include <string.h>

/* As JSON values, stored text takes several times as much. */
enum { MAX_PAGE_BYTES = 8 * 1024 * 1024 };

static bool fail(sqlite3 *db, ev_error *error) {
    int cause = sqlite3_errcode(db);
    if (cause == SQLITE_CORRUPT || cause == SQLITE_NOTADB) {
        ev_error_set(error, EV_ERR_DAMAGED, "the database is damaged: %s", sqlite3_errmsg(db));
        ev_error_hint(error, "evolvd restore makes a data directory from a backup");
        return false;
    }
    ev_error_code code = cause == SQLITE_NOMEM ? EV_ERR_NO_MEMORY : EV_ERR_STORAGE;
    return EV_FAIL(error, code, "the database failed: %s", sqlite3_errmsg(db));
}

static bool bind_json(sqlite3_stmt *statement, int place, const json_t *value, ev_error *error) {
    ev_buffer text = {0};
    ev_json_write(value, &text);
    bool ok = ev_buffer_check(&text, error) &&
              (sqlite3_bind_text64(statement, place, text.data, text.size, SQLITE_TRANSIENT,
                                   SQLITE_UTF8) == SQLITE_OK ||
               fail(sqlite3_db_handle(statement), error));
    ev_buffer_free(&text);
    return ok;
}

static bool bind_value(sqlite3_stmt *statement, int place, const ev_sql_value *value,
                       ev_error *error) {
    int status = SQLITE_OK;
    switch (value->type) {
    case EV_SQL_TEXT:
        status = sqlite3_bind_text(statement, place, value->text, -1, SQLITE_STATIC);
        break;
    case EV_SQL_INTEGER:
        status = sqlite3_bind_int64(statement, place, value->integer);
        break;
    case EV_SQL_BLOB:
        status = sqlite3_bind_blob64(statement, place, value->blob.size ? value->blob.data : "",
                                     value->blob.size, SQLITE_STATIC);
        break;
    case EV_SQL_JSON:
        return !value->json || bind_json(statement, place, value->json, error);
    }
    return status == SQLITE_OK || fail(sqlite3_db_handle(statement), error);
}

bool ev_sql_visit(sqlite3 *db, ev_sql sql, ev_sql_visitor *visit, void *context, ev_error *error) {
    sqlite3_stmt *statement = NULL;
    bool ok =
        sqlite3_prepare_v2(db, sql.text, -1, &statement, NULL) == SQLITE_OK || fail(db, error);
    for (size_t i = 0; ok && i < sql.value_count; i++) {
        ok = bind_value(statement, (int)i + 1, &sql.values[i], error);
    }
    while (ok) {
        int status = sqlite3_step(statement);
        if (status == SQLITE_DONE) {
            break;
        }
        ok = status == SQLITE_ROW ? !visit || visit(context, statement, error) : fail(db, error);
    }
    sqlite3_finalize(statement);
    return ok;
}

bool ev_sql_run(sqlite3 *db, ev_sql sql, ev_error *error) {
    return ev_sql_visit(db, sql, NULL, NULL, error);
}

bool ev_sql_script(sqlite3 *db, const char *script, ev_error *error) {
    return sqlite3_exec(db, script, NULL, NULL, NULL) == SQLITE_OK || fail(db, error);
}

static json_t *read_cell(sqlite3_stmt *row, int column, bool is_record, ev_error *error) {
    int type = sqlite3_column_type(row, column);
    if (type == SQLITE_NULL) {
        return json_null();
    }
    if (type == SQLITE_INTEGER) {
        return ev_json_checked(json_integer(sqlite3_column_int64(row, column)), error);
    }
    if (type == SQLITE_FLOAT) {
        return ev_json_checked(ev_json_number(sqlite3_column_double(row, column)), error);
    }
    const char *text = (const char *)sqlite3_column_text(row, column);
    const char *declared = sqlite3_column_decltype(row, column);
    if (!text || !(is_record || (declared && strcmp(declared, "JSON_TEXT") == 0))) {
        return ev_json_checked(json_string(text), error);
    }
    json_error_t problem;
    json_t *value = json_loads(text, JSON_DECODE_ANY, &problem);
    if (!value) {
        ev_error_set(error, EV_ERR_DAMAGED, "a stored record cannot be read: %s", problem.text);
    }
    return value;
}

static bool collect_row(void *rows, sqlite3_stmt *row, ev_error *error) {
    json_t *object = json_object();
    bool ok = ev_json_push(rows, object, error);
    for (int column = 0; ok && column < sqlite3_column_count(row); column++) {
        const char *name = sqlite3_column_name(row, column);
        bool is_record = name && strcmp(name, "record") == 0;
        json_t *cell = read_cell(row, column, is_record, error);
        if (cell && is_record) {
            ok = json_object_update_missing(object, cell) == 0 || EV_OUT_OF_MEMORY(error);
            json_decref(cell);
        } else {
            ok = cell && ev_json_set(object, name, cell, error);
        }
    }
    return ok;
}

json_t *ev_sql_rows(sqlite3 *db, ev_sql sql, ev_error *error) {
    json_t *rows = ev_json_checked(json_array(), error);
    if (rows && !ev_sql_visit(db, sql, collect_row, rows, error)) {
        json_decref(rows);
        return NULL;
    }
    return rows;
}

typedef struct page {
    json_t *rows;
    size_t limit, bytes;
    bool more;
} page;

static bool collect_until_full(void *context, sqlite3_stmt *row, ev_error *error) {
    page *taken = context;
    taken->more = json_array_size(taken->rows) >= taken->limit || taken->bytes >= MAX_PAGE_BYTES;
    if (taken->more || !collect_row(taken->rows, row, error)) {
        return false;
    }
    for (int column = 0; column < sqlite3_column_count(row); column++) {
        taken->bytes += (size_t)sqlite3_column_bytes(row, column);
    }
    return true;
}

json_t *ev_sql_page(sqlite3 *db, ev_sql sql, size_t limit, bool *more, ev_error *error) {
    page taken = {.rows = ev_json_checked(json_array(), error), .limit = limit};
    if (taken.rows && !ev_sql_visit(db, sql, collect_until_full, &taken, error) && !taken.more) {
        json_decref(taken.rows);
        return NULL;
    }
    *more = taken.more;
    return taken.rows;
}

json_t *ev_sql_row(sqlite3 *db, ev_sql sql, ev_error *error) {
    json_t *rows = ev_sql_rows(db, sql, error);
    if (!rows) {
        return NULL;
    }
    json_t *row = json_array_size(rows) ? json_incref(json_array_get(rows, 0)) : json_null();
    json_decref(rows);
    return row;
}
