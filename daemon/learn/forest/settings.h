/* The forest's parameters, as its builder reads them. */
#ifndef EVOLVD_FOREST_SETTINGS_H
#define EVOLVD_FOREST_SETTINGS_H

#include "evolvd/learner.h"

/* A column's bins and the rank of a missing cell fit a byte. */
enum { EV_FOREST_MOST_BINS = 255, EV_FOREST_MOST_TREES = 10000 };

typedef enum ev_criterion { EV_GINI, EV_ENTROPY, EV_SQUARED_ERROR } ev_criterion;
typedef enum ev_split_mode { EV_SPLITS_BINNED, EV_SPLITS_EXACT, EV_SPLITS_RANDOM } ev_split_mode;

typedef struct ev_forest_settings {
    size_t trees;
    size_t max_depth;
    size_t max_features;
    size_t min_leaf_rows;
    size_t bins; /* SIZE_MAX for exact splits */
    ev_criterion criterion;
    ev_split_mode splits;
    bool bootstrap;
} ev_forest_settings;

/* From completed parameters. */
ev_forest_settings ev_forest_settings_of(const json_t *params, const ev_signature *signature);

#endif
