/* The strategies ova, ecoc and ecoc_filtered: one evolved formula for each member of a code, after
 * Arnaldo, Veeramachaneni and O'Reilly, "Building Multiclass Nonlinear Classifiers with GPUs". */
#ifndef EVOLVD_CODED_METHOD_H
#define EVOLVD_CODED_METHOD_H

#include "learn/codes.h"

extern const ev_method ev_coded_method;

/* Their share of the learner's `complete_params`, once the strategy's defaults are in. */
bool ev_coded_complete_params(json_t *params, const ev_signature *signature, ev_error *error);

#endif
