/* Rows that a linear sparse coding model made from a random dictionary, in memory. */
#ifndef EVOLVD_TESTS_LEARN_PLANTED_H
#define EVOLVD_TESTS_LEARN_PLANTED_H

#include "evolvd/learner.h"

/* The dictionary's entries are standard normal. */
typedef struct planting {
    size_t rows, dimensions, causes;
    double active; /* causes in the mean row */
    double sigma;
    bool slab;      /* codes are normal, rather than 1 */
    double missing; /* a share of the cells */
} planting;

typedef struct planted {
    planting recipe;
    float *dictionary;
    ev_signature signature;
    ev_examples examples;
    ev_training training;
} planted;

planted *plant(planting recipe);
void planted_free(planted *table);

/* Sets the training's parameters from JSON in which ' stands for ". */
void planted_set_params(planted *table, const char *params);

/* The causes for which a sparse coding model has one at a cosine of 0.95 or more, of either sign.
 */
size_t planted_found(const planted *table, const void *model);

#endif
