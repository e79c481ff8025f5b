#ifndef EVOLVD_TESTS_MUST_ALLOCATE_H
#define EVOLVD_TESTS_MUST_ALLOCATE_H

#include "evolvd/memory.h"

#include <stdio.h>
#include <stdlib.h>

/* Zeroed memory, or the end of the program. */
static inline void *must_allocate(size_t count, size_t item_size) {
    ev_error error;
    void *items = ev_allocate(count, item_size, &error);
    if (!items) {
        (void)fprintf(stderr, "%s\n", error.message);
        abort();
    }
    return items;
}

#endif
