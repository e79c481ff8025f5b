#include "names.h"

#include "evolvd/headroom.h"
#include "evolvd/random.h"

#include <stdlib.h>
#include <string.h>

static size_t hash(ev_cell name) {
    uint64_t bits = 0xcbf29ce484222325U; /* FNV-1a */
    for (size_t i = 0; i < name.size; i++) {
        bits = (bits ^ (unsigned char)name.text[i]) * 0x100000001b3U;
    }
    return ev_mix_bits(bits);
}

/* Names are short, and two calls to the C library would cost more than comparing them. */
static inline bool is_item(ev_cell name, const char *item) {
    size_t same = 0;
    while (same < name.size && item[same] && item[same] == name.text[same]) {
        same++;
    }
    return same == name.size && !item[same];
}

/* The name's slot, or the empty one where it belongs. */
static inline int32_t *slot_for(const ev_names *names, ev_cell name) {
    size_t mask = names->slot_count - 1;
    size_t at = hash(name) & mask;
    while (names->slots[at] != 0 && !is_item(name, names->items[names->slots[at] - 1])) {
        at = (at + 1) & mask;
    }
    return &names->slots[at];
}

int32_t ev_names_find(const ev_names *names, ev_cell name) {
    return names->count == 0 ? EV_NO_NAME : *slot_for(names, name) - 1;
}

size_t ev_names_find_run(const ev_names *names, const ev_cell *cells, size_t stride, size_t count,
                         int32_t *indices) {
    /* A column's cells lie a row apart, too far for the processor to foresee. */
    enum { TEXT_AHEAD = 8, CELL_AHEAD = 2 * TEXT_AHEAD };
    size_t found = 0;
    for (; names->count > 0 && found < count; found++) {
        if (found + CELL_AHEAD < count) {
            __builtin_prefetch(&cells[(found + CELL_AHEAD) * stride]);
            __builtin_prefetch(cells[(found + TEXT_AHEAD) * stride].text);
        }
        const ev_cell *cell = &cells[found * stride];
        int32_t slot = cell->escaped ? 0 : *slot_for(names, *cell);
        if (slot == 0) {
            break;
        }
        indices[found] = slot - 1;
    }
    return found;
}

static void index_item(ev_names *names, size_t index) {
    int32_t *slot = slot_for(names, ev_cell_of(names->items[index]));
    if (*slot == 0) {
        *slot = (int32_t)index + 1;
    }
}

static bool grow(ev_names *names, ev_error *error) {
    size_t slot_count = ev_max_size(2 * names->slot_count, 8);
    if (slot_count / 2 > INT32_MAX) {
        return EV_FAIL(error, EV_ERR_TOO_LARGE, "a column has too many different values");
    }
    enum { TYPICAL_NAME_BYTES = 64 }; /* the copies are too small to be counted one by one */
    if (!ev_headroom_admit(names->count * TYPICAL_NAME_BYTES, error)) {
        return false;
    }
    char **items = reallocarray(names->items, slot_count / 2, sizeof *items);
    if (!items) {
        return EV_OUT_OF_MEMORY(error);
    }
    names->items = items;
    int32_t *slots = EV_NEW(int32_t, slot_count, error);
    if (!slots) {
        return false;
    }
    free(names->slots);
    names->slots = slots;
    names->slot_count = slot_count;
    for (size_t i = 0; i < names->count; i++) {
        index_item(names, i);
    }
    return true;
}

bool ev_names_add(ev_names *names, ev_cell name, ev_error *error) {
    if (names->count == names->slot_count / 2 && !grow(names, error)) {
        return false;
    }
    char *copy = strndup(name.text, name.size);
    if (!copy) {
        return EV_OUT_OF_MEMORY(error);
    }
    names->items[names->count] = copy;
    index_item(names, names->count++);
    return true;
}

void ev_names_free(ev_names *names) {
    for (size_t i = 0; i < names->count; i++) {
        free(names->items[i]);
    }
    free(names->items);
    free(names->slots);
    *names = (ev_names){0};
}
