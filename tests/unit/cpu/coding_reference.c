#include "coding_reference.h"

#include "evolvd/dense.h"
#include "evolvd/random.h"
#include "must_allocate.h"

#include <string.h>

enum { MOST_DIMENSIONS = 32, MOST_ACTIVE = EV_CODING_MAX_ACTIVE };

static double draw_code(ev_coding_prior prior, double activation, ev_random *random) {
    double unit = ev_random_unit(random);
    switch (prior) {
    case EV_CODING_BERNOULLI:
        return unit < activation;
    case EV_CODING_SPIKE_AND_SLAB:
        return unit < activation ? ev_random_normal(random) : 0;
    case EV_CODING_LAPLACE:
        return log((1 - unit) / (1 - ev_random_unit(random)));
    default:
        return tan(M_PI * unit);
    }
}

coding_problem planted_problem(ev_coding_parameters parameters, size_t rows, double amplitude,
                               double active) {
    size_t dimensions = parameters.dimensions;
    size_t causes = parameters.causes;
    coding_problem problem = {.dictionary = must_allocate(causes * dimensions, sizeof(double)),
                              .activation = must_allocate(causes, sizeof(double)),
                              .values = must_allocate(rows * dimensions, sizeof(float))};
    ev_random random = ev_random_stream(causes, dimensions);
    for (size_t cause = 0; cause < causes; cause++) {
        problem.activation[cause] = active / (double)causes * (0.75 + ev_random_unit(&random) / 2);
        for (size_t at = 0; at < dimensions; at++) {
            problem.dictionary[cause * dimensions + at] = amplitude * ev_random_normal(&random);
        }
    }
    /* The noise is uniform, which is much quicker to draw for a benchmark's many cells. */
    double width = sqrt(12 * parameters.variance);
    for (size_t row = 0; row < rows; row++) {
        float *cells = problem.values + row * dimensions;
        for (size_t at = 0; at < dimensions; at++) {
            cells[at] = (float)(width * (ev_random_unit(&random) - 0.5));
        }
        for (size_t cause = 0; cause < causes; cause++) {
            double code = draw_code(parameters.prior, problem.activation[cause], &random);
            for (size_t at = 0; code != 0 && at < dimensions; at++) {
                cells[at] += (float)(code * problem.dictionary[cause * dimensions + at]);
            }
        }
    }
    problem.parameters = parameters;
    problem.parameters.dictionary = problem.dictionary;
    problem.parameters.activation = problem.activation;
    problem.matrix = (ev_coding_matrix){dimensions, rows, problem.values, NULL};
    return problem;
}

void coding_problem_free(coding_problem *problem) {
    free(problem->dictionary);
    free(problem->activation);
    free(problem->values);
}

coding_results coding_results_for(const coding_problem *problem) {
    size_t rows = problem->matrix.rows;
    size_t causes = problem->parameters.causes;
    return (coding_results){
        must_allocate(rows, sizeof(double)),
        must_allocate(ev_coding_sums_of(&problem->parameters).count, sizeof(double)),
        must_allocate(rows * causes, sizeof(float)), must_allocate(rows * causes, sizeof(float))};
}

void coding_results_free(coding_results *results) {
    free(results->evidence);
    free(results->sums);
    free(results->codes);
    free(results->activity);
}

typedef struct scored_state {
    size_t size, cause[MOST_ACTIVE];
    double likelihood, prior;
    double mean[MOST_ACTIVE], covariance[MOST_ACTIVE][MOST_ACTIVE];
} scored_state;

/* The observed cells of a row, and of a state's causes; the row comes last. */
typedef struct observed_cells {
    size_t count;
    double of[MOST_ACTIVE + 1][MOST_DIMENSIONS];
} observed_cells;

static double dot(const double *one, const double *other, size_t count) {
    double sum = 0;
    for (size_t at = 0; at < count; at++) {
        sum += one[at] * other[at];
    }
    return sum;
}

/* The row is Gaussian with covariance C = W W' + variance * I. Whitens all of the cells by C's
 * Cholesky factor, and returns ln det C. */
static double whiten(observed_cells *cells, size_t size, double variance) {
    double factor[MOST_DIMENSIONS][MOST_DIMENSIONS];
    double log_determinant = 0;
    for (size_t i = 0; i < cells->count; i++) {
        for (size_t j = 0; j <= i; j++) {
            double entry = (i == j ? variance : 0) - dot(factor[i], factor[j], j);
            for (size_t member = 0; member < size; member++) {
                entry += cells->of[member][i] * cells->of[member][j];
            }
            factor[i][j] = i == j ? sqrt(entry) : entry / factor[j][j];
        }
        log_determinant += 2 * log(factor[i][i]);
    }
    for (size_t member = 0; member <= size; member++) {
        double *vector = cells->of[member];
        for (size_t i = 0; i < cells->count; i++) {
            vector[i] = (vector[i] - dot(factor[i], vector, i)) / factor[i][i];
        }
    }
    return log_determinant;
}

