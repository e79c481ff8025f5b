/* Counts different numbers in bounded memory: exactly at first, and then by keeping only those
 * whose hash falls in an ever smaller share of all hashes. The result does not depend on order. */
#ifndef EVOLVD_TABLE_DISTINCT_H
#define EVOLVD_TABLE_DISTINCT_H

#include "evolvd/memory.h"
#include "evolvd/random.h"

#include <string.h>

enum { EV_EXACTLY_DISTINCT = 8192 };

typedef struct ev_distinct {
    uint64_t *slots; /* hashes, or 0; followed by as many again for thinning */
    size_t slot_count;
    size_t count;
    unsigned halvings; /* a hash is kept if its top bits, this many, are 0 */
} ev_distinct;

/* For at most `cells` numbers. Close it even after a failure. */
bool ev_distinct_open(ev_distinct *set, size_t cells, ev_error *error);
void ev_distinct_close(ev_distinct *set);

/* True if the hash was there already. */
bool ev_distinct_keep(ev_distinct *set, uint64_t hash);

static inline bool ev_distinct_keeps(const ev_distinct *set, uint64_t hash) {
    return hash <= UINT64_MAX >> set->halvings;
}

/* True if the number is among those kept, and was there already. It may not be NaN. */
static inline bool ev_distinct_add(ev_distinct *set, double value) {
    value += 0.0; /* -0 is 0 */
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    /* Only 0 hashes to 0, and these bits are inverted from a NaN's. */
    uint64_t hash = ev_mix_bits(~bits);
    return ev_distinct_keeps(set, hash) && ev_distinct_keep(set, hash);
}

/* `set` must have been opened for the cells of both. */
void ev_distinct_merge(ev_distinct *set, const ev_distinct *other);

/* Exact while there are no halvings; afterwards its standard error is under 1.6%. */
static inline size_t ev_distinct_estimate(const ev_distinct *set) {
    return set->count << set->halvings;
}

#endif
