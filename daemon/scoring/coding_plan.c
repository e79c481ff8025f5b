#include "scoring/coding_plan.h"

#include "evolvd/memory.h"
#include "evolvd/parallel.h"
#include "evolvd/random.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROUNDS = 1 << 20 }; /* of sweeps or generations; floats count samples exactly */

size_t ev_coding_subsets(size_t candidates, size_t most_active) {
    size_t total = 0;
    size_t of_size = 1;
    for (size_t size = 1; size <= most_active && size <= candidates; size++) {
        if (__builtin_mul_overflow(of_size, candidates - size + 1, &of_size)) {
            return SIZE_MAX;
        }
        of_size /= size;
        total += of_size;
    }
    return total;
}

double ev_coding_row_work(const ev_coding_parameters *model) {
    const double state_work = 200; /* beside a multiplication in a matrix product */
    double dimensions = (double)model->dimensions;
    double products = 4 * (double)model->causes * (dimensions + 25);
    if (model->superposition != EV_CODING_LINEAR) {
        return 2 * products + 20 * dimensions * (double)ev_coding_layerings(model);
    }
    size_t states = model->inference == EV_CODING_TRUNCATION
                        ? ev_coding_subsets(model->candidates, model->most_active)
                    : model->inference == EV_CODING_SAMPLING
                        ? model->sweeps * model->candidates
                        : 10 * model->kept * model->generations;
    return products + state_work * (double)states * (model->prior == EV_CODING_BERNOULLI ? 1 : 5);
}

size_t ev_coding_most_parts(double work, size_t sum_count) {
    const double most = 32;
    const double most_bytes = 768 << 20;
    const double least_work_per_sum = 200;
    double affordable_sums = fmin(most_bytes / sizeof(double), work / least_work_per_sum);
    return (size_t)fmax(fmin(affordable_sums / (double)(sum_count + 1), most), 1);
}

static bool within(const char *name, size_t value, size_t least, size_t most, ev_error *error) {
    return (value >= least && value <= most) ||
           EV_FAIL(error, EV_ERR_INVALID, "the number of %s is %zu, and must be from %zu to %zu",
                   name, value, least, most);
}

static bool is_binary(ev_coding_prior prior) {
    return prior == EV_CODING_BERNOULLI || prior == EV_CODING_SPIKE_AND_SLAB;
}

static bool check_inference(const ev_coding_parameters *given, ev_error *error) {
    if (given->inference != EV_CODING_SAMPLING && !is_binary(given->prior)) {
        return EV_FAIL(error, EV_ERR_INVALID, "Laplace and Cauchy codes can only be sampled");
    }
    if (given->inference == EV_CODING_EVOLUTION) {
        return within("kept states", given->kept, 2, EV_CODING_MAX_KEPT, error) &&
               within("generations", given->generations, 0, MOST_ROUNDS, error);
    }
    if (!within("candidates", given->candidates, 1,
                ev_min_size(given->causes, EV_CODING_MAX_CANDIDATES), error)) {
        return false;
    }
    if (given->inference == EV_CODING_SAMPLING) {
        return within("sweeps", given->sweeps, 1, MOST_ROUNDS, error) &&
               within("burn-in sweeps", given->burn_in, 0, given->sweeps - 1, error);
    }
    return within("active causes", given->most_active, 1,
                  ev_min_size(given->candidates, EV_CODING_MAX_ACTIVE), error) &&
           within("subsets of the candidates",
                  ev_coding_subsets(given->candidates, given->most_active), 1,
                  EV_CODING_MAX_SUBSETS, error);
}

static bool check_parameters(const ev_coding_parameters *given, ev_error *error) {
    if (given->superposition != EV_CODING_LINEAR) {
        return EV_FAIL(error, EV_ERR_INVALID, "these kernels are for the linear superposition");
    }
    if (!(given->variance >= 1e-30 && given->variance <= 1e30)) {
        return EV_FAIL(error, EV_ERR_INVALID,
                       "the noise's variance is %g, and must be from 1e-30 to 1e30",
                       given->variance);
    }
    if (!(given->temperature >= 1 && given->temperature <= 1e6)) {
        return EV_FAIL(error, EV_ERR_INVALID, "the temperature is %g, and must be from 1 to 1e6",
                       given->temperature);
    }
    return within("dimensions", given->dimensions, 1, INT_MAX, error) &&
           within("causes", given->causes, 1, EV_CODING_MAX_CAUSES, error) &&
           check_inference(given, error);
}

