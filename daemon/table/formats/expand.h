/* Compressed bytes, expanded within a limit. */
#ifndef EVOLVD_TABLE_EXPAND_H
#define EVOLVD_TABLE_EXPAND_H

#include "evolvd/table.h"

/* The most that a table of `size` bytes may become, at any step on its way to columns. */
size_t ev_expansion_limit(size_t size, const ev_read_options *options);

/* Sets the error for passing it. `what` is such as "the gzip data". Returns false. */
bool ev_fail_expansion(const char *what, size_t limit, ev_error *error);

/* "gzip" or "zstd", or NULL for other bytes. */
const char *ev_compression_of(ev_bytes bytes);

/* Appends what gzip or zstd bytes hold. The caller frees `out`, even on failure. */
bool ev_expand(ev_bytes bytes, size_t limit, ev_buffer *out, ev_error *error);

#endif
