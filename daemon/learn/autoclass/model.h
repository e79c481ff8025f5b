/* A fitted AutoClass model: the terms, and the best few classifications. The best one predicts. */
#ifndef EVOLVD_AUTOCLASS_MODEL_H
#define EVOLVD_AUTOCLASS_MODEL_H

#include "learn/autoclass/terms.h"

/* One class's statistics: sums over rows, each weighted by its membership times its own weight, of
 *   1
 *   for each single real in order: 1, x and x^2, over its known cells
 *   for each discrete: 1 for each code
 *   for each block: each x_i, then x_i x_j for i = 0.., j = 0..i */
size_t ev_class_statistic_count(const ev_class_terms *terms);

typedef struct ev_classification {
    double score;
    size_t class_count;
    const double *statistics; /* class_count x ev_class_statistic_count */
} ev_classification;

/* The best score among the tries that ended with so many classes. */
typedef struct ev_class_count_score {
    size_t class_count, tries;
    double score;
} ev_class_count_score;

typedef struct ev_class_parts {
    const ev_signature *signature; /* the only part that must outlive the model */
    const ev_class_terms *terms;
    const ev_classification *classifications; /* one or more, the best first */
    size_t classification_count;
    const ev_class_count_score *curve; /* by rising class count */
    size_t curve_length;
    const ev_examples *examples; /* the training rows, against which outliers are measured */
} ev_class_parts;

void *ev_class_model_new(const ev_class_parts *parts, ev_error *error);

/* As in ev_method. */
void ev_class_model_save(const void *state, ev_buffer *out);
void *ev_class_model_load(const ev_signature *signature, ev_bytes saved, ev_error *error);
void ev_class_model_free(void *state);
json_t *ev_class_model_summarise(const void *state, ev_error *error);
ev_output_list ev_class_model_list_outputs(const void *state);
bool ev_class_model_predict(const void *state, const ev_table *table, size_t first, size_t count,
                            double *outputs, ev_error *error);

/* The members of ev_method that concern a model, for its initialiser. */
#define EV_CLASS_MODEL_METHODS                                                \
    .model_save = ev_class_model_save, .model_load = ev_class_model_load,     \
    .model_free = ev_class_model_free, .summarise = ev_class_model_summarise, \
    .predict = ev_class_model_predict, .list_outputs = ev_class_model_list_outputs

#endif
