#include "learn/sparse_coding/revive.h"

#include "evolvd/dense.h"
#include "evolvd/random.h"
#include "learn/sparse_coding/reconstruct.h"

#include <stdlib.h>
#include <string.h>

enum { PERIOD = 5, ROWS_COMPARED = 16 };

static const double least_use = 0.02;    /* of the mean cause's */
static const double rare_activity = 0.3; /* likewise */
static const double copy_cosine = 0.9;
static const double most_heat = 0.75; /* before that, causes have yet to part from each other */

/* The Gram matrix. */
static bool compare_causes(const ev_coding_run *run, const ev_coding_parameters *model,
                           float *products, ev_error *error) {
    size_t cells = model->causes * model->dimensions;
    float *dictionary = EV_NEW(float, cells, error);
    for (size_t i = 0; dictionary && i < cells; i++) {
        dictionary[i] = (float)run->dictionary[i];
    }
    ev_product shape = {model->causes, model->causes, model->dimensions, .right_transposed = true};
    bool ok = dictionary && ev_multiply_floats(shape, dictionary, dictionary, products, error);
    free(dictionary);
    return ok;
}

/* What each cause adds to the rows' squares, as if it were alone. */
static double measure_use(const ev_expectation *done, const float *products, double *use) {
    const ev_coding_parameters *model = &done->problem->settings.model;
    ev_coding_sums at = ev_coding_sums_of(model);
    double mean = 0;
    for (size_t cause = 0; cause < model->causes; cause++) {
        size_t diagonal = cause * model->causes + cause;
        bool graded = model->prior == EV_CODING_SPIKE_AND_SLAB;
        use[cause] =
            products[diagonal] * done->sums[graded ? at.second + diagonal : at.active + cause];
        mean += use[cause] / (double)model->causes;
    }
    return mean;
}

/* A Bernoulli cause that is seldom active often stands for two others together. SIZE_MAX if there
 * is none. */
static size_t find_rarest(const ev_expectation *done) {
    const ev_coding_parameters *model = &done->problem->settings.model;
    const double *active = done->sums + ev_coding_sums_of(model).active;
    size_t rarest = 0;
    double mean = 0;
    for (size_t cause = 0; cause < model->causes; cause++) {
        rarest = active[cause] < active[rarest] ? cause : rarest;
        mean += active[cause] / (double)model->causes;
    }
    bool rare = model->prior == EV_CODING_BERNOULLI && active[rarest] < rare_activity * mean;
    return rare ? rarest : SIZE_MAX;
}

static bool is_copy(const ev_coding_parameters *model, const float *products, const double *use,
                    size_t cause) {
    size_t causes = model->causes;
    bool signed_codes = model->prior != EV_CODING_BERNOULLI;
    double bar = copy_cosine * copy_cosine * products[cause * causes + cause];
    for (size_t other = 0; other < causes; other++) {
        double product = products[cause * causes + other];
        if ((product > 0 || signed_codes) &&
            product * product > bar * products[other * causes + other] &&
            (use[other] > use[cause] || (use[other] == use[cause] && other < cause))) {
            return true;
        }
    }
    return false;
}

static bool list_idle(const ev_coding_run *run, const ev_expectation *done, size_t *idle,
                      size_t *count, ev_error *error) {
    const ev_coding_parameters *model = &done->problem->settings.model;
    float *products = EV_NEW(float, (model->causes * model->causes), error);
    double *use = EV_NEW(double, model->causes, error);
    bool ok = products && use && compare_causes(run, model, products, error);
    double mean = ok ? measure_use(done, products, use) : 0;
    size_t rarest = ok ? find_rarest(done) : SIZE_MAX;
    for (size_t cause = 0; ok && cause < model->causes; cause++) {
        if (cause == rarest || use[cause] < least_use * mean ||
            is_copy(model, products, use, cause)) {
            idle[(*count)++] = cause;
        }
    }
    free(use);
    free(products);
    return ok;
}

static size_t draw_poor_row(const ev_expectation *done, ev_random *random) {
    size_t worst = ev_random_below(random, done->problem->rows);
    for (size_t i = 1; i < ROWS_COMPARED; i++) {
        size_t row = ev_random_below(random, done->problem->rows);
        worst = done->evidence[row] < done->evidence[worst] ? row : worst;
    }
    return worst;
}

/* Each becomes what is left unexplained in a poor row. */
static bool start_again(ev_coding_run *run, const ev_expectation *done, const size_t *idle,
                        size_t count, ev_error *error) {
    ev_coding_parameters parameters = ev_coding_run_parameters(run, done->problem);
    size_t dimensions = parameters.dimensions;
    uint64_t *rows = EV_NEW(uint64_t, count, error);
    float *cells = EV_NEW(float, (2 * count * dimensions), error);
    bool ok = rows && cells;
    ev_random random = ev_random_stream(run->at.seed, run->at.iteration);
    for (size_t i = 0; ok && i < count; i++) {
        rows[i] = draw_poor_row(done, &random);
        memcpy(cells + i * dimensions, done->matrix.values + rows[i] * dimensions,
               dimensions * sizeof *cells);
    }
    ev_coding_matrix matrix = {dimensions, count, cells, rows};
    ok = ok && ev_coding_reconstruct(parameters, &matrix, cells + count * dimensions, error);
    double activation = 0;
    for (size_t cause = 0; cause < parameters.causes; cause++) {
        activation += run->activation[cause] / (double)parameters.causes;
    }
    for (size_t i = 0; ok && i < count; i++) {
        for (size_t d = 0; d < dimensions; d++) {
            run->dictionary[idle[i] * dimensions + d] =
                cells[i * dimensions + d] - cells[(count + i) * dimensions + d];
        }
        if (parameters.prior == EV_CODING_SPIKE_AND_SLAB) {
            run->activation[idle[i]] = activation;
        }
    }
    free(cells);
    free(rows);
    return ok;
}

bool ev_coding_revive(ev_coding_run *run, const ev_expectation *done, ev_error *error) {
    const ev_coding_settings *settings = &done->problem->settings;
    double heat = ev_coding_heat(settings, run->at.iteration);
    if (!settings->revive || run->at.iteration % PERIOD != 0 || heat == 0 || heat > most_heat) {
        return true;
    }
    size_t count = 0;
    size_t *idle = EV_NEW(size_t, settings->model.causes, error);
    bool ok = idle && list_idle(run, done, idle, &count, error) &&
              (count == 0 || start_again(run, done, idle, count, error));
    run->at.revivals += count;
    free(idle);
    return ok;
}
