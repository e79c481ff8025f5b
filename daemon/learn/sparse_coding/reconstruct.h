/* What a run's parameters make of a few rows that are not kept on a device. */
#ifndef EVOLVD_SPARSE_CODING_RECONSTRUCT_H
#define EVOLVD_SPARSE_CODING_RECONSTRUCT_H

#include "evolvd/coding_kernels.h"

/* One pass over all of the matrix. */
bool ev_coding_infer(ev_stream *stream, const ev_coding_parameters *parameters,
                     const ev_coding_matrix *matrix, ev_coding_pass pass, ev_error *error);

/* Writes the expected f(x) for each cell of a matrix with keys, given those that are not missing.
 * It runs on the CPU. */
bool ev_coding_reconstruct(ev_coding_parameters parameters, const ev_coding_matrix *matrix,
                           float *expected, ev_error *error);

#endif
