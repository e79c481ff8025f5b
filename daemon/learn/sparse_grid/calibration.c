#include "learn/sparse_grid/calibration.h"

#include "learn/classes.h"
#include "learn/sparse_grid/finish.h"
#include "learn/sparse_grid/predict.h"
#include "learn/votes.h"

#include <stdlib.h>

/* With fewer of any class, the code's own weights are kept and only a temperature is fitted. */
enum { FEWEST_ROWS_TO_REFIT = 10, MOST_ROWS = 1 << 16 };
enum { FEWEST_ROWS_TO_SOFTEN = 20, VALUES_AT_ONCE = 1 << 17 };

/* With many classes the regression takes seconds. Once time is up, it stops when it has had both
 * these iterations and this work, in rows times weights. */
enum { HURRIED_ITERATIONS = 20 };
static const double hurried_work = 2e9;

static const double ridge = 0.1;

/* The rows that calibrate, with their votes. */
typedef struct sample {
    const ev_table *table;
    size_t count, heard; /* the rows before `heard` have their votes */
    size_t *rows;
    int32_t *labels;
    double *weights;
    float *votes;
    size_t fewest_of_a_class;
} sample;

/* Thins only the common classes, and gives each row that stays the weight of those that go. */
static bool draw_sample(const ev_examples *examples, size_t classes, size_t inputs,
                        const double *class_weights, sample *drawn, ev_error *error) {
    size_t rows = examples->inputs->rows;
    size_t quota = rows > MOST_ROWS ? MOST_ROWS / classes : rows;
    size_t most = ev_min_size(rows, MOST_ROWS);
    *drawn = (sample){.table = examples->inputs,
                      .rows = EV_NEW(size_t, most, error),
                      .labels = EV_NEW(int32_t, most, error),
                      .weights = EV_NEW(double, most, error),
                      .votes = EV_NEW(float, (most * inputs), error)};
    if (!drawn->rows || !drawn->labels || !drawn->weights || !drawn->votes) {
        return false;
    }
    size_t totals[EV_MAX_CLASSES] = {0};
    size_t seen[EV_MAX_CLASSES] = {0};
    for (size_t row = 0; row < rows; row++) {
        if (examples->labels[row] >= 0) {
            totals[examples->labels[row]]++;
        }
    }
    for (size_t row = 0; row < rows; row++) {
        int32_t label = examples->labels[row];
        size_t step = label < 0 ? 0 : (totals[label] + quota - 1) / quota;
        if (step > 0 && seen[label]++ % step == 0) {
            drawn->rows[drawn->count] = row;
            drawn->labels[drawn->count] = label;
            drawn->weights[drawn->count++] =
                (double)step * ev_fitting_weight(examples, class_weights, row);
        }
    }
    drawn->fewest_of_a_class = rows;
    for (size_t label = 0; label < classes; label++) {
        drawn->fewest_of_a_class = ev_min_size(drawn->fewest_of_a_class, totals[label]);
    }
    return true;
}

static void free_sample(sample *drawn) {
    free(drawn->rows);
    free(drawn->labels);
    free(drawn->weights);
    free(drawn->votes);
}

typedef enum phase { HEAR_FITTED, WEIGH, HEAR_HELD_OUT, SOFTEN, DONE } phase;

struct ev_grid_calibration {
    ev_grid_model *model; /* its decoder is the one being fitted */
    sample fitted, held_out;
    ev_logistic *regression;
    size_t iterations;
    phase phase;
};

ev_grid_calibration *ev_grid_calibration_open(const ev_grid_search *search, ev_error *error) {
    const ev_grid_problem *problem = search->problem;
    const double *class_weights = problem->training->class_weights;
    size_t classes = problem->code.classes;
    ev_grid_calibration *work = EV_NEW(ev_grid_calibration, 1, error);
    ev_grid_decoder *blank = ev_grid_decoder_new(&problem->code, error);
    if (work && blank) {
        work->model = ev_grid_model_of(search, &search->best, blank, NULL, error);
    }
    ev_grid_decoder_free(blank);
    if (!work || !work->model ||
        !draw_sample(problem->fitted, classes, problem->members, class_weights, &work->fitted,
                     error) ||
        (problem->held_out && !draw_sample(problem->held_out, classes, classes, class_weights,
                                           &work->held_out, error))) {
        ev_grid_calibration_close(work);
        return NULL;
    }
    return work;
}

void ev_grid_calibration_close(ev_grid_calibration *work) {
    if (work) {
        if (work->regression) {
            ev_logistic_close(work->regression);
        }
        free_sample(&work->fitted);
        free_sample(&work->held_out);
        ev_grid_model_free(work->model);
        free(work);
    }
}

/* From one row's values[member * stride] to its votes[input * rows]. */
typedef void voter(const ev_grid_decoder *decoder, const double *values, size_t stride,
                   float *votes, size_t rows);

static void vote_by_member(const ev_grid_decoder *decoder, const double *values, size_t stride,
                           float *votes, size_t rows) {
    for (size_t member = 0; member < decoder->code.members; member++) {
        votes[member * rows] = (float)ev_vote(decoder->links[member], 0, values[member * stride]);
    }
}

