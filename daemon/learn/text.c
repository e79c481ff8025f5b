#include "learn/text.h"

#include "evolvd/parallel.h"

#include <stdlib.h>
#include <string.h>

void ev_write_csv_cell(ev_buffer *out, const char *prefix, const char *text) {
    size_t length = strlen(text);
    bool padded = length > 0 && (text[0] == ' ' || text[length - 1] == ' ');
    const char *quote = padded || strpbrk(text, ",;\t\"\r\n") ? "\"" : "";
    ev_write_text(out, quote);
    ev_write_text(out, prefix);
    for (const char *mark = strchr(text, '"'); mark; mark = strchr(text, '"')) {
        ev_buffer_append(out, text, (size_t)(mark - text));
        ev_write_text(out, "\"\"");
        text = mark + 1;
    }
    ev_write_text(out, text);
    ev_write_text(out, quote);
}

typedef struct pieces {
    ev_piece_writer *write;
    const void *context;
    ev_buffer *buffers;
} pieces;

static bool write_piece(void *context, size_t index, ev_error *error) {
    const pieces *all = context;
    ev_buffer piece = {0}; /* local, since neighbours in the array share a cache line */
    bool ok = all->write(all->context, index, &piece, error) && ev_buffer_check(&piece, error);
    all->buffers[index] = piece;
    return ok;
}

bool ev_write_pieces(ev_buffer *out, size_t count, ev_piece_writer *write, const void *context,
                     ev_error *error) {
    pieces all = {write, context, EV_NEW(ev_buffer, count, error)};
    if (!all.buffers) {
        return false;
    }
    bool ok = ev_parallel_for(count, write_piece, &all, error);
    for (size_t i = 0; i < count; i++) {
        ev_buffer_append(out, all.buffers[i].data, all.buffers[i].size);
        ev_buffer_free(&all.buffers[i]);
    }
    free(all.buffers);
    return ok && ev_buffer_check(out, error);
}
