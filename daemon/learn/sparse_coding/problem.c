#include "learn/sparse_coding/problem.h"

#include "evolvd/headroom.h"
#include "evolvd/parallel.h"
#include "learn/sorting.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROWS_AT_ONCE = 256 };

static const double largest_cell = 1e100;
static const double farthest_outlier = 1e6; /* beyond it, products overflow single precision */

static double state_bytes(const ev_coding_problem *problem) {
    const ev_coding_parameters *model = &problem->settings.model;
    size_t states = model->inference == EV_CODING_EVOLUTION ? model->kept : 0;
    return (double)problem->rows * (double)(states * sizeof(ev_coding_state));
}

static double value_bytes(const ev_coding_problem *problem) {
    return (double)problem->rows * (double)problem->settings.model.dimensions * sizeof(float);
}

static double sum_bytes(const ev_coding_problem *problem) {
    return (double)ev_coding_sums_of(&problem->settings.model).count * sizeof(double);
}

uint64_t ev_coding_device_bytes(const ev_coding_problem *problem) {
    return (uint64_t)(value_bytes(problem) + 3 * sum_bytes(problem)) + EV_CODING_PASS_BYTES;
}

/* What is saved exists three times: in use, as the last checkpoint, and as the next. */
static bool check_memory(const ev_coding_problem *problem, ev_error *error) {
    const ev_coding_parameters *model = &problem->settings.model;
    size_t parts = ev_coding_most_parts(ev_coding_row_work(model) * (double)problem->rows,
                                        ev_coding_sums_of(model).count);
    double arrays_like_the_sums = (double)(8 + parts);
    double bytes = value_bytes(problem) * (problem->hole_count ? 2 : 1) + 3 * state_bytes(problem) +
                   arrays_like_the_sums * sum_bytes(problem) +
                   (double)problem->hole_count * 3 * sizeof(size_t);
    char what[96];
    (void)snprintf(what, sizeof what, "a fit of %zu causes to %zu rows", model->causes,
                   problem->rows);
    const char *hint = state_bytes(problem) > 0
                           ? "lower params.causes or params.states, or send fewer rows"
                           : "lower params.causes, or send fewer rows";
    return ev_headroom_check((uint64_t)bytes, what, hint, error);
}

static bool scale_weights(ev_coding_problem *problem, ev_error *error) {
    const ev_examples *examples = problem->training->examples;
    problem->weights = EV_NEW(float, problem->rows, error);
    double mean = 0;
    for (size_t row = 0; row < problem->rows; row++) {
        mean += (ev_example_weight(examples, row) - mean) / (double)(row + 1);
    }
    for (size_t row = 0; problem->weights && row < problem->rows; row++) {
        problem->weights[row] = (float)(ev_example_weight(examples, row) / mean);
    }
    return problem->weights != NULL;
}

typedef struct column_figures {
    double mean, variance, largest;
    size_t missing;
} column_figures;

typedef struct survey {
    const ev_coding_problem *problem;
    column_figures *columns;
} survey;

static bool survey_column(void *context, size_t index, ev_error *error) {
    (void)error;
    const survey *work = context;
    const float *weights = work->problem->weights;
    const double *cells = work->problem->training->examples->inputs->columns[index].numbers;
    column_figures found = {0};
    double weight = 0;
    for (size_t row = 0; row < work->problem->rows; row++) {
        if (isnan(cells[row])) {
            found.missing++;
            continue;
        }
        weight += weights[row];
        found.mean += weights[row] * cells[row];
        found.largest = fabs(cells[row]) > found.largest ? fabs(cells[row]) : found.largest;
    }
    found.mean = weight > 0 ? found.mean / weight : 0;
    for (size_t row = 0; row < work->problem->rows; row++) {
        double gap = isnan(cells[row]) ? 0 : cells[row] - found.mean;
        found.variance += weights[row] * gap * gap;
    }
    found.variance = weight > 0 ? found.variance / weight : 0;
    work->columns[index] = found;
    return true;
}

