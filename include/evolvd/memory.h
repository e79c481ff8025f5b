/* Checked allocation, and growable byte buffers with a matching reader. */
#ifndef EVOLVD_MEMORY_H
#define EVOLVD_MEMORY_H

#include "evolvd/error.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `count` zeroed items, released with free(). Succeeds for a count of zero. */
void *ev_allocate(size_t count, size_t item_size, ev_error *error);
#define EV_NEW(type, count, error) ((type *)ev_allocate(count, sizeof(type), error))

/* For a large new block that will be filled: it then takes fewer faults and address lookups. */
void ev_prefer_huge_pages(void *block, size_t bytes);

/* An owned copy of `count` items. */
void *ev_duplicate(const void *items, size_t count, size_t item_size, ev_error *error);
char *ev_duplicate_text(const char *text, ev_error *error);

#define EV_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline size_t ev_min_size(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t ev_max_size(size_t a, size_t b) {
    return a > b ? a : b;
}

/* For qsort; neither may be NaN. */
static inline int ev_compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Borrowed bytes. */
typedef struct ev_bytes {
    const void *data;
    size_t size;
} ev_bytes;

/* Takes a long text piece by piece. It keeps the cause of a failure itself. */
typedef struct ev_drain {
    bool (*take)(struct ev_drain *drain, ev_bytes piece);
} ev_drain;

/* Starts as {0}. A failed append makes later ones do nothing, so that a writer checks once, with
 * ev_buffer_check. After any append, a NUL that `size` does not count follows the contents. */
typedef struct ev_buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
    ev_drain *drain; /* or NULL; see ev_buffer_spill */
} ev_buffer;

void ev_buffer_append(ev_buffer *buffer, const void *data, size_t size);
void ev_buffer_printf(ev_buffer *buffer, const char *format, ...) EV_PRINTF(2);
/* Makes room for `extra` more bytes at once. False if the buffer has failed. */
bool ev_buffer_reserve(ev_buffer *buffer, size_t extra);
/* Appends `size` bytes for the caller to fill, and returns them; NULL if the buffer has failed. */
char *ev_buffer_extend(ev_buffer *buffer, size_t size);
/* For a writer of a long text to call often, where it will not look back: a buffer that has a drain
 * and holds a few megabytes is emptied into it. */
void ev_buffer_spill(ev_buffer *buffer);
bool ev_buffer_check(const ev_buffer *buffer, ev_error *error);
void ev_buffer_free(ev_buffer *buffer);
#define EV_BUFFER_PUT(buffer, value) ev_buffer_append(buffer, &(value), sizeof(value))

static inline ev_bytes ev_buffer_bytes(const ev_buffer *buffer) {
    ev_bytes bytes = {buffer->data, buffer->size};
    return bytes;
}

/* Moves `size` bytes from the front of `source` to `out`; EV_ERR_DAMAGED if there are fewer. */
bool ev_bytes_take(ev_bytes *source, void *out, size_t size, ev_error *error);
#define EV_BYTES_TAKE(source, value, error) ev_bytes_take(source, &(value), sizeof(value), error)

/* The same into a new array, which is not allocated until `count` is known to be possible. */
void *ev_bytes_take_array(ev_bytes *source, size_t count, size_t item_size, ev_error *error);

/* Appends what ev_bytes_take_part reads. */
void ev_buffer_put_part(ev_buffer *buffer, ev_bytes part);

/* Steps past a 64-bit size and that many bytes, which `part` borrows. */
bool ev_bytes_take_part(ev_bytes *source, ev_bytes *part, ev_error *error);

#ifdef __cplusplus
}
#endif
#endif
