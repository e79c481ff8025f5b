/* One HTTP request on its way through the daemon.
 *
 * An HTTP thread receives it and runs its handler, unless that may be slow: the connection is then
 * suspended while a thread of libuv's pool runs it. A handler may also ask to wait for a job, which
 * suspends the connection again. So one thread at a time has a call, and no HTTP thread blocks. */
#ifndef EVOLVD_API_CALL_H
#define EVOLVD_API_CALL_H

#include "evolvd/api.h"

#include <microhttpd.h>
#include <pthread.h>
#include <stdatomic.h>

typedef struct ev_call ev_call;
typedef struct ev_peer ev_peer;
typedef struct ev_peers ev_peers;

/* Bytes that are charged to the daemon's budgets. */
typedef struct ev_room {
    size_t held, spooled;
} ev_room;

/* Sets the call's reply, or fails with the error that is to be its reply. */
typedef bool ev_handler(ev_call *call, ev_error *error);

typedef enum ev_pace {
    EV_QUICK,
    EV_SLOW,
    EV_SLOW_UNLESS_SMALL, /* quick for a few rows, unexplained, and a model in memory */
} ev_pace;

/* What a route needs when the daemon has a token file. */
typedef enum ev_access {
    EV_ACCESS_BY_METHOD, /* READ for a GET, and WRITE for anything else */
    EV_ACCESS_OPEN,      /* no token: the probes and the dashboard's files */
    EV_ACCESS_READ,      /* any token: the route stores and changes nothing */
    EV_ACCESS_WRITE,     /* a full token */
} ev_access;

typedef struct ev_route {
    const char *method;
    const char *path; /* a * stands for one segment */
    ev_handler *handler;
    ev_pace pace;
    ev_access access;
    ev_collection collection;
    const char *const *query; /* the parameters it takes, ending with NULL; NULL for none */
    bool takes_request;       /* the query may also have any field of a job's request */
} ev_route;

typedef enum ev_call_state {
    EV_CALL_RECEIVING,
    EV_CALL_HANDLED,
    EV_CALL_WAITED,
} ev_call_state;

struct ev_call {
    ev_api *api;
    struct MHD_Connection *connection;
    ev_peer *peer;
    bool closes; /* the connection, after the reply */
    ev_call_state state;
    const ev_route *route;
    char *path;       /* cut into segments */
    const char *id;   /* the route's first * */
    const char *name; /* and its second */
    json_t *query;    /* an object of strings */
    json_t *alias;    /* the one through which it named a model, or NULL */
    const char *content_type;
    const char *accept;
    const char *idempotency_key;
    const char *allowed_origin; /* the foreign page that may read the reply, or NULL */

    char method[16], url[256]; /* as they came, cut to fit, for the log */
    double began;
    bool recorded;

    uint64_t received;
    ev_room room;
    ev_buffer small_body;
    ev_draft *spool;
    ev_bytes mapped_spool;
    ev_bytes body;

    ev_error error; /* once it is set, it is the reply */
    char allow[32];
    unsigned status;
    struct MHD_Response *response;
    bool for_spreadsheet;
    bool paced;   /* the reply is large, and its reader must keep up */
    ev_id job;    /* if set, the reply is this job, once it ends or the deadline passes */
    bool listens; /* it streams the events of job `id`, and its deadline is a heartbeat's */
    double deadline;
    int socket;

    uv_work_t work;
    ev_call *next;
};

struct ev_api {
    ev_api_settings settings;
    ev_store *store;
    ev_model_cache *models;
    ev_sched *sched;
    struct MHD_Daemon *server;
    char address[96];
    ev_peers *peers;
    atomic_size_t open_calls, pending_calls, held_bytes, spooled_bytes;
    uv_async_t doorbell;
    uv_timer_t alarm;
    double next_roll_call;

    time_t started;
    pthread_mutex_t traffic_lock;
    ev_buffer traffic; /* tallies by route and status */

    char *certificate, *key; /* NULL without TLS */
    uv_signal_t hangup;
    pthread_mutex_t tokens_lock;
    ev_buffer tokens;

    pthread_mutex_t lock;
    atomic_bool draining; /* set under the lock */
    ev_call *slow;        /* on their way to the pool, newest first */
    ev_call *waiting;
    size_t waiting_count;
};

static inline const char *ev_call_header(const ev_call *call, const char *name) {
    return MHD_lookup_connection_value(call->connection, MHD_HEADER_KIND, name);
}

/* For the API's handles, whose `data` is set once they are open. */
static inline void ev_close_if_opened(uv_handle_t *handle) {
    if (handle->data) {
        uv_close(handle, NULL);
    }
}

/* listen.c */

/* A listening socket, or -1. */
int ev_listen(const ev_api_settings *settings, char *address, size_t address_size, ev_error *error);

/* routes.c */

/* Sets the call's route, id, name and query. */
bool ev_call_route(ev_call *call, const char *method, const char *url, ev_error *error);
/* Never EV_ACCESS_BY_METHOD. */
ev_access ev_route_access(const ev_route *route);

