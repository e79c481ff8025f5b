/* libmicrohttpd's callbacks, which move a call from state to state. */
#include "evolvd/parallel.h"
#include "guard.h"
#include "peers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    HTTP_THREADS = 4,
    CONNECTION_MEMORY = 128 * 1024,
    MAX_HEADER_BYTES = 64 * 1024,
    SMALL_BODY = 16 * 1024,
    /* A reply cannot be sent in the middle of a body, so this much more is read and dropped. */
    MAX_DISCARDED = 64 * 1024 * 1024,
};

static bool check_headers(const ev_call *call, ev_error *error) {
    const union MHD_ConnectionInfo *facts =
        MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE);
    if (!facts || facts->header_size <= MAX_HEADER_BYTES) {
        return true;
    }
    ev_error_set(error, EV_ERR_HEADERS, "the URL and the headers are over %d bytes",
                 MAX_HEADER_BYTES);
    ev_error_hint(error, "send long lists in a form or as JSON");
    return false;
}

static bool check_place(const ev_call *call, ev_error *error) {
    /* A probe that failed would have a busy daemon restarted. */
    if (!call->closes || ev_route_access(call->route) == EV_ACCESS_OPEN) {
        return true;
    }
    ev_error_set(error, EV_ERR_BUSY, "all %zu connections are in use",
                 call->api->settings.max_connections);
    ev_error_hint(error, "try again, or raise the daemon's --max-connections");
    return false;
}

static enum MHD_Result begin(ev_call *call, const char *method, const char *url) {
    ev_error *error = &call->error;
    call->content_type = ev_call_header(call, "Content-Type");
    call->accept = ev_call_header(call, "Accept");
    call->idempotency_key = ev_call_header(call, "Idempotency-Key");
    ev_peer_set_turn(call->peer, EV_TURN_CLIENT);
    call->closes = !ev_peer_has_place(call->peer);
    bool ok = check_headers(call, error) && ev_guard_admit(call, method, url, error) &&
              check_place(call, error) && ev_body_expect(call, error);
    /* A reply at this point closes the connection, which is worth it only to be spared a body. */
    if (ok || !ev_body_is_announced(call)) {
        return MHD_YES;
    }
    ev_peer_expect_more(call->peer);
    return ev_reply_send(call);
}

static enum MHD_Result receive(ev_call *call, ev_bytes piece) {
    call->received += piece.size;
    if (!call->error.code && !ev_body_append(call, piece, &call->error)) {
        ev_body_free(call);
    }
    ev_peer_moved(call->peer, piece.size);
    return call->received <= ev_body_limit(call) + MAX_DISCARDED ? MHD_YES : MHD_NO;
}

/* A small body may unpack to a large table. No packed format starts with four bytes of text. */
static bool may_be_packed(const ev_buffer *body) {
    for (size_t at = 0; body->data && at < ev_min_size(body->size, 4); at++) {
        unsigned char byte = (unsigned char)body->data[at];
        if (!isprint(byte) && !isspace(byte)) {
            return true;
        }
    }
    return false;
}

static bool is_slow(const ev_call *call) {
    if (call->route->pace == EV_SLOW_UNLESS_SMALL) {
        bool explains = ev_query_text(call, "explain") ||
                        (call->small_body.data && strstr(call->small_body.data, "\"explain\""));
        return call->received > SMALL_BODY || may_be_packed(&call->small_body) || explains ||
               ev_call_is_multipart(call) || !ev_model_is_quick(call->api->models, call->id);
    }
    return call->route->pace == EV_SLOW;
}

static enum MHD_Result proceed(ev_call *call) {
    if (call->state == EV_CALL_RECEIVING) {
        call->state = EV_CALL_HANDLED;
        ev_peer_set_turn(call->peer, EV_TURN_DAEMON);
        if (!call->error.code) {
            (void)ev_call_find_model(call, &call->error);
        }
        if (!call->error.code && is_slow(call) && ev_call_offload(call)) {
            return MHD_YES;
        }
        ev_call_handle(call);
    }
    if (call->job.text[0] && !call->error.code && call->state == EV_CALL_HANDLED) {
        call->state = EV_CALL_WAITED;
        if (ev_call_wait(call)) {
            return MHD_YES;
        }
    }
    if (call->job.text[0] && !call->error.code) {
        (void)ev_reply_job(call, &call->error);
    }
    return ev_reply_send(call);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *piece,
                                  size_t *piece_size, void **state) {
    (void)version;
    ev_call *call = *state;
    if (!call) {
        ev_peer *peer = ev_peer_of(connection);
        call = *state = peer ? calloc(1, sizeof *call) : NULL;
        if (!call) {
            return MHD_NO;
        }
        call->api = context;
        call->connection = connection;
        call->peer = peer;
        call->api->open_calls++;
        ev_traffic_begin(call, method, url);
        return begin(call, method, url);
    }
    size_t size = *piece_size;
    *piece_size = 0;
    return size > 0 ? receive(call, (ev_bytes){piece, size}) : proceed(call);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode reason) {
    (void)context, (void)connection, (void)reason;
    ev_call *call = *state;
    if (!call) {
        return;
    }
    ev_traffic_record(call, false);
    if (call->response) {
        MHD_destroy_response(call->response);
    }
    ev_peer_set_turn(call->peer, EV_TURN_CLIENT);
    ev_body_free(call);
    json_decref(call->query);
    json_decref(call->alias);
    free(call->path);
    call->api->open_calls--;
    free(call);
    *state = NULL;
}

