#include "learn/gp/coded/problem.h"

#include "evolvd/random.h"

#include <stdlib.h>

enum {
    SELECTION_ROWS = 100000,
    SAMPLE_MIN_ROWS = 10000,
    SAMPLE_MAX_ROWS = 65536,
    SAMPLE_CELLS = 8000000, /* rows times members */
    PROBE_ROWS = 400,
    LIGHT_CLASS_ROWS = 32,
    RACE_ONE_IN = 12,
    RACE_CLASS_ROWS = 1024, /* at least, if the class has them */
    RACE_LEAST_SAVING = 4,
};

typedef struct tally {
    size_t rows;
    double weight;
    size_t wanted;
    double inflation; /* sampling: rows for each one drawn; resampling: the rows to draw */
    double owed;
} tally;

/* A held-out row may be of a class that the model lacks; it is in no tally. */
static tally *count_classes(const ev_training *training, const ev_examples *examples,
                            ev_error *error) {
    tally *tallies = EV_NEW(tally, training->signature->class_count, error);
    for (size_t row = 0; tallies && row < examples->inputs->rows; row++) {
        if (examples->labels[row] >= 0) {
            tallies[examples->labels[row]].rows++;
            tallies[examples->labels[row]].weight +=
                ev_fitting_weight(examples, training->class_weights, row);
        }
    }
    return tallies;
}

/* The same quota for every class: the largest that keeps the total within `limit`, and at least 1.
 */
static void share_out(tally *tallies, size_t classes, size_t limit) {
    size_t quota = 1;
    for (size_t step = (size_t)1 << 20U; step > 0; step /= 2) {
        size_t total = 0;
        for (size_t c = 0; c < classes; c++) {
            total += ev_min_size(tallies[c].rows, quota + step);
        }
        quota += total <= limit ? step : 0;
    }
    for (size_t c = 0; c < classes; c++) {
        tallies[c].wanted = ev_min_size(tallies[c].rows, quota);
    }
}

/* Selection sampling, which keeps the rows in order. Returns how many it took. */
static size_t pick_sample(const ev_training *training, const ev_examples *examples, tally *tallies,
                          size_t *rows, double *weights) {
    ev_random random = ev_random_stream(training->seed, EV_STREAM_SAMPLES);
    for (size_t c = 0; c < training->signature->class_count; c++) {
        tallies[c].inflation = (double)tallies[c].rows / (double)ev_max_size(tallies[c].wanted, 1);
    }
    size_t count = 0;
    for (size_t row = 0; row < examples->inputs->rows; row++) {
        tally *own = examples->labels[row] >= 0 ? &tallies[examples->labels[row]] : NULL;
        if (own && ev_random_below(&random, own->rows--) < own->wanted) {
            own->wanted--;
            weights[count] =
                ev_fitting_weight(examples, training->class_weights, row) * own->inflation;
            rows[count++] = row;
        }
    }
    return count;
}

static ev_examples *draw_sample(const ev_training *training, const ev_examples *examples,
                                size_t limit, ev_error *error) {
    size_t room = limit + training->signature->class_count;
    tally *tallies = count_classes(training, examples, error);
    size_t *rows = EV_NEW(size_t, room, error);
    double *weights = EV_NEW(double, room, error);
    ev_examples *sample = NULL;
    if (tallies && rows && weights) {
        share_out(tallies, training->signature->class_count, limit);
        size_t count = pick_sample(training, examples, tallies, rows, weights);
        sample = ev_examples_select(examples, rows, count, error);
    }
    if (sample) {
        free(sample->weights);
        sample->weights = weights;
    } else {
        free(weights);
    }
    free(tallies);
    free(rows);
    return sample;
}

/* The kernels count rows, so weights become repeats, by systematic resampling within each class. A
 * light class keeps enough rows to be searched for. */
static void resample(const ev_coded_problem *problem, tally *tallies, ev_buffer *picks) {
    const ev_examples *examples = problem->fitting;
    size_t classes = problem->code.classes;
    double total = 0;
    for (size_t c = 0; c < classes; c++) {
        total += tallies[c].weight;
    }
    ev_random random = ev_random_stream(problem->training->seed, EV_STREAM_SEARCH_ROWS);
    for (size_t c = 0; c < classes; c++) {
        double fair = tallies[c].weight / total * (double)examples->inputs->rows;
        size_t least = ev_min_size(tallies[c].rows, LIGHT_CLASS_ROWS);
        tallies[c].inflation = fmax(fair, (double)least);
        tallies[c].owed = ev_random_unit(&random);
    }
    for (size_t row = 0; row < examples->inputs->rows; row++) {
        tally *own = &tallies[examples->labels[row]];
        double weight = ev_fitting_weight(examples, problem->training->class_weights, row);
        own->owed += weight > 0 ? weight / own->weight * own->inflation : 0;
        while (own->owed >= 1) {
            EV_BUFFER_PUT(picks, row);
            own->owed -= 1;
        }
    }
}

