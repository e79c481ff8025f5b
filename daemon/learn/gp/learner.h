/* The learner that evolves formulas. Each strategy is a method of its own. */
#ifndef EVOLVD_GP_LEARNER_H
#define EVOLVD_GP_LEARNER_H

#include "evolvd/learner.h"
#include "evolvd/program.h"

extern const ev_learner ev_gp_learner;

/* Marks, by ev_op, the operators that completed parameters list under `functions`. */
void ev_gp_allowed_operators(const json_t *params, bool allowed[EV_OPERATOR_COUNT]);

#endif
