/* The schema's version, and migrating to the latest. */
#include "store/internal.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const unsigned char *const migrations[] = {
#include "migrations.inc"
};

static bool is_known(size_t version, ev_error *error) {
    return version <= EV_COUNT_OF(migrations) ||
           EV_FAIL(error, EV_ERR_CONFLICT,
                   "the database has schema %zu, from a newer evolvd; this one knows up to %zu",
                   version, EV_COUNT_OF(migrations));
}

bool ev_schema_version(sqlite3 *db, size_t *version, ev_error *error) {
    json_t *row = ev_sql_row(db, (ev_sql){.text = "PRAGMA user_version"}, error);
    bool read = row != NULL;
    *version = (size_t)json_integer_value(json_object_get(row, "user_version"));
    json_decref(row);
    return read && is_known(*version, error);
}

/* Where the file format puts user_version. What is no database is left for SQLite to refuse. */
static size_t version_in_header(int root) {
    enum { VERSION_WORD = 15 };
    uint32_t header[VERSION_WORD + 1];
    int file = openat(root, EV_DATABASE, O_RDONLY | O_CLOEXEC);
    bool read = file >= 0 && pread(file, header, sizeof header, 0) == sizeof header &&
                memcmp(header, "SQLite format 3", sizeof "SQLite format 3") == 0;
    close(file);
    return read ? ntohl(header[VERSION_WORD]) : 0;
}

/* An ordinary connection makes a log and an index of it, or folds in the log that a crash left. So
 * without a log we read the header, and with one we ask for the index to be kept in memory. */
bool ev_schema_check_untouched(const ev_store *store, const char *directory, ev_error *error) {
    if (faccessat(store->root, EV_DATABASE "-wal", F_OK, 0) != 0) {
        return is_known(version_in_header(store->root), error);
    }
    ev_buffer path = {0};
    sqlite3 *db = NULL;
    size_t version = 0;
    ev_error left_for_later;
    if (ev_database_path(directory, EV_DATABASE, &path, &left_for_later) &&
        sqlite3_open_v2(path.data, &db, SQLITE_OPEN_READONLY, "unix-none") == SQLITE_OK &&
        sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL) == SQLITE_OK &&
        ev_sql_script(db, "PRAGMA locking_mode = EXCLUSIVE", &left_for_later)) {
        (void)ev_schema_version(db, &version, &left_for_later);
    }
    sqlite3_close(db);
    ev_buffer_free(&path);
    return is_known(version, error);
}

static bool apply_migration(ev_store *store, size_t index, ev_error *error) {
    char bump[64];
    (void)snprintf(bump, sizeof bump, "PRAGMA user_version = %zu", index + 1);
    bool ok = ev_write_begin(store, error) &&
              ev_sql_script(store->writer.db, (const char *)migrations[index], error) &&
              ev_sql_script(store->writer.db, bump, error);
    return ev_write_end(store, ok, error);
}

bool ev_schema_migrate(ev_store *store, ev_error *error) {
    size_t version = 0;
    bool ok = ev_schema_version(store->writer.db, &version, error) &&
              (version > 0 || ev_files_check_fresh(store, error)) &&
              ev_sql_script(store->writer.db, "PRAGMA journal_mode = WAL", error);
    for (; ok && version < EV_COUNT_OF(migrations); version++) {
        ok = apply_migration(store, version, error);
    }
    return ok;
}
