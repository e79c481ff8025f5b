/* The data directory: an SQLite database, and the files that its rows name.
 *
 * Whatever a call reports as stored survives a crash or a power cut: a file is synced and renamed
 * before the row that names it commits, and files that no row names are swept at the next start.
 * Any thread may call anything here but open and close, and reads do not wait for writes. JSON
 * arguments are borrowed; JSON results are new references. */
#ifndef EVOLVD_STORE_H
#define EVOLVD_STORE_H

#include "evolvd/json.h"

typedef struct ev_store ev_store;

/* Each item has one file: a dataset's bytes, a model, or a predict job's rows. */
typedef enum ev_collection { EV_DATASETS, EV_MODELS, EV_JOBS, EV_COLLECTION_COUNT } ev_collection;

typedef struct ev_id {
    char text[32];
} ev_id;

/* SHA-256 in hexadecimal. */
typedef struct ev_digest {
    char text[65];
} ev_digest;

ev_digest ev_digest_of(ev_bytes bytes);
/* Ignores the order of keys. */
bool ev_digest_json(const json_t *value, ev_digest *digest, ev_error *error);
bool ev_id_draw(ev_collection collection, ev_id *id, ev_error *error);

/* Creates what is absent. Refuses a directory that another process has open or a newer evolvd has
 * written. Jobs that were running are queued again. */
ev_store *ev_store_open(const char *directory, ev_error *error);
void ev_store_close(ev_store *store);

/* ---- Backups ---- */

typedef struct ev_copied {
    size_t files;
    uint64_t bytes;
} ev_copied;

/* Each checks every file against its checksum, adds to `copied`, and writes only to a directory
 * that is new or empty. A daemon may be using the directory that is backed up, but not this
 * process. */
bool ev_store_back_up(const char *directory, const char *backup, ev_copied *copied,
                      ev_error *error);
bool ev_store_restore(const char *directory, const char *backup, ev_copied *copied,
                      ev_error *error);

/* ---- Files ---- */

/* A temporary file, which vanishes unless a call below publishes it. */
typedef struct ev_draft ev_draft;

ev_draft *ev_draft_open(ev_store *store, ev_error *error);
bool ev_draft_write(ev_draft *draft, ev_bytes bytes, ev_error *error);
/* Ends the writing: syncs the file and takes its digest. */
bool ev_draft_seal(ev_draft *draft, ev_error *error);
void ev_draft_close(ev_draft *draft);

/* Mapped bytes stay readable until ev_unmap, even if the item is deleted. */
bool ev_draft_map(const ev_draft *draft, ev_bytes *bytes, ev_error *error);
/* EV_ERR_DAMAGED if the file is not what was written. */
bool ev_store_map(ev_store *store, ev_collection collection, const char *id, ev_bytes *bytes,
                  ev_error *error);
void ev_unmap(ev_bytes *bytes);
/* Changes when an item's file does. A mapping of a file that has shrunk must not be read. */
uint64_t ev_store_file_stamp(const ev_store *store, ev_collection collection, const char *id);

/* ---- Any collection ---- */

/* EV_ERR_NOT_FOUND, here and below, if there is no such item. */
json_t *ev_store_get(ev_store *store, ev_collection collection, const char *id, ev_error *error);
bool ev_store_has(ev_store *store, ev_collection collection, const char *id, ev_error *error);

typedef struct ev_page {
    int64_t limit;
    int64_t before;        /* the previous page's `next`, or 0 for the first page */
    const json_t *filters; /* an object; keys that are not filters are ignored */
} ev_page;

/* {items, next}, newest first. Large items make a page shorter than its limit, but never empty.
 * Models are listed without their bulky parts. */
json_t *ev_store_list(ev_store *store, ev_collection collection, const ev_page *page,
                      ev_error *error);

/* EV_ERR_CONFLICT for an unfinished job, or anything that one or an alias needs. */
bool ev_store_delete(ev_store *store, ev_collection collection, const char *id, ev_error *error);

