/* Threads share out the terms, not the rows: each term's parameters then have one writer, and the
 * only sum across threads is of partial scores, over groups that the terms alone fix.
 */
#include "learn/gp/boosted/tuner.h"

#include "evolvd/parallel.h"
#include "learn/gp/boosted/prune.h"
#include "learn/gp/boosted/term.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_GROUPS = 16, GROUP_WORK = 200, CONSTANTS = 2 * EV_TERM_MAX_NODES };

/* The number of steps grows with the square root of the number of batches. */
static const double fewest_steps = 150;
static const double steps_per_root_batch = 60;
static const double most_steps = 2000;

/* Many terms that move together overshoot, so the rate falls as a sum grows past `crowd`. */
static const double learning_rate = 0.02;
static const double crowd = 100;
static const float momentum = 0.9F;
static const float variance_memory = 0.99F;

/* The penalty on the scales inside terms, as a share of `l2`. */
static const double inner_penalty = 1;

/* At this share of the steps, idle operators are cut, and small weights become zero for good. The
 * remaining steps repair the harm. */
static const double sparse_from = 0.7;
static const double idle_operator = 0.02;
static const double small_weight = 0.03;

/* The figures above are for log-odds. In a regression, this share of the residuals' deviation
 * matters as much as one. */
static const double regression_unit = 0.25;

typedef struct moments {
    float mean;
    float square;
} moments;

struct ev_tuner {
    ev_tuning_problem problem;
    const ev_tune_kernels *kernels;
    ev_batches batches;
    double unit;
    double penalty_share; /* of each row, with a regression's loss as a normal log-likelihood */
    size_t steps;
    size_t sparse_step;

    ev_sum sum;
    size_t step;
    moments *moments; /* for each term, its constants and then its weights; last, the intercepts */

    size_t groups;
    size_t group_starts[MOST_GROUPS + 1];
    float *partial_scores; /* a batch of scores for each group */
    float *by_weight;      /* the same room, which keeps the groups off each other's cache lines */
    float *slopes;

    /* One parallel pass learns from one batch and scores the next. */
    bool learns, scores;
    ev_step_batch learning, scoring;
    float rate;
};

static moments *moments_of(const ev_tuner *tuner, size_t term) {
    return tuner->moments + term * (CONSTANTS + tuner->sum.outputs);
}

static size_t moment_count(const ev_tuner *tuner) {
    return tuner->sum.count * (CONSTANTS + tuner->sum.outputs) + tuner->sum.outputs;
}

static size_t batch_size(const ev_tuner *tuner) {
    return tuner->sum.outputs * EV_BATCH_ROWS;
}

static bool restore(ev_tuner *tuner, ev_bytes saved, ev_error *error) {
    const ev_tuning_problem *problem = &tuner->problem;
    bool resuming = saved.size > 0;
    if (resuming ? !ev_sum_load(&saved, problem->start->outputs,
                                problem->rows->search->matrix.features, &tuner->sum, error)
                 : !ev_sum_copy(problem->start, &tuner->sum, error)) {
        return false;
    }
    if (tuner->sum.count != problem->start->count) {
        return EV_FAIL(error, EV_ERR_DAMAGED, "a saved tuning is of another model");
    }
    tuner->moments = EV_NEW(moments, moment_count(tuner), error);
    return tuner->moments &&
           (!resuming ||
            (EV_BYTES_TAKE(&saved, tuner->step, error) &&
             ev_bytes_take(&saved, tuner->moments, moment_count(tuner) * sizeof(moments), error)));
}

/* In nodes: four weights take about as long as one. */
static size_t work_of(const ev_sum *sum, size_t term) {
    return sum->terms[term].length + 1 + sum->outputs / 4;
}

/* By the terms as they were at the start, so that a resumed tuning has the same groups. */
static void divide_terms(ev_tuner *tuner) {
    const ev_sum *sum = tuner->problem.start;
    size_t total = 0;
    for (size_t term = 0; term < sum->count; term++) {
        total += work_of(sum, term);
    }
    tuner->groups = ev_min_size(MOST_GROUPS, 1 + total / GROUP_WORK);
    size_t term = 0;
    size_t done = 0;
    for (size_t group = 1; group <= tuner->groups; group++) {
        while (done < total * group / tuner->groups) {
            done += work_of(sum, term++);
        }
        tuner->group_starts[group] = term;
    }
}

static bool make_room(ev_tuner *tuner, ev_error *error) {
    divide_terms(tuner);
    tuner->partial_scores = EV_NEW(float, tuner->groups *batch_size(tuner), error);
    tuner->by_weight = EV_NEW(float, tuner->groups *batch_size(tuner), error);
    tuner->slopes = EV_NEW(float, batch_size(tuner), error);
    return tuner->partial_scores && tuner->by_weight && tuner->slopes;
}

