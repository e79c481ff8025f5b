/* Reading, listing and deleting the items of any collection, and adding datasets. */
#include "store/internal.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_FILTERS = 3 };

#define JOB_COLUMNS                                                                            \
    "id, kind, state, created_at, started_at, finished_at, request, progress, result, stats, " \
    "warnings, error"

static const struct {
    const char *columns;
    const char *listed_columns;
    const char *filters[MAX_FILTERS];
    const char *filtered[MAX_FILTERS]; /* what each filter is compared with */
    const char *user;                  /* finds an unfinished job that needs the item */
} queries[EV_COLLECTION_COUNT] = {
    [EV_DATASETS] = {"id, created_at, sha256, record",
                     "id, created_at, sha256, record",
                     {"sha256"},
                     {"sha256"},
                     "SELECT job FROM job_inputs WHERE dataset = ? LIMIT 1"},
    [EV_MODELS] = {"id, created_at, record",
                   "id, created_at, json_remove(record, '$.summary') AS record",
                   {"learner", "job", "name"},
                   {"record ->> 'learner'", "record ->> 'job'", "record ->> '$.request.name'"},
                   "SELECT job FROM job_inputs WHERE model = ? LIMIT 1"},
    [EV_JOBS] = {JOB_COLUMNS,
                 JOB_COLUMNS,
                 {"state", "kind", "name"},
                 {"state", "kind", "request ->> 'name'"},
                 "SELECT job FROM job_inputs WHERE job = ? LIMIT 1"},
};

bool ev_item_absent(ev_collection collection, const char *id, ev_error *error) {
    ev_error_set(error, EV_ERR_NOT_FOUND, "there is no %s \"%s\"", ev_collections[collection].noun,
                 id);
    /* The reply to training has both, and the job's is the one called id. */
    if (collection == EV_MODELS && ev_looks_like_id(id) &&
        id[0] == ev_collections[EV_JOBS].id_prefix[0]) {
        ev_error_hint(error, "that is a job's id; its model's is the job's result.model");
    }
    return false;
}

bool ev_item_exists(sqlite3 *db, ev_collection collection, const char *id, ev_error *error) {
    char query[64];
    (void)snprintf(query, sizeof query, "SELECT id FROM %s WHERE id = ?",
                   ev_collections[collection].table);
    json_t *row = ev_sql_row(db, SQL(query, SQL_TEXT(id)), error);
    bool found = row && (json_is_object(row) || ev_item_absent(collection, id, error));
    json_decref(row);
    return found;
}

bool ev_store_has(ev_store *store, ev_collection collection, const char *id, ev_error *error) {
    pthread_mutex_lock(&store->reader.lock);
    bool found = ev_item_exists(store->reader.db, collection, id, error);
    pthread_mutex_unlock(&store->reader.lock);
    return found;
}

json_t *ev_store_get(ev_store *store, ev_collection collection, const char *id, ev_error *error) {
    char query[256];
    (void)snprintf(query, sizeof query, "SELECT %s FROM %s WHERE id = ?",
                   queries[collection].columns, ev_collections[collection].table);
    json_t *row = ev_read_row(store, SQL(query, SQL_TEXT(id)), error);
    if (json_is_null(row)) {
        (void)ev_item_absent(collection, id, error);
        return NULL;
    }
    return row;
}

json_t *ev_store_list(ev_store *store, ev_collection collection, const ev_page *page,
                      ev_error *error) {
    ev_sql_value values[MAX_FILTERS + 1];
    size_t count = 0;
    ev_buffer query = {0};
    ev_buffer_printf(&query, "SELECT position, %s FROM %s WHERE position < ?",
                     queries[collection].listed_columns, ev_collections[collection].table);
    values[count++] = SQL_INTEGER(ev_page_end(page));
    for (size_t i = 0; i < MAX_FILTERS && queries[collection].filters[i]; i++) {
        const json_t *wanted = json_object_get(page->filters, queries[collection].filters[i]);
        if (wanted) {
            ev_buffer_printf(&query, " AND %s = ?", queries[collection].filtered[i]);
            values[count++] = SQL_TEXT(json_string_value(wanted));
        }
    }
    ev_buffer_printf(&query, " ORDER BY position DESC");
    json_t *list = ev_buffer_check(&query, error)
                       ? ev_read_list(store, (ev_sql){query.data, values, count}, page, error)
                       : NULL;
    ev_buffer_free(&query);
    return list;
}