static void list_subsets(ev_coding_plan *plan, uint32_t parent, unsigned size, unsigned from) {
    for (unsigned last = from; size <= plan->most_active && last < plan->candidates; last++) {
        plan->subsets[plan->subset_count++] = parent | 1U << last;
        plan->factor_count += plan->prior == EV_CODING_SPIKE_AND_SLAB ? size + 1 : 0;
        list_subsets(plan, parent | 1U << last, size + 1, last + 1);
    }
}

/* Several partial sums, since one would wait for each addition. */
static double squared_length(const float *values, size_t count) {
    enum { PARTS = 8 };
    double parts[PARTS] = {0};
    size_t at = 0;
    for (; at + PARTS <= count; at += PARTS) {
        for (size_t part = 0; part < PARTS; part++) {
            parts[part] += (double)values[at + part] * values[at + part];
        }
    }
    double sum = 0;
    for (; at < count; at++) {
        sum += (double)values[at] * values[at];
    }
    for (size_t part = 0; part < PARTS; part++) {
        sum += parts[part];
    }
    return sum;
}

static bool add_cause(const ev_coding_parameters *given, size_t cause, ev_coding_plan *plan,
                      ev_error *error) {
    float *cells = plan->dictionary + cause * given->dimensions;
    for (size_t at = 0; at < given->dimensions; at++) {
        cells[at] = (float)given->dictionary[cause * given->dimensions + at];
    }
    double gram = squared_length(cells, given->dimensions);
    if (!isfinite((float)gram)) {
        return EV_FAIL(error, EV_ERR_INVALID, "cause %zu of the dictionary is not finite", cause);
    }
    double odds = 0;
    if (is_binary(given->prior)) {
        double activation = given->activation[cause];
        if (!(activation > 0 && activation < 1)) {
            return EV_FAIL(error, EV_ERR_INVALID,
                           "the activation of cause %zu is %g, and must be between 0 and 1", cause,
                           activation);
        }
        double inactive = log1p(-activation);
        odds = log(activation) - inactive;
        plan->empty_prior += inactive;
    }
    plan->cause[cause] = (ev_coding_cause){
        .gram = (float)gram,
        .inverse_length = gram > 1e-30 ? (float)(1 / sqrt(gram)) : 0,
        .slab_variance = (float)(1 / (gram + given->variance)),
        .slab_shift = (float)(-log1p(gram / given->variance) / 2),
        .odds = (float)odds,
    };
    return true;
}

bool ev_coding_plan_make(const ev_coding_parameters *parameters, ev_coding_plan *plan,
                         ev_error *error) {
    ev_coding_inference inference = parameters->inference;
    *plan = (ev_coding_plan){
        .prior = parameters->prior,
        .inference = inference,
        .dimensions = (unsigned)parameters->dimensions,
        .causes = (unsigned)parameters->causes,
        .candidates = inference == EV_CODING_EVOLUTION ? 0 : (unsigned)parameters->candidates,
        .most_active = inference == EV_CODING_TRUNCATION ? (unsigned)parameters->most_active : 0,
        .sweeps = (unsigned)parameters->sweeps,
        .burn_in = (unsigned)parameters->burn_in,
        .kept = inference == EV_CODING_EVOLUTION ? (unsigned)parameters->kept : 0,
        .generations = (unsigned)parameters->generations,
        .variance = (float)parameters->variance,
        .precision = (float)(1 / parameters->variance),
        .temperature = (float)parameters->temperature,
        .seed = ev_derive_seed(parameters->seed, parameters->iteration),
        .noise = parameters->variance,
        .sums = ev_coding_sums_of(parameters),
    };
    if (!check_parameters(parameters, error)) {
        return false;
    }
    plan->row_work = ev_coding_row_work(parameters);
    plan->dictionary = EV_NEW(float, parameters->causes * parameters->dimensions, error);
    plan->cause = EV_NEW(ev_coding_cause, plan->causes, error);
    plan->subsets = EV_NEW(uint32_t, ev_coding_subsets(plan->candidates, plan->most_active), error);
    if (!plan->dictionary || !plan->cause || !plan->subsets) {
        return false;
    }
    list_subsets(plan, 0, 1, 0);
    for (size_t cause = 0; cause < plan->causes; cause++) {
        if (!add_cause(parameters, cause, plan, error)) {
            return false;
        }
    }
    return true;
}

void ev_coding_plan_free(ev_coding_plan *plan) {
    free(plan->dictionary);
    free(plan->gram);
    free(plan->cause);
    free(plan->subsets);
}