/* query.c */

/* The overrides of a table's reading, as a list of parameters. */
#define EV_OVERRIDE_NAMES                                                                   \
    "delimiter", "decimal", "header", "encoding", "missing", "types", "date_order", "skip", \
        "skip_last", "comment", "format", "sheet"

/* Undoes percent-encoding in place. */
bool ev_url_decode(char *text, ev_error *error);
bool ev_query_read(ev_call *call, ev_error *error);
const char *ev_query_text(const ev_call *call, const char *name);
/* Each leaves `*value` as it is if the parameter is absent. */
bool ev_query_number(const ev_call *call, const char *name, double maximum, double *value,
                     ev_error *error);
bool ev_query_integer(const ev_call *call, const char *name, int64_t minimum, int64_t maximum,
                      int64_t *value, ev_error *error);
/* `choices` ends with NULL. `*index` is left as it is if the parameter is absent. */
bool ev_query_choice(const ev_call *call, const char *name, const char *const *choices,
                     size_t *index, ev_error *error);
/* Adds a field of a query or a form, which must be text, and new unless it is a list. */
bool ev_fields_add(json_t *fields, const char *name, ev_bytes value, ev_error *error);
/* Adds a JSON body's members, which must not contradict `fields`. */
bool ev_fields_merge(json_t *fields, json_t *body, ev_error *error);
/* Moves the overrides out of `fields`, and returns them checked. */
json_t *ev_fields_take_overrides(json_t *fields, ev_error *error);

/* room.c */

/* Each adds `size` to `room`, which is to be released even after a failure. */
bool ev_room_in_memory(ev_api *api, ev_room *room, size_t size);
bool ev_room_on_disk(ev_api *api, ev_room *room, size_t size, ev_error *error);
/* Whether `size` would fit on disk now. It reserves nothing, so that announcing costs no one. */
bool ev_room_expect(const ev_api *api, uint64_t size, ev_error *error);
void ev_room_release(ev_api *api, ev_room *room);

/* json_shape.c */

bool ev_json_check_shape(const ev_api *api, ev_bytes json, ev_error *error);

/* body.c */

size_t ev_body_limit(const ev_call *call);
/* Whether the headers say that a body follows. */
bool ev_body_is_announced(const ev_call *call);
bool ev_body_expect(const ev_call *call, ev_error *error);
bool ev_body_append(ev_call *call, ev_bytes piece, ev_error *error);
/* Sets the call's `body`. */
bool ev_body_complete(ev_call *call, ev_error *error);
void ev_body_free(ev_call *call);
bool ev_body_looks_like_object(const ev_call *call);
/* A JSON object. */
json_t *ev_body_json(const ev_call *call, ev_error *error);
/* The same with only the limits on its shape, for a caller that has a limit on its size. */
json_t *ev_body_json_of_any_size(const ev_call *call, ev_error *error);

/* form.c */

/* What a request carries besides JSON: the query's and the form's fields, and its tables. */
typedef struct ev_form {
    json_t *fields;
    size_t field_bytes;
    ev_bytes tables[EV_TABLE_ROLES]; /* `data` is NULL for one that was not sent */
} ev_form;

bool ev_call_is_multipart(const ev_call *call);
/* The caller releases `form->fields`, even on failure. */
bool ev_form_read(const ev_call *call, ev_form *form, ev_error *error);
/* The same for a request that has one table, raw or in a form. */
bool ev_form_read_table(const ev_call *call, ev_form *form, ev_error *error);

/* deferred.c */

bool ev_deferred_open(ev_api *api, uv_loop_t *loop, ev_error *error);
/* Runs the call's handler on this thread. */
void ev_call_handle(ev_call *call);
/* Each returns whether it has suspended the connection. If there is no room to, it may set the
 * call's error. */
bool ev_call_offload(ev_call *call);
bool ev_call_wait(ev_call *call);
/* Makes it a call that `listens`, if there is room for another that waits. */
bool ev_call_may_listen(ev_call *call, ev_error *error);
/* Under the API's lock, and not while draining: suspends it until its job has news. */
void ev_call_sleep(ev_call *call);
/* An ev_job_listener whose context is the API: wakes the calls that listen to this job. */
void ev_api_job_reported(void *context, const char *id);

/* aliases.c */

/* If `*model` is an alias's name, sets the call's `alias` and makes `*model` its model's id. */
bool ev_call_follow_alias(ev_call *call, const char **model, ev_error *error);
/* The same for the call's `id`, if its route is a model's. */
bool ev_call_find_model(ev_call *call, ev_error *error);
/* Gives options that name no operating point the alias's. */
bool ev_call_default_point(const ev_call *call, json_t *options, ev_error *error);
/* Runs it again if the alias has moved and its old model is gone, so that no caller meets a gap. */
bool ev_call_run_handler(ev_call *call, ev_error *error);

/* traffic.c */

void ev_traffic_begin(ev_call *call, const char *method, const char *url);
/* Logs and counts the call, unless that has been done. */
void ev_traffic_record(ev_call *call, bool answered);
void ev_traffic_expose(ev_api *api, ev_exposition *out);

