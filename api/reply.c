#include "guard.h"
#include "peers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGE_REPLY = 64 * 1024 };

bool ev_reply_header(ev_call *call, const char *name, const char *value, ev_error *error) {
    return MHD_add_response_header(call->response, name, value) == MHD_YES ||
           EV_OUT_OF_MEMORY(error);
}

static bool set_response(ev_call *call, unsigned status, struct MHD_Response *response,
                         ev_error *error) {
    if (call->response) {
        MHD_destroy_response(call->response);
    }
    call->status = status;
    call->response = response;
    call->paced = false;
    return response || EV_OUT_OF_MEMORY(error);
}

static const char *type_of(ev_format format) {
    return format == EV_FORMAT_CSV ? "text/csv; charset=utf-8" : "application/json";
}

/* `response` is NULL if `error` is already set. */
static bool set_download(ev_call *call, unsigned status, struct MHD_Response *response,
                         ev_error *error) {
    call->paced = response && set_response(call, status, response, error);
    return call->paced;
}

/* Takes over the buffer's contents if it succeeds. */
static bool set_small_text(ev_call *call, unsigned status, ev_buffer *text, ev_error *error) {
    bool ok = set_response(
        call, status,
        MHD_create_response_from_buffer(text->size, text->data, MHD_RESPMEM_MUST_FREE), error);
    if (ok) {
        *text = (ev_buffer){0};
    }
    return ok;
}

bool ev_reply_bytes(ev_call *call, unsigned status, const char *type, ev_buffer *bytes,
                    ev_error *error) {
    bool ok = ev_buffer_check(bytes, error);
    if (ok && (bytes->size > LARGE_REPLY || call->for_spreadsheet)) {
        /* The reply that names a new item is never traded for a refusal. */
        bool may_spool = status == MHD_HTTP_OK;
        ok = set_download(call, status, ev_download_text(call, bytes, may_spool, error), error);
    } else if (ok) {
        ok = set_small_text(call, status, bytes, error);
    }
    ev_buffer_free(bytes);
    return ok && ev_reply_header(call, "Content-Type", type, error);
}

bool ev_reply_spooled(ev_call *call, const char *type, ev_spool *spool, ev_error *error) {
    if (!spool->draft) {
        return ev_reply_bytes(call, MHD_HTTP_OK, type, &spool->text, error);
    }
    return set_download(call, MHD_HTTP_OK, ev_download_spooled(call, spool, error), error) &&
           ev_reply_header(call, "Content-Type", type, error);
}

bool ev_reply_text(ev_call *call, unsigned status, ev_format format, ev_buffer *text,
                   ev_error *error) {
    /* So that a shell's prompt starts on its own line. */
    if (text->size > 0 && text->data[text->size - 1] != '\n') {
        ev_buffer_append(text, "\n", 1);
    }
    return ev_reply_bytes(call, status, type_of(format), text, error);
}

bool ev_reply_json(ev_call *call, unsigned status, json_t *value, ev_error *error) {
    if (!value) {
        return false;
    }
    ev_buffer text = {0};
    ev_json_write(value, &text);
    json_decref(value);
    return ev_reply_text(call, status, EV_FORMAT_JSON, &text, error);
}

bool ev_reply_item(ev_call *call, unsigned status, json_t *value, const char *folder,
                   const char *id, ev_error *error) {
    ev_buffer location = {0};
    ev_buffer_printf(&location, "%s/", folder);
    for (const unsigned char *at = (const unsigned char *)id; *at; at++) {
        bool plain = strchr("-._~", *at) || (*at >= '0' && *at <= '9') ||
                     (*at >= 'a' && *at <= 'z') || (*at >= 'A' && *at <= 'Z');
        ev_buffer_printf(&location, plain ? "%c" : "%%%02X", *at);
    }
    bool ok = ev_reply_json(call, status, value, error) && ev_buffer_check(&location, error) &&
              ev_reply_header(call, "Location", location.data, error);
    ev_buffer_free(&location);
    return ok;
}

bool ev_reply_mapped(ev_call *call, ev_format format, ev_bytes file, ev_bytes text,
                     ev_error *error) {
    return set_download(call, MHD_HTTP_OK, ev_download_mapped(call, file, text, error), error) &&
           ev_reply_header(call, "Content-Type", type_of(format), error);
}

bool ev_reply_constant(ev_call *call, unsigned status, ev_bytes bytes, const char *type,
                       ev_error *error) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer(bytes.size, (void *)bytes.data, MHD_RESPMEM_PERSISTENT);
    return set_response(call, status, response, error) &&
           ev_reply_header(call, "Content-Type", type, error);
}

bool ev_reply_nothing(ev_call *call, ev_error *error) {
    return set_response(call, MHD_HTTP_NO_CONTENT,
                        MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT), error);
}

bool ev_reply_format(ev_call *call, ev_format *format, ev_error *error) {
    enum { SPREADSHEET = EV_FORMAT_CSV + 1 };
    static const char *const names[] = {
        [EV_FORMAT_JSON] = "json", [EV_FORMAT_CSV] = "csv", [SPREADSHEET] = "spreadsheet", NULL};
    bool csv = ev_accept_prefers(call->accept, "text/csv", "application/json");
    size_t chosen = csv ? EV_FORMAT_CSV : EV_FORMAT_JSON;
    bool ok = ev_query_choice(call, "format", names, &chosen, error);
    call->for_spreadsheet = chosen == SPREADSHEET;
    *format = chosen == EV_FORMAT_CSV || call->for_spreadsheet ? EV_FORMAT_CSV : EV_FORMAT_JSON;
    return ok;
}

static bool add_remedy(ev_call *call, ev_error *error) {
    switch (call->error.code) {
    case EV_ERR_METHOD:
        return ev_reply_header(call, "Allow", call->allow, error);
    case EV_ERR_UNAUTHORIZED:
        return ev_reply_header(call, "WWW-Authenticate", "Bearer realm=\"evolvd\"", error);
    case EV_ERR_BUSY:
    case EV_ERR_UNAVAILABLE:
        return ev_reply_header(call, "Retry-After", "1", error);
    case EV_ERR_QUEUE_FULL:
        return ev_reply_header(call, "Retry-After", "10", error);
    default:
        return true;
    }
}

static bool reply_error(ev_call *call, ev_error *second) {
    call->for_spreadsheet = false;
    unsigned status = ev_error_http_status(call->error.code);
    json_t *body = json_pack("{so}", "error", ev_error_to_json(&call->error));
    return ev_reply_json(call, status, body, second) && add_remedy(call, second);
}

enum MHD_Result ev_reply_send(ev_call *call) {
    /* With no memory even for the error, all that is left is to close the connection. */
    ev_error second;
    const char *model = ev_member_text(call->alias, "model");
    if ((call->error.code && !reply_error(call, &second)) || !ev_reply_add_safety(call, &second) ||
        (model && !ev_reply_header(call, "Evolvd-Model", model, &second)) ||
        (call->closes && !ev_reply_header(call, "Connection", "close", &second))) {
        return MHD_NO;
    }
    if (call->paced) {
        ev_peer_set_turn(call->peer, EV_TURN_CLIENT);
    }
    ev_traffic_record(call, true);
    return MHD_queue_response(call->connection, call->status, call->response);
}
