/* The members' votes on the sample are a cache, rebuilt on resuming; only the regression is saved.
 */
#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "learn/gp/coded/model.h"
#include "learn/gp/coded/tasks.h"
#include "learn/gp/fills.h"
#include "learn/gp/importance.h"
#include "learn/params.h"

#include <stdlib.h>

/* Enough for a usable model when time is up. */
enum { HURRIED_ITERATIONS = 10 };

typedef struct decoding {
    const ev_coded_problem *problem;
    ev_coded_model *model;
    float *votes;
    ev_dense_rows rows;
    ev_logistic *regression; /* NULL for Hamming decoding */
    size_t hurried;
} decoding;

static bool cast_votes(void *context, size_t member, ev_error *error) {
    decoding *d = context;
    size_t rows = d->rows.rows;
    double *votes = EV_NEW(double, rows, error);
    bool ok = votes && ev_coded_model_votes(d->model, member, d->problem->sample->inputs, 0, rows,
                                            votes, error);
    for (size_t row = 0; ok && row < rows; row++) {
        d->votes[member * rows + row] = (float)votes[row];
    }
    free(votes);
    return ok;
}

static double mean_deviation(const double *values, size_t count) {
    double mean = 0;
    double deviation = 0;
    for (size_t i = 0; i < count; i++) {
        mean += values[i] / (double)count;
    }
    for (size_t i = 0; i < count; i++) {
        deviation += fabs(values[i] - mean) / (double)count;
    }
    return deviation;
}

/* A member is as strong as its vote varies, times how differently the classes weigh it. */
static json_t *find_importances(const decoding *d, ev_error *error) {
    const ev_coded_model *model = d->model;
    ev_formula_inputs probes = ev_coded_inputs(d->problem, d->problem->probes);
    size_t rows = probes.table->rows;
    size_t classes = model->code.classes;
    ev_weighted_formula *formulas = EV_NEW(ev_weighted_formula, model->code.members, error);
    double *votes = EV_NEW(double, rows, error);
    bool ok = formulas && votes;
    for (size_t member = 0; ok && member < model->code.members; member++) {
        ok = ev_coded_model_votes(model, member, probes.table, 0, rows, votes, error);
        formulas[member] =
            (ev_weighted_formula){&model->formulas[member],
                                  mean_deviation(votes, rows) *
                                      mean_deviation(model->weights + member * classes, classes)};
    }
    json_t *importances =
        ok ? ev_column_importances(formulas, model->code.members, model->signature, probes, error)
           : NULL;
    free(formulas);
    free(votes);
    return importances;
}

static bool weigh_by_code(decoding *d, ev_error *error) {
    const ev_code *code = &d->model->code;
    double temperature = 0;
    if (!ev_hamming_temperature(code, &d->rows, &temperature, error)) {
        return false;
    }
    for (size_t i = 0; i < code->members * code->classes; i++) {
        d->model->weights[i] = temperature * code->sides[i];
    }
    return true;
}

static bool advance(void *state, ev_step *step, double seconds, json_t **result, ev_error *error) {
    (void)seconds;
    decoding *d = state;
    ev_coded_model *model = d->model;
    if (d->regression) {
        if (!ev_logistic_iterate(d->regression, &step->fraction, error)) {
            return false;
        }
        d->hurried += step->hurry;
        if (step->fraction < 1 && d->hurried < HURRIED_ITERATIONS) {
            return true;
        }
        ev_logistic_read(d->regression, model->intercepts, model->weights);
    } else if (!weigh_by_code(d, error)) {
        return false;
    }
    json_t *importances = find_importances(d, error);
    bool ok = importances && ev_json_set(model->summary, "importances", importances, error) &&
              ev_coded_model_write_decoder(model, d->regression ? "refit" : "hamming", error);
    *result = ok ? json_incref(model->summary) : NULL;
    return ok;
}

static void save(const void *state, ev_buffer *out) {
    const decoding *d = state;
    if (d->regression) {
        ev_logistic_save(d->regression, out);
    }
}

static void close_decoding(void *state) {
    decoding *d = state;
    ev_logistic_close(d->regression);
    ev_coded_model_free(d->model);
    free(d->votes);
    free(d);
}

const ev_coded_task_kind ev_decoder_task = {advance, save, close_decoding};

static ev_coded_model *undecoded_model(const ev_coded_problem *problem, json_t *subproblems,
                                       ev_error *error) {
    const ev_signature *signature = problem->training->signature;
    json_t *summary = json_pack("{so so}", "subproblems", subproblems, "fills",
                                ev_fills_to_json(problem->features.fills, signature));
    bool ok = ev_json_checked(summary, error) != NULL;
    ev_coded_model *model = ok ? ev_coded_model_read(signature, summary, false, error) : NULL;
    json_decref(summary);
    return model;
}

/* More members share the work of each class, and overfit together, so the penalty grows with them.
 */
static bool prepare(decoding *d, ev_bytes saved, ev_error *error) {
    const ev_coded_settings *settings = &d->problem->settings;
    const ev_examples *sample = d->problem->sample;
    const ev_code *code = &d->model->code;
    d->model->hardness = settings->hamming ? ev_hamming_hardness(code) : 0;
    d->votes = ev_allocate(sample->inputs->rows, code->members * sizeof(float), error);
    d->rows = (ev_dense_rows){sample->inputs->rows, code->members,  code->classes, d->votes,
                              sample->labels,       sample->weights};
    if (!d->votes || !ev_parallel_for(code->members, cast_votes, d, error)) {
        return false;
    }
    double ridge = settings->ridge * (double)code->members / (double)code->classes;
    d->regression = settings->hamming ? NULL : ev_logistic_open(&d->rows, ridge, saved, error);
    return settings->hamming || d->regression;
}

void *ev_decoder_task_open(const ev_coded_problem *problem, json_t *subproblems, ev_bytes saved,
                           ev_error *error) {
    ev_coded_model *model = undecoded_model(problem, subproblems, error);
    decoding *d = model ? EV_NEW(decoding, 1, error) : NULL;
    if (!d) {
        ev_coded_model_free(model);
        return NULL;
    }
    *d = (decoding){.problem = problem, .model = model};
    if (!prepare(d, saved, error)) {
        close_decoding(d);
        return NULL;
    }
    return d;
}
