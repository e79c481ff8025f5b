/* Seeded tables that are made in memory, for training without a request. */
#ifndef EVOLVD_TESTS_LEARN_MADE_TABLE_H
#define EVOLVD_TESTS_LEARN_MADE_TABLE_H

#include "evolvd/learner.h"

/* The answer follows the first columns, with noise. */
typedef struct table_recipe {
    size_t rows, columns;
    size_t classes; /* 0 for a regression */
    bool awkward;   /* columns take turns to have gaps, few values, one value, none, or levels */
    bool weighted;  /* by row and by class */
} table_recipe;

typedef struct made_table {
    ev_signature signature;
    ev_table inputs;
    ev_examples examples;
    ev_training training; /* without parameters */
    double class_weights[256];
} made_table;

made_table *make_table(table_recipe recipe);
void made_table_free(made_table *table);

#endif
