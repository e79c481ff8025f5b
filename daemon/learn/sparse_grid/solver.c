#include "learn/sparse_grid/solver.h"

#include "evolvd/dense.h"
#include "learn/sparse_grid/hinge.h"
#include "learn/sparse_grid/penalty.h"
#include "learn/sparse_grid/preconditioner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ITERATIONS_PER_RESIDUAL = 50 };
enum { SOLUTION, RESIDUAL, DIRECTION, RIGHT_SIDE, VECTORS };

struct ev_grid_system {
    const ev_grid_problem *problem;
    size_t points, rows;
    double *outputs; /* for the squared hinge: before a step, and then after it */
    ev_grid_passes *passes;
    ev_penalty_matrix *penalty;
    double penalty_weight;
    ev_preconditioner *preconditioner;
    double *product; /* or any other passing vector */
};

static bool set_preconditioner(ev_grid_system *system, ev_error *error) {
    double *diagonal = EV_NEW(double, system->points, error);
    bool ok = diagonal && ev_grid_diagonal(system->passes, system->product, error);
    if (ok) {
        for (size_t point = 0; point < system->points; point++) {
            diagonal[point] = system->product[point] +
                              system->penalty_weight * ev_penalty_diagonal(system->penalty, point);
        }
        ev_preconditioner_set(system->preconditioner, system->product, diagonal);
    }
    free(diagonal);
    return ok;
}

bool ev_grid_system_focus(ev_grid_system *system, size_t member, const double *u, ev_error *error) {
    if (!system->outputs) {
        system->outputs = EV_NEW(double, 2 * system->problem->rows, error);
    }
    return system->outputs && ev_grid_evaluate(system->passes, u, system->outputs, error) &&
           ev_grid_drop_sure_rows(system->passes, member, system->outputs, error) &&
           set_preconditioner(system, error);
}

ev_grid_system *ev_grid_system_open(ev_grid_crew *crew, const ev_points *points, size_t count,
                                    size_t rows, double lambda, ev_error *error) {
    const ev_grid_settings *settings = &crew->problem->settings;
    ev_grid grid = ev_points_grid(points, count, settings->basis);
    ev_grid_system *system = EV_NEW(ev_grid_system, 1, error);
    if (!system) {
        return NULL;
    }
    *system = (ev_grid_system){.points = count,
                               .problem = crew->problem,
                               .rows = rows,
                               .product = EV_NEW(double, count, error),
                               .penalty = ev_penalty_open(settings->penalty, &grid, error),
                               .preconditioner = ev_preconditioner_open(points, &grid, error),
                               .passes = ev_grid_passes_open(crew, &grid, rows, error)};
    bool ok = system->product && system->penalty && system->preconditioner && system->passes;
    system->penalty_weight = ok ? lambda * ev_grid_total_weight(system->passes) : 0;
    if (!ok || (settings->loss == EV_GRID_SQUARED && !set_preconditioner(system, error))) {
        ev_grid_system_close(system);
        return NULL;
    }
    return system;
}

void ev_grid_system_close(ev_grid_system *system) {
    if (system) {
        ev_grid_passes_close(system->passes);
        ev_penalty_close(system->penalty);
        ev_preconditioner_close(system->preconditioner);
        free(system->outputs);
        free(system->product);
        free(system);
    }
}

static bool multiply(ev_grid_system *system, const double *u, ev_error *error) {
    if (!ev_grid_product(system->passes, u, system->product, error)) {
        return false;
    }
    ev_penalty_add(system->penalty, system->penalty_weight, u, system->product);
    return true;
}

static double *vector(const ev_grid_solve *solve, size_t which) {
    return solve->u + which * solve->at.points;
}

bool ev_grid_system_approach(ev_grid_system *system, size_t member, const double *goal, double *u,
                             ev_error *error) {
    size_t points = system->points;
    double *after = system->outputs + system->problem->rows;
    double *change = EV_NEW(double, points, error);
    bool ok = change && ev_grid_evaluate(system->passes, goal, after, error);
    if (ok) {
        for (size_t point = 0; point < points; point++) {
            change[point] = goal[point] - u[point];
            system->product[point] = 0;
        }
        ev_penalty_add(system->penalty, system->penalty_weight, change, system->product);
        ev_hinge_step step = {member,
                              system->rows,
                              system->outputs,
                              after,
                              ev_dot(u, system->product, points),
                              ev_dot(change, system->product, points)};
        double length = ev_hinge_step_length(system->problem, &step);
        for (size_t point = 0; point < points; point++) {
            u[point] += length * change[point];
        }
    }
    free(change);
    return ok;
}

