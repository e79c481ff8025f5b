/* Adding models, and their operating points. */
#include "store/internal.h"

static bool insert_point(sqlite3 *db, const char *model, const json_t *point, ev_error *error) {
    const char *name = ev_member_text(point, "name");
    if (!ev_sql_run(db,
                    SQL("INSERT INTO operating_points (model, name, record) VALUES (?, ?, ?) "
                        "ON CONFLICT (model, name) DO NOTHING",
                        SQL_TEXT(model), SQL_TEXT(name), SQL_JSON(point)),
                    error)) {
        return false;
    }
    if (sqlite3_changes(db) == 0) {
        ev_error_set(error, EV_ERR_CONFLICT, "model %s already has an operating point \"%s\"",
                     model, name);
        ev_error_field(error, "name");
        return false;
    }
    return true;
}

bool ev_model_insert(ev_store *store, const ev_new_model *model, ev_error *error) {
    sqlite3 *db = store->writer.db;
    bool ok = ev_draft_publish(model->file, EV_MODELS, model->id.text, error) &&
              ev_sql_run(db,
                         SQL("INSERT INTO models (id, sha256, record) VALUES (?, ?, ?)",
                             SQL_TEXT(model->id.text), SQL_TEXT(ev_draft_digest(model->file)),
                             SQL_JSON(model->record)),
                         error);
    for (size_t i = 0; ok && i < json_array_size(model->operating_points); i++) {
        ok = insert_point(db, model->id.text, json_array_get(model->operating_points, i), error);
    }
    return ok;
}

bool ev_store_add_model(ev_store *store, const ev_new_model *model, ev_error *error) {
    bool ok = ev_write_begin(store, error) && ev_model_insert(store, model, error);
    ok = ev_write_end(store, ok, error);
    if (!ok) {
        ev_files_tidy(store, EV_MODELS, model->id.text);
    }
    return ok;
}

bool ev_store_add_point(ev_store *store, const char *model, const json_t *point, ev_error *error) {
    bool ok = ev_write_begin(store, error) &&
              ev_item_exists(store->writer.db, EV_MODELS, model, error) &&
              insert_point(store->writer.db, model, point, error);
    return ev_write_end(store, ok, error);
}

static bool point_absent(const char *model, const char *name, ev_error *error) {
    ev_error_set(error, EV_ERR_NOT_FOUND, "model %s has no operating point \"%s\"", model, name);
    ev_error_hint(error, "GET /models/%s/operating-points lists them", model);
    return false;
}

bool ev_point_exists(sqlite3 *db, const char *model, const char *name, ev_error *error) {
    json_t *row = ev_sql_row(db,
                             SQL("SELECT name FROM operating_points WHERE model = ? AND name = ?",
                                 SQL_TEXT(model), SQL_TEXT(name)),
                             error);
    bool found = row && (json_is_object(row) || point_absent(model, name, error));
    json_decref(row);
    return found;
}

json_t *ev_store_get_point(ev_store *store, const char *model, const char *name, ev_error *error) {
    if (!ev_store_has(store, EV_MODELS, model, error)) {
        return NULL;
    }
    json_t *row =
        ev_read_row(store,
                    SQL("SELECT record FROM operating_points WHERE model = ? AND name = ?",
                        SQL_TEXT(model), SQL_TEXT(name)),
                    error);
    if (json_is_null(row)) {
        (void)point_absent(model, name, error);
        return NULL;
    }
    return row;
}

json_t *ev_store_list_points(ev_store *store, const char *model, ev_error *error) {
    if (!ev_store_has(store, EV_MODELS, model, error)) {
        return NULL;
    }
    return ev_read_rows(
        store,
        SQL("SELECT record FROM operating_points WHERE model = ? ORDER BY position DESC",
            SQL_TEXT(model)),
        error);
}

static bool point_is_unused(sqlite3 *db, const char *model, const char *name, ev_error *error) {
    json_t *row = ev_sql_row(db,
                             SQL("SELECT job FROM job_inputs JOIN jobs ON jobs.id = job "
                                 "WHERE model = ? AND request ->> 'operating_point' = ? LIMIT 1",
                                 SQL_TEXT(model), SQL_TEXT(name)),
                             error);
    bool unused = row && (json_is_null(row) || EV_FAIL(error, EV_ERR_CONFLICT,
                                                       "operating point \"%s\" is in use by job %s",
                                                       name, ev_member_text(row, "job")));
    json_decref(row);
    return unused;
}

bool ev_store_delete_point(ev_store *store, const char *model, const char *name, ev_error *error) {
    sqlite3 *db = store->writer.db;
    bool ok = ev_write_begin(store, error) && ev_item_exists(db, EV_MODELS, model, error) &&
              point_is_unused(db, model, name, error) && ev_has_no_alias(db, model, name, error) &&
              ev_sql_run(db,
                         SQL("DELETE FROM operating_points WHERE model = ? AND name = ?",
                             SQL_TEXT(model), SQL_TEXT(name)),
                         error) &&
              (sqlite3_changes(db) > 0 || point_absent(model, name, error));
    return ev_write_end(store, ok, error);
}
