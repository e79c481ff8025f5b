/* A request's body: in memory while it is small, and in the data directory after that. */
#include "call.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_IN_MEMORY = 256 * 1024 };

static bool within_limit(const ev_call *call, uint64_t size, ev_error *error) {
    size_t limit = call->api->settings.max_body_bytes;
    if (size <= limit) {
        return true;
    }
    ev_error_set(error, EV_ERR_TOO_LARGE, "the body is over the limit of %zu bytes", limit);
    ev_error_hint(error, "gzip the table, or raise the daemon's --max-body-bytes");
    return false;
}

bool ev_body_expect(const ev_call *call, ev_error *error) {
    const char *length =
        MHD_lookup_connection_value(call->connection, MHD_HEADER_KIND, "Content-Length");
    return !length || within_limit(call, strtoull(length, NULL, 10), error);
}

bool ev_body_append(ev_call *call, ev_bytes piece, ev_error *error) {
    if (!within_limit(call, call->received, error)) {
        return false;
    }
    if (call->received <= MAX_IN_MEMORY) {
        ev_buffer_append(&call->small_body, piece.data, piece.size);
        return ev_buffer_check(&call->small_body, error);
    }
    if (!call->spool) {
        call->spool = ev_draft_open(call->api->store, error);
        if (!call->spool ||
            !ev_draft_write(call->spool, ev_buffer_bytes(&call->small_body), error)) {
            return false;
        }
        ev_buffer_free(&call->small_body);
    }
    return ev_draft_write(call->spool, piece, error);
}

bool ev_body_complete(ev_call *call, ev_error *error) {
    if (!call->spool) {
        call->body = call->small_body.data ? ev_buffer_bytes(&call->small_body) : (ev_bytes){"", 0};
        return true;
    }
    bool ok = ev_draft_map(call->spool, &call->mapped_spool, error);
    call->body = call->mapped_spool;
    return ok;
}

void ev_body_free(ev_call *call) {
    ev_unmap(&call->mapped_spool);
    ev_draft_close(call->spool);
    ev_buffer_free(&call->small_body);
    call->spool = NULL;
    call->body = (ev_bytes){0};
}

/* Windows tools begin UTF-8 with a byte-order mark. */
static ev_bytes without_mark(ev_bytes body) {
    static const char mark[] = "\xef\xbb\xbf";
    size_t size = sizeof mark - 1;
    bool marked = body.size >= size && memcmp(body.data, mark, size) == 0;
    return marked ? (ev_bytes){(const char *)body.data + size, body.size - size} : body;
}

bool ev_body_looks_like_object(const ev_call *call) {
    ev_bytes body = without_mark(call->body);
    const char *text = body.data;
    size_t at = 0;
    while (at < body.size && text[at] && strchr(" \t\r\n", text[at])) {
        at++;
    }
    return at < body.size && text[at] == '{';
}

json_t *ev_body_json(const ev_call *call, ev_error *error) {
    size_t limit = call->api->settings.max_json_bytes;
    if (call->body.size > limit) {
        ev_error_set(error, EV_ERR_TOO_LARGE, "the body is over the limit of %zu bytes for JSON",
                     limit);
        ev_error_hint(error, "send a large table as CSV");
        return NULL;
    }
    json_error_t fault;
    ev_bytes text = without_mark(call->body);
    json_t *value =
        json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
    if (json_is_object(value)) {
        return value;
    }
    if (value || call->body.size == 0) {
        ev_error_set(error, EV_ERR_MALFORMED, "the body must be a JSON object");
    } else {
        ev_error_set(error, EV_ERR_MALFORMED,
                     "the body is not valid JSON: %s (line %d, character %d)", fault.text,
                     fault.line, fault.column);
    }
    json_decref(value);
    return NULL;
}
