/* Large replies. They leave in blocks, so that a slow reader shows, and they are charged to the
 * daemon's budgets until they are gone. */
#include "evolvd/text.h"
#include "peers.h"

#include <stdlib.h>
#include <string.h>

enum { STREAM_BLOCK = 64 * 1024 };

/* `text` lies in `memory` or in `file`. */
typedef struct stream {
    ev_api *api;
    ev_peer *peer;
    ev_room room;
    ev_buffer memory;
    ev_bytes file;
    ev_bytes text;
    /* For a spreadsheet: cells that have been taken from `text`, and how much of them is sent. */
    ev_buffer cells;
    size_t sent;
} stream;

static stream *open_stream(const ev_call *call, ev_error *error) {
    stream *source = EV_NEW(stream, 1, error);
    if (source) {
        *source = (stream){.api = call->api, .peer = call->peer};
    }
    return source;
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t room) {
    const stream *source = context;
    size_t size = ev_min_size(room, source->text.size - position);
    memcpy(out, (const char *)source->text.data + position, size);
    ev_peer_moved(source->peer, size);
    return size > 0 ? (ssize_t)size : MHD_CONTENT_READER_END_OF_STREAM;
}

static ssize_t read_cells(void *context, uint64_t position, char *out, size_t room) {
    stream *source = context;
    ev_buffer *cells = &source->cells;
    if (source->sent == cells->size) {
        source->sent = cells->size = 0;
        /* Without the byte-order mark, Excel does not take the text for UTF-8. */
        ev_write_text(cells, position == 0 ? "\xef\xbb\xbf" : "");
        while (cells->size < room && source->text.size > 0 && !cells->failed) {
            ev_spreadsheet_take_cell(&source->text, cells);
        }
    }
    size_t size = ev_min_size(room, cells->size - source->sent);
    if (cells->failed || size == 0) {
        return cells->failed ? MHD_CONTENT_READER_END_WITH_ERROR : MHD_CONTENT_READER_END_OF_STREAM;
    }
    memcpy(out, cells->data + source->sent, size);
    source->sent += size;
    ev_peer_moved(source->peer, size);
    return (ssize_t)size;
}

static void close_stream(void *context) {
    stream *source = context;
    ev_unmap(&source->file);
    ev_buffer_free(&source->memory);
    ev_buffer_free(&source->cells);
    ev_room_release(source->api, &source->room);
    free(source);
}

/* Takes over `source`. */
static struct MHD_Response *respond_with(const ev_call *call, stream *source, ev_error *error) {
    bool verbatim = !call->for_spreadsheet;
    struct MHD_Response *response = MHD_create_response_from_callback(
        verbatim ? source->text.size : MHD_SIZE_UNKNOWN, STREAM_BLOCK,
        verbatim ? read_stream : read_cells, source, close_stream);
    if (!response) {
        close_stream(source);
        (void)EV_OUT_OF_MEMORY(error);
    }
    return response;
}

static bool spool_stream(stream *source, ev_error *error) {
    ev_draft *draft = ev_room_on_disk(source->api, &source->room, source->text.size, error)
                          ? ev_draft_open(source->api->store, error)
                          : NULL;
    bool ok = draft && ev_draft_write(draft, source->text, error) &&
              ev_draft_map(draft, &source->file, error);
    ev_draft_close(draft);
    ev_buffer_free(&source->memory);
    source->text = source->file;
    return ok;
}

struct MHD_Response *ev_download_text(const ev_call *call, ev_buffer *text, bool may_spool,
                                      ev_error *error) {
    stream *source = open_stream(call, error);
    if (!source) {
        ev_buffer_free(text);
        return NULL;
    }
    source->memory = *text;
    source->text = ev_buffer_bytes(text);
    *text = (ev_buffer){0};
    if (!ev_room_in_memory(call->api, &source->room, source->text.size) && may_spool &&
        !spool_stream(source, error)) {
        close_stream(source);
        return NULL;
    }
    return respond_with(call, source, error);
}

struct MHD_Response *ev_download_mapped(const ev_call *call, ev_bytes file, ev_bytes text,
                                        ev_error *error) {
    stream *source = open_stream(call, error);
    if (!source) {
        ev_unmap(&file);
        return NULL;
    }
    source->file = file;
    source->text = text;
    return respond_with(call, source, error);
}

static bool spool_piece(ev_drain *drain, ev_bytes piece) {
    ev_spool *spool = (ev_spool *)drain;
    spool->draft = spool->draft ? spool->draft : ev_draft_open(spool->api->store, &spool->fault);
    spool->refused = !spool->draft ||
                     !ev_room_on_disk(spool->api, &spool->room, piece.size, &spool->fault) ||
                     !ev_draft_write(spool->draft, piece, &spool->fault);
    return !spool->refused;
}

void ev_spool_open(ev_spool *spool, ev_api *api) {
    *spool = (ev_spool){.drain = {spool_piece}, .text.drain = &spool->drain, .api = api};
}

void ev_spool_close(ev_spool *spool) {
    ev_buffer_free(&spool->text);
    ev_draft_close(spool->draft);
    ev_room_release(spool->api, &spool->room);
    spool->draft = NULL;
}

struct MHD_Response *ev_download_spooled(const ev_call *call, ev_spool *spool, ev_error *error) {
    if (!spool_piece(&spool->drain, ev_buffer_bytes(&spool->text))) {
        *error = spool->fault;
        return NULL;
    }
    stream *source = open_stream(call, error);
    if (!source || !ev_draft_map(spool->draft, &source->file, error)) {
        free(source);
        return NULL;
    }
    source->text = source->file;
    source->room = spool->room;
    spool->room = (ev_room){0};
    return respond_with(call, source, error);
}
