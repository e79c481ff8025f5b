/* From a finished search to a model, and the rows that measure it. */
#ifndef EVOLVD_SPARSE_GRID_FINISH_H
#define EVOLVD_SPARSE_GRID_FINISH_H

#include "learn/sparse_grid/search.h"

/* `decoder` is NULL for a regression. `inputs` are the rows for the importances, or NULL. */
ev_grid_model *ev_grid_model_of(const ev_grid_search *search, const ev_grid_solution *solution,
                                const ev_grid_decoder *decoder, const ev_table *inputs,
                                ev_error *error);

bool ev_grid_finish(const ev_grid_search *search, const ev_grid_decoder *decoder,
                    ev_fit_result *result, ev_error *error);

#endif
