/* Finds a signature's inputs and levels by name. A model's formulas may name millions of them, and
 * there may be as many to choose from, so a loaded model has an index. */
#ifndef EVOLVD_LEARN_NAME_INDEX_H
#define EVOLVD_LEARN_NAME_INDEX_H

#include "evolvd/learner.h"

/* Gives the signature an `index`, which borrows its names and is released with free(). */
bool ev_signature_index(ev_signature *signature, ev_error *error);

/* Each returns whether there is one. Without an index, they search. That for a level starts just
 * after `*level`, where a printed lookup's next one is. */
bool ev_find_input(const ev_signature *signature, const char *name, uint32_t *column);
bool ev_find_level(const ev_signature *signature, uint32_t column, const char *name,
                   int32_t *level);

#endif
