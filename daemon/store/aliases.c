/* Names for models, and what each has stood for. */
#include "store/internal.h"

#include <inttypes.h>
#include <string.h>

#define COLUMNS "name, model, operating_point, version, created_at, updated_at"
#define BY_NAME "SELECT " COLUMNS " FROM aliases WHERE name = ?"

enum { MAX_NAME_LENGTH = 64 };

bool ev_is_alias_name(const char *name) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t length = strspn(name, allowed);
    return length > 0 && length <= MAX_NAME_LENGTH && !name[length] && !strchr("._-", name[0]) &&
           !ev_looks_like_id(name);
}

static bool alias_absent(const char *name, ev_error *error) {
    ev_error_set(error, EV_ERR_NOT_FOUND, "there is no alias \"%s\"", name);
    ev_error_hint(error, "GET /aliases lists them");
    return false;
}

json_t *ev_store_get_alias(ev_store *store, const char *name, ev_error *error) {
    json_t *row = ev_read_row(store, SQL(BY_NAME, SQL_TEXT(name)), error);
    return ev_json_if(!json_is_null(row) || alias_absent(name, error), row);
}

json_t *ev_store_list_aliases(ev_store *store, const ev_page *page, ev_error *error) {
    return ev_read_list(store,
                        SQL("SELECT position, " COLUMNS " FROM aliases WHERE position < ? AND "
                            "model = coalesce(?, model) ORDER BY position DESC",
                            SQL_INTEGER(ev_page_end(page)),
                            SQL_TEXT(ev_member_text(page->filters, "model"))),
                        page, error);
}

json_t *ev_store_alias_history(ev_store *store, const char *name, const ev_page *page,
                               ev_error *error) {
    json_t *alias = ev_store_get_alias(store, name, error);
    if (!alias) {
        return NULL;
    }
    json_decref(alias);
    return ev_read_list(store,
                        SQL("SELECT version AS position, version, model, operating_point, at "
                            "FROM alias_history WHERE alias = ? AND version < ? "
                            "ORDER BY version DESC",
                            SQL_TEXT(name), SQL_INTEGER(ev_page_end(page))),
                        page, error);
}

static bool check_target(sqlite3 *db, const ev_alias_change *change, ev_error *error) {
    if (!ev_item_exists(db, EV_MODELS, change->model, error)) {
        ev_error_field(error, "model");
        return false;
    }
    if (change->operating_point &&
        !ev_point_exists(db, change->model, change->operating_point, error)) {
        ev_error_field(error, "operating_point");
        return false;
    }
    return true;
}

static bool check_version(const ev_alias_change *change, int64_t version, ev_error *error) {
    if (change->if_version == EV_ANY_VERSION || change->if_version == version) {
        return true;
    }
    ev_error_set(error, EV_ERR_CONFLICT, "alias \"%s\" is at version %" PRId64 ", not %" PRId64,
                 change->name, version, change->if_version);
    ev_error_field(error, "if_version");
    return false;
}

static bool write_alias(sqlite3 *db, const ev_alias_change *change, bool *moved, ev_error *error) {
    bool ok = ev_sql_run(
        db,
        SQL("INSERT INTO aliases (name, model, operating_point) VALUES (?1, ?2, ?3) "
            "ON CONFLICT (name) DO UPDATE SET model = ?2, operating_point = ?3, "
            "version = version + 1, updated_at = excluded.updated_at "
            "WHERE model != ?2 OR operating_point IS NOT ?3",
            SQL_TEXT(change->name), SQL_TEXT(change->model), SQL_TEXT(change->operating_point)),
        error);
    *moved = ok && sqlite3_changes(db) > 0;
    return !*moved ? ok
                   : ev_sql_run(db,
                                SQL("INSERT INTO alias_history SELECT name, version, model, "
                                    "operating_point, updated_at FROM aliases WHERE name = ?",
                                    SQL_TEXT(change->name)),
                                error);
}

json_t *ev_store_put_alias(ev_store *store, const ev_alias_change *change, bool *moved,
                           ev_error *error) {
    sqlite3 *db = store->writer.db;
    ev_sql read = SQL(BY_NAME, SQL_TEXT(change->name));
    json_t *before = ev_write_begin(store, error) ? ev_sql_row(db, read, error) : NULL;
    bool ok = before && check_target(db, change, error) &&
              check_version(change, json_integer_value(ev_member(before, "version")), error) &&
              write_alias(db, change, moved, error);
    json_t *after = ok ? ev_sql_row(db, read, error) : NULL;
    json_decref(before);
    return ev_json_if(ev_write_end(store, after != NULL, error), after);
}

static bool delete_alias(ev_store *store, const char *name, ev_error *error) {
    sqlite3 *db = store->writer.db;
    bool ok = ev_write_begin(store, error) &&
              ev_sql_run(db, SQL("DELETE FROM aliases WHERE name = ?", SQL_TEXT(name)), error) &&
              (sqlite3_changes(db) > 0 || alias_absent(name, error));
    return ev_write_end(store, ok, error);
}

/* On a full disk it may be all that keeps a model from being deleted. */
bool ev_store_delete_alias(ev_store *store, const char *name, ev_error *error) {
    while (!delete_alias(store, name, error)) {
        if (!ev_reserve_spend(store, error)) {
            return false;
        }
    }
    return true;
}

bool ev_has_no_alias(sqlite3 *db, const char *model, const char *point, ev_error *error) {
    json_t *row = ev_sql_row(db,
                             SQL("SELECT name FROM aliases WHERE model = ?1 AND "
                                 "(?2 IS NULL OR operating_point = ?2) LIMIT 1",
                                 SQL_TEXT(model), SQL_TEXT(point)),
                             error);
    const char *name = ev_member_text(row, "name");
    if (name) {
        ev_error_set(error, EV_ERR_CONFLICT, "%s %s is in use by the alias \"%s\"",
                     point ? "operating point" : "model", point ? point : model, name);
        ev_error_hint(error, "move the alias, or DELETE /aliases/%s", name);
    }
    bool unused = json_is_null(row);
    json_decref(row);
    return unused;
}
