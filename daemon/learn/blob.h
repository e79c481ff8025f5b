/* The envelope of stored bytes: a kind, a version, a size and a CRC-32, then parts that each start
 * with their size. Numbers are little-endian. A failed write marks the buffer. */
#ifndef EVOLVD_LEARN_BLOB_H
#define EVOLVD_LEARN_BLOB_H

#include "evolvd/json.h"

typedef enum ev_blob_kind { EV_BLOB_MODEL, EV_BLOB_SCORES, EV_BLOB_SMALLER } ev_blob_kind;

/* A blob fills its buffer, which starts empty. */
void ev_blob_begin(ev_buffer *out);
void ev_blob_put_json(ev_buffer *out, const json_t *value);
void ev_blob_end(ev_buffer *out, ev_blob_kind kind);

/* Appends a part that was written apart, and frees it. */
void ev_blob_move(ev_buffer *out, ev_buffer *part);

/* Checks the envelope and steps past it. */
bool ev_blob_open(ev_bytes *blob, ev_blob_kind kind, ev_error *error);

/* Steps past the next part, as ev_bytes_take_part does, and parses it. */
json_t *ev_blob_take_json(ev_bytes *blob, ev_error *error);
json_t *ev_blob_parse(ev_bytes text, ev_error *error);

#endif