json_t *ev_read_list(ev_store *store, ev_sql sql, const ev_page *page, ev_error *error) {
    bool more = false;
    json_t *items = ev_read_page(store, sql, (size_t)page->limit, &more, error);
    if (!items) {
        return NULL;
    }
    char next[24] = "";
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        (void)snprintf(next, sizeof next, "%" PRId64,
                       (int64_t)json_integer_value(json_object_get(item, "position")));
        json_object_del(item, "position");
    }
    return ev_json_checked(json_pack("{so ss?}", "items", items, "next", more ? next : NULL),
                           error);
}

static bool is_unused(sqlite3 *db, ev_collection collection, const char *id, ev_error *error) {
    json_t *row = ev_sql_row(db, SQL(queries[collection].user, SQL_TEXT(id)), error);
    const char *job = ev_member_text(row, "job");
    if (job && collection == EV_JOBS) {
        ev_error_set(error, EV_ERR_CONFLICT, "job %s has not ended", job);
    } else if (job) {
        ev_error_set(error, EV_ERR_CONFLICT, "%s %s is in use by job %s",
                     ev_collections[collection].noun, id, job);
    }
    if (job) {
        ev_error_hint(error, "wait for the job, or POST /jobs/%s/cancel", job);
    }
    bool unused = json_is_null(row);
    json_decref(row);
    return unused;
}

static bool delete_row(ev_store *store, ev_collection collection, const char *id, ev_error *error) {
    char query[64];
    (void)snprintf(query, sizeof query, "DELETE FROM %s WHERE id = ?",
                   ev_collections[collection].table);
    sqlite3 *db = store->writer.db;
    bool ok = ev_write_begin(store, error) && ev_item_exists(db, collection, id, error) &&
              is_unused(db, collection, id, error) &&
              (collection != EV_MODELS || ev_has_no_alias(db, id, NULL, error)) &&
              ev_sql_run(db, SQL(query, SQL_TEXT(id)), error);
    return ev_write_end(store, ok, error);
}

bool ev_store_delete(ev_store *store, ev_collection collection, const char *id, ev_error *error) {
    while (!delete_row(store, collection, id, error)) {
        if (!ev_reserve_spend(store, error)) {
            return false;
        }
    }
    ev_files_tidy(store, collection, id);
    return true;
}

bool ev_dataset_insert(ev_store *store, const ev_upload *upload, bool *created, ev_error *error) {
    bool ok = ev_draft_publish(upload->file, EV_DATASETS, upload->id.text, error) &&
              ev_sql_run(store->writer.db,
                         SQL("INSERT INTO datasets (id, sha256, record) VALUES (?, ?, ?) "
                             "ON CONFLICT (id) DO NOTHING",
                             SQL_TEXT(upload->id.text), SQL_TEXT(upload->digest.text),
                             SQL_JSON(upload->record)),
                         error);
    *created = ok && sqlite3_changes(store->writer.db) > 0;
    return ok;
}

bool ev_store_add_dataset(ev_store *store, const ev_upload *upload, bool *created,
                          ev_error *error) {
    ev_upload_remember(store, upload);
    bool ok = ev_write_begin(store, error) && ev_dataset_insert(store, upload, created, error);
    ok = ev_write_end(store, ok, error);
    if (!ok) {
        ev_files_tidy(store, EV_DATASETS, upload->id.text);
    }
    return ok;
}
