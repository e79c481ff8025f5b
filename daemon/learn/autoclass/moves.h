/* Tries that start from another's classes, a little changed. A move works on statistics and at most
 * a few hundred rows, so its cost does not grow with the table. */
#ifndef EVOLVD_AUTOCLASS_MOVES_H
#define EVOLVD_AUTOCLASS_MOVES_H

#include "learn/autoclass/starts.h"

/* Splits, merges, adds or drops a few of the parent's classes, to end with `fewest` to `most`. */
ev_mixture_try *ev_try_moved(const ev_mixture *mixture, const ev_mixture_try *parent, size_t fewest,
                             size_t most, ev_random *random, ev_error *error);

/* Merges like classes until so many are left. */
ev_mixture_try *ev_try_merged(const ev_mixture *mixture, const ev_mixture_try *parent,
                              size_t classes, ev_random *random, ev_error *error);

#endif
