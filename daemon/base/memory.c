#include "evolvd/memory.h"

#include "evolvd/headroom.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void *ev_allocate(size_t count, size_t item_size, ev_error *error) {
    size_t bytes = 0;
    if (!__builtin_mul_overflow(count, item_size, &bytes) && !ev_headroom_admit(bytes, error)) {
        return NULL;
    }
    void *items = calloc(ev_max_size(count, 1), ev_max_size(item_size, 1));
    if (!items) {
        ev_error_set(error, EV_ERR_NO_MEMORY,
                     "the server could not allocate %zu items of %zu bytes", count, item_size);
    }
    return items;
}

void ev_prefer_huge_pages(void *block, size_t bytes) {
    const size_t huge_page = (size_t)2 << 20U;
    size_t skipped = -(uintptr_t)block % huge_page;
    if (bytes >= skipped + huge_page) {
        (void)madvise((char *)block + skipped, (bytes - skipped) / huge_page * huge_page,
                      MADV_HUGEPAGE);
    }
}

void *ev_duplicate(const void *items, size_t count, size_t item_size, ev_error *error) {
    void *copy = ev_allocate(count, item_size, error);
    if (copy && count > 0) {
        memcpy(copy, items, count * item_size);
    }
    return copy;
}

char *ev_duplicate_text(const char *text, ev_error *error) {
    return ev_duplicate(text, strlen(text) + 1, 1, error);
}

bool ev_buffer_reserve(ev_buffer *buffer, size_t extra) {
    if (buffer->failed || extra > SIZE_MAX / 4 - buffer->size) {
        buffer->failed = true;
        return false;
    }
    size_t needed = buffer->size + extra + 1;
    if (needed > buffer->capacity) {
        size_t capacity = ev_max_size(needed, ev_max_size(2 * buffer->capacity, 64));
        ev_error unused;
        char *data = ev_headroom_admit(capacity - buffer->capacity, &unused)
                         ? realloc(buffer->data, capacity)
                         : NULL;
        if (!data) {
            buffer->failed = true;
            return false;
        }
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return true;
}

char *ev_buffer_extend(ev_buffer *buffer, size_t size) {
    if (!ev_buffer_reserve(buffer, size)) {
        return NULL;
    }
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
    return buffer->data + buffer->size - size;
}

void ev_buffer_append(ev_buffer *buffer, const void *data, size_t size) {
    char *added = ev_buffer_extend(buffer, size);
    if (added && size > 0) {
        memcpy(added, data, size);
    }
}

void ev_buffer_spill(ev_buffer *buffer) {
    const size_t least_spilled = (size_t)4 << 20U;
    if (buffer->drain && !buffer->failed && buffer->size >= least_spilled) {
        buffer->failed = !buffer->drain->take(buffer->drain, ev_buffer_bytes(buffer));
        buffer->size = 0;
        buffer->data[0] = '\0';
    }
}

void ev_buffer_printf(ev_buffer *buffer, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        buffer->failed = true;
        return;
    }
    ev_buffer_append(buffer, text, (size_t)length);
    free(text);
}

bool ev_buffer_check(const ev_buffer *buffer, ev_error *error) {
    return !buffer->failed || EV_OUT_OF_MEMORY(error);
}

void ev_buffer_free(ev_buffer *buffer) {
    free(buffer->data);
    *buffer = (ev_buffer){0};
}

static bool holds(const ev_bytes *source, size_t count, size_t item_size, ev_error *error) {
    return count <= source->size / item_size ||
           EV_FAIL(error, EV_ERR_DAMAGED, "stored data ends early");
}

bool ev_bytes_take(ev_bytes *source, void *out, size_t size, ev_error *error) {
    if (!holds(source, size, 1, error)) {
        return false;
    }
    if (size > 0) {
        memcpy(out, source->data, size);
        source->data = (const char *)source->data + size;
        source->size -= size;
    }
    return true;
}

void *ev_bytes_take_array(ev_bytes *source, size_t count, size_t item_size, ev_error *error) {
    if (!holds(source, count, item_size, error)) {
        return NULL;
    }
    void *items = ev_allocate(count, item_size, error);
    if (items && !ev_bytes_take(source, items, count * item_size, error)) {
        free(items);
        return NULL;
    }
    return items;
}

void ev_buffer_put_part(ev_buffer *buffer, ev_bytes part) {
    uint64_t size = part.size;
    EV_BUFFER_PUT(buffer, size);
    ev_buffer_append(buffer, part.data, part.size);
}

bool ev_bytes_take_part(ev_bytes *source, ev_bytes *part, ev_error *error) {
    uint64_t size = 0;
    if (!EV_BYTES_TAKE(source, size, error) || size > source->size) {
        return EV_FAIL(error, EV_ERR_DAMAGED, "stored data ends early");
    }
    *part = (ev_bytes){source->data, size};
    *source = (ev_bytes){(const char *)source->data + size, source->size - size};
    return true;
}
