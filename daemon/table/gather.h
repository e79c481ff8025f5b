/* Picking rows out of a column. */
#ifndef EVOLVD_TABLE_GATHER_H
#define EVOLVD_TABLE_GATHER_H

#include "room.h"

#include <string.h>

/* A new array of the items at `rows`. Gives NULL for NULL; on failure it also clears `*ok`. Inline,
 * so that each copy has a constant size. */
static inline void *ev_gather(const void *items, size_t item_size, const size_t *rows, size_t count,
                              bool *ok, ev_error *error) {
    if (!items || !*ok) {
        return NULL;
    }
    char *picked = ev_column_room(count, item_size, error);
    *ok = picked != NULL;
    for (size_t i = 0; picked && i < count; i++) {
        memcpy(picked + i * item_size, (const char *)items + rows[i] * item_size, item_size);
    }
    return picked;
}

#endif