static void vote_by_class(const ev_grid_decoder *decoder, const double *values, size_t stride,
                          float *votes, size_t rows) {
    double scores[EV_MAX_CLASSES] = {0};
    ev_grid_scores(decoder, values, stride, scores);
    for (size_t label = 0; label < decoder->code.classes; label++) {
        votes[label * rows] = (float)scores[label];
    }
}

static bool hear_some_rows(ev_grid_calibration *work, sample *drawn, voter *vote, ev_error *error) {
    const ev_grid_model *model = work->model;
    size_t dimensions = model->scaling->dimensions;
    size_t most =
        ev_max_size(VALUES_AT_ONCE / (dimensions + model->function_count), EV_GRID_BLOCK_ROWS);
    size_t rows = ev_min_size(most, drawn->count - drawn->heard);
    float *places = EV_NEW(float, (dimensions * rows), error);
    double *values = EV_NEW(double, (model->function_count * rows), error);
    bool ok = places && values;
    for (size_t i = 0; ok && i < rows; i++) {
        ev_scaling_apply(model->scaling, drawn->table, drawn->rows[drawn->heard + i], 1, places + i,
                         rows);
    }
    ok = ok && ev_grid_model_values_at(
                   model, &(ev_grid_matrix){dimensions, rows, places, rows, NULL}, values, error);
    for (size_t i = 0; ok && i < rows; i++) {
        vote(model->decoder, values + i, rows, drawn->votes + drawn->heard++, drawn->count);
    }
    work->phase += drawn->heard == drawn->count;
    free(places);
    free(values);
    return ok;
}

static ev_dense_rows votes_of(const sample *drawn, size_t inputs, size_t classes) {
    return (ev_dense_rows){drawn->count, inputs,        classes,
                           drawn->votes, drawn->labels, drawn->weights};
}

static bool temper_code(const ev_dense_rows *votes, ev_grid_decoder *decoder, ev_error *error) {
    double temperature = 0;
    bool ok = ev_hamming_temperature(&decoder->code, votes, &temperature, error);
    for (size_t i = 0; i < votes->inputs * votes->classes; i++) {
        decoder->weights[i] = temperature * decoder->code.sides[i];
    }
    return ok;
}

static bool weigh(ev_grid_calibration *work, bool hurry, ev_error *error) {
    ev_grid_decoder *decoder = work->model->decoder;
    ev_dense_rows votes = votes_of(&work->fitted, decoder->code.members, decoder->code.classes);
    bool ok = true;
    if (work->fitted.fewest_of_a_class < FEWEST_ROWS_TO_REFIT) {
        ok = temper_code(&votes, decoder, error);
    } else if (!work->regression) {
        work->regression = ev_logistic_open(&votes, ridge, (ev_bytes){0}, error);
        return work->regression != NULL;
    } else {
        double fraction = 0;
        ok = ev_logistic_iterate(work->regression, &fraction, error);
        double spent = (double)(++work->iterations * votes.rows * votes.inputs * votes.classes);
        bool enough = hurry && work->iterations >= HURRIED_ITERATIONS && spent >= hurried_work;
        if (!ok || (fraction < 1 && !enough)) {
            return ok;
        }
        ev_logistic_read(work->regression, decoder->intercepts, decoder->weights);
    }
    work->phase = work->held_out.count < FEWEST_ROWS_TO_SOFTEN ? DONE : HEAR_HELD_OUT;
    return ok;
}

/* The scores stand as the votes of a code in which each class has a member to itself. */
static bool soften(ev_grid_calibration *work, ev_error *error) {
    ev_grid_decoder *decoder = work->model->decoder;
    size_t classes = decoder->code.classes;
    ev_code own = {classes, classes, ev_allocate(classes, classes, error)};
    for (size_t label = 0; own.sides && label < classes; label++) {
        own.sides[label * classes + label] = 1;
    }
    ev_dense_rows votes = votes_of(&work->held_out, classes, classes);
    double factor = 1;
    bool ok = own.sides && ev_hamming_temperature(&own, &votes, &factor, error);
    for (size_t i = 0; ok && factor < 1 && i < decoder->code.members * classes; i++) {
        decoder->weights[i] *= factor;
    }
    for (size_t label = 0; ok && factor < 1 && label < classes; label++) {
        decoder->intercepts[label] *= factor;
    }
    ev_code_free(&own);
    work->phase = DONE;
    return ok;
}

bool ev_grid_calibration_advance(ev_grid_calibration *work, bool hurry, ev_error *error) {
    switch (work->phase) {
    case HEAR_FITTED:
        return hear_some_rows(work, &work->fitted, vote_by_member, error);
    case WEIGH:
        return weigh(work, hurry, error);
    case HEAR_HELD_OUT:
        return hear_some_rows(work, &work->held_out, vote_by_class, error);
    case SOFTEN:
        return soften(work, error);
    default:
        return true;
    }
}

const ev_grid_decoder *ev_grid_calibration_result(const ev_grid_calibration *work) {
    return work->phase == DONE ? work->model->decoder : NULL;
}