static bool measure_with_gaps(const float *cells, size_t row, ev_coding_lengths *lengths,
                              ev_error *error) {
    if (!lengths->observed) {
        lengths->observed = EV_NEW(uint32_t, lengths->rows, error);
        if (!lengths->observed) {
            return false;
        }
        for (size_t other = 0; other < lengths->rows; other++) {
            lengths->observed[other] = (uint32_t)lengths->dimensions;
        }
    }
    lengths->squares[row] = 0;
    for (size_t at = 0; at < lengths->dimensions; at++) {
        lengths->observed[row] -= isnan(cells[at]) ? 1 : 0;
        lengths->squares[row] += isnan(cells[at]) ? 0 : (double)cells[at] * cells[at];
    }
    return true;
}

bool ev_coding_lengths_make(const ev_coding_matrix *matrix, ev_coding_lengths *lengths,
                            ev_error *error) {
    *lengths = (ev_coding_lengths){matrix->dimensions, matrix->rows,
                                   EV_NEW(double, matrix->rows, error), NULL};
    for (size_t row = 0; lengths->squares && row < matrix->rows; row++) {
        const float *cells = matrix->values + row * matrix->dimensions;
        lengths->squares[row] = squared_length(cells, matrix->dimensions);
        if (isnan(lengths->squares[row]) && !measure_with_gaps(cells, row, lengths, error)) {
            return false;
        }
    }
    return lengths->squares != NULL;
}

void ev_coding_lengths_free(ev_coding_lengths *lengths) {
    free(lengths->squares);
    free(lengths->observed);
}

static bool are_candidates(const ev_coding_plan *plan, const uint16_t *chosen) {
    bool valid = chosen[plan->candidates - 1] < plan->causes;
    for (unsigned at = 1; at < plan->candidates; at++) {
        valid = valid && chosen[at - 1] < chosen[at];
    }
    return valid;
}

bool ev_coding_check_pass(const ev_coding_plan *plan, const ev_coding_lengths *lengths,
                          const ev_coding_pass *pass, bool choosing, ev_error *error) {
    ev_coding_range range = pass->range;
    bool evolving = plan->inference == EV_CODING_EVOLUTION;
    if (lengths->dimensions != plan->dimensions) {
        return EV_FAIL(error, EV_ERR_INTERNAL, "the rows have %zu dimensions, and the model %u",
                       lengths->dimensions, plan->dimensions);
    }
    if (lengths->observed && pass->sums) {
        return EV_FAIL(error, EV_ERR_INTERNAL, "rows with missing cells cannot be summed");
    }
    if (evolving && (choosing || !pass->states)) {
        return EV_FAIL(error, EV_ERR_INTERNAL, "evolution needs states, and has no candidates");
    }
    bool given = pass->candidates && !evolving;
    for (size_t index = range.list || given || !range.count ? 0 : range.count - 1;
         index < range.count; index++) {
        size_t row = ev_coding_row_at(range, index);
        if (row >= lengths->rows) {
            return EV_FAIL(error, EV_ERR_INTERNAL, "row %zu is not in the matrix", row);
        }
        if (given && !are_candidates(plan, pass->candidates + row * plan->candidates)) {
            return EV_FAIL(error, EV_ERR_INTERNAL,
                           "the candidates of row %zu are not ascending causes", row);
        }
    }
    return true;
}

void ev_coding_begin_rows(const ev_coding_plan *plan, const ev_coding_lengths *lengths,
                          const ev_coding_pass *pass, ev_coding_range range, double *sums) {
    double per_cell = -log(2 * M_PI * plan->noise) / 2;
    double per_square = -0.5 / plan->noise;
    double total_weight = 0;
    double total_squares = 0;
    for (size_t index = 0; index < range.count; index++) {
        size_t row = ev_coding_row_at(range, index);
        double squares = lengths->squares[row];
        double weight = pass->weights ? pass->weights[row] : 1;
        total_weight += weight;
        total_squares += weight * squares;
        if (pass->evidence) {
            double cells = lengths->observed ? lengths->observed[row] : plan->dimensions;
            pass->evidence[row] = plan->empty_prior + cells * per_cell + squares * per_square;
        }
    }
    if (sums) {
        sums[plan->sums.weight] += total_weight;
        sums[plan->sums.squares] += total_squares;
    }
}

void ev_coding_pack(ev_coding_range range, size_t bytes, const void *by_row, void *packed) {
    size_t run = range.list ? 1 : range.count;
    for (size_t index = 0; index < range.count; index += run) {
        ev_parallel_copy((char *)packed + index * bytes,
                         (const char *)by_row + ev_coding_row_at(range, index) * bytes,
                         run * bytes);
    }
}

void ev_coding_unpack(ev_coding_range range, size_t bytes, const void *packed, void *by_row) {
    size_t run = range.list ? 1 : range.count;
    for (size_t index = 0; index < range.count; index += run) {
        ev_parallel_copy((char *)by_row + ev_coding_row_at(range, index) * bytes,
                         (const char *)packed + index * bytes, run * bytes);
    }
}