ev_tuner *ev_tuner_open(ev_tuning_problem problem, ev_bytes saved, ev_error *error) {
    ev_tuner *tuner = EV_NEW(ev_tuner, 1, error);
    if (!tuner) {
        return NULL;
    }
    tuner->problem = problem;
    tuner->kernels = ev_tune_kernels_for_host();
    bool classes = problem.objective->class_count > 0;
    double variance = classes ? 1 : fmax(1e-6, fmin(1, problem.residual_variance));
    tuner->unit = classes ? 1 : regression_unit * sqrt(variance);
    tuner->penalty_share = variance / (double)problem.rows->examples;
    double steps = fewest_steps + steps_per_root_batch * sqrt((double)problem.rows->batches);
    tuner->steps = (size_t)(problem.effort * fmin(steps, most_steps));
    tuner->sparse_step = (size_t)(sparse_from * (double)tuner->steps);
    if (!restore(tuner, saved, error) || !make_room(tuner, error) ||
        !ev_batches_open(&tuner->batches, problem.rows, problem.objective->class_count,
                         problem.noise, problem.seed, error)) {
        ev_tuner_close(tuner);
        return NULL;
    }
    return tuner;
}

void ev_tuner_save(const ev_tuner *tuner, ev_buffer *out) {
    ev_sum_save(&tuner->sum, out);
    if (tuner->step < tuner->steps) {
        EV_BUFFER_PUT(out, tuner->step);
        ev_buffer_append(out, tuner->moments, moment_count(tuner) * sizeof(moments));
    }
}

void ev_tuner_close(ev_tuner *tuner) {
    if (!tuner) {
        return;
    }
    ev_batches_close(&tuner->batches);
    ev_sum_free(&tuner->sum);
    free(tuner->moments);
    free(tuner->partial_scores);
    free(tuner->by_weight);
    free(tuner->slopes);
    free(tuner);
}

/* Takes in a slope, and gives what the mean slope is to be multiplied by to make a step. The tiny
 * additions keep idle moments from decaying into slow subnormal numbers. */
static inline float adapt(moments *state, float slope, float rate) {
    state->mean = momentum * state->mean + (1 - momentum) * slope + 1e-20F;
    state->square =
        variance_memory * state->square + (1 - variance_memory) * slope * slope + 1e-20F;
    return rate / (sqrtf(state->square) + 1e-7F);
}

static inline void descend_along(float *parameter, moments *state, float slope, float rate) {
    float stride = adapt(state, slope, rate);
    *parameter -= stride * state->mean;
}

static void update_weights(const ev_tuner *tuner, float *restrict weights, const float *slopes,
                           moments *restrict states) {
    float l1 = (float)(tuner->problem.settings->l1 * tuner->penalty_share);
    float l2 = (float)(tuner->problem.settings->l2 * tuner->penalty_share);
    float least = tuner->step >= tuner->sparse_step ? (float)(small_weight * tuner->unit) : 0;
    float rate = tuner->rate * (float)tuner->unit;
    for (size_t output = 0; output < tuner->sum.outputs; output++) {
        float weight = weights[output];
        float stride = adapt(&states[output], slopes[output] + l2 * weight, rate);
        float moved = weight - stride * states[output].mean;
        float size = fabsf(moved) - stride * l1;
        bool is_zero = (size <= 0) | (fabsf(weight) < least);
        weights[output] = is_zero ? 0 : copysignf(size, moved);
    }
}

static void update_constants(const ev_tuner *tuner, ev_term *term, const float *slopes,
                             moments *states) {
    float decay = (float)(inner_penalty * tuner->problem.settings->l2 * tuner->penalty_share);
    size_t root = term->length - 1;
    for (size_t i = 0; i < root; i++) {
        ev_term_node *node = &term->nodes[i];
        /* Steps in proportion to the scale move a sharp threshold as fast as a soft one. */
        float reach = fabsf(node->scale) < 4 ? fabsf(node->scale) : 4;
        float rate = tuner->rate * (reach > 0.5F ? reach : 0.5F);
        descend_along(&node->scale, &states[2 * i], slopes[2 * i] + decay * node->scale, rate);
        descend_along(&node->offset, &states[2 * i + 1], slopes[2 * i + 1], rate);
    }
    /* The root's scale and offset only repeat the weights and the intercepts, except that the
     * offset decides what dropping the term does. */
    if (tuner->problem.noise.dropout > 0) {
        descend_along(&term->nodes[root].offset, &states[2 * root + 1], slopes[2 * root + 1],
                      tuner->rate);
    }
}

static bool all_moderate(const float *values, size_t count) {
    int moderate = 1;
    for (size_t i = 0; i < count; i++) {
        moderate &= fabsf(values[i]) < 1e15F;
    }
    return moderate;
}

static void learn_term(ev_tuner *tuner, size_t index, float *by_weight) {
    ev_term *term = &tuner->sum.terms[index];
    float *weights = ev_sum_weights(&tuner->sum, index);
    float by_constant[CONSTANTS];
    ev_batch batch = ev_batches_for_term(&tuner->batches, &tuner->learning, index);
    tuner->kernels->differentiate(term, weights, tuner->sum.outputs, &batch, tuner->slopes,
                                  by_weight, by_constant);
    if (all_moderate(by_weight, tuner->sum.outputs) &&
        all_moderate(by_constant, (size_t)2 * term->length)) {
        update_constants(tuner, term, by_constant, moments_of(tuner, index));
        update_weights(tuner, weights, by_weight, moments_of(tuner, index) + CONSTANTS);
    }
}

