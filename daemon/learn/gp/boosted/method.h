/* The boosted strategy: each class's score is a sum of small evolved formulas. */
#ifndef EVOLVD_BOOSTED_METHOD_H
#define EVOLVD_BOOSTED_METHOD_H

#include "evolvd/learner.h"

extern const ev_method ev_boosted_method;

#endif
