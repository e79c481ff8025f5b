/* The forest's parameters, as its builder reads them. */
#ifndef EVOLVD_FOREST_SETTINGS_H
#define EVOLVD_FOREST_SETTINGS_H

#include "evolvd/forest_kernels.h"
#include "evolvd/learner.h"

enum { EV_FOREST_MOST_TREES = 10000 };

/* From completed parameters. */
ev_forest_settings ev_forest_settings_of(const json_t *params, const ev_signature *signature);

#endif
