#include "learn/sparse_coding/repartition.h"

#include "evolvd/memory.h"
#include "evolvd/random.h"
#include "learn/sorting.h"

#include <stdlib.h>

/* Factorising a group's states, in rows that use the factors. */
enum { GROUP_COST = 4 };

/* Short, since the sort skips digits that are all zero. A clash only splits groups. */
static uint64_t key_of(const uint16_t *chosen, size_t candidates) {
    uint64_t key = 0;
    for (size_t i = 0; i < candidates; i++) {
        key = key * EV_CODING_MAX_CAUSES + key * 3 + chosen[i];
    }
    return ev_mix_bits(key) >> 40U;
}

bool ev_group_rows(ev_row_groups *groups, const uint16_t *chosen, size_t candidates, size_t first,
                   size_t count, ev_error *error) {
    ev_keyed_row *keyed = EV_NEW(ev_keyed_row, 2 * count, error);
    groups->count = count;
    groups->rows = EV_NEW(size_t, count, error);
    groups->costs = EV_NEW(size_t, count + 1, error);
    bool ok = keyed && groups->rows && groups->costs;
    for (size_t i = 0; ok && i < count; i++) {
        keyed[i].key = key_of(chosen + (first + i) * candidates, candidates);
        keyed[i].row = first + i;
    }
    const ev_keyed_row *sorted = ok ? ev_sort_by_key(keyed, keyed + count, count) : NULL;
    for (size_t i = 0; ok && i < count; i++) {
        bool begins_group = i == 0 || sorted[i].key != sorted[i - 1].key;
        groups->rows[i] = sorted[i].row;
        groups->costs[i + 1] = groups->costs[i] + 1 + (begins_group ? GROUP_COST : 0);
    }
    free(keyed);
    return ok;
}

void ev_row_groups_clear(ev_row_groups *groups) {
    free(groups->rows);
    free(groups->costs);
    *groups = (ev_row_groups){0};
}

ev_coding_range ev_row_groups_part(const ev_row_groups *groups, size_t first_cost, size_t cost) {
    size_t first = ev_count_below(groups->costs, groups->count, first_cost);
    size_t end = ev_count_below(groups->costs, groups->count, first_cost + cost);
    return (ev_coding_range){groups->rows, first, end - first};
}