/* The library would turn %2F into a separator and cut at %00, so decoding is left to the router. */
static size_t keep_encoded(void *context, struct MHD_Connection *connection, char *text) {
    (void)context, (void)connection;
    return strlen(text);
}

static bool start_server(ev_api *api, ev_error *error) {
    int listener = ev_listen(&api->settings, api->address, sizeof api->address, error);
    if (listener < 0) {
        return false;
    }
    if (!ev_guard_listener(api, error)) {
        close(listener);
        return false;
    }
    struct MHD_OptionItem tls[] = {
        {api->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, api->key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, api->certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    api->server = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | (api->key ? MHD_USE_TLS : 0), 0,
        NULL, NULL, on_request, api, MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_THREAD_POOL_SIZE, (unsigned)HTTP_THREADS, MHD_OPTION_CONNECTION_LIMIT,
        ev_peers_capacity(api), MHD_OPTION_NOTIFY_CONNECTION, ev_on_connection, api,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)api->settings.idle_seconds,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY, MHD_OPTION_NOTIFY_COMPLETED,
        on_completed, NULL, MHD_OPTION_UNESCAPE_CALLBACK, keep_encoded, NULL, MHD_OPTION_ARRAY, tls,
        MHD_OPTION_END);
    return api->server || EV_FAIL(error, EV_ERR_UNAVAILABLE, "cannot start the HTTP server%s",
                                  api->key ? ": --tls-cert and --tls-key must be PEM files that "
                                             "belong together, with no passphrase"
                                           : "");
}

ev_api *ev_api_open(const ev_api_settings *settings, uv_loop_t *loop, ev_store *store,
                    ev_model_cache *models, ev_sched *sched, ev_error *error) {
    ev_api *api = EV_NEW(ev_api, 1, error);
    if (!api) {
        return NULL;
    }
    api->settings = *settings;
    api->store = store;
    api->models = models;
    api->sched = sched;
    api->started = time(NULL);
    pthread_mutex_init(&api->lock, NULL);
    pthread_mutex_init(&api->traffic_lock, NULL);
    pthread_mutex_init(&api->tokens_lock, NULL);
    if (ev_deferred_open(api, loop, error)) {
        if (ev_guard_open(api, loop, error) && ev_tls_read(api, error) &&
            ev_peers_open(api, loop, error) && start_server(api, error)) {
            ev_store_watch_events(store, ev_api_job_reported, api);
            return api;
        }
        ev_api_drain(api);
        uv_run(loop, UV_RUN_NOWAIT);
    }
    ev_api_close(api);
    return NULL;
}

const char *ev_api_address(const ev_api *api) {
    return api->address;
}

int ev_api_stop_accepting(ev_api *api) {
    return MHD_quiesce_daemon(api->server);
}

void ev_api_close(ev_api *api) {
    if (!api) {
        return;
    }
    ev_store_watch_events(api->store, NULL, NULL);
    /* Replies that are on their way out get a moment to arrive. */
    double deadline = ev_clock_seconds() + 0.5;
    while (api->open_calls > 0 && ev_clock_seconds() < deadline) {
        uv_sleep(2);
    }
    if (api->server) {
        MHD_stop_daemon(api->server);
    }
    ev_peers_close(api);
    ev_secret_free(api->certificate);
    ev_secret_free(api->key);
    ev_buffer_free(&api->tokens);
    ev_buffer_free(&api->traffic);
    pthread_mutex_destroy(&api->traffic_lock);
    pthread_mutex_destroy(&api->tokens_lock);
    pthread_mutex_destroy(&api->lock);
    free(api);
}
