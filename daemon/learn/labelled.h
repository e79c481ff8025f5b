/* Reading a table together with the columns to which a request gives a role. */
#ifndef EVOLVD_LEARN_LABELLED_H
#define EVOLVD_LEARN_LABELLED_H

#include "evolvd/request.h"

typedef enum ev_role { EV_TARGET, EV_WEIGHT, EV_GROUP, EV_ORDER, EV_ROLE_COUNT } ev_role;

/* The request's field for each role. */
extern const char *const ev_role_fields[EV_ROLE_COUNT];

typedef struct ev_labelled_read {
    const json_t *request; /* to train */
    const ev_source *source;
    const char *part;                /* what errors and warnings call the rows, such as "test" */
    const ev_wanted_column *columns; /* they become the examples' inputs */
    size_t column_count;
    bool answers_optional; /* the table may lack the target, or have no row that can be used */
    json_t *warnings;
    const json_t *missing; /* the training table's `missing` override, for a source without one */
} ev_labelled_read;

/* Every row that was read, and a mark on those with no target or with zero weight. */
typedef struct ev_labelled {
    ev_examples *examples;
    uint8_t *unusable;
    size_t usable;
} ev_labelled;

/* For the table that trains: reads every role, and gives a classifier's signature its classes. */
bool ev_labelled_read_training(const ev_labelled_read *read, ev_signature *signature,
                               ev_labelled *out, ev_error *error);

/* For any other: reads the target, and the weights if it has them. A class that the signature lacks
 * becomes EV_UNKNOWN_LABEL. */
bool ev_labelled_read_other(const ev_labelled_read *read, const ev_signature *signature,
                            ev_labelled *out, ev_error *error);
void ev_labelled_free(ev_labelled *labelled);

/* Frees the rest, and returns the examples without their unusable rows. */
ev_examples *ev_labelled_usable(ev_labelled *labelled);

/* The signature's inputs and the answers, for the usable rows of a table that does not train. */
ev_examples *ev_examples_read(ev_labelled_read read, const ev_signature *signature,
                              ev_error *error);

/* Only the columns, without any answers. */
ev_table *ev_unlabelled_read(const ev_labelled_read *read, ev_error *error);

/* A new array that asks for the signature's inputs, with room for `spare` more. */
ev_wanted_column *ev_wanted_inputs(const ev_signature *signature, size_t spare, ev_error *error);

/* Closes up, in place, the rows whose mark is not 0. */
void ev_examples_remove(ev_examples *examples, const uint8_t *marks);

#endif
