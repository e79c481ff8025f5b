/* Finds reals that move together within classes. Modelled apart, they would be covered by a string
 * of small classes along their slope. */
#ifndef EVOLVD_AUTOCLASS_CORRELATED_H
#define EVOLVD_AUTOCLASS_CORRELATED_H

#include "learn/autoclass/terms.h"

enum { EV_MOST_CORRELATED = 128 };

/* For up to so many reals without missing cells, writes each one's group as the index of one of its
 * members. Most are alone in theirs. */
bool ev_group_correlated(const ev_table *table, const ev_class_real *reals, size_t count,
                         size_t *groups, ev_error *error);

#endif
