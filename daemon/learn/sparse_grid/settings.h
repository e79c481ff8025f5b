/* The sparse grid's parameters, as its fit reads them. */
#ifndef EVOLVD_SPARSE_GRID_SETTINGS_H
#define EVOLVD_SPARSE_GRID_SETTINGS_H

#include "evolvd/grid_kernels.h"
#include "learn/sparse_grid/scaling.h"

enum { EV_GRID_MOST_POINTS = 4000000 };

typedef enum ev_grid_loss { EV_GRID_SQUARED, EV_GRID_SQUARED_HINGE } ev_grid_loss;
typedef enum ev_grid_penalty { EV_PENALTY_IDENTITY, EV_PENALTY_GRADIENT } ev_grid_penalty;
typedef enum ev_refinement { EV_REFINE_SURPLUS, EV_REFINE_VOLUME } ev_refinement;

typedef struct ev_grid_settings {
    size_t level;         /* 0 to choose it */
    double lambda;        /* NaN to choose it */
    size_t refinements;   /* SIZE_MAX for no limit */
    size_t refine_points; /* 0 to grow by a share of the grid */
    size_t max_points;    /* 0 to choose it */
    size_t patience;
    double target_score; /* NaN for none */
    double tolerance;
    size_t iterations;
    ev_refinement refinement;
    ev_grid_loss loss;
    ev_grid_penalty penalty;
    ev_scaling_kind scaling;
    ev_grid_basis basis;
    ev_grid_precision precision;
    ev_grid_method kernel;
    bool combination, centre, refit;
} ev_grid_settings;

/* From completed parameters. */
ev_grid_settings ev_grid_settings_of(const json_t *params);

#endif
