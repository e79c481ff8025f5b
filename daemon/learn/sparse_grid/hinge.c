#include "learn/sparse_grid/hinge.h"

#include <math.h>

enum { MOST_TRIES = 30 };

static const double close_enough = 0.01; /* of the length */

/* The slope is rising and piecewise straight: Newton's method, kept within a bracket. */
double ev_hinge_step_length(const ev_grid_problem *problem, const ev_hinge_step *step) {
    double low = 0;
    double high = 1;
    double length = 1;
    for (size_t tries = 0; tries < MOST_TRIES; tries++) {
        double slope = step->penalty_slope + length * step->penalty_curvature;
        double curvature = step->penalty_curvature;
        for (size_t row = 0; row < step->rows; row++) {
            double side = ev_grid_target(problem, step->member, row);
            double rise = side * (step->to[row] - step->from[row]);
            double shortfall = 1 - side * step->from[row] - length * rise;
            double pull = problem->weights[row] * rise * (shortfall > 0);
            slope -= pull * shortfall;
            curvature += pull * rise;
        }
        *(slope > 0 ? &high : &low) = length;
        double next = length - slope / curvature;
        if (low == high || slope == 0 || fabs(next - length) < close_enough * length) {
            break;
        }
        length = next > low && next < high ? next : (low + high) / 2;
    }
    return length;
}
