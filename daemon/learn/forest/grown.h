/* A tree as its grower lends it. */
#ifndef EVOLVD_FOREST_GROWN_H
#define EVOLVD_FOREST_GROWN_H

#include "evolvd/memory.h"

typedef struct ev_grown {
    const double *gains; /* of its splits on each column */
    size_t splits;
    ev_bytes start, rest; /* its stored form, in two parts */
} ev_grown;

#endif
