/* A job's row from submission to its end, and its checkpoint. */
#include "store/internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOW "strftime('%Y-%m-%dT%H:%M:%fZ')"
#define UNFINISHED "state IN ('queued', 'running')"

static const char *take_id(const json_t *row, ev_id *id) {
    const char *found = ev_member_text(row, "id");
    (void)snprintf(id->text, sizeof id->text, "%s", found ? found : "");
    return found;
}

json_t *ev_store_job_with_key(ev_store *store, const char *key, ev_error *error) {
    return ev_read_row(
        store,
        SQL("SELECT id, request, fingerprint FROM jobs WHERE idempotency_key = ?", SQL_TEXT(key)),
        error);
}

static bool find_by_key(sqlite3 *db, const ev_new_job *job, ev_id *id, ev_error *error) {
    json_t *row = ev_sql_row(db,
                             SQL("SELECT id, request, fingerprint = ? AS same FROM jobs "
                                 "WHERE idempotency_key = ?",
                                 SQL_TEXT(job->fingerprint), SQL_TEXT(job->idempotency_key)),
                             error);
    const char *found = take_id(row, id);
    bool ok = row && (!found || json_integer_value(json_object_get(row, "same")) ||
                      json_equal(json_object_get(row, "request"), job->request) ||
                      EV_FAIL(error, EV_ERR_CONFLICT,
                              "job %s was submitted with this Idempotency-Key and another request",
                              found));
    json_decref(row);
    return ok;
}

static bool insert_input(sqlite3 *db, const char *job, ev_collection collection, const char *id,
                         ev_error *error) {
    return ev_item_exists(db, collection, id, error) &&
           ev_sql_run(db,
                      SQL("INSERT INTO job_inputs (job, dataset, model) VALUES (?, ?, ?)",
                          SQL_TEXT(job), SQL_TEXT(collection == EV_DATASETS ? id : NULL),
                          SQL_TEXT(collection == EV_MODELS ? id : NULL)),
                      error);
}

/* Counting walks the whole queue, so it is left out while the queue's span is under the limit. */
static bool queue_has_room(sqlite3 *db, size_t most, ev_error *error) {
    json_t *row =
        ev_sql_row(db,
                   SQL("SELECT CASE WHEN (SELECT max(position) FROM jobs) + 1 - "
                       "(SELECT min(position) FROM jobs WHERE state = 'queued') < ? THEN 0 "
                       "ELSE (SELECT count(*) FROM jobs WHERE state = 'queued') END AS queued",
                       SQL_INTEGER((int64_t)most)),
                   error);
    bool ok = row != NULL;
    if (ok && (size_t)json_integer_value(json_object_get(row, "queued")) >= most) {
        ok = EV_FAIL(error, EV_ERR_QUEUE_FULL, "%zu jobs are already queued", most);
        ev_error_hint(error, "try again later, or raise the daemon's --max-queued-jobs");
    }
    json_decref(row);
    return ok;
}

static bool insert_job(ev_store *store, const ev_new_job *job, ev_id *id, ev_error *error) {
    sqlite3 *db = store->writer.db;
    bool ok = (job->max_queued == 0 || queue_has_room(db, job->max_queued, error)) &&
              ev_disk_takes_a_job(store, error) && ev_id_draw(EV_JOBS, id, error) &&
              ev_sql_run(db,
                         SQL("INSERT INTO jobs (id, kind, request, idempotency_key, "
                             "fingerprint) VALUES (?, ?, ?, ?, ?)",
                             SQL_TEXT(id->text), SQL_TEXT(job->kind), SQL_JSON(job->request),
                             SQL_TEXT(job->idempotency_key), SQL_TEXT(job->fingerprint)),
                         error);
    for (size_t i = 0; ok && i < job->upload_count; i++) {
        bool created = false;
        ok = ev_dataset_insert(store, &job->uploads[i], &created, error);
    }
    for (size_t i = 0; ok && i < json_array_size(job->datasets); i++) {
        ok = insert_input(db, id->text, EV_DATASETS,
                          json_string_value(json_array_get(job->datasets, i)), error);
    }
    const char *point = ev_member_text(job->request, "operating_point");
    return ok && (!job->model || (insert_input(db, id->text, EV_MODELS, job->model, error) &&
                                  (!point || ev_point_exists(db, job->model, point, error))));
}

