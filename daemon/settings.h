/* The settings of `evolvd serve`, from flags, then EVOLVD_* variables, then defaults. */
#ifndef EVOLVD_SETTINGS_H
#define EVOLVD_SETTINGS_H

#include "evolvd/api.h"

#include <stdio.h>

typedef struct ev_settings {
    const char *data_dir;
    const char *log_level, *log_format;
    size_t request_workers;
    size_t cached_models;
    size_t max_memory;
    ev_sched_settings sched;
    ev_api_settings api;
} ev_settings;

/* `arguments` ends with NULL; the settings borrow from it and from the environment. */
bool ev_settings_read(char *const *arguments, ev_settings *settings, ev_error *error);
void ev_settings_print_help(FILE *out);

/* Serves until SIGTERM or SIGINT. False if the daemon could not start. `arguments` are the
 * program's, with which it restarts itself after a fatal GPU error. */
bool ev_serve(const ev_settings *given, char *const *arguments, ev_error *error);

#endif
