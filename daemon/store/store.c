/* Opening the database, migrating it, and the locking of its two connections. */
#include "store/internal.h"

#include <stdio.h>
#include <stdlib.h>

static const unsigned char *const migrations[] = {
#include "migrations.inc"
};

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
    pthread_mutex_unlock(&store->writer.lock);
    return ok;
}

json_t *ev_read_rows(ev_store *store, ev_sql sql, ev_error *error) {
    pthread_mutex_lock(&store->reader.lock);
    json_t *rows = ev_sql_rows(store->reader.db, sql, error);
    pthread_mutex_unlock(&store->reader.lock);
    return rows;
}

json_t *ev_read_row(ev_store *store, ev_sql sql, ev_error *error) {
    pthread_mutex_lock(&store->reader.lock);
    json_t *row = ev_sql_row(store->reader.db, sql, error);
    pthread_mutex_unlock(&store->reader.lock);
    return row;
}

static bool open_connection(ev_connection *connection, const char *directory, ev_error *error) {
    /* The prefix keeps SQLite from reading a relative path as a URI. */
    ev_buffer path = {0};
    ev_buffer_printf(&path, "%s%s/evolvd.db", directory[0] == '/' ? "" : "./", directory);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    bool ok = ev_buffer_check(&path, error) &&
              (sqlite3_open_v2(path.data, &connection->db, flags, NULL) == SQLITE_OK ||
               EV_FAIL(error, EV_ERR_STORAGE, "cannot open %s: %s", path.data,
                       sqlite3_errmsg(connection->db)));
    ev_buffer_free(&path);
    return ok && ev_sql_script(connection->db,
                               "PRAGMA busy_timeout = 10000; PRAGMA foreign_keys = ON;"
                               "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864",
                               error);
}

static bool apply_migration(ev_store *store, size_t index, ev_error *error) {
    char bump[64];
    (void)snprintf(bump, sizeof bump, "PRAGMA user_version = %zu", index + 1);
    bool ok = ev_write_begin(store, error) &&
              ev_sql_script(store->writer.db, (const char *)migrations[index], error) &&
              ev_sql_script(store->writer.db, bump, error);
    return ev_write_end(store, ok, error);
}

static bool migrate(ev_store *store, ev_error *error) {
    json_t *row = ev_sql_row(store->writer.db, (ev_sql){.text = "PRAGMA user_version"}, error);
    if (!row) {
        return false;
    }
    size_t version = (size_t)json_integer_value(json_object_get(row, "user_version"));
    json_decref(row);
    if (version > EV_COUNT_OF(migrations)) {
        return EV_FAIL(error, EV_ERR_STORAGE,
                       "the database has schema %zu, from a newer evolvd; this one knows up to %zu",
                       version, EV_COUNT_OF(migrations));
    }
    bool ok = (version > 0 || ev_files_check_fresh(store, error)) &&
              ev_sql_script(store->writer.db, "PRAGMA journal_mode = WAL", error);
    for (; ok && version < EV_COUNT_OF(migrations); version++) {
        ok = apply_migration(store, version, error);
    }
    return ok;
}

ev_store *ev_store_open(const char *directory, ev_error *error) {
    ev_store *store = EV_NEW(ev_store, 1, error);
    if (!store) {
        return NULL;
    }
    pthread_mutex_init(&store->writer.lock, NULL);
    pthread_mutex_init(&store->reader.lock, NULL);
    pthread_mutex_init(&store->known.lock, NULL);
    if (ev_files_open(store, directory, error) &&
        open_connection(&store->writer, directory, error) && migrate(store, error) &&
        open_connection(&store->reader, directory, error) && ev_files_sweep(store, error) &&
        ev_sql_script(store->writer.db, "UPDATE jobs SET state = 'queued' WHERE state = 'running'",
                      error)) {
        return store;
    }
    ev_store_close(store);
    return NULL;
}

void ev_store_close(ev_store *store) {
    if (!store) {
        return;
    }
    sqlite3_close(store->reader.db);
    sqlite3_close(store->writer.db);
    pthread_mutex_destroy(&store->known.lock);
    pthread_mutex_destroy(&store->reader.lock);
    pthread_mutex_destroy(&store->writer.lock);
    ev_files_close(store);
    free(store);
}