bool ev_store_add_job(ev_store *store, const ev_new_job *job, ev_id *id, bool *created,
                      ev_error *error) {
    for (size_t i = 0; i < job->upload_count; i++) {
        ev_upload_remember(store, &job->uploads[i]);
    }
    bool ok = ev_write_begin(store, error) && find_by_key(store->writer.db, job, id, error);
    *created = ok && !id->text[0];
    ok = ev_write_end(store, *created ? insert_job(store, job, id, error) : ok, error);
    for (size_t i = 0; !ok && i < job->upload_count; i++) {
        ev_files_tidy(store, EV_DATASETS, job->uploads[i].id.text);
    }
    return ok;
}

json_t *ev_store_queued_jobs(ev_store *store, int64_t after, ev_error *error) {
    enum { AT_ONCE = 32 };
    bool more = false;
    return ev_read_page(store,
                        SQL("SELECT position, id, request, attempts, isolated, faults, progress "
                            "FROM jobs WHERE state = 'queued' AND position > ? ORDER BY position",
                            SQL_INTEGER(after)),
                        AT_ONCE, &more, error);
}

/* `update` must match only a job that has not ended. */
static bool update_job(sqlite3 *db, const char *id, ev_sql update, ev_error *error) {
    return ev_sql_run(db, update, error) &&
           (sqlite3_changes(db) > 0 || EV_FAIL(error, EV_ERR_CONFLICT, "job %s has ended", id));
}

static bool change_job(ev_store *store, const char *id, ev_sql update, ev_error *error) {
    bool ok = ev_write_begin(store, error) && ev_journal_carry(store, id, error) &&
              update_job(store->writer.db, id, update, error);
    return ev_write_end(store, ok, error);
}

json_t *ev_store_start_job(ev_store *store, const char *id, ev_error *error) {
    bool started =
        ev_disk_takes_a_job(store, error) &&
        change_job(store, id,
                   SQL("UPDATE jobs SET state = 'running', attempts = attempts + 1, "
                       "started_at = coalesce(started_at, " NOW ") WHERE id = ? AND " UNFINISHED,
                       SQL_TEXT(id)),
                   error);
    json_t *row = started ? ev_store_get(store, EV_JOBS, id, error) : NULL;
    json_t *request = json_incref(json_object_get(row, "request"));
    json_decref(row);
    return request;
}

bool ev_store_isolate_job(ev_store *store, const char *id, bool isolated, size_t faults,
                          ev_error *error) {
    return change_job(store, id,
                      SQL("UPDATE jobs SET isolated = ?, faults = ? WHERE id = ? AND " UNFINISHED,
                          SQL_INTEGER(isolated), SQL_INTEGER((int64_t)faults), SQL_TEXT(id)),
                      error);
}

bool ev_store_pause_job(ev_store *store, const char *id, ev_error *error) {
    return change_job(store, id,
                      SQL("UPDATE jobs SET state = 'queued', attempts = max(attempts - 1, 0) "
                          "WHERE id = ? AND state = 'running'",
                          SQL_TEXT(id)),
                      error);
}

static bool drop_checkpoint(sqlite3 *db, const char *id, ev_error *error) {
    return ev_sql_run(db, SQL("DELETE FROM checkpoints WHERE job = ?", SQL_TEXT(id)), error);
}

static bool record_end(sqlite3 *db, const char *id, const ev_job_end *end, ev_error *error) {
    const char *rows_digest = end->rows ? ev_draft_digest(end->rows) : NULL;
    return update_job(db, id,
                      SQL("UPDATE jobs SET state = ?, finished_at = " NOW ", "
                          "progress = coalesce(?, progress), result = ?, stats = ?, "
                          "warnings = coalesce(?, warnings), error = ?, sha256 = ? "
                          "WHERE id = ? AND " UNFINISHED,
                          SQL_TEXT(end->state), SQL_JSON(end->progress), SQL_JSON(end->result),
                          SQL_JSON(end->stats), SQL_JSON(end->warnings), SQL_JSON(end->error),
                          SQL_TEXT(rows_digest), SQL_TEXT(id)),
                      error) &&
           ev_sql_run(db, SQL("DELETE FROM job_inputs WHERE job = ?", SQL_TEXT(id)), error) &&
           drop_checkpoint(db, id, error);
}

