/* "Did you mean ...?" */
#ifndef EVOLVD_SUGGEST_H
#define EVOLVD_SUGGEST_H

#include <stddef.h>

/* The name that `given` most likely misspells, or NULL if none is close. Ignores ASCII case. */
const char *ev_nearest_name(const char *given, const char *const *names, size_t count);

#endif
