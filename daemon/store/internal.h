/* What the store's files share. */
#ifndef EVOLVD_STORE_INTERNAL_H
#define EVOLVD_STORE_INTERNAL_H

#include "evolvd/store.h"
#include "store/disk.h"
#include "store/sql.h"

#include <pthread.h>

typedef struct ev_connection {
    sqlite3 *db;
    pthread_mutex_t lock;
} ev_connection;

typedef struct ev_known_file {
    ev_digest digest;
    ev_digest fingerprint;
} ev_known_file;

/* The latest large files to have been hashed. */
typedef struct ev_known_files {
    pthread_mutex_t lock;
    ev_known_file files[64];
    size_t added;
} ev_known_files;

typedef struct ev_journal ev_journal;

struct ev_store {
    /* Files are published and removed only under the writer's lock, so that storing an item and
     * deleting it cannot interleave. */
    ev_connection writer;
    ev_connection reader;
    int root; /* locked for as long as the store is open */
    int drafts;
    int folders[EV_COLLECTION_COUNT];
    ev_known_files known;
    ev_journal *journal;
    /* Under the writer's lock. */
    bool reserve_is_whole;
    bool sweep_is_due; /* a backup has kept files from being removed */
};

typedef struct ev_collection_facts {
    const char *table; /* also the folder of its files */
    const char *noun;
    const char *id_prefix;
} ev_collection_facts;

extern const ev_collection_facts ev_collections[EV_COLLECTION_COUNT];

/* store.c */

/* The caller closes `db`, even on failure. */
bool ev_database_open(const char *directory, const char *name, int flags, sqlite3 **db,
                      ev_error *error);
/* Locks the writer and begins a transaction. Whatever it returns, call ev_write_end. */
bool ev_write_begin(ev_store *store, ev_error *error);
/* Commits if `ok` and rolls back otherwise, then unlocks. Returns whether it committed. */
bool ev_write_end(ev_store *store, bool ok, ev_error *error);
json_t *ev_read_rows(ev_store *store, ev_sql sql, ev_error *error);
json_t *ev_read_page(ev_store *store, ev_sql sql, size_t limit, bool *more, ev_error *error);
json_t *ev_read_row(ev_store *store, ev_sql sql, ev_error *error);

/* schema.c; the first two refuse a newer schema */

bool ev_schema_version(sqlite3 *db, size_t *version, ev_error *error);
/* Before any connection is open. It changes no byte of the directory. */
bool ev_schema_check_untouched(const ev_store *store, const char *directory, ev_error *error);
bool ev_schema_migrate(ev_store *store, ev_error *error);

/* reserve.c */

/* The database's log has room of its own, so it may take a job that has no hope of ending well. */
bool ev_disk_takes_a_job(ev_store *store, ev_error *error);
/* Under the writer's lock. It waits for a disk with room to spare. */
void ev_reserve_fill(ev_store *store);
/* Frees some space if that may cure the failure, and says whether to try again. */
bool ev_reserve_spend(ev_store *store, const ev_error *failure);

/* files.c */

bool ev_files_open(ev_store *store, const char *directory, ev_error *error);
/* Refuses files that a new database would not name, since the sweep would remove them. */
bool ev_files_check_fresh(const ev_store *store, ev_error *error);
void ev_files_close(ev_store *store);
bool ev_files_sweep(ev_store *store, ev_error *error);
void ev_files_sweep_if_due(ev_store *store);
bool ev_looks_like_id(const char *name);
/* Of a sealed draft. */
const char *ev_draft_digest(const ev_draft *draft);
/* Gives a synced draft its lasting name; inside a transaction. */
bool ev_draft_publish(ev_draft *draft, ev_collection collection, const char *id, ev_error *error);
/* Removes an item's file if no row names it: after a deletion, or a transaction that failed. */
void ev_files_tidy(ev_store *store, ev_collection collection, const char *id);

/* verify.c */

bool ev_bytes_have_digest(ev_store *store, ev_bytes bytes, const char *digest);
/* Makes the first check of an identified upload as quick as later ones. */
void ev_upload_remember(ev_store *store, const ev_upload *upload);

/* items.c */

static inline int64_t ev_page_end(const ev_page *page) {
    return page->before ? page->before : INT64_MAX;
}

/* {items, next}, from a statement that gives each row's `position`. */
json_t *ev_read_list(ev_store *store, ev_sql sql, const ev_page *page, ev_error *error);
/* Reports EV_ERR_NOT_FOUND and returns false. */
bool ev_item_absent(ev_collection collection, const char *id, ev_error *error);
/* Inside a transaction, or under the connection's lock. */
bool ev_item_exists(sqlite3 *db, ev_collection collection, const char *id, ev_error *error);
bool ev_dataset_insert(ev_store *store, const ev_upload *upload, bool *created, ev_error *error);

/* events.c */

bool ev_journal_open(ev_store *store, ev_error *error);
void ev_journal_close(ev_store *store);
/* Inside a transaction, before it changes the job's state: writes the job's waiting events. */
bool ev_journal_carry(ev_store *store, const char *id, ev_error *error);

/* models.c */

bool ev_model_insert(ev_store *store, const ev_new_model *model, ev_error *error);
bool ev_point_exists(sqlite3 *db, const char *model, const char *name, ev_error *error);

/* aliases.c */

/* EV_ERR_CONFLICT if an alias uses the model, or if `point` is not NULL, that point of it. */
bool ev_has_no_alias(sqlite3 *db, const char *model, const char *point, ev_error *error);

#endif
