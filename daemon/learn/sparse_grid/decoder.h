/* From the values of a sparse grid's functions to the probabilities of classes. */
#ifndef EVOLVD_SPARSE_GRID_DECODER_H
#define EVOLVD_SPARSE_GRID_DECODER_H

#include "learn/codes.h"

/* The softmax of scores that are linear in the members' votes; see learn/votes.h. */
typedef struct ev_grid_decoder {
    ev_code code;
    ev_link *links;  /* for each member */
    double *weights; /* [member * classes + class] */
    double *intercepts;
} ev_grid_decoder;

/* Calibrates on one or more rows, at best held-out ones, given values[member * rows + row] of
 * functions that were fitted to sides of 1 and -1. `class_weights` may be NULL. Copies the code. */
ev_grid_decoder *ev_grid_decoder_fit(const ev_code *code, const ev_examples *examples,
                                     const double *class_weights, const double *values,
                                     ev_error *error);

/* Makes a decoder that was fitted on the functions' own rows no surer than held-out ones allow. The
 * likeliest class stays the same. */
bool ev_grid_decoder_soften(ev_grid_decoder *decoder, const ev_examples *held_out,
                            const double *class_weights, const double *values, ev_error *error);

ev_grid_decoder *ev_grid_decoder_copy(const ev_grid_decoder *decoder, ev_error *error);
void ev_grid_decoder_free(ev_grid_decoder *decoder); /* accepts NULL */

/* One row's probabilities, from values[member * stride]. */
void ev_grid_decode(const ev_grid_decoder *decoder, const double *values, size_t stride,
                    double *probabilities);

/* A new object, and back, with every check. */
json_t *ev_grid_decoder_to_json(const ev_grid_decoder *decoder, ev_error *error);
ev_grid_decoder *ev_grid_decoder_from_json(const json_t *saved, const ev_signature *signature,
                                           ev_error *error);

#endif
