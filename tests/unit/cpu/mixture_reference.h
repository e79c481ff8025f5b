/* Made-up tables for mixture_kernels.h, and a cycle's pass as plainly as it can be written. */
#ifndef EVOLVD_TESTS_MIXTURE_REFERENCE_H
#define EVOLVD_TESTS_MIXTURE_REFERENCE_H

#include "evolvd/mixture_kernels.h"

typedef struct mixture_shape {
    size_t rows, classes;
    size_t normals, gapped;
    size_t discretes, levels; /* the first has so many levels, and each next one more */
    size_t blocks, block_size;
    double spread; /* of a class, where centres span 1 */
    bool weighted;
} mixture_shape;

/* Row i is drawn from class i % classes. */
ev_mixture made_mixture(mixture_shape shape);
void free_mixture(ev_mixture *mixture);

/* Row i mostly belongs to class i % classes, and otherwise to a random one. Released with free().
 */
ev_mixture_try *made_try(const ev_mixture *mixture, size_t classes, uint64_t seed);

/* Adds each class's next statistics to `next`, and gives the log-likelihood. It uses doubles, and
 * takes its sums about the origin. */
double reference_pass(const ev_mixture *mixture, const ev_mixture_try *attempt, double *next);

#endif