/* download.c */

/* Takes over the buffer's contents. With `may_spool`, they go to disk if memory's budget is spent.
 */
struct MHD_Response *ev_download_text(const ev_call *call, ev_buffer *text, bool may_spool,
                                      ev_error *error);
/* Takes over `file`, the mapping in which `text` lies. */
struct MHD_Response *ev_download_mapped(const ev_call *call, ev_bytes file, ev_bytes text,
                                        ev_error *error);

/* A reply that is written to disk as it is made, if it proves long. `text` is what to write to. */
typedef struct ev_spool {
    ev_drain drain;
    ev_buffer text;
    ev_api *api;
    ev_room room;
    ev_draft *draft; /* NULL until `text` has spilled */
    bool refused;    /* by the disk, for the reason in `fault` */
    ev_error fault;
} ev_spool;

void ev_spool_open(ev_spool *spool, ev_api *api);
/* Drops what was written. `text` is then an ordinary buffer. */
void ev_spool_close(ev_spool *spool);
/* For one that has spilled. It is still to be closed. */
struct MHD_Response *ev_download_spooled(const ev_call *call, ev_spool *spool, ev_error *error);

/* accept.c */

/* Whether the header, which may be NULL, asks for the media type `type` rather than `usual`. */
bool ev_accept_prefers(const char *accept, const char *type, const char *usual);

/* spreadsheet.c */

/* Moves a cell of CSV and its separator to `out`, such that a spreadsheet takes it for no formula.
 */
void ev_spreadsheet_take_cell(ev_bytes *csv, ev_buffer *out);

/* reply.c */

/* Takes over `value`, which is NULL if `error` is already set. */
bool ev_reply_json(ev_call *call, unsigned status, json_t *value, ev_error *error);
/* The same, with a Location of `folder`/`id`. */
bool ev_reply_item(ev_call *call, unsigned status, json_t *value, const char *folder,
                   const char *id, ev_error *error);
/* Takes over the buffer's contents. */
bool ev_reply_text(ev_call *call, unsigned status, ev_format format, ev_buffer *text,
                   ev_error *error);
/* The same for bytes of any type, to which nothing is added. */
bool ev_reply_bytes(ev_call *call, unsigned status, const char *type, ev_buffer *bytes,
                    ev_error *error);
/* The same for all that a spool was given. */
bool ev_reply_spooled(ev_call *call, const char *type, ev_spool *spool, ev_error *error);
/* Streams `text`, which lies in `file`. Takes over the mapping. */
bool ev_reply_mapped(ev_call *call, ev_format format, ev_bytes file, ev_bytes text,
                     ev_error *error);
/* `bytes` must last as long as the daemon. */
bool ev_reply_constant(ev_call *call, unsigned status, ev_bytes bytes, const char *type,
                       ev_error *error);
bool ev_reply_nothing(ev_call *call, ev_error *error);
/* Adds to the reply that has been set. It replaces a default, such as Content-Security-Policy. */
bool ev_reply_header(ev_call *call, const char *name, const char *value, ev_error *error);
/* The format that the client asks for. Sets `for_spreadsheet`, which a CSV reply then obeys. */
bool ev_reply_format(ev_call *call, ev_format *format, ev_error *error);
enum MHD_Result ev_reply_send(ev_call *call);

/* The handlers, and what they share. */

ev_handler ev_get_item, ev_list_items, ev_delete_item;
/* From ?limit and ?cursor, with the query as its filters. */
bool ev_call_read_page(const ev_call *call, ev_page *page, ev_error *error);
ev_handler ev_get_openapi;
ev_handler ev_get_learners, ev_get_devices, ev_get_health, ev_get_readiness, ev_get_metrics;
ev_handler ev_get_access, ev_get_web_file;

ev_handler ev_post_dataset;
/* Identifies, describes and saves `upload->bytes`. The caller frees the upload, even on failure. */
bool ev_upload_take(ev_call *call, ev_upload *upload, const json_t *overrides, ev_error *error);

ev_handler ev_post_job, ev_get_job, ev_cancel_job, ev_get_predictions, ev_get_events;
/* Makes the reply the job as it now is. */
bool ev_reply_job(ev_call *call, ev_error *error);
json_t *ev_job_view(ev_api *api, const char *id, ev_error *error);
/* Sets the call's deadline from ?wait. */
bool ev_call_read_wait(ev_call *call, ev_error *error);

ev_handler ev_post_predict, ev_post_smaller, ev_get_export, ev_post_model;
/* Stores a model, and makes it the reply. */
bool ev_reply_new_model(ev_call *call, const ev_published *published, ev_error *error);
ev_handler ev_get_roc, ev_get_precision_recall, ev_get_calibration;
ev_handler ev_post_point, ev_list_points, ev_get_point, ev_delete_point;

ev_handler ev_put_alias, ev_get_alias, ev_list_aliases, ev_get_alias_history, ev_delete_alias;

#endif
