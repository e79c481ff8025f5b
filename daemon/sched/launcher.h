/* A running launcher, such as mpirun, and the pipes to it. One thread uses it at a time. */
#ifndef EVOLVD_SCHED_LAUNCHER_H
#define EVOLVD_SCHED_LAUNCHER_H

#include "evolvd/rank_messages.h"

typedef struct ev_launcher ev_launcher;

/* Asked many times a second during any wait. */
typedef struct ev_interrupt {
    bool (*is_due)(void *context);
    void *context;
} ev_interrupt;

/* `arguments` ends with NULL; `job` names it in the log. */
ev_launcher *ev_launcher_start(char *const *arguments, const char *job, ev_interrupt interrupt,
                               ev_error *error);

/* A failure is the error that a rank reported, or else EV_ERR_UNAVAILABLE: the ranks are gone, or
 * the wait was interrupted. Every later call then fails in the same way. */
bool ev_launcher_send(ev_launcher *launcher, ev_command command, const ev_bytes *parts,
                      size_t count, ev_error *error);
bool ev_launcher_receive(ev_launcher *launcher, ev_buffer *answer, ev_error *error);

/* Returns once it has ended: by itself if it was sent EV_COMMAND_END, or by force. Accepts NULL. */
void ev_launcher_stop(ev_launcher *launcher);

#endif
