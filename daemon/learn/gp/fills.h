/* The numbers that stand in for missing cells, as a model's summary holds them. */
#ifndef EVOLVD_GP_FILLS_H
#define EVOLVD_GP_FILLS_H

#include "evolvd/learner.h"

/* A new object with a member for each number column; NULL when memory runs out. */
json_t *ev_fills_to_json(const double *fills, const ev_signature *signature);
bool ev_fills_from_json(const json_t *object, const ev_signature *signature, double *fills,
                        ev_error *error);

#endif
