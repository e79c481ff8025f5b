#include "learn/base64.h"

#include "evolvd/parallel.h"
#include "evolvd/text.h"

#include <nettle/base64.h>
#include <stdlib.h>

/* Multiples of three bytes need no padding, so they can be encoded apart. */
enum { PIECE_BYTES = 3 << 15, RUN_BYTES = 32 * PIECE_BYTES };

typedef struct run {
    const uint8_t *bytes;
    size_t size;
    char *text;
} run;

static bool encode_piece(void *context, size_t index, ev_error *error) {
    (void)error;
    const run *all = context;
    size_t start = index * PIECE_BYTES;
    base64_encode_raw(all->text + BASE64_ENCODE_RAW_LENGTH(start),
                      ev_min_size(PIECE_BYTES, all->size - start), all->bytes + start);
    return true;
}

void ev_base64_write(ev_buffer *out, const void *items, size_t size) {
    ev_write_text(out, "\"");
    for (size_t start = 0; start < size && !out->failed; start += RUN_BYTES) {
        run next = {(const uint8_t *)items + start, ev_min_size(RUN_BYTES, size - start), NULL};
        next.text = ev_buffer_extend(out, BASE64_ENCODE_RAW_LENGTH(next.size));
        ev_error unused;
        out->failed = !next.text || !ev_parallel_for((next.size + PIECE_BYTES - 1) / PIECE_BYTES,
                                                     encode_piece, &next, &unused);
        ev_buffer_spill(out);
    }
    ev_write_text(out, "\"");
}

void *ev_base64_decode(ev_bytes text, size_t *size, ev_error *error) {
    size_t length = text.size;
    uint8_t *bytes = EV_NEW(uint8_t, BASE64_DECODE_LENGTH(length), error);
    if (!bytes) {
        return NULL;
    }
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    if (text.data && base64_decode_update(&decoder, size, bytes, length, text.data) &&
        base64_decode_final(&decoder)) {
        return bytes;
    }
    free(bytes);
    ev_error_set(error, EV_ERR_DAMAGED, "a member that should be Base64 is not");
    return NULL;
}

void *ev_base64_read(const json_t *text, size_t *size, ev_error *error) {
    return ev_base64_decode((ev_bytes){json_string_value(text), json_string_length(text)}, size,
                            error);
}
