/* The boosted strategy's parameters, as its parts use them. */
#ifndef EVOLVD_BOOSTED_SETTINGS_H
#define EVOLVD_BOOSTED_SETTINGS_H

#include "evolvd/learner.h"
#include "evolvd/program.h"

typedef struct ev_boost_settings {
    size_t population;
    size_t generations;
    size_t max_nodes;
    size_t max_terms;
    double l1, l2;
    bool refit;
    bool allowed[EV_OPERATOR_COUNT];
} ev_boost_settings;

#endif
