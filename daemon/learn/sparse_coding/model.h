/* A fitted sparse coding model: a dictionary, its noise and its prior, and how to infer codes. */
#ifndef EVOLVD_SPARSE_CODING_MODEL_H
#define EVOLVD_SPARSE_CODING_MODEL_H

#include "evolvd/coding_kernels.h"
#include "evolvd/learner.h"

/* In the order of their enums; each list ends with NULL. */
extern const char *const ev_coding_prior_names[];
extern const char *const ev_coding_superposition_names[];
extern const char *const ev_coding_inference_names[];

enum { EV_CODING_MAX_SWEEPS = 10000, EV_CODING_MAX_GENERATIONS = 1000 };

/* One iteration of the fit that was kept. */
typedef struct ev_coding_point {
    double free_energy; /* for each row */
    double temperature;
} ev_coding_point;

typedef struct ev_coding_parts {
    const ev_signature *signature; /* all numbers; the only part that must outlive the model */
    /* In the table's own units, with a dimension for each input. The temperature and the iteration
     * are not read. */
    ev_coding_parameters parameters;
    const ev_coding_point *curve;
    size_t curve_length;
    size_t shape[3]; /* a row as an image: height, width and channels; or zeros */
} ev_coding_parts;

/* Copies the parts, and checks them as it would a model that is imported. */
void *ev_dictionary_model_new(const ev_coding_parts *parts, ev_error *error);

/* As in ev_method. */
void ev_dictionary_model_save(const void *state, ev_buffer *out);
void *ev_dictionary_model_load(const ev_signature *signature, ev_bytes saved, ev_error *error);
void ev_dictionary_model_free(void *state);
json_t *ev_dictionary_model_summarise(const void *state, ev_error *error);
ev_output_list ev_dictionary_model_list_outputs(const void *state);
size_t ev_dictionary_model_block_rows(const void *state, size_t usual);
bool ev_dictionary_model_predict(const void *state, const ev_table *table, size_t first,
                                 size_t count, double *outputs, ev_error *error);

/* The members of ev_method that concern a model, for its initialiser. */
#define EV_DICTIONARY_MODEL_METHODS                                                           \
    .model_save = ev_dictionary_model_save, .model_load = ev_dictionary_model_load,           \
    .model_free = ev_dictionary_model_free, .summarise = ev_dictionary_model_summarise,       \
    .predict = ev_dictionary_model_predict, .list_outputs = ev_dictionary_model_list_outputs, \
    .block_rows = ev_dictionary_model_block_rows

#endif
