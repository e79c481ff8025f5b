/* Sparse coding by truncated EM: a dictionary of causes, of which a few explain each row. */
#ifndef EVOLVD_SPARSE_CODING_LEARNER_H
#define EVOLVD_SPARSE_CODING_LEARNER_H

#include "evolvd/coding_kernels.h"
#include "evolvd/learner.h"

extern const ev_learner ev_sparse_coding_learner;
extern const ev_method ev_sparse_coding_method;

typedef enum ev_repartition {
    EV_REPARTITION_STATIC,
    EV_REPARTITION_LOCAL,
    EV_REPARTITION_GLOBAL
} ev_repartition;

typedef enum ev_coding_start { EV_START_AT_MEAN, EV_START_AT_ROWS } ev_coding_start;

typedef struct ev_coding_settings {
    ev_coding_parameters model; /* its kinds and sizes */
    size_t iterations;
    size_t tries; /* 0 leaves it to the search */
    double temperature;
    ev_coding_start start;
    ev_repartition repartition;
    bool repartitions_gpus; /* only on request, since it costs them more than it saves */
    bool row_cut, revive;
    size_t shape[3];
} ev_coding_settings;

/* From completed parameters. */
ev_coding_settings ev_coding_settings_of(const json_t *params, size_t dimensions);

static inline bool ev_coding_is_heavy_tailed(ev_coding_prior prior) {
    return prior == EV_CODING_LAPLACE || prior == EV_CODING_CAUCHY;
}

/* Whether the E-step leaves out the states that have many causes, in a way that can be corrected.
 */
static inline bool ev_coding_truncates_binomial(const ev_coding_parameters *model) {
    return model->prior == EV_CODING_BERNOULLI && model->inference == EV_CODING_TRUNCATION;
}

#endif