static bool find_residual(ev_grid_solve *solve, ev_grid_system *system, ev_error *error) {
    if (!multiply(system, solve->u, error)) {
        return false;
    }
    double *residual = vector(solve, RESIDUAL);
    const double *right_side = vector(solve, RIGHT_SIDE);
    for (size_t point = 0; point < system->points; point++) {
        residual[point] = right_side[point] - system->product[point];
    }
    return true;
}

static void turn(ev_grid_solve *solve, ev_grid_system *system) {
    const double *residual = vector(solve, RESIDUAL);
    double *direction = vector(solve, DIRECTION);
    double *downhill = memcpy(system->product, residual, system->points * sizeof *residual);
    ev_precondition(system->preconditioner, downhill);
    double alignment = 0;
    double remaining = 0;
    for (size_t point = 0; point < system->points; point++) {
        remaining += residual[point] * residual[point];
        alignment += residual[point] * downhill[point];
    }
    double kept = solve->at.alignment > 0 ? alignment / solve->at.alignment : 0;
    for (size_t point = 0; point < system->points; point++) {
        direction[point] = downhill[point] + kept * direction[point];
    }
    solve->at.alignment = alignment;
    solve->at.remaining = remaining;
}

bool ev_grid_solve_begin(ev_grid_solve *solve, ev_grid_system *system, size_t member,
                         const double *start, ev_error *error) {
    size_t points = system->points;
    solve->u = EV_NEW(double, VECTORS *points, error);
    if (!solve->u) {
        return false;
    }
    solve->at.points = points;
    if (start) {
        memcpy(solve->u, start, points * sizeof *start);
    }
    double *right_side = vector(solve, RIGHT_SIDE);
    if (!ev_grid_right_side(system->passes, member, right_side, error) ||
        !find_residual(solve, system, error)) {
        return false;
    }
    double tolerance = system->problem->settings.tolerance;
    solve->at.goal = tolerance * tolerance * ev_dot(right_side, right_side, points);
    turn(solve, system);
    return true;
}

bool ev_grid_solve_iterate(ev_grid_solve *solve, ev_grid_system *system, ev_error *error) {
    double *residual = vector(solve, RESIDUAL);
    const double *direction = vector(solve, DIRECTION);
    if (!multiply(system, direction, error)) {
        return false;
    }
    /* In exact arithmetic the slope is the alignment. This form never goes uphill, even once the
     * recomputed residual is mostly the kernels' rounding. */
    double slope = 0;
    double curvature = 0;
    for (size_t point = 0; point < system->points; point++) {
        slope += direction[point] * residual[point];
        curvature += direction[point] * system->product[point];
    }
    double length = slope / curvature;
    if (curvature <= 0 || !isfinite(length)) {
        solve->at.remaining = 0;
        return true;
    }
    for (size_t point = 0; point < system->points; point++) {
        solve->u[point] += length * direction[point];
        residual[point] -= length * system->product[point];
    }
    if (++solve->at.iterations % ITERATIONS_PER_RESIDUAL == 0 &&
        !find_residual(solve, system, error)) {
        return false;
    }
    turn(solve, system);
    return true;
}

void ev_grid_solve_save(const ev_grid_solve *solve, ev_buffer *out) {
    EV_BUFFER_PUT(out, solve->at);
    if (solve->u) {
        ev_buffer_append(out, solve->u, VECTORS * solve->at.points * sizeof *solve->u);
    }
}

bool ev_grid_solve_load(ev_grid_solve *solve, ev_bytes *saved, ev_error *error) {
    if (!EV_BYTES_TAKE(saved, solve->at, error)) {
        return false;
    }
    if (solve->at.points > 0) {
        solve->u = ev_bytes_take_array(saved, solve->at.points, VECTORS * sizeof *solve->u, error);
    }
    return solve->at.points == 0 || solve->u;
}

void ev_grid_solve_clear(ev_grid_solve *solve) {
    free(solve->u);
    *solve = (ev_grid_solve){0};
}