static bool end_job(ev_store *store, const char *id, const ev_job_end *end, ev_error *error) {
    bool ok = ev_write_begin(store, error) && ev_journal_carry(store, id, error) &&
              record_end(store->writer.db, id, end, error) &&
              (!end->rows || ev_draft_publish(end->rows, EV_JOBS, id, error)) &&
              (!end->model || ev_model_insert(store, end->model, error));
    ok = ev_write_end(store, ok, error);
    if (!ok && end->model) {
        ev_files_tidy(store, EV_MODELS, end->model->id.text);
    }
    return ok;
}

bool ev_store_end_job(ev_store *store, const char *id, const ev_job_end *end, ev_error *error) {
    while (!end_job(store, id, end, error)) {
        if (end->result || !ev_reserve_spend(store, error)) {
            return false;
        }
    }
    return true;
}

static bool save_part(sqlite3 *db, const char *id, const ev_checkpoint_part *part,
                      ev_error *error) {
    ev_digest digest = ev_digest_of(part->state);
    return ev_sql_run(db,
                      SQL("INSERT OR REPLACE INTO checkpoints (job, part, done, sha256, state) "
                          "VALUES (?, ?, ?, ?, ?)",
                          SQL_TEXT(id), SQL_INTEGER(part->number), SQL_INTEGER(part->done),
                          SQL_TEXT(digest.text), SQL_BLOB(part->state)),
                      error);
}

bool ev_store_save_checkpoint(ev_store *store, const char *id, const ev_checkpoint *checkpoint,
                              ev_error *error) {
    sqlite3 *db = store->writer.db;
    bool ok =
        ev_write_begin(store, error) && ev_journal_carry(store, id, error) &&
        update_job(db, id,
                   SQL("UPDATE jobs SET progress = ?, attempts = 0 WHERE id = ? AND " UNFINISHED,
                       SQL_JSON(checkpoint->progress), SQL_TEXT(id)),
                   error) &&
        (!checkpoint->replace || drop_checkpoint(db, id, error));
    for (size_t i = 0; ok && i < checkpoint->part_count; i++) {
        ok = save_part(db, id, &checkpoint->parts[i], error);
    }
    return ev_write_end(store, ok, error);
}

typedef struct checkpoint_reading {
    ev_part_reader *reader;
    void *context;
} checkpoint_reading;

static bool read_part(void *context, sqlite3_stmt *row, ev_error *error) {
    const checkpoint_reading *reading = context;
    ev_checkpoint_part part = {.number = sqlite3_column_int64(row, 0),
                               .done = sqlite3_column_int(row, 1) != 0,
                               .state.data = sqlite3_column_blob(row, 2)};
    part.state.size = part.state.data ? (size_t)sqlite3_column_bytes(row, 2) : 0;
    const char *written = (const char *)sqlite3_column_text(row, 3);
    ev_digest found = ev_digest_of(part.state);
    if (!written || strcmp(found.text, written) != 0) {
        return EV_FAIL(error, EV_ERR_DAMAGED, "the checkpoint is not what was written");
    }
    return reading->reader(reading->context, &part, error);
}

bool ev_store_read_checkpoint(ev_store *store, const char *id, ev_part_reader *reader,
                              void *context, ev_error *error) {
    checkpoint_reading reading = {reader, context};
    pthread_mutex_lock(&store->reader.lock);
    bool ok = ev_sql_visit(
        store->reader.db,
        SQL("SELECT part, done, state, sha256 FROM checkpoints WHERE job = ? ORDER BY part",
            SQL_TEXT(id)),
        read_part, &reading, error);
    pthread_mutex_unlock(&store->reader.lock);
    return ok;
}
