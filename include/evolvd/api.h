/* The HTTP interface. Call these on the loop's thread, except where noted. */
#ifndef EVOLVD_API_H
#define EVOLVD_API_H

#include "evolvd/sched.h"

typedef struct ev_api ev_api;

typedef struct ev_api_settings {
    const char *listen; /* HOST:PORT; port 0 takes any free one */
    /* Each is NULL if it is not set. The lists have commas. */
    const char *token_file, *tls_cert, *tls_key, *allow_hosts, *allow_origins;
    bool allow_anonymous;
    size_t max_body_bytes;
    size_t max_expanded_bytes;
    size_t max_json_bytes;
    size_t max_spool_bytes;
    size_t max_queued_jobs;
    size_t max_pending_requests;
    size_t max_connections;
    size_t idle_seconds;
    int listener; /* a socket that already listens there, or 0 */
} ev_api_settings;

/* Starts serving. Slow requests run on whichever threads of libuv's pool are free. */
ev_api *ev_api_open(const ev_api_settings *settings, uv_loop_t *loop, ev_store *store,
                    ev_model_cache *models, ev_sched *sched, ev_error *error);

/* HOST:PORT as bound. */
const char *ev_api_address(const ev_api *api);

/* "http" or "https". */
const char *ev_api_scheme(const ev_api *api);

/* An ev_job_listener whose context is the API: answers the clients that wait for this job. */
void ev_api_job_ended(void *context, const char *id);

/* Leaves new connections waiting on the listening socket, which it gives to the caller. */
int ev_api_stop_accepting(ev_api *api);

/* Answers waiting clients, refuses new requests, and lets the loop end once slow ones have. */
void ev_api_drain(ev_api *api);

/* Once the loop has ended. */
void ev_api_close(ev_api *api);

#endif
