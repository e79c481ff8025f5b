#include "learn/blob.h"

#include <string.h>
#include <zlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stored numbers are little-endian");

enum { BLOB_VERSION = 1 };

typedef struct envelope {
    char magic[8];
    uint32_t version;
    uint32_t checksum;
    uint64_t size;
} envelope;

static const struct {
    const char *magic;
    const char *name;
} kinds[] = {[EV_BLOB_MODEL] = {"EVOLVDML", "model"},
             [EV_BLOB_SCORES] = {"EVOLVDSC", "held-out scores"},
             [EV_BLOB_SMALLER] = {"EVOLVDSM", "smaller models"}};

static envelope envelope_for(ev_bytes body, ev_blob_kind kind) {
    envelope head = {.version = BLOB_VERSION,
                     .checksum = (uint32_t)crc32_z(0, body.data, body.size),
                     .size = body.size};
    memcpy(head.magic, kinds[kind].magic, sizeof head.magic);
    return head;
}

void ev_blob_begin(ev_buffer *out) {
    envelope blank = {0};
    EV_BUFFER_PUT(out, blank);
}

void ev_blob_move(ev_buffer *out, ev_buffer *part) {
    out->failed = out->failed || part->failed;
    ev_buffer_put_part(out, ev_buffer_bytes(part));
    ev_buffer_free(part);
}

void ev_blob_put_json(ev_buffer *out, const json_t *value) {
    ev_buffer text = {0};
    ev_json_write(value, &text);
    ev_blob_move(out, &text);
}

void ev_blob_end(ev_buffer *out, ev_blob_kind kind) {
    if (!out->failed) {
        ev_bytes body = {out->data + sizeof(envelope), out->size - sizeof(envelope)};
        envelope head = envelope_for(body, kind);
        memcpy(out->data, &head, sizeof head);
    }
}

bool ev_blob_open(ev_bytes *blob, ev_blob_kind kind, ev_error *error) {
    const char *name = kinds[kind].name;
    envelope head;
    if (!EV_BYTES_TAKE(blob, head, error) ||
        memcmp(head.magic, kinds[kind].magic, sizeof head.magic) != 0) {
        return EV_FAIL(error, EV_ERR_DAMAGED, "the file of the %s is of another kind", name);
    }
    if (head.version != BLOB_VERSION) {
        return EV_FAIL(error, EV_ERR_DAMAGED,
                       "the file of the %s has format %u, and this evolvd reads format %d", name,
                       head.version, BLOB_VERSION);
    }
    return (head.size == blob->size && head.checksum == envelope_for(*blob, kind).checksum) ||
           EV_FAIL(error, EV_ERR_DAMAGED, "the file of the %s fails its checksum", name);
}

json_t *ev_blob_take_json(ev_bytes *blob, ev_error *error) {
    ev_bytes text;
    return ev_bytes_take_part(blob, &text, error) ? ev_blob_parse(text, error) : NULL;
}

json_t *ev_blob_parse(ev_bytes text, ev_error *error) {
    json_error_t fault;
    json_t *value = json_loadb(text.data, text.size, JSON_DECODE_ANY, &fault);
    if (!value) {
        ev_error_set(error, EV_ERR_DAMAGED, "stored JSON cannot be read: %s", fault.text);
    }
    return value;
}
