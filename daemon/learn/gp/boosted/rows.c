#include "learn/gp/boosted/rows.h"

#include <stdlib.h>

ev_objective ev_objective_for(const ev_training *training) {
    size_t class_count = training->signature->class_count;
    ev_objective objective = {class_count > 2 ? class_count : 1, class_count,
                              training->class_weights, 0, 1};
    const double *targets = training->examples->targets;
    size_t rows = training->examples->inputs->rows;
    if (!targets) {
        return objective;
    }
    /* In long double, because squares of large targets overflow. */
    long double mean = 0;
    long double variance = 0;
    for (size_t row = 0; row < rows; row++) {
        mean += (long double)targets[row] / rows;
    }
    for (size_t row = 0; row < rows; row++) {
        variance += (targets[row] - mean) * (targets[row] - mean) / rows;
    }
    double spread = (double)sqrtl(variance);
    objective.target_mean = (double)mean;
    objective.target_spread = spread > 0 ? spread : 1;
    return objective;
}

void ev_objective_respond(const ev_objective *objective, float *scores) {
    if (objective->class_count > 0) {
        ev_tune_kernels_for_host()->probabilities(scores, objective->outputs);
    }
}

static void fill_answers(const ev_examples *examples, const ev_objective *objective,
                         ev_boost_rows *rows) {
    size_t distinct = examples->inputs->rows;
    double mean_weight = 0;
    for (size_t row = 0; row < distinct; row++) {
        mean_weight +=
            ev_fitting_weight(examples, objective->class_weights, row) / (double)distinct;
    }
    for (size_t i = 0; distinct > 0 && i < rows->count; i++) {
        size_t row = rows->search->source_rows[i];
        size_t copies = rows->count / distinct + (row < rows->count % distinct);
        double weight =
            mean_weight > 0
                ? ev_fitting_weight(examples, objective->class_weights, row) / mean_weight
                : 1;
        rows->weights[i] = (float)(weight / (double)copies);
        rows->labels[i] = examples->labels ? examples->labels[row] : 0;
        rows->answers[i] = examples->labels
                               ? (float)examples->labels[row]
                               : (float)((examples->targets[row] - objective->target_mean) /
                                         objective->target_spread);
    }
    rows->examples = distinct;
}

bool ev_boost_rows_create(const ev_features *features, const ev_examples *examples,
                          const ev_objective *objective, uint64_t seed, ev_boost_rows *rows,
                          ev_error *error) {
    size_t distinct = examples->inputs->rows;
    size_t batches = (distinct + EV_BATCH_ROWS - 1) / EV_BATCH_ROWS;
    size_t count = batches * EV_BATCH_ROWS;
    *rows = (ev_boost_rows){.count = count,
                            .batches = batches,
                            .answers = EV_NEW(float, count, error),
                            .labels = EV_NEW(int32_t, count, error),
                            .weights = EV_NEW(float, count, error)};
    size_t *picks = EV_NEW(size_t, count, error);
    bool ok = picks && rows->answers && rows->labels && rows->weights;
    if (ok) {
        for (size_t i = 0; i < count; i++) {
            picks[i] = i % distinct;
        }
        rows->search = ev_search_rows_create(features, examples, 0, picks, count, seed, error);
    }
    free(picks);
    if (!ok || !rows->search) {
        ev_boost_rows_free(rows);
        return false;
    }
    fill_answers(examples, objective, rows);
    return true;
}

void ev_boost_rows_free(ev_boost_rows *rows) {
    ev_search_rows_free(rows->search);
    free(rows->answers);
    free(rows->labels);
    free(rows->weights);
    *rows = (ev_boost_rows){0};
}

ev_batch ev_boost_batch(const ev_boost_rows *rows, size_t index) {
    ev_batch batch = {rows->search->matrix.values, rows->search->matrix.rows, {0}, NULL};
    for (size_t block = 0; block < EV_BATCH_BLOCKS; block++) {
        batch.starts[block] = index * EV_BATCH_ROWS + block * EV_BLOCK_ROWS;
    }
    return batch;
}
