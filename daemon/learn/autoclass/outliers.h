/* A row's outlier score is the share of the training rows that were less surprising than it is. */
#ifndef EVOLVD_AUTOCLASS_OUTLIERS_H
#define EVOLVD_AUTOCLASS_OUTLIERS_H

#include "learn/autoclass/fitted.h"

/* Sets the model's ranks. */
bool ev_class_rank_surprises(ev_class_model *model, const ev_examples *examples, ev_error *error);

/* From 0 to 1. It goes on rising past the oddest training row, so that it can sort new ones. */
double ev_class_outlier_score(const ev_class_model *model, double surprise);

#endif
