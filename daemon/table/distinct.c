#include "distinct.h"

#include <stdlib.h>

bool ev_distinct_open(ev_distinct *set, size_t cells, ev_error *error) {
    *set = (ev_distinct){.slot_count = 8};
    while (set->slot_count < 2 * ev_min_size(cells, EV_EXACTLY_DISTINCT)) {
        set->slot_count *= 2;
    }
    set->slots = EV_NEW(uint64_t, 2 * set->slot_count, error);
    return set->slots != NULL;
}

void ev_distinct_close(ev_distinct *set) {
    free(set->slots);
    *set = (ev_distinct){0};
}

static bool insert(ev_distinct *set, uint64_t hash) {
    size_t mask = set->slot_count - 1;
    size_t at = hash & mask;
    while (set->slots[at] != 0 && set->slots[at] != hash) {
        at = (at + 1) & mask;
    }
    bool found = set->slots[at] != 0;
    set->slots[at] = hash;
    set->count += !found;
    return found;
}

static void halve(ev_distinct *set) {
    uint64_t *survivors = set->slots + set->slot_count;
    size_t count = 0;
    set->halvings++;
    for (size_t i = 0; i < set->slot_count; i++) {
        survivors[count] = set->slots[i];
        count += set->slots[i] != 0 && ev_distinct_keeps(set, set->slots[i]);
        set->slots[i] = 0;
    }
    set->count = 0;
    for (size_t i = 0; i < count; i++) {
        (void)insert(set, survivors[i]);
    }
}

bool ev_distinct_keep(ev_distinct *set, uint64_t hash) {
    bool found = insert(set, hash);
    while (set->count > EV_EXACTLY_DISTINCT) {
        halve(set);
    }
    return found;
}

void ev_distinct_merge(ev_distinct *set, const ev_distinct *other) {
    while (set->halvings < other->halvings) {
        halve(set);
    }
    for (size_t i = 0; i < other->slot_count; i++) {
        if (other->slots[i] != 0 && ev_distinct_keeps(set, other->slots[i])) {
            (void)ev_distinct_keep(set, other->slots[i]);
        }
    }
}
