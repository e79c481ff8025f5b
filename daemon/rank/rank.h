/* One rank of a job. It holds the whole table and a copy of the fit, and steps the tasks that the
 * daemon deals it (daemon/sched/turns.c). */
#ifndef EVOLVD_RANK_RANK_H
#define EVOLVD_RANK_RANK_H

#include "evolvd/training.h"
#include "rank/world.h"

#include <pthread.h>

typedef struct ev_rank {
    ev_world world;
    ev_device device;
    ev_stream *streams; /* one for each lane */
    size_t lanes;       /* how many tasks it steps at once */

    ev_prepared *prepared;
    const ev_method *method;
    void *fit;
    ev_stage stage;
    void **open_tasks; /* by index in the stage */

    pthread_mutex_t lock; /* of the two below */
    ev_buffer reports;    /* for the next answer */
    bool reports_points;  /* the daemon's own fit gives all but those of tasks */
} ev_rank;

/* Takes a device, as `wanted` asks and the request can use, and its share of the host's cores. */
bool ev_rank_place(ev_rank *rank, const json_t *request, const char *wanted, ev_error *error);

/* Any thread may call it. */
void ev_rank_report_on(ev_rank *rank, ev_rank_report report, ev_bytes bytes);

/* `parts` is the rest of the command. */
bool ev_rank_take_turn(ev_rank *rank, ev_command command, ev_bytes parts, ev_error *error);

#endif
