/* A forest grown from CSV text whose target is `y`. */
#ifndef EVOLVD_TESTS_LEARN_FOREST_FIXTURE_H
#define EVOLVD_TESTS_LEARN_FOREST_FIXTURE_H

#include "fixture.h"
#include "learn/forest/model.h"

typedef struct grown_forest {
    ev_prepared *prepared;
    fixture_fit fit;
    const ev_forest *forest;
} grown_forest;

/* `members` go into the request, as in "'params': {'trees': 1}". */
grown_forest forest_grow(const char *csv, const char *members);
void forest_free(grown_forest *grown);

/* A new array of the outputs for the rows of `csv`, read by the model's columns. */
double *forest_outputs(const grown_forest *grown, const char *csv);

/* The largest number that a split sends left. */
double forest_threshold(const ev_forest *forest, const ev_tree_split *split);

#endif
