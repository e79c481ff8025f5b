/* Looking up columns in what ev_table_describe gave. */
#ifndef EVOLVD_LEARN_COLUMNS_H
#define EVOLVD_LEARN_COLUMNS_H

#include "evolvd/learner.h"

/* A column's entry, or NULL. */
const json_t *ev_described_column(const json_t *columns, const char *name);

/* The same, failing with EV_ERR_MISSING_COLUMN for the request's `field`. */
const json_t *ev_require_column(const json_t *columns, const char *name, const char *field,
                                ev_error *error);

/* What an entry says, without levels. The field borrows the entry's name. */
ev_field ev_described_field(const json_t *column);
ev_column_type ev_described_type(const json_t *column);

/* Requires each of a list of names, and returns a new object whose keys are the other columns. */
json_t *ev_columns_without(const json_t *columns, const json_t *names, const char *field,
                           ev_error *error);

/* Requires each of the signature's inputs. */
bool ev_require_inputs(const json_t *columns, const ev_signature *signature, const char *field,
                       ev_error *error);

#endif
