#include "learn/gp/learner.h"

const ev_learner *const ev_learners[] = {&ev_gp_learner, NULL};