static observed_cells observe(const coding_problem *problem, size_t row,
                              const scored_state *state) {
    size_t dimensions = problem->matrix.dimensions;
    observed_cells cells = {0};
    if (dimensions > MOST_DIMENSIONS) {
        abort();
    }
    for (size_t at = 0; at < dimensions; at++) {
        float cell = problem->values[row * dimensions + at];
        for (size_t i = 0; !isnan(cell) && i <= state->size; i++) {
            cells.of[i][cells.count] =
                i < state->size ? problem->dictionary[state->cause[i] * dimensions + at] : cell;
        }
        cells.count += !isnan(cell);
    }
    return cells;
}

static void score(const coding_problem *problem, size_t row, scored_state *state) {
    double variance = problem->parameters.variance;
    observed_cells cells = observe(problem, row, state);
    size_t count = cells.count;
    double *y = cells.of[state->size];
    bool slab = problem->parameters.prior == EV_CODING_SPIKE_AND_SLAB;
    double log_determinant =
        slab ? whiten(&cells, state->size, variance) : (double)count * log(variance);
    state->prior = 0;
    for (size_t cause = 0; cause < problem->parameters.causes; cause++) {
        state->prior += log(1 - problem->activation[cause]);
    }
    for (size_t i = 0; i < state->size; i++) {
        double activation = problem->activation[state->cause[i]];
        state->prior += log(activation / (1 - activation));
        state->mean[i] = slab ? dot(cells.of[i], y, count) : 1;
        for (size_t j = 0; j < state->size; j++) {
            state->covariance[i][j] = slab ? (i == j) - dot(cells.of[i], cells.of[j], count) : 0;
        }
        for (size_t at = 0; !slab && at < count; at++) {
            y[at] -= cells.of[i][at];
        }
    }
    double distance = dot(y, y, count) / (slab ? 1 : variance);
    state->likelihood = -((double)count * log(2 * M_PI) + log_determinant + distance) / 2;
}

void reference_candidates(const coding_problem *problem, size_t row, uint16_t *chosen) {
    const ev_coding_parameters *given = &problem->parameters;
    double *scores = must_allocate(given->causes, sizeof *scores);
    for (size_t cause = 0; cause < given->causes; cause++) {
        scored_state single = {.size = 1, .cause = {cause}};
        observed_cells cells = observe(problem, row, &single);
        double along = dot(cells.of[0], cells.of[1], cells.count) /
                       sqrt(dot(cells.of[0], cells.of[0], cells.count) + 1e-300);
        scores[cause] = given->prior == EV_CODING_BERNOULLI ? along : fabs(along);
        if (given->prior == EV_CODING_SPIKE_AND_SLAB) {
            score(problem, row, &single);
            scores[cause] = single.likelihood;
        }
    }
    for (size_t cause = 0; cause < given->causes; cause++) {
        size_t better = 0;
        for (size_t other = 0; other < given->causes; other++) {
            better +=
                other < cause ? scores[other] >= scores[cause] : scores[other] > scores[cause];
        }
        if (better < given->candidates) {
            *chosen++ = (uint16_t)cause;
        }
    }
    free(scores);
}

static size_t list_truncated(const coding_problem *problem, size_t row, scored_state *states) {
    const ev_coding_parameters *given = &problem->parameters;
    uint16_t chosen[EV_CODING_MAX_CANDIDATES] = {0};
    reference_candidates(problem, row, chosen);
    size_t count = 0;
    states[count++].size = 0;
    for (size_t cause = 0; cause < given->causes; cause++) {
        states[count].size = 1;
        states[count++].cause[0] = cause;
    }
    /* Each state of candidates is extended by every higher one. */
    for (size_t parent = 1; parent < count; parent++) {
        size_t size = states[parent].size;
        bool passed = false;
        for (size_t at = 0; size < given->most_active && at < given->candidates; at++) {
            if (passed) {
                states[count] = states[parent];
                states[count].size++;
                states[count++].cause[size] = chosen[at];
            }
            passed = passed || chosen[at] == states[parent].cause[size - 1];
        }
    }
    return count;
}

