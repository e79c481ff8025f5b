/* What the search sees of a table: features, each a small formula over the user's columns, put on
 * one scale. Categories, missing cells and skew are dealt with here, so programs meet only floats.
 */
#ifndef EVOLVD_GP_FEATURES_H
#define EVOLVD_GP_FEATURES_H

#include "learn/gp/formula.h"

typedef struct ev_feature {
    ev_formula formula;
    /* The search sees (formula - centre) / spread. Both have few digits, and are 0 and 1 where the
     * formula is near that scale already. */
    double centre;
    double spread;
    bool indicator; /* the formula is 0 or 1 */
    bool seed;      /* the user's own formula */
    bool logarithm; /* of the feature before it, or of that one's column */
} ev_feature;

typedef struct ev_features {
    ev_feature *items; /* none is constant on the rows they came from; there may be none */
    size_t count;
    double *fills; /* for each input; see ev_formula_inputs */
} ev_features;

typedef struct ev_feature_options {
    bool logarithms; /* add the logarithm of each skewed column */
    bool ratios; /* and of each positive one with a wide range, for a search that cannot divide */
    const json_t *seeds;   /* an array of formulas as text, or NULL */
    size_t lookup_entries; /* longer lookups are split into several; 0 for a generous limit */
} ev_feature_options;

bool ev_features_derive(const ev_signature *signature, const ev_examples *examples,
                        ev_feature_options options, ev_features *features, ev_error *error);
void ev_features_free(ev_features *features);

/* Writes values[feature * count + i] for row rows[i] of the table, or for row i if `rows` is NULL.
 */
bool ev_features_encode(const ev_features *features, const ev_table *table, const size_t *rows,
                        size_t count, float *values, ev_error *error);

#endif
