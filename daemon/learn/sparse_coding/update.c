#include "learn/sparse_coding/update.h"

#include "evolvd/dense.h"
#include "evolvd/random.h"
#include "learn/sorting.h"

#include <stdlib.h>
#include <string.h>

/* Every process finds the cut for itself, so it looks at no more rows than this. */
enum { QUANTILE_ROWS = 8192, RIDGE_ATTEMPTS = 8 };

static const double least_activation = 1e-9;
static const double most_activation = 0.99;

/* Of the prior, over the states that have no more than `most_active` causes. */
typedef struct truncated_prior {
    double mass;   /* A */
    double causes; /* B */
} truncated_prior;

static truncated_prior truncate_prior(const ev_coding_parameters *model, double activation) {
    truncated_prior kept = {0};
    double chance = exp((double)model->causes * log1p(-activation));
    for (size_t active = 0; active <= model->most_active; active++) {
        kept.mass += chance;
        kept.causes += (double)active * chance;
        chance *=
            (double)(model->causes - active) / (double)(active + 1) * activation / (1 - activation);
    }
    return kept;
}

static double bounded(double activation) {
    return fmin(fmax(activation, least_activation), most_activation);
}

/* If the rows have more causes than a state may, the correction would grow without end, and the
 * cut would take every row. */
static double correct_for_truncation(ev_coding_run *run, const ev_coding_parameters *model,
                                     double mean_active) {
    truncated_prior kept = truncate_prior(model, run->activation[0]);
    double corrected = kept.mass * run->activation[0] / kept.causes * mean_active;
    double most = (double)model->most_active / (double)model->causes;
    run->at.crowded = corrected > most;
    return fmin(corrected, most);
}

static void update_activation(ev_coding_run *run, const ev_coding_parameters *model,
                              const double *active, double weight) {
    double mean_active = 0;
    for (size_t cause = 0; cause < model->causes; cause++) {
        mean_active += active[cause] / weight;
    }
    double shared = ev_coding_truncates_binomial(model)
                        ? correct_for_truncation(run, model, mean_active)
                        : mean_active / (double)model->causes;
    for (size_t cause = 0; cause < model->causes; cause++) {
        run->activation[cause] =
            bounded(model->prior == EV_CODING_BERNOULLI ? shared : active[cause] / weight);
    }
}

/* Adds a ridge that is just large enough, since unused causes make the moments singular. */
static bool factor_moments(size_t causes, const double *second, double *factor, double *ridges,
                           ev_error *error) {
    bool definite = false;
    double share = 1e-7;
    for (size_t attempt = 0; !definite && attempt < RIDGE_ATTEMPTS; attempt++) {
        memcpy(factor, second, causes * causes * sizeof *factor);
        for (size_t cause = 0; cause < causes; cause++) {
            ridges[cause] = share * (second[cause * causes + cause] + 10);
            factor[cause * causes + cause] += ridges[cause];
        }
        if (!ev_cholesky_factor(causes, factor, &definite, error)) {
            return false;
        }
        share *= 30;
    }
    return definite || EV_FAIL(error, EV_ERR_INTERNAL, "the codes' moments are not finite");
}

/* The ridge R draws towards the old dictionary V, so that no step loses free energy by it. From
 * (S + R) W = C + R V, the squared error y'y - 2 W.C + W.SW needs no further matrix product. */
static bool update_linear(ev_coding_run *run, const ev_coding_parameters *model, const double *sums,
                          double *squares, ev_error *error) {
    ev_coding_sums at = ev_coding_sums_of(model);
    size_t causes = model->causes;
    size_t dimensions = model->dimensions;
    const double *cross = sums + at.cross;
    double *factor = EV_NEW(double, (causes * (causes + 1 + dimensions)), error);
    if (!factor) {
        return false;
    }
    double *ridges = factor + causes * causes;
    double *solved = ridges + causes;
    bool ok = factor_moments(causes, sums + at.second, factor, ridges, error);
    for (size_t cause = 0, i = 0; ok && cause < causes; cause++) {
        for (; i < (cause + 1) * dimensions; i++) {
            solved[i] = cross[i] + ridges[cause] * run->dictionary[i];
        }
    }
    ok = ok && ev_cholesky_solve(causes, factor, dimensions, solved, error);
    double explained = 0;
    for (size_t cause = 0, i = 0; ok && cause < causes; cause++) {
        for (; i < (cause + 1) * dimensions; i++) {
            explained += solved[i] * (cross[i] + ridges[cause] * (solved[i] - run->dictionary[i]));
            run->dictionary[i] = solved[i];
        }
    }
    *squares -= explained;
    free(factor);
    return ok;
}

/* An entry moves as if its old value had been seen in so many rows. A signed entry that few rows
 * support would otherwise swing from side to side. */
static void update_layered(ev_coding_run *run, const ev_coding_parameters *model,
                           const double *sums) {
    ev_coding_sums at = ev_coding_sums_of(model);
    double damping = model->superposition == EV_CODING_SIGNED_MAXIMUM ? 2 : 1e-6;
    for (size_t i = 0; i < model->causes * model->dimensions; i++) {
        run->dictionary[i] =
            (sums[at.cross + i] + damping * run->dictionary[i]) / (sums[at.second + i] + damping);
    }
}

bool ev_coding_update(ev_coding_run *run, const ev_coding_problem *problem, const double *sums,
                      ev_error *error) {
    const ev_coding_parameters *model = &problem->settings.model;
    ev_coding_sums at = ev_coding_sums_of(model);
    double weight = sums[at.weight];
    double squares = sums[at.squares];
    if (weight <= 0) {
        return true;
    }
    if (model->superposition != EV_CODING_LINEAR) {
        update_layered(run, model, sums);
    } else if (!update_linear(run, model, sums, &squares, error)) {
        return false;
    }
    run->at.variance =
        fmax(squares / weight / (double)model->dimensions, ev_coding_least_variance(problem));
    update_activation(run, model, sums + at.active, weight);
    return true;
}

bool ev_coding_find_cut(const ev_coding_run *run, const ev_coding_problem *problem,
                        const double *evidence, double *cut, ev_error *error) {
    const ev_coding_settings *settings = &problem->settings;
    *cut = -INFINITY;
    if (!settings->row_cut || !ev_coding_truncates_binomial(&settings->model)) {
        return true;
    }
    size_t count = ev_min_size(problem->rows, QUANTILE_ROWS);
    ev_keyed_row *sample = EV_NEW(ev_keyed_row, 2 * count, error);
    if (!sample) {
        return false;
    }
    double weight = 0;
    ev_random random = ev_random_stream(run->at.seed, UINT64_MAX);
    for (size_t i = 0; i < count; i++) {
        size_t row = ev_random_spread_out(&random, i, count, problem->rows);
        sample[i] = (ev_keyed_row){ev_falling_key(evidence[row]), {problem->weights[row]}};
        weight += problem->weights[row];
    }
    const ev_keyed_row *sorted = ev_sort_by_key(sample, sample + count, count);
    double ramp = fmin(1.5 * (double)run->at.iteration / (double)settings->iterations, 1);
    double left_out =
        weight * ramp * (1 - truncate_prior(&settings->model, run->activation[0]).mass);
    for (size_t last = count - 1; last > 0 && sorted[last].weight <= left_out; last--) {
        left_out -= sorted[last].weight;
        *cut = (ev_number_of_key(sorted[last].key) + ev_number_of_key(sorted[last - 1].key)) / 2;
    }
    free(sample);
    return true;
}
