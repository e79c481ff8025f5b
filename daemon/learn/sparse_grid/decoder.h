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

/* For functions that are fitted to sides of 1 and -1. Its weights are zero. Copies the code. */
ev_grid_decoder *ev_grid_decoder_new(const ev_code *code, ev_error *error);

/* For checkpoints: the weights and intercepts of such a decoder. */
void ev_grid_decoder_save(const ev_grid_decoder *decoder, ev_buffer *out);
ev_grid_decoder *ev_grid_decoder_load(const ev_code *code, ev_bytes *saved, ev_error *error);

ev_grid_decoder *ev_grid_decoder_copy(const ev_grid_decoder *decoder, ev_error *error);
void ev_grid_decoder_free(ev_grid_decoder *decoder); /* accepts NULL */

/* One row's scores, or its probabilities, from values[member * stride]. */
void ev_grid_scores(const ev_grid_decoder *decoder, const double *values, size_t stride,
                    double *scores);
void ev_grid_decode(const ev_grid_decoder *decoder, const double *values, size_t stride,
                    double *probabilities);

/* A new object, and back, with every check. */
json_t *ev_grid_decoder_to_json(const ev_grid_decoder *decoder, ev_error *error);
ev_grid_decoder *ev_grid_decoder_from_json(const json_t *saved, const ev_signature *signature,
                                           ev_error *error);

#endif
