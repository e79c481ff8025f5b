/* The inside of a model. It keeps each class's sums, and works out parameters from them. */
#ifndef EVOLVD_AUTOCLASS_FITTED_H
#define EVOLVD_AUTOCLASS_FITTED_H

#include "learn/autoclass/model.h"
#include "scoring/mixture_terms.h"

enum { EV_CLASS_MAX_TRIANGLE = EV_CLASS_MAX_BLOCK * (EV_CLASS_MAX_BLOCK + 1) / 2 };

/* The share of the training rows that were less surprising than this. */
typedef struct ev_surprise_rank {
    double surprise, share;
} ev_surprise_rank;

/* Owns all but its signature. */
typedef struct ev_class_model {
    const ev_signature *signature;
    ev_class_terms *terms;
    size_t width;                           /* of a class's statistics */
    size_t *discrete_starts, *block_starts; /* within them */
    ev_classification *classifications;     /* in each, the heaviest class is first */
    size_t classification_count;
    double *overall; /* the statistics of all rows as one class */
    ev_class_count_score *curve;
    size_t curve_length;
    ev_surprise_rank *ranks; /* both members rise */
    size_t rank_count;
    struct ev_class_tables *tables; /* what prediction reads */
} ev_class_model;

/* Everything but the ranks; `examples` is not read. */
ev_class_model *ev_class_model_begin(const ev_class_parts *parts, ev_error *error);

static inline const double *ev_class_sums(const ev_class_model *model, size_t classification,
                                          size_t index) {
    return model->classifications[classification].statistics + index * model->width;
}

/* A class's probability before any cell is seen. */
double ev_class_share(const ev_class_model *model, size_t classification, size_t index);

/* These take one class's statistics. For a real in a block, they give its own distribution. */
ev_normal ev_class_normal(const ev_class_model *model, const double *sums, size_t real);
double ev_class_level_share(const ev_class_model *model, const double *sums, size_t discrete,
                            size_t code);
double ev_class_covariance(const ev_class_model *model, const double *sums, size_t block, size_t i,
                           size_t j);

/* As ev_block_fit, for the block's reals in the given order, or their own if that is NULL. */
void ev_class_whiten(const ev_class_model *model, const double *sums, size_t block,
                     const size_t *order, double *whitener);

json_t *ev_class_curve_to_json(const ev_class_model *model, ev_error *error);

/* In the user's units, and finite. */
double ev_class_decoded(const ev_class_real *real, double encoded);

#endif
