/* A zip archive in memory. All that is read from one counts against a single limit. */
#ifndef EVOLVD_TABLE_ARCHIVE_H
#define EVOLVD_TABLE_ARCHIVE_H

#include "evolvd/memory.h"

typedef struct ev_archive {
    struct zip *zip;
    size_t size; /* packed */
    size_t limit;
    size_t expanded;
} ev_archive;

bool ev_is_archive(ev_bytes bytes);

/* Borrows the bytes. The caller closes the archive, even on failure. */
bool ev_archive_open(ev_bytes bytes, size_t limit, ev_archive *archive, ev_error *error);
void ev_archive_close(ev_archive *archive);

/* Names are matched in any case, as Office does. */
bool ev_archive_has(const ev_archive *archive, const char *name);

typedef bool ev_chunk_taker(void *context, ev_bytes chunk, ev_error *error);

/* Gives a member to `take`, a chunk at a time, and stops as soon as that fails. */
bool ev_archive_stream(ev_archive *archive, const char *name, ev_chunk_taker *take, void *context,
                       ev_error *error);

/* Appends the archive's only file. Folders, and what macOS and Windows leave in them, don't count.
 */
bool ev_archive_read_only_file(ev_archive *archive, ev_buffer *out, ev_error *error);

#endif
