/* Jobs' events. Triggers record the changes of state. The rest wait in memory, so that a worker
 * never waits for the disk to report one: they ride along with their job's next write, or else a
 * thread writes those of all jobs together. They are taken only under the writer's lock, so none
 * can be overtaken by its job's end. Those of a transaction that fails are lost. */
#include "evolvd/log.h"
#include "store/internal.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BATCH_NANOSECONDS = 250000000, MAX_CURVE_POINTS = 5000, KEY_DIGITS = 15 };

struct ev_journal {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool closing;
    json_t *pending; /* by job: {curve: [[key, data]], progress: [[key, data]]} */

    pthread_mutex_t listener_lock; /* held during a call, so that the listener can leave safely */
    ev_job_listener *listener;
    void *context;
};

/* Under the lock. A job is announced while it has an entry, even an empty one. NULL without memory.
 */
static json_t *entry_of(ev_journal *journal, const char *id) {
    if (json_object_size(journal->pending) == 0) {
        pthread_cond_signal(&journal->changed);
    }
    if (!json_object_get(journal->pending, id)) {
        (void)json_object_set_new(journal->pending, id, json_object());
    }
    return json_object_get(journal->pending, id);
}

void ev_store_post_progress(ev_store *store, const char *id, int64_t mark, json_t *progress) {
    json_t *latest = json_pack("[[Io]]", (json_int_t)mark, progress);
    pthread_mutex_lock(&store->journal->lock);
    (void)json_object_set_new(entry_of(store->journal, id), "progress", latest);
    pthread_mutex_unlock(&store->journal->lock);
}

void ev_store_post_curve_point(ev_store *store, const char *id, json_t *point) {
    ev_digest digest;
    ev_error ignored;
    if (!point || !ev_digest_json(point, &digest, &ignored)) {
        json_decref(point);
        return;
    }
    digest.text[KEY_DIGITS] = '\0';
    json_t *keyed = json_pack("[Io]", (json_int_t)strtoll(digest.text, NULL, 16), point);
    pthread_mutex_lock(&store->journal->lock);
    json_t *entry = entry_of(store->journal, id);
    if (!json_object_get(entry, "curve")) {
        (void)json_object_set_new(entry, "curve", json_array());
    }
    (void)json_array_append_new(json_object_get(entry, "curve"), keyed);
    pthread_mutex_unlock(&store->journal->lock);
}

static bool insert_events(sqlite3 *db, const char *id, const json_t *entry, const char *type,
                          ev_error *error) {
    const json_t *events = json_object_get(entry, type);
    return !events ||
           ev_sql_run(
               db,
               SQL("WITH owner AS MATERIALIZED (SELECT position, "
                   "(SELECT coalesce(max(number), 0) FROM events WHERE job = position) AS last, "
                   "(SELECT count(*) FROM events WHERE job = position AND type = ?2 "
                   "AND key IS NOT NULL) AS kept "
                   "FROM jobs WHERE id = ?1 AND state = 'running') "
                   "INSERT OR IGNORE INTO events (job, number, type, key, data) "
                   "SELECT position, last + key + 1, ?2, value ->> 0, value -> 1 "
                   "FROM owner, json_each(?3) WHERE kept + key < ?4",
                   SQL_TEXT(id), SQL_TEXT(type), SQL_JSON(events), SQL_INTEGER(MAX_CURVE_POINTS)),
               error);
}

static bool insert_entry(sqlite3 *db, const char *id, const json_t *entry, ev_error *error) {
    return insert_events(db, id, entry, "curve", error) &&
           insert_events(db, id, entry, "progress", error);
}

bool ev_journal_carry(ev_store *store, const char *id, ev_error *error) {
    ev_journal *journal = store->journal;
    pthread_mutex_lock(&journal->lock);
    json_t *entry = json_incref(json_object_get(journal->pending, id));
    if (entry) {
        (void)json_object_set_new(journal->pending, id, json_object());
    } else {
        (void)entry_of(journal, id);
    }
    pthread_mutex_unlock(&journal->lock);
    bool ok = insert_entry(store->writer.db, id, entry, error);
    json_decref(entry);
    return ok;
}

