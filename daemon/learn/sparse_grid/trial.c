#include "learn/sparse_grid/trial.h"

#include <stdlib.h>
#include <string.h>

/* Enough for a usable model when time is up. */
enum { HURRIED_ITERATIONS = 10 };

enum { ITERATIONS_PER_NEWTON_STEP = 20 };

bool ev_grid_solution_copy(const ev_grid_solution *solution, size_t members, size_t points,
                           ev_grid_solution *copy, ev_error *error) {
    double *coefficients = EV_NEW(double, members *points, error);
    if (!coefficients) {
        return false;
    }
    for (size_t member = 0; solution->points > 0 && member < members; member++) {
        memcpy(coefficients + member * points, solution->coefficients + member * solution->points,
               solution->points * sizeof *coefficients);
    }
    free(copy->coefficients);
    *copy = (ev_grid_solution){points, solution->lambda, solution->loss, coefficients};
    return true;
}

void ev_grid_solution_save(const ev_grid_solution *solution, size_t members, ev_buffer *out) {
    EV_BUFFER_PUT(out, solution->points);
    EV_BUFFER_PUT(out, solution->lambda);
    EV_BUFFER_PUT(out, solution->loss);
    if (solution->points > 0) {
        ev_buffer_append(out, solution->coefficients, members * solution->points * sizeof(double));
    }
}

bool ev_grid_solution_load(ev_grid_solution *solution, size_t members, ev_bytes *saved,
                           ev_error *error) {
    if (!EV_BYTES_TAKE(saved, solution->points, error) ||
        !EV_BYTES_TAKE(saved, solution->lambda, error) ||
        !EV_BYTES_TAKE(saved, solution->loss, error)) {
        return false;
    }
    solution->coefficients =
        ev_bytes_take_array(saved, solution->points, members * sizeof(double), error);
    return solution->coefficients != NULL;
}

bool ev_grid_trial_begin(ev_grid_trial *trial, const ev_grid_problem *problem,
                         const ev_grid_solution *start, size_t points, size_t rows, double lambda,
                         ev_error *error) {
    ev_grid_trial_clear(trial);
    const ev_grid_solution zeros = {0};
    if (!ev_grid_solution_copy(problem->settings.combination ? &zeros : start, problem->members,
                               points, &trial->solution, error)) {
        return false;
    }
    trial->solution.lambda = lambda;
    trial->at.rows = rows;
    return true;
}

/* Of the full grid whose finest subspace begins with `point`; 0 if there is no such component. */
static double combination_weight(const ev_points *points, size_t point, size_t level) {
    size_t dimensions = points->dimensions;
    for (size_t dimension = 0; dimension < dimensions; dimension++) {
        if (points->indices[point * dimensions + dimension] != 1) {
            return 0;
        }
    }
    double weight = 1;
    for (size_t below = 1; below + ev_point_depth(points, point) < level; below++) {
        weight = weight * ((double)below - (double)dimensions) / (double)below;
    }
    return weight;
}

static bool is_within(const ev_points *points, size_t point, size_t finest) {
    for (size_t dimension = 0; dimension < points->dimensions; dimension++) {
        if (ev_point_levels(points, point)[dimension] >
            ev_point_levels(points, finest)[dimension]) {
            return false;
        }
    }
    return true;
}

static bool open_system(ev_grid_trial *trial, ev_grid_crew *crew, const ev_points *points,
                        size_t count, ev_error *error) {
    if (trial->solve.u && trial->solve.at.points != count) {
        return EV_FAIL(error, EV_ERR_DAMAGED, "the saved solution is for another grid");
    }
    trial->system =
        ev_grid_system_open(crew, points, count, trial->at.rows, trial->solution.lambda, error);
    return trial->system != NULL;
}

static bool open_component(ev_grid_trial *trial, ev_grid_crew *crew, const ev_points *points,
                           ev_error *error) {
    ev_points full = {.dimensions = points->dimensions, .limit = points->count};
    trial->subset = EV_NEW(size_t, points->count, error);
    bool ok = trial->subset != NULL;
    for (size_t point = 0; ok && point < points->count; point++) {
        if (is_within(points, point, trial->at.component)) {
            trial->subset[full.count] = point;
            ok = ev_points_add_from(&full, points, point, error);
        }
    }
    ok = ok && open_system(trial, crew, &full, full.count, error);
    ev_points_clear(&full);
    return ok;
}

static void close_component(ev_grid_trial *trial) {
    ev_grid_system_close(trial->system);
    free(trial->subset);
    trial->system = NULL;
    trial->subset = NULL;
}

