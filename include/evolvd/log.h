/* The operator's log, on standard error: one line for each call, from any thread.
 *
 * It allocates nothing, so it works when memory is gone. If nobody reads it, lines are dropped
 * rather than the daemon being held up. Any text may be given: it is escaped, and cut if long. */
#ifndef EVOLVD_LOG_H
#define EVOLVD_LOG_H

#include "evolvd/error.h"

/* Before any thread starts. `level` is the least that is written: "debug", "info", "warning" or
 * "error". `format` is "json", "text", or "auto" for text on a terminal. */
bool ev_log_configure(const char *level, const char *format, ev_error *error);

/* A member of a JSON line. One whose text is NULL or whose number is NaN is left out. */
typedef struct ev_log_field {
    const char *name;
    const char *text;
    double number;
    bool is_number;
} ev_log_field;

#define EV_LOG_TEXT(key, value) \
    { .name = (key), .text = (value) }
#define EV_LOG_NUMBER(key, value) \
    { .name = (key), .number = (double)(value), .is_number = true }

enum { EV_LOG_FIELDS = 12 };

/* What a program can select lines by. The message alone must be enough for a person. */
typedef struct ev_log_facts {
    const char *event;
    ev_log_field fields[EV_LOG_FIELDS];
} ev_log_facts;

void ev_log(const char *level, const char *format, ...) EV_PRINTF(2);
void ev_log_event(const char *level, const ev_log_facts *facts, const char *format, ...)
    EV_PRINTF(3);

uint64_t ev_log_lines_dropped(void);

#endif
