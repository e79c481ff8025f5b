#include "learn/sparse_grid/problem.h"

#include <math.h>
#include <stdlib.h>

/* Held-out rows may lie far outside the range of the fitted ones. */
static const double largest_ratio = 1e15;

static bool choose_rows(ev_grid_problem *problem, ev_error *error) {
    const ev_training *training = problem->training;
    problem->fitted = training->examples;
    problem->held_out = training->validation;
    if (!training->validation) {
        if (!ev_own_split_make(&problem->own_split, training->examples, training->seed, error)) {
            return false;
        }
        problem->fitted = problem->own_split.fitted;
        problem->held_out = problem->own_split.held_out;
    }
    problem->fitted_rows = problem->fitted->inputs->rows;
    problem->rows = problem->fitted_rows + problem->held_out->inputs->rows;
    if (problem->rows == problem->fitted_rows) {
        problem->held_out = NULL;
    }
    return true;
}

static double weight_of(const ev_grid_problem *problem, const ev_examples *examples, size_t row) {
    return ev_fitting_weight(examples, problem->training->class_weights, row);
}

static double mean_weight(const ev_grid_problem *problem) {
    double mean = 0;
    for (size_t row = 0; row < problem->fitted_rows; row++) {
        mean += (weight_of(problem, problem->fitted, row) - mean) / (double)(row + 1);
    }
    return mean;
}

/* In halves, so that no difference of two targets overflows. */
static void standardise(ev_grid_problem *problem, double usual_weight) {
    const double *targets = problem->fitted->targets;
    double half_mean = 0;
    double total = 0;
    for (size_t row = 0; problem->settings.centre && row < problem->fitted_rows; row++) {
        double weight = weight_of(problem, problem->fitted, row) / usual_weight;
        total += weight;
        half_mean += total > 0 ? (targets[row] / 2 - half_mean) * (weight / total) : 0;
    }
    problem->offset = 2 * half_mean;
    double widest = 0;
    for (size_t row = 0; row < problem->fitted_rows; row++) {
        widest = fmax(widest, fabs(targets[row] / 2 - half_mean));
    }
    problem->spread = widest > 0 ? widest : 1;
}

static bool lay_out(ev_grid_problem *problem, const ev_examples *examples, size_t first,
                    double usual_weight, ev_error *error) {
    size_t rows = examples->inputs->rows;
    size_t dimensions = problem->scaling->dimensions;
    float *values = ev_scaling_coordinates(problem->scaling, examples->inputs, error);
    size_t *order = EV_NEW(size_t, rows, error);
    bool ok =
        values && order &&
        ev_grid_order_rows(&(ev_grid_matrix){dimensions, rows, values, rows, NULL}, order, error);
    for (size_t dimension = 0; ok && dimension < dimensions; dimension++) {
        float *column = problem->coordinates + dimension * problem->rows + first;
        for (size_t at = 0; at < rows; at++) {
            column[at] = values[dimension * rows + order[at]];
        }
    }
    for (size_t at = 0; ok && at < rows; at++) {
        size_t row = order[at];
        problem->weights[first + at] =
            (float)fmin(weight_of(problem, examples, row) / usual_weight, largest_ratio);
        if (problem->labels) {
            problem->labels[first + at] = examples->labels[row];
        } else {
            double target =
                (examples->targets[row] / 2 - problem->offset / 2) / problem->spread * 2;
            problem->targets[first + at] = fmax(-largest_ratio, fmin(target, largest_ratio));
        }
    }
    free(values);
    free(order);
    return ok;
}

static bool open_targets(ev_grid_problem *problem, double usual_weight, ev_error *error) {
    const ev_signature *signature = problem->training->signature;
    if (signature->task == EV_REGRESSION) {
        problem->members = 1;
        standardise(problem, usual_weight);
        problem->targets = EV_NEW(double, problem->rows, error);
        return problem->targets != NULL;
    }
    problem->spread = 1;
    problem->labels = EV_NEW(int32_t, problem->rows, error);
    bool ok =
        problem->labels && ev_code_one_versus_rest(signature->class_count, &problem->code, error);
    problem->members = problem->code.members;
    return ok;
}

static void *open_copy(const void *source, ev_stream *stream, ev_error *error) {
    ev_grid_matrix matrix = ev_grid_matrix_of(source);
    return ev_grid_kernels_for(stream->device)->rows_open(stream, &matrix, error);
}

static void close_copy(void *copy, const ev_device *device) {
    ev_grid_kernels_for(device)->rows_close(copy);
}

bool ev_grid_problem_open(ev_grid_problem *problem, const ev_training *training, ev_error *error) {
    problem->training = training;
    problem->settings = ev_grid_settings_of(training->params);
    if (!choose_rows(problem, error)) {
        return false;
    }
    problem->scaling =
        ev_scaling_fit(training->signature, problem->fitted, problem->settings.scaling, error);
    if (!problem->scaling) {
        return false;
    }
    problem->coordinates = EV_NEW(float, problem->rows * problem->scaling->dimensions, error);
    problem->weights = EV_NEW(float, problem->rows, error);
    problem->on_devices = EV_NEW(ev_resident, 1, error);
    if (!problem->coordinates || !problem->weights || !problem->on_devices) {
        return false;
    }
    *problem->on_devices = EV_RESIDENT(open_copy, close_copy, problem);
    double usual_weight = mean_weight(problem);
    return open_targets(problem, usual_weight, error) &&
           lay_out(problem, problem->fitted, 0, usual_weight, error) &&
           (!problem->held_out ||
            lay_out(problem, problem->held_out, problem->fitted_rows, usual_weight, error));
}

void ev_grid_problem_close(ev_grid_problem *problem) {
    if (problem->on_devices) {
        ev_resident_clear(problem->on_devices);
    }
    free(problem->on_devices);
    free(problem->coordinates);
    free(problem->weights);
    free(problem->labels);
    free(problem->targets);
    ev_code_free(&problem->code);
    ev_scaling_free(problem->scaling);
    ev_own_split_clear(&problem->own_split);
}
