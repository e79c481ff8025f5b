/* What a sparse grid is fitted to: rows in the unit cube, and for each member a target. A
 * regression has one member, and a classification one for each member of its code. */
#ifndef EVOLVD_SPARSE_GRID_PROBLEM_H
#define EVOLVD_SPARSE_GRID_PROBLEM_H

#include "learn/codes.h"
#include "learn/own_split.h"
#include "learn/resident.h"
#include "learn/sparse_grid/settings.h"

/* It never changes once it is open, and must not be moved. */
typedef struct ev_grid_problem {
    const ev_training *training;
    ev_grid_settings settings; /* with `level` and `max_points` settled */
    const ev_examples *fitted;
    const ev_examples *held_out; /* NULL if there are none */
    ev_own_split own_split;
    ev_scaling *scaling;
    ev_code code;
    size_t members;
    double offset, spread; /* a regression's target is offset + spread * what is fitted */

    /* The fitted rows and then the held-out ones, each in the kernels' favourite order. */
    size_t rows, fitted_rows;
    float *coordinates; /* [dimension * rows + row] */
    float *weights;     /* the fitted rows' have a mean of 1 */
    int32_t *labels;
    double *targets;
    ev_resident *on_devices; /* of ev_grid_rows */
} ev_grid_problem;

/* `problem` starts zeroed, and is for ev_grid_problem_close whether this fails or not. */
bool ev_grid_problem_open(ev_grid_problem *problem, const ev_training *training, ev_error *error);
void ev_grid_problem_close(ev_grid_problem *problem);

static inline ev_grid_matrix ev_grid_matrix_of(const ev_grid_problem *problem) {
    return (ev_grid_matrix){problem->scaling->dimensions, problem->rows, problem->coordinates,
                            problem->rows, problem->weights};
}

static inline double ev_grid_target(const ev_grid_problem *problem, size_t member, size_t row) {
    if (problem->targets) {
        return problem->targets[row];
    }
    int32_t label = problem->labels[row];
    return label < 0 ? -1 : ev_code_sides(&problem->code, member)[label];
}

#endif
