/* Compressed bytes, expanded within a limit. */
#ifndef EVOLVD_TABLE_EXPAND_H
#define EVOLVD_TABLE_EXPAND_H

#include "evolvd/memory.h"

/* "gzip", or NULL for bytes that are not compressed. */
const char *ev_compression_of(ev_bytes bytes);

/* Appends what compressed bytes hold. The caller frees `out`, even on failure. */
bool ev_expand(ev_bytes bytes, ev_buffer *out, ev_error *error);

#endif