static void write_batch(ev_store *store, json_t *batch) {
    ev_journal *journal = store->journal;
    ev_error error;
    bool ok = ev_write_begin(store, &error);
    pthread_mutex_lock(&journal->lock);
    (void)json_object_update(batch, journal->pending);
    (void)json_object_clear(journal->pending);
    pthread_mutex_unlock(&journal->lock);
    const char *id = NULL;
    json_t *entry = NULL;
    json_object_foreach(batch, id, entry) {
        ok = ok && insert_entry(store->writer.db, id, entry, &error);
    }
    if (!ev_write_end(store, ok, &error)) {
        ev_log("debug", "some events were not stored: %s", error.message);
    }
    pthread_mutex_lock(&journal->listener_lock);
    json_object_foreach(journal->listener ? batch : NULL, id, entry) {
        journal->listener(journal->context, id);
    }
    pthread_mutex_unlock(&journal->listener_lock);
}

/* Under the lock. False once the store is closing. */
static bool await_batch(ev_journal *journal) {
    while (!journal->closing && json_object_size(journal->pending) == 0) {
        pthread_cond_wait(&journal->changed, &journal->lock);
    }
    struct timespec due;
    (void)clock_gettime(CLOCK_MONOTONIC, &due);
    due.tv_nsec += BATCH_NANOSECONDS;
    due.tv_sec += due.tv_nsec / 1000000000;
    due.tv_nsec %= 1000000000;
    while (!journal->closing &&
           pthread_cond_timedwait(&journal->changed, &journal->lock, &due) == 0) {
    }
    return !journal->closing;
}

static void *keep_journal(void *context) {
    ev_store *store = context;
    pthread_mutex_lock(&store->journal->lock);
    while (await_batch(store->journal)) {
        pthread_mutex_unlock(&store->journal->lock);
        json_t *batch = json_object();
        write_batch(store, batch);
        json_decref(batch);
        pthread_mutex_lock(&store->journal->lock);
    }
    pthread_mutex_unlock(&store->journal->lock);
    return NULL;
}

static void free_journal(ev_store *store) {
    ev_journal *journal = store->journal;
    json_decref(journal->pending);
    pthread_cond_destroy(&journal->changed);
    pthread_mutex_destroy(&journal->listener_lock);
    pthread_mutex_destroy(&journal->lock);
    free(journal);
    store->journal = NULL;
}

bool ev_journal_open(ev_store *store, ev_error *error) {
    ev_journal *journal = store->journal = EV_NEW(ev_journal, 1, error);
    if (!journal) {
        return false;
    }
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&journal->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&journal->lock, NULL);
    pthread_mutex_init(&journal->listener_lock, NULL);
    journal->pending = json_object();
    if (journal->pending && pthread_create(&journal->thread, NULL, keep_journal, store) == 0) {
        return true;
    }
    free_journal(store);
    return EV_FAIL(error, EV_ERR_NO_MEMORY, "cannot start the thread that stores events");
}

void ev_journal_close(ev_store *store) {
    ev_journal *journal = store->journal;
    if (!journal) {
        return;
    }
    pthread_mutex_lock(&journal->lock);
    journal->closing = true;
    pthread_cond_signal(&journal->changed);
    pthread_mutex_unlock(&journal->lock);
    pthread_join(journal->thread, NULL);
    free_journal(store);
}

void ev_store_watch_events(ev_store *store, ev_job_listener *listener, void *context) {
    pthread_mutex_lock(&store->journal->listener_lock);
    store->journal->listener = listener;
    store->journal->context = context;
    pthread_mutex_unlock(&store->journal->listener_lock);
}

json_t *ev_store_read_events(ev_store *store, const char *id, int64_t after, int64_t limit,
                             bool *done, ev_error *error) {
    /* One statement, so that the state and the events are of one moment. */
    json_t *rows = ev_read_rows(
        store,
        SQL("SELECT state NOT IN ('queued', 'running') AS done, number, type, data FROM jobs "
            "LEFT JOIN events ON job = position AND number > ? WHERE id = ? "
            "ORDER BY number LIMIT ?",
            SQL_INTEGER(after), SQL_TEXT(id), SQL_INTEGER(limit)),
        error);
    const json_t *first = json_array_get(rows, 0);
    *done = json_integer_value(json_object_get(first, "done")) != 0;
    if (rows && !first) {
        return ev_json_if(ev_item_absent(EV_JOBS, id, error), rows);
    }
    if (!ev_member(first, "number")) {
        (void)json_array_clear(rows);
    }
    return rows;
}