/* ---- Datasets ---- */

typedef struct ev_upload {
    ev_bytes bytes;
    ev_digest digest;
    ev_id id;
    json_t *record; /* what ev_store_get will give, besides id, created_at and sha256 */
    ev_draft *file;
} ev_upload;

/* Fills `digest` and `id` from `bytes`. The same bytes and overrides always get the same id. */
bool ev_upload_identify(ev_upload *upload, const json_t *overrides, ev_error *error);

/* Writes `bytes` to a new `file`, unless one holds them already, and syncs it. An upload must be
 * identified and saved before it is stored; two threads may do those at once. */
bool ev_upload_save(ev_store *store, ev_upload *upload, ev_error *error);
void ev_upload_free(ev_upload *upload);

/* Storing a dataset again restores its file and keeps its record. */
bool ev_store_add_dataset(ev_store *store, const ev_upload *upload, bool *created, ev_error *error);

/* ---- Models ---- */

typedef struct ev_new_model {
    ev_id id;
    ev_draft *file; /* sealed */
    const json_t *record;
    const json_t *operating_points; /* an array of objects that each have a name, or NULL */
} ev_new_model;

bool ev_store_add_model(ev_store *store, const ev_new_model *model, ev_error *error);

/* EV_ERR_CONFLICT if the model already has a point of this name. */
bool ev_store_add_point(ev_store *store, const char *model, const json_t *point, ev_error *error);
json_t *ev_store_get_point(ev_store *store, const char *model, const char *name, ev_error *error);
/* An array, newest first. */
json_t *ev_store_list_points(ev_store *store, const char *model, ev_error *error);
/* EV_ERR_CONFLICT while an unfinished job or an alias names it. */
bool ev_store_delete_point(ev_store *store, const char *model, const char *name, ev_error *error);

/* ---- Aliases ---- */

enum { EV_ANY_VERSION = -1 };

typedef struct ev_alias_change {
    const char *name;
    const char *model;           /* an id */
    const char *operating_point; /* or NULL */
    int64_t if_version;          /* EV_ERR_CONFLICT unless the alias has it; an absent one's is 0 */
} ev_alias_change;

/* No id is one, so a name cannot hide a model. */
bool ev_is_alias_name(const char *name);

/* Gives the alias as it now is. `*moved` is false if it was so already, which adds no version. */
json_t *ev_store_put_alias(ev_store *store, const ev_alias_change *change, bool *moved,
                           ev_error *error);
/* {name, model, operating_point, version, created_at, updated_at} */
json_t *ev_store_get_alias(ev_store *store, const char *name, ev_error *error);
/* Each gives {items, next}, newest first. Aliases filter by `model`. */
json_t *ev_store_list_aliases(ev_store *store, const ev_page *page, ev_error *error);
json_t *ev_store_alias_history(ev_store *store, const char *name, const ev_page *page,
                               ev_error *error);
/* Its history goes with it. */
bool ev_store_delete_alias(ev_store *store, const char *name, ev_error *error);

/* ---- Jobs ---- */

typedef struct ev_new_job {
    const char *kind;
    const json_t *request;
    const char *idempotency_key; /* or NULL */
    const char *fingerprint;     /* of the request before its tables and model are looked at */
    const ev_upload *uploads;    /* stored with the job, or not at all */
    size_t upload_count;
    const json_t *datasets; /* the ids of all that the job reads, uploads included */
    const char *model;      /* the model it reads, or NULL */
    size_t max_queued;      /* EV_ERR_QUEUE_FULL if so many are queued already; 0 for no limit */
} ev_new_job;

/* {id, request, fingerprint} of the job with this idempotency key, or JSON's null. */
json_t *ev_store_job_with_key(ev_store *store, const char *key, ev_error *error);

/* Gives an earlier job's id, with `*created` false, if that has the same key, and the same
 * fingerprint or request; EV_ERR_CONFLICT if it has only the same key. */
