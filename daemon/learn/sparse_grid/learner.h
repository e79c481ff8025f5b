/* Regression and classification on adaptive sparse grids. */
#ifndef EVOLVD_SPARSE_GRID_LEARNER_H
#define EVOLVD_SPARSE_GRID_LEARNER_H

#include "evolvd/learner.h"

extern const ev_learner ev_sparse_grid_learner;
extern const ev_method ev_sparse_grid_method;

#endif
