/* A request's body: in memory while it is small, and in the data directory after that. */
#include "call.h"

#include <stdlib.h>
#include <string.h>

enum {
    ALWAYS_IN_MEMORY = 16 * 1024,
    MAX_IN_MEMORY = 256 * 1024,
    MAX_UNUSED_BODY = 16 * 1024,
};

static bool takes_body(const ev_call *call) {
    return call->route &&
           (strcmp(call->route->method, "POST") == 0 || strcmp(call->route->method, "PUT") == 0);
}

size_t ev_body_limit(const ev_call *call) {
    /* Otherwise anyone could fill the disk by way of a probe. */
    return takes_body(call) ? call->api->settings.max_body_bytes : MAX_UNUSED_BODY;
}

static bool within_limit(const ev_call *call, uint64_t size, ev_error *error) {
    size_t limit = ev_body_limit(call);
    if (size <= limit) {
        return true;
    }
    ev_error_set(error, EV_ERR_TOO_LARGE, "the body is over the limit of %zu bytes", limit);
    ev_error_hint(error, takes_body(call) ? "gzip the table, or raise the daemon's --max-body-bytes"
                                          : "this route takes no body");
    return false;
}

static uint64_t announced_size(const ev_call *call) {
    const char *length = ev_call_header(call, "Content-Length");
    return length ? strtoull(length, NULL, 10) : 0;
}

bool ev_body_is_announced(const ev_call *call) {
    return announced_size(call) > 0 || ev_call_header(call, "Transfer-Encoding");
}

bool ev_body_expect(const ev_call *call, ev_error *error) {
    /* A proxy might go by one and the library by the other, and so disagree on the next request. */
    if (ev_call_header(call, "Content-Length") && ev_call_header(call, "Transfer-Encoding")) {
        return EV_FAIL(error, EV_ERR_MALFORMED,
                       "a request cannot have both Content-Length and Transfer-Encoding");
    }
    uint64_t size = announced_size(call);
    return within_limit(call, size, error) &&
           (size <= MAX_IN_MEMORY || ev_room_expect(call->api, size, error));
}

static bool stays_in_memory(ev_call *call, size_t more) {
    return call->received <= ALWAYS_IN_MEMORY || (!call->spool && call->received <= MAX_IN_MEMORY &&
                                                  ev_room_in_memory(call->api, &call->room, more));
}

static bool spool(ev_call *call, ev_bytes piece, ev_error *error) {
    return ev_room_on_disk(call->api, &call->room, piece.size, error) &&
           ev_draft_write(call->spool, piece, error);
}

bool ev_body_append(ev_call *call, ev_bytes piece, ev_error *error) {
    if (!within_limit(call, call->received, error)) {
        return false;
    }
    if (stays_in_memory(call, piece.size)) {
        ev_buffer_append(&call->small_body, piece.data, piece.size);
        return ev_buffer_check(&call->small_body, error);
    }
    if (!call->spool) {
        ev_room_release(call->api, &call->room);
        call->spool = ev_draft_open(call->api->store, error);
        if (!call->spool || !spool(call, ev_buffer_bytes(&call->small_body), error)) {
            return false;
        }
        ev_buffer_free(&call->small_body);
    }
    return spool(call, piece, error);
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
    ev_room_release(call->api, &call->room);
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
    const char *format = ev_query_text(call, "format");
    return at < body.size && text[at] == '{' && !(format && strcmp(format, "jsonl") == 0) &&
           !ev_table_is_json_lines(body);
}

json_t *ev_body_json(const ev_call *call, ev_error *error) {
    size_t limit = call->api->settings.max_json_bytes;
    if (call->body.size > limit) {
        ev_error_set(error, EV_ERR_TOO_LARGE, "the body is over the limit of %zu bytes for JSON",
                     limit);
        ev_error_hint(error, "send a large table as CSV, as JSON Lines or as a bare list of rows");
        return NULL;
    }
    return ev_body_json_of_any_size(call, error);
}

json_t *ev_body_json_of_any_size(const ev_call *call, ev_error *error) {
    if (!ev_json_check_shape(call->api, call->body, error)) {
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
    } else if (ev_check_json_is_bare(text, EV_ERR_MALFORMED, error)) {
        ev_error_set(error, EV_ERR_MALFORMED,
                     "the body is not valid JSON: %s (line %d, character %d)", fault.text,
                     fault.line, fault.column);
    }
    json_decref(value);
    return NULL;
}