bool ev_store_add_job(ev_store *store, const ev_new_job *job, ev_id *id, bool *created,
                      ev_error *error);

/* The next few that are queued after position `after`, oldest first; none at the end. Each is
 * {position, id, request, attempts, isolated, faults, progress}. */
json_t *ev_store_queued_jobs(ev_store *store, int64_t after, ev_error *error);

/* Marks a queued job as running, counts an attempt, and gives its request; EV_ERR_STORAGE on a disk
 * that is all but full. This and the calls below fail with EV_ERR_CONFLICT, changing nothing, once
 * the job has ended. */
json_t *ev_store_start_job(ev_store *store, const char *id, ev_error *error);

/* Records whether the job is suspected of a fatal GPU error, and how many it has met on its own. */
bool ev_store_isolate_job(ev_store *store, const char *id, bool isolated, size_t faults,
                          ev_error *error);

/* Puts a running job back in the queue without counting its attempt. */
bool ev_store_pause_job(ev_store *store, const char *id, ev_error *error);

/* Any member but `state` may be NULL. */
typedef struct ev_job_end {
    const char *state; /* "succeeded", "failed" or "cancelled" */
    const json_t *progress;
    const json_t *result;
    const json_t *stats;
    const json_t *warnings;
    const json_t *error;
    const ev_new_model *model; /* commits together with the job's end */
    ev_draft *rows;            /* so does a predict job's sealed file */
} ev_job_end;

bool ev_store_end_job(ev_store *store, const char *id, const ev_job_end *end, ev_error *error);

/* ---- For the log and the metrics ---- */

/* {kind, name, waited, ran}: the seconds before and since its first start, or null if it has none.
 */
json_t *ev_store_job_brief(ev_store *store, const char *id, ev_error *error);

/* {jobs: {STATE: count}, datasets, models, aliases, oldest_queued (seconds), free_bytes}; any that
 * is nought or unknown may be absent or null. */
json_t *ev_store_census(ev_store *store, ev_error *error);

/* ---- Events ---- */

/* Each change of a job's state is an event. These two add others, for a running job, and return at
 * once: the event is stored within a quarter of a second, or dropped if it cannot be. They take
 * over the JSON, which may be NULL. A job keeps one progress for each `mark`, and a point only
 * once. */
void ev_store_post_progress(ev_store *store, const char *id, int64_t mark, json_t *progress);
void ev_store_post_curve_point(ev_store *store, const char *id, json_t *point);

/* Called on any thread. */
typedef void ev_job_listener(void *context, const char *id);

/* The listener, which may be NULL, hears of jobs that may have new events. */
void ev_store_watch_events(ev_store *store, ev_job_listener *listener, void *context);

/* An array of {number, type, data}, oldest first; `data` is JSON on one line, as text. */
json_t *ev_store_read_events(ev_store *store, const char *id, int64_t after, int64_t limit,
                             bool *done, ev_error *error);

/* ---- Checkpoints ---- */

typedef struct ev_checkpoint_part {
    int64_t number; /* the scheduler's own name for it */
    bool done;
    ev_bytes state;
} ev_checkpoint_part;

typedef struct ev_checkpoint {
    bool replace; /* drop the parts saved before; otherwise those not given here are kept */
    const ev_checkpoint_part *parts;
    size_t part_count;
    const json_t *progress;
} ev_checkpoint;

/* Also forgives the job's attempts so far, since it is getting somewhere. */
bool ev_store_save_checkpoint(ev_store *store, const char *id, const ev_checkpoint *checkpoint,
                              ev_error *error);

/* `part` is valid during the call, which must not use the store. */
typedef bool ev_part_reader(void *context, const ev_checkpoint_part *part, ev_error *error);

/* Passes on the parts by rising number; EV_ERR_DAMAGED if one is not what was written. */
bool ev_store_read_checkpoint(ev_store *store, const char *id, ev_part_reader *reader,
                              void *context, ev_error *error);

#endif
