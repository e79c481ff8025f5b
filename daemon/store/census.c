/* What the store tells the log and the metrics. */
#include "store/internal.h"

#include <sys/statvfs.h>

static const char brief[] =
    "SELECT kind, request ->> 'name' AS name, "
    "round(max(0, julianday(coalesce(started_at, 'now')) - julianday(created_at)) * 86400, 3) "
    "AS waited, "
    "round(max(0, julianday('now') - julianday(started_at)) * 86400, 3) AS ran "
    "FROM jobs WHERE id = ?";

static const char census[] =
    "SELECT json_object("
    "'jobs', (SELECT json_group_object(state, count) FROM "
    "(SELECT state, count(*) AS count FROM jobs GROUP BY state)), "
    "'datasets', (SELECT count(*) FROM datasets), "
    "'models', (SELECT count(*) FROM models), "
    "'aliases', (SELECT count(*) FROM aliases), "
    "'oldest_queued', (SELECT round(max(0, julianday('now') - julianday(created_at)) * 86400, 3) "
    "FROM jobs WHERE state = 'queued' ORDER BY position LIMIT 1)) AS record";

json_t *ev_store_job_brief(ev_store *store, const char *id, ev_error *error) {
    json_t *row = ev_read_row(store, SQL(brief, SQL_TEXT(id)), error);
    return ev_json_if(!json_is_null(row) || ev_item_absent(EV_JOBS, id, error), row);
}

json_t *ev_store_census(ev_store *store, ev_error *error) {
    json_t *row = ev_read_row(store, (ev_sql){.text = census}, error);
    struct statvfs disk;
    bool ok =
        row &&
        (fstatvfs(store->root, &disk) != 0 ||
         ev_json_set(row, "free_bytes",
                     json_integer((json_int_t)disk.f_bavail * (json_int_t)disk.f_frsize), error));
    return ev_json_if(ok, row);
}
