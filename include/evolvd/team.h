/* The devices and processes that share a task's rows. */
#ifndef EVOLVD_TEAM_H
#define EVOLVD_TEAM_H

#include "evolvd/device.h"

enum { EV_MAX_RANKS = 4096 };

/* Both take eight bytes. Integers add up to the same however the rows are shared. */
typedef enum ev_summand { EV_SUM_DOUBLES, EV_SUM_INTEGERS } ev_summand;

/* Every process of a team has the whole table and runs the same task, so each must make the same
 * calls in the same order. */
typedef struct ev_team {
    /* One for each of this process's devices, in the same order at every step. */
    ev_stream *streams;
    size_t stream_count;
    size_t rank, ranks;
    /* Replaces `values` with their sums over the processes; NULL if there is only this one. */
    bool (*sum)(ev_summand summand, void *values, size_t count, ev_error *error);
} ev_team;

#endif