static bool keep_solution(ev_grid_trial *trial, const ev_grid_problem *problem,
                          const ev_points *points, ev_error *error) {
    double *own = trial->solution.coefficients + trial->at.member * trial->solution.points;
    if (trial->subset) {
        double weight = combination_weight(points, trial->at.component, problem->settings.level);
        for (size_t at = 0; at < trial->solve.at.points; at++) {
            own[trial->subset[at]] += weight * trial->solve.u[at];
        }
    } else if (problem->settings.loss == EV_GRID_SQUARED) {
        memcpy(own, trial->solve.u, trial->solution.points * sizeof *own);
    } else if (!ev_grid_system_approach(trial->system, trial->at.member, trial->solve.u, own,
                                        error)) {
        return false;
    }
    trial->at.iterations += trial->solve.at.iterations;
    trial->at.spent += trial->solve.at.iterations;
    ev_grid_solve_clear(&trial->solve);
    return true;
}

static void next_member(ev_grid_trial *trial, const ev_grid_problem *problem) {
    trial->at.spent = 0;
    if (++trial->at.member == problem->members) {
        trial->at.member = 0;
        trial->at.component = trial->subset ? trial->at.component + 1 : trial->solution.points;
        close_component(trial);
    }
}

static bool end_solve_if_due(ev_grid_trial *trial, const ev_grid_crew *crew,
                             const ev_points *points, ev_error *error) {
    const ev_grid_problem *problem = crew->problem;
    bool newton = problem->settings.loss == EV_GRID_SQUARED_HINGE;
    size_t iterations = trial->solve.at.iterations;
    size_t limit = ev_min_size(problem->settings.iterations,
                               crew->step->hurry ? HURRIED_ITERATIONS : SIZE_MAX);
    bool solved = ev_grid_solve_converged(&trial->solve);
    bool finished = solved && (!newton || iterations == 0);
    bool spent = trial->at.spent + iterations >= limit;
    bool due = solved || spent || (newton && iterations >= ITERATIONS_PER_NEWTON_STEP);
    if (due && !keep_solution(trial, problem, points, error)) {
        return false;
    }
    if (finished || spent) {
        trial->at.cut_short += !finished;
        next_member(trial, problem);
    }
    return true;
}

bool ev_grid_trial_advance(ev_grid_trial *trial, ev_grid_crew *crew, const ev_points *points,
                           ev_error *error) {
    const ev_grid_settings *settings = &crew->problem->settings;
    while (settings->combination && !ev_grid_trial_is_done(trial) &&
           combination_weight(points, trial->at.component, settings->level) == 0) {
        trial->at.component++;
    }
    if (ev_grid_trial_is_done(trial)) {
        return true;
    }
    bool focused = trial->system && trial->solve.u;
    const double *start = trial->solution.coefficients + trial->at.member * trial->solution.points;
    bool ok = trial->system || (settings->combination ? open_component(trial, crew, points, error)
                                                      : open_system(trial, crew, points,
                                                                    trial->solution.points, error));
    ok = ok && (settings->loss == EV_GRID_SQUARED || focused ||
                ev_grid_system_focus(trial->system, trial->at.member, start, error));
    ok = ok && (trial->solve.u ? ev_grid_solve_iterate(&trial->solve, trial->system, error)
                               : ev_grid_solve_begin(&trial->solve, trial->system, trial->at.member,
                                                     trial->subset ? NULL : start, error));
    return ok && end_solve_if_due(trial, crew, points, error);
}

double ev_grid_trial_fraction(const ev_grid_trial *trial, const ev_grid_problem *problem) {
    if (problem->settings.combination || ev_grid_trial_is_done(trial)) {
        return (double)trial->at.component / (double)ev_max_size(trial->solution.points, 1);
    }
    double solved = (double)(trial->at.spent + trial->solve.at.iterations) /
                    (double)problem->settings.iterations;
    return ((double)trial->at.member + solved) / (double)problem->members;
}

void ev_grid_trial_save(const ev_grid_trial *trial, size_t members, ev_buffer *out) {
    EV_BUFFER_PUT(out, trial->at);
    ev_grid_solution_save(&trial->solution, members, out);
    ev_grid_solve_save(&trial->solve, out);
}

bool ev_grid_trial_load(ev_grid_trial *trial, const ev_grid_problem *problem, ev_bytes *saved,
                        ev_error *error) {
    return EV_BYTES_TAKE(saved, trial->at, error) &&
           ev_grid_solution_load(&trial->solution, problem->members, saved, error) &&
           ev_grid_solve_load(&trial->solve, saved, error) &&
           ((trial->at.rows <= problem->rows && trial->at.member < problem->members &&
             trial->at.component <= trial->solution.points) ||
            EV_FAIL(error, EV_ERR_DAMAGED, "the saved fit is for another problem"));
}

void ev_grid_trial_clear(ev_grid_trial *trial) {
    close_component(trial);
    ev_grid_solve_clear(&trial->solve);
    free(trial->solution.coefficients);
    memset(trial, 0, sizeof *trial);
}
