/* How a class differs from the table as a whole, in figures and in words. */
#ifndef EVOLVD_AUTOCLASS_PROFILE_H
#define EVOLVD_AUTOCLASS_PROFILE_H

#include "learn/autoclass/fitted.h"

/* One column, as a class has it. */
typedef struct ev_trait {
    double influence; /* its divergence from all rows' distribution, in nats */
    size_t input;
    size_t term; /* which real, or which discrete */
    bool discrete;
} ev_trait;

static inline size_t ev_trait_count(const ev_class_model *model) {
    return model->terms->real_count + model->terms->discrete_count;
}

/* Writes a trait for each column that has a term, the most influential first. */
void ev_class_traits(const ev_class_model *model, const double *sums, ev_trait *traits);

/* The parameters, in the user's units. */
json_t *ev_trait_to_json(const ev_class_model *model, const double *sums, const ev_trait *trait,
                         ev_error *error);

/* A sentence on the first few traits, as a JSON string. */
json_t *ev_class_in_words(const ev_class_model *model, const double *sums, const ev_trait *traits,
                          ev_error *error);

/* Names and levels are repeated for each class, so long ones are cut. */
void ev_write_shortened(ev_buffer *out, const char *text);

/* A code's category, number or date; nothing for that of missing cells. */
void ev_write_level(ev_buffer *out, const ev_class_model *model, size_t discrete, size_t code);

/* Frees the buffer. */
json_t *ev_json_of_buffer(ev_buffer *text, ev_error *error);

#endif
