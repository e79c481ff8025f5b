/* libmicrohttpd's callbacks, which move a call from state to state. */
#include "evolvd/parallel.h"
#include "guard.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    HTTP_THREADS = 4,
    CONNECTION_MEMORY = 128 * 1024,
    SMALL_BODY = 16 * 1024,
    /* A reply cannot be sent in the middle of a body, so this much more is read and dropped. */
    MAX_DISCARDED = 64 * 1024 * 1024,
};

static enum MHD_Result begin(ev_call *call, const char *method, const char *url) {
    call->content_type = ev_call_header(call, "Content-Type");
    call->accept = ev_call_header(call, "Accept");
    call->idempotency_key = ev_call_header(call, "Idempotency-Key");
    bool ok = ev_guard_admit(call, method, url, &call->error) && ev_body_expect(call, &call->error);
    /* A client that waits for "100 Continue" is spared its upload. One that is already sending
     * would miss the reply, since this closes the connection. */
    return !ok && ev_call_header(call, "Expect") ? ev_reply_send(call) : MHD_YES;
}

static enum MHD_Result receive(ev_call *call, ev_bytes piece) {
    call->received += piece.size;
    if (!call->error.code && !ev_body_append(call, piece, &call->error)) {
        ev_body_free(call);
    }
    return call->received <= call->api->settings.max_body_bytes + MAX_DISCARDED ? MHD_YES : MHD_NO;
}

static bool is_slow(const ev_call *call) {
    if (call->route->pace == EV_SLOW_UNLESS_SMALL) {
        /* A small gzipped body may be a large table. */
        bool gzipped = call->small_body.size > 0 && call->small_body.data[0] == '\x1f';
        bool explains = ev_query_text(call, "explain") ||
                        (call->small_body.data && strstr(call->small_body.data, "\"explain\""));
        return call->received > SMALL_BODY || gzipped || explains || ev_call_is_multipart(call) ||
               !ev_model_is_cached(call->api->models, call->id);
    }
    return call->route->pace == EV_SLOW;
}

static enum MHD_Result proceed(ev_call *call) {
    if (call->state == EV_CALL_RECEIVING) {
        call->state = EV_CALL_HANDLED;
        if (!call->error.code && is_slow(call) && ev_call_offload(call)) {
            return MHD_YES;
        }
        ev_call_handle(call);
    }
    if (call->job.text[0] && !call->error.code) {
        if (call->state == EV_CALL_HANDLED) {
            call->state = EV_CALL_WAITED;
            if (ev_call_wait(call)) {
                return MHD_YES;
            }
        }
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
        call = *state = calloc(1, sizeof *call);
        if (!call) {
            return MHD_NO;
        }
        call->api = context;
        call->connection = connection;
        call->api->open_calls++;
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
    if (call->response) {
        MHD_destroy_response(call->response);
    }
    ev_body_free(call);
    json_decref(call->query);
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
        (unsigned)api->settings.max_connections, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)api->settings.idle_seconds, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)CONNECTION_MEMORY, MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_encoded, NULL, MHD_OPTION_ARRAY, tls, MHD_OPTION_END);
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
    pthread_mutex_init(&api->lock, NULL);
    pthread_mutex_init(&api->tokens_lock, NULL);
    if (ev_deferred_open(api, loop, error)) {
        if (ev_guard_open(api, loop, error) && ev_tls_read(api, error) &&
            start_server(api, error)) {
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
    /* Replies that are on their way out get a moment to arrive. */
    double deadline = ev_clock_seconds() + 0.5;
    while (api->open_calls > 0 && ev_clock_seconds() < deadline) {
        uv_sleep(2);
    }
    if (api->server) {
        MHD_stop_daemon(api->server);
    }
    ev_secret_free(api->certificate);
    ev_secret_free(api->key);
    ev_buffer_free(&api->tokens);
    pthread_mutex_destroy(&api->tokens_lock);
    pthread_mutex_destroy(&api->lock);
    free(api);
}
