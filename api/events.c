/* GET /jobs/ID/events. A stream reads only the store, so a client sees nothing that it could not
 * resume from, and a slow one holds no more than a page. Between events it sleeps among the calls
 * that wait for jobs. */
#include "call.h"
#include "evolvd/parallel.h"
#include "evolvd/text.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_EVENTS = 256, BLOCK_BYTES = 16 * 1024 };

static const double heartbeat_seconds = 10;

typedef struct event_stream {
    ev_call *call; /* it may be gone when the stream is closed */
    int64_t last;
    ev_buffer text;
    size_t sent;
    bool done; /* as of the last page */
} event_stream;

static bool read_page(event_stream *stream, ev_error *error) {
    const ev_call *call = stream->call;
    json_t *events = ev_store_read_events(call->api->store, call->id, stream->last, PAGE_EVENTS,
                                          &stream->done, error);
    bool found = events != NULL;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        stream->last = json_integer_value(json_object_get(event, "number"));
        ev_buffer_printf(&stream->text, "id: %" PRId64 "\nevent: %s\ndata: %s\n\n", stream->last,
                         ev_member_text(event, "type"), ev_member_text(event, "data"));
    }
    json_decref(events);
    return found && ev_buffer_check(&stream->text, error);
}

static void put_off_heartbeat(ev_call *call) {
    call->deadline =
        ev_clock_seconds() + fmin(heartbeat_seconds, (double)call->api->settings.idle_seconds / 2);
}

/* Leaves text to send, or suspends the connection. False if the stream is over. */
static bool refill(event_stream *stream) {
    ev_call *call = stream->call;
    ev_api *api = call->api;
    ev_error ignored; /* a client that comes back will be told */
    stream->sent = stream->text.size = 0;
    /* Read under the lock, so that no event can be announced before the call is listed. */
    pthread_mutex_lock(&api->lock);
    bool goes_on =
        !api->draining && read_page(stream, &ignored) && (stream->text.size > 0 || !stream->done);
    if (goes_on && stream->text.size == 0 && call->deadline <= ev_clock_seconds()) {
        ev_write_text(&stream->text, ":\n\n");
    }
    if (goes_on && stream->text.size == 0) {
        ev_call_sleep(call);
    } else {
        put_off_heartbeat(call);
    }
    pthread_mutex_unlock(&api->lock);
    return goes_on;
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t room) {
    (void)position;
    event_stream *stream = context;
    if (stream->sent == stream->text.size && !refill(stream)) {
        return MHD_CONTENT_READER_END_OF_STREAM;
    }
    size_t size = ev_min_size(room, stream->text.size - stream->sent);
    if (size > 0) {
        memcpy(out, stream->text.data + stream->sent, size);
    }
    stream->sent += size;
    return (ssize_t)size;
}

static void close_stream(void *context) {
    event_stream *stream = context;
    ev_buffer_free(&stream->text);
    free(stream);
}

/* The header wins, since an EventSource adds it to the URL that it began with. */
static bool read_start(const ev_call *call, int64_t *after, ev_error *error) {
    const char *header = ev_call_header(call, "Last-Event-ID");
    if (!ev_query_integer(call, "after", 0, INT64_MAX, after, error)) {
        return false;
    }
    if (!header || !header[0]) {
        return true;
    }
    errno = 0;
    *after = strtoll(header, NULL, 10);
    return (!header[strspn(header, "0123456789")] && errno == 0) ||
           EV_FAIL_FIELD(error, "Last-Event-ID", "Last-Event-ID must be an event's id, not \"%s\"",
                         header);
}

bool ev_get_events(ev_call *call, ev_error *error) {
    event_stream *stream = EV_NEW(event_stream, 1, error);
    if (!stream) {
        return false;
    }
    stream->call = call;
    bool ok = read_start(call, &stream->last, error) && read_page(stream, error) &&
              (stream->done || ev_call_may_listen(call, error));
    if (!ok || (stream->done && stream->text.size == 0)) {
        close_stream(stream);
        return ok && ev_reply_nothing(call, error);
    }
    /* Some clients and proxies show nothing of a reply until its body has begun. */
    ev_write_text(&stream->text, stream->text.size > 0 ? "" : ":\n\n");
    put_off_heartbeat(call);
    call->status = MHD_HTTP_OK;
    call->response = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_stream,
                                                       stream, close_stream);
    if (!call->response) {
        close_stream(stream);
        return EV_OUT_OF_MEMORY(error);
    }
    return ev_reply_header(call, "Content-Type", "text/event-stream", error) &&
           ev_reply_header(call, "X-Accel-Buffering", "no", error);
}
