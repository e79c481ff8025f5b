#include "learn/own_split.h"

#include <stdlib.h>

bool ev_own_split_make(ev_own_split *split, const ev_examples *examples, uint64_t seed,
                       ev_error *error) {
    uint8_t *marks = ev_split_hold_out(examples, EV_OWN_HELD_OUT_SHARE, seed, error);
    bool ok =
        marks && ev_examples_divide(examples, marks, 1, &split->held_out, &split->fitted, error);
    free(marks);
    return ok;
}

void ev_own_split_clear(ev_own_split *split) {
    ev_examples_free(split->fitted);
    ev_examples_free(split->held_out);
    *split = (ev_own_split){0};
}
