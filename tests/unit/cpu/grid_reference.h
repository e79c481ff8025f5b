/* Sparse grids for tests and benchmarks, and their plain recursive evaluation in double precision.
 * Points are linked to their children, so the recursion searches for nothing. */
#ifndef EVOLVD_TESTS_GRID_REFERENCE_H
#define EVOLVD_TESTS_GRID_REFERENCE_H

#include "evolvd/grid_kernels.h"
#include "evolvd/random.h"

enum { LINKED_MAX_DIMENSIONS = 128 };

typedef struct linked_grid {
    ev_grid grid;
    size_t capacity;
    uint8_t *levels;
    uint32_t *indices;
    uint32_t *children; /* [(point * dimensions + dimension) * 2 + side]; 0, the root, for none */
} linked_grid;

linked_grid regular_grid(ev_grid_basis basis, size_t dimensions, unsigned level);
void linked_grid_free(linked_grid *linked);

/* Adds the child if it is absent, with every parent that it needs. Returns its number. */
uint32_t add_child(linked_grid *linked, uint32_t point, size_t dimension, unsigned side);

/* Until there are `points`, adds all the children of random points, most of them near the steps of
 * a 3 x 3 x ... checkerboard, as fitting one does. */
void refine_near_steps(linked_grid *linked, size_t points, ev_random *random);

/* Uniform rows, in the order of ev_grid_order_rows if `ordered`. Release its values with free(). */
ev_grid_matrix uniform_matrix(size_t dimensions, size_t rows, bool ordered, ev_random *random);

/* outputs = B^T u */
void recursive_evaluate(const linked_grid *linked, const ev_grid_matrix *matrix, const double *u,
                        double *outputs);

/* sums = B v, or the same with B's entries squared. */
void recursive_transposed(const linked_grid *linked, const ev_grid_matrix *matrix, const double *v,
                          bool squared, double *sums);

#endif
