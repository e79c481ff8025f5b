#ifndef EVOLVD_LEARN_CURVES_H
#define EVOLVD_LEARN_CURVES_H

#include "evolvd/decisions.h"

/* Appends {rows_used, curves[]} with the ROC curve of each binary subproblem's raw output. There
 * may be hundreds, so each is thinned, but keeps its convex hull and its exact AUC. */
bool ev_subproblem_curves_of(const ev_model *model, const ev_examples *examples,
                             const json_t *rows_used, ev_buffer *out, ev_error *error);

#endif
