#include "learn/sparse_coding/expansion.h"

#include "evolvd/dense.h"
#include "evolvd/random.h"
#include "learn/shards.h"
#include "learn/sparse_coding/reconstruct.h"

#include <stdlib.h>
#include <string.h>

enum { SAMPLE_ROWS = 4096, BLOCK_ROWS = 16, MOST_BURN_IN = 100 };

static const double huge_square = 10;   /* of a row's mean code */
static const double longest_turn = 0.5; /* of one cause, in the others */

typedef struct expansion {
    const ev_coding_problem *problem;
    const float *values;
    ev_coding_parameters parameters;
    size_t rows;
} expansion;

/* The prior's score -d ln p / dx is about x times this, which also stands for its slope. */
static double stiffness(ev_coding_prior prior, double code) {
    return prior == EV_CODING_CAUCHY ? 2 / (1 + code * code) : 1 / sqrt(0.25 + code * code);
}

static double score(ev_coding_prior prior, double code) {
    return prior == EV_CODING_CAUCHY ? code * stiffness(prior, code) : copysign(1, code);
}

/* Two matrices [moved * causes + other], and two lists by cause. */
typedef struct moments {
    double *slopes;     /* score(other) * moved */
    double *softenings; /* (stiffness(0) - stiffness(other)) * moved^2 */
    double *squares, *weights;
} moments;

static moments moments_in(double *sums, size_t causes) {
    double *lists = sums + 2 * causes * causes;
    return (moments){sums, sums + causes * causes, lists, lists + causes};
}

static void add_row(const ev_coding_parameters *model, const float *codes, double weight,
                    moments sums) {
    size_t chosen[EV_CODING_MAX_CANDIDATES];
    size_t count = 0;
    double squares = 0;
    for (size_t cause = 0; cause < model->causes && count < EV_COUNT_OF(chosen); cause++) {
        if (codes[cause] != 0) {
            chosen[count++] = cause;
            squares += (double)codes[cause] * codes[cause];
        }
    }
    /* A few huge rows would hold the causes where they are. The scales still count all in full. */
    double tamed = weight / (1 + squares / (huge_square * (double)model->candidates));
    for (size_t i = 0; i < count; i++) {
        double code = codes[chosen[i]];
        double slope = score(model->prior, code);
        double softening = tamed * (stiffness(model->prior, 0) - stiffness(model->prior, code));
        sums.squares[chosen[i]] += tamed * code * code;
        sums.weights[chosen[i]] += weight;
        for (size_t j = 0; j < count; j++) {
            size_t place = chosen[j] * model->causes + chosen[i];
            double moved = codes[chosen[j]];
            sums.slopes[place] += (i == j ? weight : tamed) * slope * moved;
            sums.softenings[place] += softening * moved * moved;
        }
    }
}

static bool sample_codes(void *context, const ev_shard *shard, void *sums, ev_error *error) {
    const expansion *work = context;
    const ev_coding_parameters *model = &work->parameters;
    size_t dimensions = model->dimensions;
    uint64_t *rows = EV_NEW(uint64_t, shard->count, error);
    float *cells = ev_allocate(shard->count, dimensions * sizeof(float), error);
    float *codes = ev_allocate(shard->count, model->causes * sizeof(float), error);
    bool ok = rows && cells && codes;
    for (size_t i = 0; ok && i < shard->count; i++) {
        ev_random random = ev_random_stream(model->seed + model->iteration, shard->first + i);
        rows[i] = ev_random_spread_out(&random, shard->first + i, work->rows, work->problem->rows);
        memcpy(cells + i * dimensions, work->values + rows[i] * dimensions,
               dimensions * sizeof *cells);
    }
    ev_coding_matrix matrix = {dimensions, shard->count, cells, rows};
    ok = ok &&
         ev_coding_infer(shard->stream, model, &matrix, (ev_coding_pass){.codes = codes}, error);
    for (size_t i = 0; ok && i < shard->count; i++) {
        add_row(model, codes + i * model->causes, work->problem->weights[rows[i]],
                moments_in(sums, model->causes));
    }
    free(codes);
    free(cells);
    free(rows);
    return ok;
}

/* A damped Newton step for each pair alone. It replaces the cause's slopes. */
static void find_mixture(const ev_coding_parameters *model, moments sums, size_t cause,
                         double pace) {
    const double few_rows = 10;
    double *mixture = sums.slopes + cause * model->causes;
    double scale = (mixture[cause] + few_rows) / (sums.weights[cause] + few_rows);
    double stiffest = stiffness(model->prior, 0) * sums.squares[cause];
    double length = 0;
    for (size_t other = 0; other < model->causes; other++) {
        double curvature = fmax(stiffest - sums.softenings[cause * model->causes + other], 0);
        mixture[other] *= other == cause ? 0 : pace / (curvature + few_rows);
        length += mixture[other] * mixture[other];
    }
    for (size_t other = 0; length > longest_turn * longest_turn && other < model->causes; other++) {
        mixture[other] *= longest_turn / sqrt(length);
    }
    mixture[cause] = pow(scale, pace);
}

bool ev_coding_expand(ev_coding_run *run, const ev_coding_problem *problem, const float *values,
                      const ev_step *step, ev_error *error) {
    double pace = fmin(2 * ev_coding_heat(&problem->settings, run->at.iteration), 0.7);
    if (pace == 0 || step->hurry || !ev_coding_is_heavy_tailed(problem->settings.model.prior)) {
        return true;
    }
    expansion work = {problem, values, ev_coding_run_parameters(run, problem),
                      ev_min_size(problem->rows, SAMPLE_ROWS)};
    work.parameters.burn_in = ev_min_size(work.parameters.burn_in, MOST_BURN_IN);
    work.parameters.sweeps = work.parameters.burn_in + 1; /* so that the mean is one sample */
    size_t causes = work.parameters.causes;
    size_t cells = causes * work.parameters.dimensions;
    size_t count = 2 * causes * (causes + 1);
    double *sums = EV_NEW(double, count, error);
    double *before = ev_duplicate(run->dictionary, cells, sizeof *before, error);
    ev_shards shards = {.rows = work.rows, .block_rows = BLOCK_ROWS};
    bool ok = sums && before &&
              ev_shards_sum(&shards, step, EV_SUM_DOUBLES, sums, count, sample_codes, &work, error);
    for (size_t cause = 0; ok && cause < causes; cause++) {
        find_mixture(&work.parameters, moments_in(sums, causes), cause, pace);
    }
    ev_product shape = {.rows = causes, .columns = work.parameters.dimensions, .depth = causes};
    ok = ok && ev_multiply_doubles(shape, sums, before, run->dictionary, error);
    free(before);
    free(sums);
    return ok;
}
