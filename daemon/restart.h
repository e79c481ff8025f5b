/* Replacing the process with a new one, which is the only cure for a fatal CUDA error. It keeps its
 * pid, its arguments and its listening socket, so clients that connect meanwhile merely wait. */
#ifndef EVOLVD_RESTART_H
#define EVOLVD_RESTART_H

#include <stddef.h>

typedef struct ev_inheritance {
    int listener; /* 0 for none */
    size_t faults_in_a_row;
} ev_inheritance;

/* What the last process handed on, or {0} at a first start. Call it before any thread is made. */
ev_inheritance ev_inherit(void);

/* If it cannot, it exits with a failure, for a supervisor to see. */
_Noreturn void ev_restart(char *const *arguments, ev_inheritance inheritance);

#endif
