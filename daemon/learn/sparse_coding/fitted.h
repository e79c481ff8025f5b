/* The inside of a model. */
#ifndef EVOLVD_SPARSE_CODING_FITTED_H
#define EVOLVD_SPARSE_CODING_FITTED_H

#include "evolvd/json.h"
#include "learn/sparse_coding/model.h"

/* A matrix with more cells costs too much as JSON numbers. */
enum { EV_DICTIONARY_MOST_LISTED = 1 << 17 };

typedef struct ev_dictionary_model {
    ev_coding_parts parts; /* its arrays are the model's own */
    double sigma;
    /* The kernels work in floats, so they are given the model and the rows in this unit. */
    double unit;
    ev_device cpu;
    const ev_coding_kernels *kernels;
    ev_coding_model *opened;
} ev_dictionary_model;

static inline bool ev_prior_has_activation(ev_coding_prior prior) {
    return prior == EV_CODING_BERNOULLI || prior == EV_CODING_SPIKE_AND_SLAB;
}

/* Checks `parts` and `sigma`, and sets the rest. The model is to be freed even after a failure. */
bool ev_dictionary_model_complete(ev_dictionary_model *model, ev_error *error);

/* Sets `unit` and what follows it. */
bool ev_dictionary_open_kernels(ev_dictionary_model *model, ev_error *error);

/* The first `causes` rows of the dictionary or the masks, as lists. */
json_t *ev_dictionary_rows_to_json(const ev_dictionary_model *model, const double *matrix,
                                   size_t causes, ev_error *error);

/* What the summary and the stored form have in common. */
json_t *ev_dictionary_outline(const ev_dictionary_model *model, ev_error *error);

#endif
