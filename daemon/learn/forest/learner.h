/* Random forests and extra-trees. */
#ifndef EVOLVD_FOREST_LEARNER_H
#define EVOLVD_FOREST_LEARNER_H

#include "evolvd/learner.h"

extern const ev_learner ev_forest_learner;
extern const ev_method ev_forest_method;

#endif
