/* Bytes as JSON strings. */
#ifndef EVOLVD_LEARN_BASE64_H
#define EVOLVD_LEARN_BASE64_H

#include "evolvd/json.h"

/* Appends the string, in its quotes, and lets `out` spill. */
void ev_base64_write(ev_buffer *out, const void *items, size_t size);

/* New memory with the bytes that `text` stands for; EV_ERR_DAMAGED if it is not such a string. */
void *ev_base64_read(const json_t *text, size_t *size, ev_error *error);
/* The same for the text between a string's quotes, if that has no escapes. */
void *ev_base64_decode(ev_bytes text, size_t *size, ev_error *error);

#endif
