#include "learn/forest/learner.h"
#include "learn/gp/learner.h"

const ev_learner *const ev_learners[] = {&ev_gp_learner, &ev_forest_learner, NULL};
