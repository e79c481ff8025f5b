/* Loops over the process's spare cores, and a clock. */
#ifndef EVOLVD_PARALLEL_H
#define EVOLVD_PARALLEL_H

#include "evolvd/error.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef bool ev_loop_body(void *context, size_t index, ev_error *error);

/* Calls `body` for each index below `count`, in any order, on the calling thread and on whichever
 * helper threads are free. Stops at the first failure. Any thread may call it, a body too. For a
 * repeatable result, each index must write only its own outputs. */
bool ev_parallel_for(size_t count, ev_loop_body *body, void *context, ev_error *error);

/* memcpy, on several threads if there is much to copy: one alone is slower than a GPU's bus. */
void ev_parallel_copy(void *to, const void *from, size_t bytes);

/* How many threads loops may keep busy together: by default, the cores this process may use. */
size_t ev_parallel_threads(void);
void ev_parallel_set_threads(size_t threads);

/* Seconds on a clock that never goes back. */
double ev_clock_seconds(void);

#ifdef __cplusplus
}
#endif
#endif