static size_t list_kept(const ev_coding_state *kept, size_t kept_count, scored_state *states) {
    size_t count = 0;
    for (size_t at = 0; at < kept_count; at++) {
        bool repeated = false;
        for (size_t earlier = 0; earlier < at; earlier++) {
            repeated = repeated || memcmp(&kept[earlier], &kept[at], sizeof *kept) == 0;
        }
        states[count].size = 0;
        for (size_t i = 0; i < MOST_ACTIVE && kept[at].causes[i]; i++) {
            states[count].cause[states[count].size++] = kept[at].causes[i] - 1U;
        }
        count += !repeated;
    }
    return count;
}

static double log_sum(const scored_state *states, size_t count, double temperature) {
    double top = -INFINITY;
    double sum = 0;
    for (size_t at = 0; at < count; at++) {
        top = fmax(top, states[at].likelihood / temperature + states[at].prior);
    }
    for (size_t at = 0; at < count; at++) {
        sum += exp(states[at].likelihood / temperature + states[at].prior - top);
    }
    return top + log(sum);
}

static void add_state(const coding_problem *problem, size_t row, const scored_state *state,
                      double posterior, double weight, const coding_results *results) {
    size_t dimensions = problem->parameters.dimensions;
    size_t causes = problem->parameters.causes;
    ev_coding_sums in = ev_coding_sums_of(&problem->parameters);
    const float *y = problem->values + row * dimensions;
    double share = posterior * weight;
    results->sums[in.weight] += share;
    for (size_t at = 0; at < dimensions; at++) {
        results->sums[in.squares] += share * y[at] * y[at];
    }
    for (size_t i = 0; i < state->size; i++) {
        size_t cause = state->cause[i];
        results->codes[row * causes + cause] += (float)(posterior * state->mean[i]);
        results->activity[row * causes + cause] += (float)posterior;
        results->sums[in.active + cause] += share;
        for (size_t at = 0; at < dimensions; at++) {
            results->sums[in.cross + cause * dimensions + at] += share * state->mean[i] * y[at];
        }
        for (size_t j = 0; j < state->size; j++) {
            results->sums[in.second + cause * causes + state->cause[j]] +=
                share * (state->covariance[i][j] + state->mean[i] * state->mean[j]);
        }
    }
}

coding_results reference_expectation(const coding_problem *problem, const float *weights,
                                     const ev_coding_state *states) {
    const ev_coding_parameters *given = &problem->parameters;
    coding_results results = coding_results_for(problem);
    size_t most = states ? given->kept
                         : given->causes + ev_coding_subsets(given->candidates, given->most_active);
    scored_state *listed = must_allocate(most + 1, sizeof *listed);
    for (size_t row = 0; row < problem->matrix.rows; row++) {
        size_t count = states ? list_kept(states + row * given->kept, given->kept, listed)
                              : list_truncated(problem, row, listed);
        for (size_t at = 0; at < count; at++) {
            score(problem, row, &listed[at]);
        }
        results.evidence[row] = log_sum(listed, count, 1);
        double total = log_sum(listed, count, given->temperature);
        for (size_t at = 0; at < count; at++) {
            double tempered = listed[at].likelihood / given->temperature + listed[at].prior;
            add_state(problem, row, &listed[at], exp(tempered - total), weights ? weights[row] : 1,
                      &results);
        }
    }
    free(listed);
    return results;
}

void maximise_plainly(coding_problem *problem, const double *sums) {
    size_t dimensions = problem->parameters.dimensions;
    size_t causes = problem->parameters.causes;
    ev_coding_sums in = ev_coding_sums_of(&problem->parameters);
    double *factor = memcpy(must_allocate(causes * causes, sizeof *factor), sums + in.second,
                            causes * causes * sizeof *factor);
    memcpy(problem->dictionary, sums + in.cross, causes * dimensions * sizeof *sums);
    for (size_t cause = 0; cause < causes; cause++) {
        factor[cause * (causes + 1)] += 1e-9 * sums[in.weight];
        problem->activation[cause] =
            fmin(fmax(sums[in.active + cause] / sums[in.weight], 1e-6), 1 - 1e-6);
    }
    ev_error error = {0};
    bool definite = false;
    if (!ev_cholesky_factor(causes, factor, &definite, &error) || !definite ||
        !ev_cholesky_solve(causes, factor, dimensions, problem->dictionary, &error)) {
        (void)fprintf(stderr, "The M-step has no solution. %s\n", error.message);
        abort();
    }
    double explained = dot(problem->dictionary, sums + in.cross, causes * dimensions);
    problem->parameters.variance =
        (sums[in.squares] - explained) / (sums[in.weight] * (double)dimensions);
    free(factor);
}
