/* The features of one column. Each function appends ev_feature items to `list`, which owns them. */
#ifndef EVOLVD_GP_COLUMN_FEATURES_H
#define EVOLVD_GP_COLUMN_FEATURES_H

#include "learn/gp/features.h"

typedef struct ev_column_source {
    const ev_signature *signature;
    const ev_examples *examples;
    uint32_t column;
} ev_column_source;

bool ev_number_features(ev_column_source source, ev_feature_options options, double *fill,
                        ev_buffer *list, ev_error *error);
bool ev_category_features(ev_column_source source, size_t lookup_entries, ev_buffer *list,
                          ev_error *error);

/* 1, or for a spread whose powers could overflow or vanish, a power of ten that brings it near 1.
 */
double ev_taming_factor(double spread);

/* Takes over the feature's formula, finds its scale, and appends it unless it is constant. */
bool ev_feature_add(ev_feature feature, ev_formula_inputs inputs, ev_buffer *list, ev_error *error);

/* The same for a formula of one leaf. */
bool ev_feature_add_leaf(ev_node leaf, ev_formula_inputs inputs, ev_buffer *list, ev_error *error);

#endif
