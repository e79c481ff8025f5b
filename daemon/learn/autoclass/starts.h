/* New tries, and the statistics of classes that are made from a few rows. Tries are released with
 * free(). */
#ifndef EVOLVD_AUTOCLASS_STARTS_H
#define EVOLVD_AUTOCLASS_STARTS_H

#include "evolvd/random.h"
#include "learn/autoclass/rows.h"

/* What a new class weighs at least, so that its parameters exist. */
#define EV_LIGHTEST_NEW_CLASS 3.0

/* The most classes that a try may start with. */
size_t ev_class_limit(const ev_mixture *mixture);

/* A new try with these statistics, scaled to the mixture's weight. */
ev_mixture_try *ev_try_from(const ev_mixture *mixture, const double *statistics, size_t classes,
                            ev_error *error);

/* Class j has the j-th run of rows / classes rows. */
ev_mixture_try *ev_try_from_runs(const ev_mixture *mixture, size_t classes, ev_error *error);

/* Each class has most of its weight on one random row, and the rest on a few others. */
ev_mixture_try *ev_try_from_seeds(const ev_mixture *mixture, size_t classes, ev_random *random,
                                  ev_error *error);

void ev_class_add_row(const ev_mixture *mixture, size_t row, double weight, double *statistics);
void ev_class_set_weight(const ev_mixture *mixture, double weight, double *statistics);

/* For checkpoints. `count` starts at 0, and has the tries that were made even on failure. */
void ev_tries_put(const ev_mixture *mixture, ev_mixture_try *const *tries, size_t count,
                  ev_buffer *out);
bool ev_tries_take(const ev_mixture *mixture, ev_bytes *saved, ev_mixture_try **tries, size_t room,
                   size_t *count, ev_error *error);

#endif