static bool make_search_rows(ev_coded_problem *problem, ev_error *error) {
    const ev_training *training = problem->training;
    ev_buffer picks = {0};
    if (training->class_weights || problem->fitting->weights) {
        tally *tallies = count_classes(training, problem->fitting, error);
        if (!tallies) {
            return false;
        }
        resample(problem, tallies, &picks);
        free(tallies);
    }
    if (ev_buffer_check(&picks, error)) {
        problem->search = ev_search_rows_create(&problem->features, problem->fitting,
                                                problem->code.classes, (const void *)picks.data,
                                                picks.size / sizeof(size_t), training->seed, error);
    }
    ev_buffer_free(&picks);
    return problem->search != NULL;
}

/* A class's rows are in random order, so its first few are a fair sample. */
static bool make_race_rows(ev_coded_problem *problem, ev_error *error) {
    const ev_feature_matrix *all = &problem->search->matrix;
    ev_buffer picks = {0};
    for (size_t c = 0; c < all->class_count; c++) {
        size_t rows = all->class_starts[c + 1] - all->class_starts[c];
        size_t taken = ev_max_size(ev_min_size(rows, RACE_CLASS_ROWS), rows / RACE_ONE_IN);
        ev_buffer_append(&picks, problem->search->source_rows + all->class_starts[c],
                         taken * sizeof(size_t));
    }
    size_t count = picks.size / sizeof(size_t);
    bool ok = ev_buffer_check(&picks, error);
    if (ok && count * RACE_LEAST_SAVING <= all->rows) {
        problem->race =
            ev_search_rows_create(&problem->features, problem->fitting, all->class_count,
                                  (const void *)picks.data, count, problem->training->seed, error);
        ok = problem->race != NULL;
    }
    ev_buffer_free(&picks);
    return ok;
}

static bool hold_out(ev_coded_problem *problem, ev_error *error) {
    const ev_training *training = problem->training;
    if (training->validation) {
        problem->fitting = training->examples;
        problem->held_out = training->validation;
        return true;
    }
    uint64_t seed = ev_derive_seed(training->seed, EV_STREAM_HOLD_OUT);
    bool ok = ev_own_split_make(&problem->own_split, training->examples, seed, error);
    problem->fitting = problem->own_split.fitted;
    problem->held_out = problem->own_split.held_out;
    return ok;
}

static bool draw_samples(ev_coded_problem *problem, ev_error *error) {
    size_t rows = SAMPLE_CELLS / problem->code.members;
    rows = ev_min_size(ev_max_size(rows, SAMPLE_MIN_ROWS), SAMPLE_MAX_ROWS);
    problem->selection = draw_sample(problem->training, problem->held_out, SELECTION_ROWS, error);
    problem->sample = draw_sample(problem->training, problem->fitting, rows, error);
    problem->probes = draw_sample(problem->training, problem->fitting, PROBE_ROWS, error);
    return problem->selection && problem->sample && problem->probes;
}

bool ev_coded_problem_open(const ev_training *training, bool searching, ev_coded_problem *problem,
                           ev_error *error) {
    problem->training = training;
    problem->settings = ev_coded_settings_from(training->params);
    ev_feature_options options = {.logarithms = problem->settings.logarithms,
                                  .seeds = json_object_get(training->params, "seed_formulas")};
    uint64_t code_seed = ev_derive_seed(training->seed, EV_STREAM_CODE);
    bool ok = ev_coded_make_code(training, code_seed, &problem->code, error) &&
              hold_out(problem, error) && draw_samples(problem, error) &&
              ev_features_derive(training->signature, problem->fitting, options, &problem->features,
                                 error);
    if (!ok || problem->features.count == 0) {
        return ok;
    }
    problem->shared = problem->settings.shared && problem->code.members > 1 &&
                      problem->code.classes <= EV_PAIRS_MAX_CLASSES;
    return !searching || (make_search_rows(problem, error) &&
                          (!problem->shared || make_race_rows(problem, error)));
}

uint64_t ev_coded_search_bytes(const ev_coded_problem *problem) {
    return (problem->search ? ev_search_rows_bytes(problem->search) : 0) +
           (problem->race ? ev_search_rows_bytes(problem->race) : 0);
}

void ev_coded_release_search_rows(ev_coded_problem *problem) {
    ev_search_rows_free(problem->search);
    ev_search_rows_free(problem->race);
    problem->search = problem->race = NULL;
}

void ev_coded_problem_close(ev_coded_problem *problem) {
    ev_coded_release_search_rows(problem);
    ev_features_free(&problem->features);
    ev_examples_free(problem->selection);
    ev_examples_free(problem->sample);
    ev_examples_free(problem->probes);
    ev_own_split_clear(&problem->own_split);
    ev_code_free(&problem->code);
}
