#include "learn/autoclass/learner.h"
#include "learn/forest/learner.h"
#include "learn/gp/learner.h"
#include "learn/sparse_coding/learner.h"
#include "learn/sparse_grid/learner.h"

const ev_learner *const ev_learners[] = {
    &ev_gp_learner,        &ev_forest_learner,        &ev_sparse_grid_learner,
    &ev_autoclass_learner, &ev_sparse_coding_learner, NULL};
