/* From a finished search to a model, and the rows that measure it. */
#ifndef EVOLVD_SPARSE_GRID_FINISH_H
#define EVOLVD_SPARSE_GRID_FINISH_H

#include "learn/sparse_grid/search.h"

bool ev_grid_finish(const ev_grid_search *search, ev_fit_result *result, ev_error *error);

#endif
