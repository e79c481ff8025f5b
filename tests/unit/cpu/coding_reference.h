/* Linear sparse coding as it is defined, in doubles and without the Gram matrix; and rows drawn
 * from it. */
#ifndef EVOLVD_TESTS_CODING_REFERENCE_H
#define EVOLVD_TESTS_CODING_REFERENCE_H

#include "evolvd/coding_kernels.h"

typedef struct coding_problem {
    ev_coding_parameters parameters;
    ev_coding_matrix matrix;
    double *dictionary, *activation;
    float *values;
} coding_problem;

/* Draws a dictionary whose cells have deviation `amplitude`, activations near `active` / causes,
 * and rows from that model. The parameters' arrays are filled in. */
coding_problem planted_problem(ev_coding_parameters parameters, size_t rows, double amplitude,
                               double active);
void coding_problem_free(coding_problem *problem);

/* What a pass gives. */
typedef struct coding_results {
    double *evidence, *sums;
    float *codes, *activity;
} coding_results;

coding_results coding_results_for(const coding_problem *problem);
void coding_results_free(coding_results *results);

/* Fills `chosen`, ascending. */
void reference_candidates(const coding_problem *problem, size_t row, uint16_t *chosen);

/* Every row's E-step, over the states of truncation, or else over the distinct ones of `states`,
 * which has `kept` for each row. `weights` may be NULL. Missing cells leave the sums meaningless.
 */
coding_results reference_expectation(const coding_problem *problem, const float *weights,
                                     const ev_coding_state *states);

/* Replaces the dictionary, the activations and the variance by the plain M-step. */
void maximise_plainly(coding_problem *problem, const double *sums);

#endif