static bool pass_group(void *context, size_t group, ev_error *error) {
    (void)error;
    ev_tuner *tuner = context;
    const ev_sum *sum = &tuner->sum;
    float *scores = tuner->partial_scores + group * batch_size(tuner);
    memset(scores, 0, batch_size(tuner) * sizeof *scores);
    for (size_t term = tuner->group_starts[group]; term < tuner->group_starts[group + 1]; term++) {
        if (tuner->learns) {
            learn_term(tuner, term, tuner->by_weight + group * batch_size(tuner));
        }
        if (tuner->scores) {
            ev_batch batch = ev_batches_for_term(&tuner->batches, &tuner->scoring, term);
            tuner->kernels->add_scores(&sum->terms[term], ev_sum_weights(sum, term), sum->outputs,
                                       &batch, scores);
        }
    }
    return true;
}

/* Turns the groups' partial scores into the mean loss's slope by each score. */
static void find_slopes(ev_tuner *tuner) {
    const ev_boost_rows *rows = tuner->problem.rows;
    size_t outputs = tuner->sum.outputs;
    tuner->kernels->total(tuner->sum.intercepts, outputs, tuner->partial_scores, tuner->groups,
                          tuner->slopes);
    ev_objective_respond(tuner->problem.objective, tuner->slopes);
    float answers[EV_BATCH_ROWS];
    float shares[EV_BATCH_ROWS];
    float share = (float)((double)rows->batches / (double)rows->examples);
    for (size_t block = 0; block < EV_BATCH_BLOCKS; block++) {
        size_t first = tuner->learning.first_rows[block];
        for (size_t row = 0; row < EV_BLOCK_ROWS; row++) {
            answers[block * EV_BLOCK_ROWS + row] = rows->answers[first + row];
            shares[block * EV_BLOCK_ROWS + row] = share * rows->weights[first + row];
        }
    }
    tuner->kernels->misses(answers, shares, outputs, tuner->slopes, tuner->by_weight);
    for (size_t output = 0; output < outputs; output++) {
        descend_along(&tuner->sum.intercepts[output], moments_of(tuner, tuner->sum.count) + output,
                      tuner->by_weight[output], tuner->rate * (float)tuner->unit);
    }
}

/* A short warm-up, then a straight fall to zero, with Adam's correction for its empty start. */
static float rate_of_step(const ev_tuner *tuner) {
    double taken = (double)tuner->step + 1;
    double schedule = fmin(taken / 20, 1) * (1 - (double)tuner->step / (double)tuner->steps);
    double correction = sqrt(1 - pow(variance_memory, taken)) / (1 - pow(momentum, taken));
    return (float)(learning_rate * schedule * correction /
                   sqrt(1 + (double)tuner->sum.count / crowd));
}

static bool pass(ev_tuner *tuner, bool learns, bool scores, ev_error *error) {
    tuner->learns = learns;
    tuner->scores = scores;
    if (learns) {
        tuner->learning = tuner->scoring;
        tuner->rate = rate_of_step(tuner);
        find_slopes(tuner);
    }
    tuner->scoring = ev_batches_for_step(&tuner->batches, tuner->step + learns);
    bool ok = ev_parallel_for(tuner->groups, pass_group, tuner, error);
    tuner->step += learns;
    return ok;
}

/* Takes steps until `end` or the deadline. */
static bool descend(ev_tuner *tuner, size_t end, double deadline, ev_error *error) {
    bool going = true;
    bool ok = pass(tuner, false, true, error);
    while (ok && going) {
        going = tuner->step + 1 < end && ev_clock_seconds() < deadline;
        ok = pass(tuner, true, going, error);
    }
    return ok;
}

static bool prune_term(void *context, size_t index, ev_error *error) {
    (void)error;
    ev_tuner *tuner = context;
    const float *weights = ev_sum_weights(&tuner->sum, index);
    float weight = 0;
    for (size_t output = 0; output < tuner->sum.outputs; output++) {
        weight = fmaxf(weight, fabsf(weights[output]));
    }
    if (weight > 0 && ev_prune_term(&tuner->sum.terms[index], tuner->problem.rows,
                                    idle_operator * tuner->unit / weight)) {
        memset(moments_of(tuner, index), 0, CONSTANTS * sizeof(moments));
    }
    return true;
}

bool ev_tuner_step(ev_tuner *tuner, ev_step *step, ev_error *error) {
    size_t end = tuner->step < tuner->sparse_step ? tuner->sparse_step : tuner->steps;
    if (!step->hurry && (!descend(tuner, end, ev_clock_seconds() + step->seconds, error) ||
                         (tuner->step == tuner->sparse_step &&
                          !ev_parallel_for(tuner->sum.count, prune_term, tuner, error)))) {
        return false;
    }
    step->done = step->hurry || tuner->step >= tuner->steps;
    if (step->done) {
        tuner->step = tuner->steps;
        ev_sum_tidy(&tuner->sum);
    }
    step->fraction = (double)tuner->step / (double)tuner->steps;
    return true;
}
