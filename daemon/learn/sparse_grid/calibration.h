/* Fitting a classification's decoder to the functions that a search found, a little at a time. The
 * training rows give the weights. Held-out rows only temper the probabilities, so that their
 * accuracy stays a fair measure. */
#ifndef EVOLVD_SPARSE_GRID_CALIBRATION_H
#define EVOLVD_SPARSE_GRID_CALIBRATION_H

#include "learn/sparse_grid/search.h"

typedef struct ev_grid_calibration ev_grid_calibration;

/* It borrows the search, which has ended. */
ev_grid_calibration *ev_grid_calibration_open(const ev_grid_search *search, ev_error *error);
void ev_grid_calibration_close(ev_grid_calibration *work); /* accepts NULL */

bool ev_grid_calibration_advance(ev_grid_calibration *work, bool hurry, ev_error *error);

/* NULL until it is done. */
const ev_grid_decoder *ev_grid_calibration_result(const ev_grid_calibration *work);

#endif
