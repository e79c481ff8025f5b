/* "Did you mean ...?" */
#ifndef EVOLVD_SUGGEST_H
#define EVOLVD_SUGGEST_H

#include "evolvd/error.h"

#include <stddef.h>

/* The name that `given` most likely misspells, or NULL if none is close. Ignores ASCII case. */
const char *ev_nearest_name(const char *given, const char *const *names, size_t count);

/* Gives an error a hint: the name nearest to `given`, or else all the names. */
void ev_hint_names(ev_error *error, const char *given, const char *const *names, size_t count);

#endif
