/* A fitted sparse grid: a scaling, and one function for a regression or one for each member of a
 * classification's code. */
#ifndef EVOLVD_SPARSE_GRID_MODEL_H
#define EVOLVD_SPARSE_GRID_MODEL_H

#include "evolvd/grid_kernels.h"
#include "learn/sparse_grid/decoder.h"
#include "learn/sparse_grid/scaling.h"

extern const char *const ev_grid_basis_names[]; /* by ev_grid_basis; ends with NULL */

/* Its value is the offset plus each point's basis function times its coefficient. */
typedef struct ev_grid_function {
    ev_grid grid;
    const double *coefficients; /* in the target's own units, for a regression */
    double offset;
} ev_grid_function;

/* One fit along the refinement curve. */
typedef struct ev_grid_step {
    size_t points;
    double train, validation; /* RMSE, or accuracy for a classification; NaN if unknown */
} ev_grid_step;

typedef struct ev_grid_parts {
    const ev_signature *signature; /* the only part that must outlive the model */
    const ev_scaling *scaling;
    const ev_grid_decoder *decoder; /* NULL for a regression */
    /* One, or one for each member of the decoder's code. Their grids have one basis, and the model
     * keeps one copy of those that are equal. */
    const ev_grid_function *functions;
    size_t level; /* of the regular grid that the fit started from */
    double lambda;
    const ev_grid_step *curve;
    size_t curve_length;
    const ev_table *inputs; /* rows on which to measure the columns' importances, or NULL */
} ev_grid_parts;

/* A function of a model, which shares the grid with its like. */
typedef struct ev_grid_sum {
    size_t grid;
    double *coefficients;
    double offset;
} ev_grid_sum;

/* Owns all but its signature. */
typedef struct ev_grid_model {
    const ev_signature *signature;
    ev_scaling *scaling;
    ev_grid_decoder *decoder;
    size_t grid_count, function_count;
    ev_grid *grids;
    ev_grid_operator **operators; /* each grid's, on the CPU */
    ev_grid_sum *functions;
    size_t level;
    double lambda;
    ev_grid_step *curve;
    size_t curve_length;
    double *importances; /* by column */
} ev_grid_model;

/* Only functions, with room for a grid for each, but none yet. */
ev_grid_model *ev_grid_model_bare(size_t functions, ev_error *error);

/* Likewise, but it takes over the scaling and the decoder, even on failure, and fails if one that
 * it needs is NULL. */
ev_grid_model *ev_grid_model_begin(const ev_signature *signature, ev_scaling *scaling,
                                   ev_grid_decoder *decoder, ev_error *error);

/* Checks the grid and keeps a copy. */
bool ev_grid_model_add_grid(ev_grid_model *model, const ev_grid *grid, ev_error *error);

ev_grid_model *ev_grid_model_new(const ev_grid_parts *parts, ev_error *error);
size_t ev_grid_model_points(const ev_grid_model *model); /* of all its different grids */
size_t ev_grid_model_coefficients(const ev_grid_model *model);

/* As in ev_method. */
void ev_grid_model_save(const void *state, ev_buffer *out);
void *ev_grid_model_load(const ev_signature *signature, ev_bytes saved, ev_error *error);
void ev_grid_model_free(void *state);
json_t *ev_grid_model_summarise(const void *state, ev_error *error);
bool ev_grid_model_predict(const void *state, const ev_table *table, size_t first, size_t count,
                           double *outputs, ev_error *error);
const int8_t *ev_grid_model_sides(const void *state, size_t index);
bool ev_grid_model_outputs(const void *state, size_t index, const ev_table *table, double *outputs,
                           ev_error *error);
const ev_grid_model *ev_grid_model_itself(const void *model);
extern const ev_gpu_predictor ev_grid_gpu_predictor;

/* The members of ev_method that concern a model, for its initialiser. */
#define EV_GRID_MODEL_METHODS                                                     \
    .model_save = ev_grid_model_save, .model_load = ev_grid_model_load,           \
    .model_free = ev_grid_model_free, .summarise = ev_grid_model_summarise,       \
    .predict = ev_grid_model_predict, .subproblem_sides = ev_grid_model_sides,    \
    .subproblem_outputs = ev_grid_model_outputs, .as_grid = ev_grid_model_itself, \
    .gpu_predictor = &ev_grid_gpu_predictor

#endif
