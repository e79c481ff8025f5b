/* A job that runs on ranks. The daemon keeps its fit, its round and its checkpoints as for any job,
 * and only its tasks are stepped elsewhere. Each rank has the whole table and its own copy of the
 * fit, which absorbs the same results. */
#ifndef EVOLVD_SCHED_RANKS_H
#define EVOLVD_SCHED_RANKS_H

#include "sched/internal.h"

struct ev_rank_group {
    ev_sched *sched;
    ev_job *job;
    ev_launcher *launcher;
    ev_rank_device *devices; /* by rank */
};

/* ranks.c, without the lock */

/* Starts them and sends the tables, which they read while the daemon does. */
bool ev_ranks_start(ev_sched *sched, ev_job *job, const ev_request_tables *tables, ev_error *error);
bool ev_ranks_await_loading(ev_job *job, ev_error *error);
/* They open theirs while the daemon opens its own. A failure shows in the next turn. */
void ev_ranks_open_fit(ev_job *job, ev_bytes saved);
/* Into the daemon's fit and theirs. A failure of theirs shows in the next turn. */
bool ev_ranks_absorb(ev_job *job, const ev_bytes *results, bool hurry, ev_error *error);
/* Tells them to end, so that they leave the cores to the daemon. */
void ev_ranks_dismiss(ev_job *job);
void ev_ranks_close(ev_job *job);
/* Steps past the next report of an answer. */
bool ev_ranks_take_report(const ev_job *job, ev_bytes *answer, ev_rank_report *report,
                          ev_bytes *bytes, ev_error *error);

/* Under the lock: whether the job should go back to the queue after this error, and resume on new
 * ranks. If not, it makes `error` the one to show. */
bool ev_ranks_may_retry(const ev_sched *sched, ev_job *job, ev_error *error);

/* turns.c */

/* All ranks work on the stage for a moment. Called under the lock, which it releases meanwhile. */
bool ev_ranks_take_turn(ev_sched *sched, ev_job *job, ev_error *error);

#endif
