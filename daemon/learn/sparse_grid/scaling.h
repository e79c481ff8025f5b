/* From a table's columns to the axes of the unit cube.
 *
 * A column of numbers gives one axis, and one more if many of its cells are missing. A category
 * gives one on which its levels are ordered by their targets, or a few if there are many classes.
 * A column that never varies gives none. */
#ifndef EVOLVD_SPARSE_GRID_SCALING_H
#define EVOLVD_SPARSE_GRID_SCALING_H

#include "evolvd/learner.h"

typedef enum ev_scaling_kind {
    EV_SCALING_QUANTILE,
    EV_SCALING_MIN_MAX,
    EV_SCALING_NONE, /* refuses to fit numbers outside [0, 1] */
} ev_scaling_kind;

extern const char *const ev_scaling_names[]; /* by kind; ends with NULL */

typedef enum ev_axis_kind {
    EV_AXIS_NUMBER,  /* straight lines between the knots, and level beyond them */
    EV_AXIS_MISSING, /* one place, for all the cells of a column of numbers that are present */
    EV_AXIS_LEVELS,  /* a place for each level */
} ev_axis_kind;

extern const char *const ev_axis_kind_names[];

/* Places lie in [0, 1]. */
typedef struct ev_axis {
    ev_axis_kind kind;
    size_t column;
    size_t count;
    double *knots; /* EV_AXIS_NUMBER only; rising */
    double *places;
    double missing; /* the place of a missing cell */
    double unseen;  /* EV_AXIS_LEVELS: that of a new level */
} ev_axis;

/* For an axis of a column of numbers; NaN is a missing cell. */
double ev_axis_place(const ev_axis *axis, double number);

typedef struct ev_scaling {
    size_t dimensions; /* 1 or more */
    ev_axis *axes;
} ev_scaling;

/* It reads the targets, so give it no row that is to measure the model. The same rows give the
 * same scaling, which a checkpoint therefore need not hold. */
ev_scaling *ev_scaling_fit(const ev_signature *signature, const ev_examples *examples,
                           ev_scaling_kind kind, ev_error *error);
ev_scaling *ev_scaling_copy(const ev_scaling *scaling, ev_error *error);
void ev_scaling_free(ev_scaling *scaling); /* accepts NULL */

/* Writes values[dimension * stride + row - first] for `count` rows. */
void ev_scaling_apply(const ev_scaling *scaling, const ev_table *table, size_t first, size_t count,
                      float *values, size_t stride);

/* The same for a whole table, into a new array whose stride is its number of rows. */
float *ev_scaling_coordinates(const ev_scaling *scaling, const ev_table *table, ev_error *error);

/* A new list of the axes, and back, with every check. */
json_t *ev_scaling_to_json(const ev_scaling *scaling, ev_error *error);
ev_scaling *ev_scaling_from_json(const json_t *axes, const ev_signature *signature,
                                 ev_error *error);

#endif
