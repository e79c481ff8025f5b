/* The host's memory. Linux grants an allocation that it cannot back, and kills the process when the
 * pages are touched, so large ones are checked against what is really free. Any thread may call
 * these. */
#ifndef EVOLVD_HEADROOM_H
#define EVOLVD_HEADROOM_H

#include "evolvd/error.h"

#include <stddef.h>

typedef struct ev_headroom {
    uint64_t total; /* the tightest limit */
    uint64_t free;  /* under every limit, counting cached files as free */
} ev_headroom;

/* From the /proc and /sys under `root`, which is "" but in tests. `own_limit`, unless 0, is for the
 * process alone, and stands in for the host's figures; its cgroups count either way. A figure that
 * cannot be read sets no limit. */
ev_headroom ev_headroom_read(const char *root, uint64_t own_limit);

/* Sets the `own_limit` of the checks below. */
void ev_headroom_set_limit(uint64_t bytes);

/* All the memory that the checks below would ever admit. */
uint64_t ev_headroom_total(void);

/* For memory that is about to be allocated and filled; EV_ERR_NO_MEMORY if it is not there. It
 * looks at the system only once in every few megabytes. ev_allocate and buffers call it. */
bool ev_headroom_admit(size_t bytes, ev_error *error);

/* For memory that takes a while to fill. Until it is released, other claims count it as used.
 * EV_ERR_TOO_LARGE if it could never fit, and EV_ERR_NO_MEMORY if it does not now; `what` begins
 * the message. */
bool ev_headroom_claim(uint64_t bytes, const char *what, ev_error *error);
void ev_headroom_release(uint64_t bytes);

/* Fails as a claim would, but with this hint, and holds nothing. */
bool ev_headroom_check(uint64_t bytes, const char *what, const char *hint, ev_error *error);

#endif
