/* A binary subproblem: what the model still gets wrong about one output. */
#ifndef EVOLVD_BOOSTED_RESIDUALS_H
#define EVOLVD_BOOSTED_RESIDUALS_H

#include "evolvd/random.h"
#include "learn/gp/boosted/rows.h"

typedef struct ev_residuals {
    const ev_boost_rows *rows;
    size_t count; /* the first rows; of a huge table, not all */
    float *gradients;
    float *hessians;
} ev_residuals;

/* `outputs` are the model's on `rows`. */
bool ev_residuals_create(const ev_boost_rows *rows, const ev_objective *objective,
                         const float *outputs, size_t output, ev_residuals *residuals,
                         ev_error *error);
void ev_residuals_free(ev_residuals *residuals);

/* Rows drawn by how much they matter, with gradients scaled up by the odds against each draw. */
typedef struct ev_residual_sample {
    size_t count;
    size_t rows[EV_SAMPLE_MAX_ROWS];
    ev_gradient gradients[EV_SAMPLE_MAX_ROWS];
    double fixed_point; /* the integer that stands for 1 */
} ev_residual_sample;

void ev_residuals_sample(const ev_residuals *residuals, size_t most_rows, ev_random *random,
                         ev_residual_sample *sample);

/* The Newton step for adding weight * (term - centre) to the output's score. */
typedef struct ev_newton_step {
    double gain;
    double weight;
    double centre;
    double reach; /* the farthest that the term gets from zero */
} ev_newton_step;

ev_newton_step ev_residuals_fit(const ev_residuals *residuals, const ev_term *term);

#endif