static bool settle_unit(ev_coding_problem *problem, const column_figures *columns,
                        ev_error *error) {
    size_t dimensions = problem->settings.model.dimensions;
    size_t widest = 0;
    for (size_t i = 0; i < dimensions; i++) {
        widest = columns[i].largest > columns[widest].largest ? i : widest;
        problem->hole_count += columns[i].missing;
        problem->deviation += sqrt(columns[i].variance) / (double)dimensions;
        problem->mean_square +=
            (columns[i].variance + columns[i].mean * columns[i].mean) / (double)dimensions;
    }
    double largest = columns[widest].largest;
    if (largest > largest_cell || largest < 1 / largest_cell) {
        ev_error_set(error, EV_ERR_BAD_TABLE,
                     "the table's largest magnitude is %g; sparse coding needs one from %g to %g",
                     largest, 1 / largest_cell, largest_cell);
        ev_error_column(error, problem->training->signature->inputs[widest].name);
        return false;
    }
    double typical = sqrt(problem->mean_square);
    if (largest > farthest_outlier * typical) { /* only weights can make it so */
        ev_error_set(error, EV_ERR_BAD_TABLE,
                     "a row of little weight has a cell of magnitude %g, over %g times the cells' "
                     "weighted root mean square",
                     largest, farthest_outlier);
        ev_error_column(error, problem->training->signature->inputs[widest].name);
        ev_error_hint(error, "give that row a weight of 0");
        return false;
    }
    problem->unit = exp2(floor(log2(typical)));
    problem->deviation /= problem->unit;
    problem->mean_square /= problem->unit * problem->unit;
    for (size_t i = 0; i < dimensions; i++) {
        problem->means[i] = columns[i].mean / problem->unit;
    }
    return true;
}

static bool encode_rows(void *context, size_t index, ev_error *error) {
    (void)error;
    const ev_coding_problem *problem = context;
    size_t dimensions = problem->settings.model.dimensions;
    size_t end = ev_min_size((index + 1) * ROWS_AT_ONCE, problem->rows);
    double scale = 1 / problem->unit;
    for (size_t i = 0; i < dimensions; i++) {
        const double *cells = problem->training->examples->inputs->columns[i].numbers;
        for (size_t row = index * ROWS_AT_ONCE; row < end; row++) {
            problem->values[row * dimensions + i] = (float)(cells[row] * scale);
        }
    }
    return true;
}

static bool encode(ev_coding_problem *problem, ev_error *error) {
    size_t dimensions = problem->settings.model.dimensions;
    problem->values = ev_allocate(problem->rows, dimensions * sizeof(float), error);
    problem->holes = EV_NEW(size_t, problem->hole_count, error);
    if (!problem->values || !problem->holes) {
        return false;
    }
    ev_prefer_huge_pages(problem->values, (size_t)value_bytes(problem));
    bool ok = ev_parallel_for((problem->rows + ROWS_AT_ONCE - 1) / ROWS_AT_ONCE, encode_rows,
                              problem, error);
    for (size_t place = 0, found = 0; ok && found < problem->hole_count; place++) {
        if (isnan(problem->values[place])) {
            problem->values[place] = (float)problem->means[place % dimensions];
            problem->holes[found++] = place;
        }
    }
    return ok;
}

bool ev_coding_problem_open(ev_coding_problem *problem, const ev_training *training,
                            ev_error *error) {
    size_t dimensions = training->signature->input_count;
    problem->training = training;
    problem->settings = ev_coding_settings_of(training->params, dimensions);
    problem->rows = training->examples->inputs->rows;
    problem->means = EV_NEW(double, dimensions, error);
    survey work = {problem, EV_NEW(column_figures, dimensions, error)};
    bool ok = problem->means && work.columns && scale_weights(problem, error) &&
              ev_parallel_for(dimensions, survey_column, &work, error) &&
              settle_unit(problem, work.columns, error);
    free(work.columns);
    return ok && check_memory(problem, error) && encode(problem, error);
}

void ev_coding_problem_clear(ev_coding_problem *problem) {
    free(problem->values);
    free(problem->weights);
    free(problem->means);
    free(problem->holes);
    *problem = (ev_coding_problem){0};
}

size_t ev_coding_first_hole(const ev_coding_problem *problem, size_t row) {
    return ev_count_below(problem->holes, problem->hole_count,
                          row * problem->settings.model.dimensions);
}
