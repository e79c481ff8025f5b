#include "learn/sparse_coding/run.h"

#include "evolvd/random.h"

#include <stdlib.h>

enum { CLUSTERING_ITERATIONS = 3, MOST_CLUSTERED_CAUSES = 128 };

static const double annealed_share = 0.8; /* of the iterations */
static const double least_maximum_entry = 1e-4;

static size_t cells_of(const ev_coding_problem *problem) {
    return problem->settings.model.causes * problem->settings.model.dimensions;
}

static size_t saved_numbers(const ev_coding_problem *problem) {
    return cells_of(problem) + problem->settings.model.causes + problem->settings.iterations;
}

bool ev_coding_run_open(ev_coding_run *run, const ev_coding_problem *problem, ev_error *error) {
    bool masked = problem->settings.model.superposition == EV_CODING_OCCLUSION;
    run->dictionary =
        EV_NEW(double, saved_numbers(problem) + (masked ? cells_of(problem) : 0), error);
    if (!run->dictionary) {
        return false;
    }
    run->activation = run->dictionary + cells_of(problem);
    run->free_energies = run->activation + problem->settings.model.causes;
    run->masks = masked ? run->dictionary + saved_numbers(problem) : NULL;
    return true;
}

void ev_coding_run_clear(ev_coding_run *run) {
    free(run->dictionary);
    *run = (ev_coding_run){0};
}

/* A cause covers the cells in which it stands out from the background, which is 0. Early on, its
 * other cells still hold a blur of what lay behind it, so the bar starts high. */
static void draw_masks(ev_coding_run *run, const ev_coding_settings *settings) {
    size_t dimensions = settings->model.dimensions;
    double share = 0.25 + 0.25 * ev_coding_heat(settings, run->at.iteration);
    for (size_t cause = 0; cause < settings->model.causes; cause++) {
        const double *values = run->dictionary + cause * dimensions;
        double largest = 0;
        for (size_t i = 0; i < dimensions; i++) {
            largest = fmax(largest, fabs(values[i]));
        }
        for (size_t i = 0; i < dimensions; i++) {
            run->masks[cause * dimensions + i] = fabs(values[i]) > share * largest;
        }
    }
}

void ev_coding_run_constrain(ev_coding_run *run, const ev_coding_problem *problem) {
    if (problem->settings.model.superposition == EV_CODING_MAXIMUM) {
        for (size_t i = 0; i < cells_of(problem); i++) {
            run->dictionary[i] = fmax(run->dictionary[i], least_maximum_entry);
        }
    }
    if (run->masks) {
        draw_masks(run, &problem->settings);
    }
}

/* In deviations, for one cell. If a cause's noise were long, no row would choose it. */
static double starting_noise(size_t dimensions) {
    const double longest = 2.5;
    return fmin(0.25, longest / sqrt((double)dimensions));
}

void ev_coding_run_start(ev_coding_run *run, const ev_coding_problem *problem, size_t try_index) {
    const ev_coding_parameters *model = &problem->settings.model;
    double variance =
        fmax(problem->deviation * problem->deviation, ev_coding_least_variance(problem));
    run->at = (ev_coding_course){.seed = ev_derive_seed(problem->training->seed, try_index),
                                 .variance = variance};
    ev_random random = {run->at.seed};
    double noise = sqrt(variance) * starting_noise(model->dimensions) * sqrt(12);
    for (size_t cause = 0; cause < model->causes; cause++) {
        const float *row =
            problem->values + ev_random_below(&random, problem->rows) * model->dimensions;
        for (size_t i = 0; i < model->dimensions; i++) {
            double centre = problem->settings.start == EV_START_AT_ROWS
                                ? (row[i] + problem->means[i]) / 2
                                : problem->means[i];
            run->dictionary[cause * model->dimensions + i] =
                centre + noise * (ev_random_unit(&random) - 0.5);
        }
        run->activation[cause] = fmin(1 / (double)model->causes, 0.5);
    }
    ev_coding_run_constrain(run, problem);
}

void ev_coding_run_save(const ev_coding_run *run, const ev_coding_problem *problem,
                        ev_buffer *out) {
    EV_BUFFER_PUT(out, run->at);
    ev_buffer_append(out, run->dictionary, saved_numbers(problem) * sizeof(double));
}

bool ev_coding_run_load(ev_coding_run *run, const ev_coding_problem *problem, ev_bytes *saved,
                        ev_error *error) {
    if (!EV_BYTES_TAKE(saved, run->at, error) ||
        !ev_bytes_take(saved, run->dictionary, saved_numbers(problem) * sizeof(double), error)) {
        return false;
    }
    ev_coding_run_constrain(run, problem);
    return run->at.iteration <= problem->settings.iterations ||
           EV_FAIL(error, EV_ERR_DAMAGED, "a saved try is past its last iteration");
}

double ev_coding_heat(const ev_coding_settings *settings, size_t iteration) {
    double annealed = floor(annealed_share * (double)settings->iterations);
    return (double)iteration < annealed ? 1 - (double)iteration / annealed : 0;
}

double ev_coding_temperature(const ev_coding_settings *settings, size_t iteration) {
    return 1 + (settings->temperature - 1) * ev_coding_heat(settings, iteration);
}

bool ev_coding_is_clustering(const ev_coding_settings *settings, size_t iteration) {
    const ev_coding_parameters *model = &settings->model;
    return settings->start == EV_START_AT_MEAN && model->causes <= MOST_CLUSTERED_CAUSES &&
           !ev_coding_is_heavy_tailed(model->prior) && model->superposition == EV_CODING_LINEAR &&
           iteration < ev_min_size(CLUSTERING_ITERATIONS, settings->iterations / 4);
}

ev_coding_parameters ev_coding_run_parameters(const ev_coding_run *run,
                                              const ev_coding_problem *problem) {
    ev_coding_parameters parameters = problem->settings.model;
    parameters.dictionary = run->dictionary;
    parameters.masks = run->masks;
    parameters.activation = run->activation;
    parameters.variance = run->at.variance;
    parameters.temperature = ev_coding_temperature(&problem->settings, run->at.iteration);
    parameters.seed = run->at.seed;
    parameters.iteration = run->at.iteration;
    return parameters;
}

double ev_coding_free_energy(const ev_coding_run *run, const ev_coding_problem *problem,
                             size_t iteration) {
    return run->free_energies[iteration] -
           (double)problem->settings.model.dimensions * log(problem->unit);
}
