/* Opening the database, and the locking of its two connections. */
#include "store/internal.h"

#include <stdlib.h>
#include <sys/stat.h>

bool ev_write_begin(ev_store *store, ev_error *error) {
    pthread_mutex_lock(&store->writer.lock);
    return ev_sql_script(store->writer.db, "BEGIN IMMEDIATE", error);
}

bool ev_write_end(ev_store *store, bool ok, ev_error *error) {
    ok = ok && ev_sql_script(store->writer.db, "COMMIT", error);
    if (!sqlite3_get_autocommit(store->writer.db)) {
        ev_error ignored; /* the first failure is the one to report */
        (void)ev_sql_script(store->writer.db, "ROLLBACK", &ignored);
    }
    if (ok) {
        ev_reserve_fill(store);
    }
    pthread_mutex_unlock(&store->writer.lock);
    ev_files_sweep_if_due(store);
    return ok;
}

json_t *ev_read_rows(ev_store *store, ev_sql sql, ev_error *error) {
    pthread_mutex_lock(&store->reader.lock);
    json_t *rows = ev_sql_rows(store->reader.db, sql, error);
    pthread_mutex_unlock(&store->reader.lock);
    return rows;
}

json_t *ev_read_page(ev_store *store, ev_sql sql, size_t limit, bool *more, ev_error *error) {
    pthread_mutex_lock(&store->reader.lock);
    json_t *rows = ev_sql_page(store->reader.db, sql, limit, more, error);
    pthread_mutex_unlock(&store->reader.lock);
    return rows;
}

json_t *ev_read_row(ev_store *store, ev_sql sql, ev_error *error) {
    pthread_mutex_lock(&store->reader.lock);
    json_t *row = ev_sql_row(store->reader.db, sql, error);
    pthread_mutex_unlock(&store->reader.lock);
    return row;
}

bool ev_database_open(const char *directory, const char *name, int flags, sqlite3 **db,
                      ev_error *error) {
    ev_buffer path = {0};
    bool ok =
        ev_database_path(directory, name, &path, error) &&
        (sqlite3_open_v2(path.data, db, flags | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK ||
         EV_FAIL(error, EV_ERR_STORAGE, "cannot open %s: %s", path.data, sqlite3_errmsg(*db)));
    ev_buffer_free(&path);
    return ok && ev_sql_script(*db,
                               "PRAGMA busy_timeout = 10000; PRAGMA foreign_keys = ON;"
                               "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864",
                               error);
}

static bool open_connection(ev_connection *connection, const char *directory, ev_error *error) {
    sqlite3_close(connection->db);
    connection->db = NULL;
    return ev_database_open(directory, EV_DATABASE, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
                            &connection->db, error);
}

static bool take_up_database(ev_store *store, const char *directory, ev_error *error) {
    /* SQLite would let every user read a file that it made; its journals copy this one's mode. */
    (void)mknodat(store->root, EV_DATABASE, S_IFREG | S_IRUSR | S_IWUSR, 0);
    if (!open_connection(&store->writer, directory, error) || !ev_schema_migrate(store, error) ||
        !open_connection(&store->reader, directory, error)) {
        return false;
    }
    bool ok = ev_write_begin(store, error) &&
              ev_sql_script(store->writer.db,
                            "UPDATE jobs SET state = 'queued' WHERE state = 'running'", error);
    return ev_write_end(store, ok, error);
}

ev_store *ev_store_open(const char *directory, ev_error *error) {
    ev_store *store = EV_NEW(ev_store, 1, error);
    if (!store) {
        return NULL;
    }
    pthread_mutex_init(&store->writer.lock, NULL);
    pthread_mutex_init(&store->reader.lock, NULL);
    pthread_mutex_init(&store->known.lock, NULL);
    bool ok = ev_files_open(store, directory, error) &&
              ev_schema_check_untouched(store, directory, error);
    while (ok && !take_up_database(store, directory, error)) {
        ok = ev_reserve_spend(store, error);
    }
    if (ok && ev_files_sweep(store, error) && ev_journal_open(store, error)) {
        return store;
    }
    ev_store_close(store);
    return NULL;
}

void ev_store_close(ev_store *store) {
    if (!store) {
        return;
    }
    ev_journal_close(store);
    sqlite3_close(store->reader.db);
    sqlite3_close(store->writer.db);
    pthread_mutex_destroy(&store->known.lock);
    pthread_mutex_destroy(&store->reader.lock);
    pthread_mutex_destroy(&store->writer.lock);
    ev_files_close(store);
    free(store);
}
