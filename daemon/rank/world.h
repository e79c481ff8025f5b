/* A rank's ties to the others and to the daemon. Only the main thread may call these, and every
 * rank makes the same calls in the same order. A failure of MPI itself ends them all. */
#ifndef EVOLVD_RANK_WORLD_H
#define EVOLVD_RANK_WORLD_H

#include "evolvd/rank_messages.h"
#include "evolvd/team.h"

typedef struct ev_world {
    size_t rank, ranks;
    size_t place_on_host, ranks_on_host;
    size_t ranks_on_cores; /* that may use just the same cores as this one */
} ev_world;

bool ev_world_join(ev_world *world, ev_error *error);

/* The daemon's next command, into an empty buffer. */
bool ev_world_receive(ev_buffer *command, ev_error *error);

/* Sends the daemon every rank's reports as one answer. */
bool ev_world_answer(const ev_buffer *reports, ev_error *error);

/* As ev_team's `sum`. */
bool ev_world_sum(ev_summand summand, void *values, size_t count, ev_error *error);

_Noreturn void ev_world_leave(void);

/* One rank may call it alone. */
_Noreturn void ev_world_fail(const ev_error *error);

#endif
