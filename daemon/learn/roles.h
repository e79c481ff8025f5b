/* What a request to train makes of its table's columns. */
#ifndef EVOLVD_LEARN_ROLES_H
#define EVOLVD_LEARN_ROLES_H

#include "evolvd/request.h"

/* Checks the columns that the request names against the table's description, and starts the
 * signature: its task, and a new array of inputs that borrow their names and have no levels. */
bool ev_roles_choose_inputs(const json_t *request, const json_t *columns, ev_signature *signature,
                            ev_error *error);

/* Writes each class's weight as `class_weight` lists it, or 1. */
bool ev_listed_class_weights(const json_t *request, const ev_signature *signature, double *weights,
                             ev_error *error);

#endif
