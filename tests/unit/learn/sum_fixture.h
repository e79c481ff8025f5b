/* Seeded sums of formulas with their tables, and the plain way to evaluate them. The benchmark of
 * prediction uses them too. */
#ifndef EVOLVD_TESTS_LEARN_SUM_FIXTURE_H
#define EVOLVD_TESTS_LEARN_SUM_FIXTURE_H

#include "learn/gp/formula.h"

typedef enum sum_style {
    SUM_SMOOTH, /* numbers alone, as a boosted model combines them, with a tanh on each formula */
    SUM_EVERYTHING, /* every leaf, and every operator on operands where it is well conditioned */
} sum_style;

typedef struct sum_shape {
    sum_style style;
    size_t rows;
    size_t columns; /* for SUM_EVERYTHING, the odd ones are categories, and all have gaps */
    size_t formulas;
    size_t nodes; /* of a formula, roughly */
    size_t width; /* more than 1 takes a softmax */
    bool votes;
} sum_shape;

typedef struct drawn_sum {
    ev_formula_sum sum;
    ev_formula *formulas;
    ev_table table;
    size_t nodes;
} drawn_sum;

drawn_sum sum_draw(sum_shape shape);
void sum_free(drawn_sum *drawn);

/* A new array for every row's outputs, all of them NaN. */
double *sum_poisoned_outputs(const drawn_sum *drawn);

/* One row, by recursion, sharing only the operators with the code under test. */
void sum_reference(const drawn_sum *drawn, size_t row, double *outputs);

#endif
