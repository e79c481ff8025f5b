/* Reading a model's stored form, which may be anything that a user imports. `value` may be NULL. */
#ifndef EVOLVD_LEARN_STORED_H
#define EVOLVD_LEARN_STORED_H

#include "evolvd/json.h"

/* Checks the member "version". `kind` names such models in the error, in the plural. */
bool ev_stored_version_is(const json_t *saved, int version, const char *kind, ev_error *error);

/* The place among `names`, which ends with NULL, of the text under `key`. */
bool ev_stored_choice(const json_t *saved, const char *key, const char *const *names,
                      unsigned *choice, ev_error *error);

/* These leave the error to the caller, who can say what the value belongs to. */
bool ev_stored_count(const json_t *value, json_int_t least, json_int_t most, size_t *count);
bool ev_stored_number(const json_t *value, double least, double most, double *number);

#endif
