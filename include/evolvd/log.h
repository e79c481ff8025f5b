/* The operator's log, on standard error. */
#ifndef EVOLVD_LOG_H
#define EVOLVD_LOG_H

#include "evolvd/error.h"

/* Writes one line with the time. `level` is "info", "warning" or "error". Any thread may call. */
void ev_log(const char *level, const char *format, ...) EV_PRINTF(2);

#endif
