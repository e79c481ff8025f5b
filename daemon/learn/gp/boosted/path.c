#include "learn/gp/boosted/path.h"

#include "evolvd/parallel.h"

#include <stdlib.h>
#include <string.h>

static void start_at_priors(ev_path *path) {
    size_t outputs = path->sum.outputs;
    for (size_t output = 0; output < outputs; output++) {
        double total = 0;
        for (size_t row = 0; row < path->rows.count; row++) {
            total += (double)path->rows.weights[row] *
                     ev_ideal_output(outputs, path->rows.answers[row], output);
        }
        double rest =
            outputs == 1 ? (double)path->rows.examples - total : (double)path->rows.examples;
        path->sum.intercepts[output] = path->objective->class_count
                                           ? (float)log((total + 0.5) / (fmax(rest, 0) + 0.5))
                                           : (float)(total / (double)path->rows.examples);
    }
}

bool ev_path_use_rows(ev_path *path, const ev_examples *examples, uint64_t seed, ev_error *error) {
    ev_boost_rows_free(&path->rows);
    free(path->scores);
    free(path->outputs);
    free(path->errors);
    path->scores = path->outputs = path->errors = NULL;
    path->scored_terms = 0;
    if (!ev_boost_rows_create(&path->features, examples, path->objective, seed, &path->rows,
                              error)) {
        return false;
    }
    path->scores = ev_allocate(path->rows.count, path->objective->outputs * sizeof(float), error);
    path->outputs = ev_allocate(path->rows.count, path->objective->outputs * sizeof(float), error);
    path->errors = ev_allocate(path->rows.batches, path->objective->outputs * sizeof(float), error);
    return path->scores && path->outputs && path->errors;
}

bool ev_path_open(ev_path *path, const ev_training *training, const ev_objective *objective,
                  ev_feature_options options, const ev_examples *examples,
                  const ev_examples *held_out, ev_error *error) {
    path->objective = objective;
    bool holds_out = held_out && held_out->inputs->rows > 0;
    if (!ev_features_derive(training->signature, examples, options, &path->features, error) ||
        !ev_path_use_rows(path, examples, training->seed, error) ||
        (holds_out && !ev_boost_rows_create(&path->features, held_out, objective, training->seed,
                                            &path->held_out, error)) ||
        !ev_sum_create(objective->outputs, &path->sum, error)) {
        return false;
    }
    start_at_priors(path);
    return true;
}

void ev_path_close(ev_path *path) {
    ev_features_free(&path->features);
    ev_boost_rows_free(&path->rows);
    ev_boost_rows_free(&path->held_out);
    ev_sum_free(&path->sum);
    free(path->scores);
    free(path->outputs);
    free(path->errors);
    for (size_t round = 0; round < EV_MOST_ROUNDS; round++) {
        ev_sum_free(&path->snapshots[round]);
    }
}

static float squared_error(const ev_boost_rows *rows, size_t batch, size_t width, size_t output,
                           const float *outputs) {
    size_t first = batch * EV_BATCH_ROWS;
    return ev_tune_kernels_for_host()->squared_error(rows->answers + first, rows->weights + first,
                                                     width, output, outputs);
}

static bool rescore_batch(void *context, size_t index, ev_error *error) {
    (void)error;
    const ev_path *path = context;
    size_t width = path->sum.outputs;
    float *scores = path->scores + index * width * EV_BATCH_ROWS;
    float *outputs = path->outputs + index * width * EV_BATCH_ROWS;
    ev_batch batch = ev_boost_batch(&path->rows, index);
    ev_sum_score_batch(&path->sum, &batch, path->scored_terms, scores);
    memcpy(outputs, scores, width * EV_BATCH_ROWS * sizeof *scores);
    ev_objective_respond(path->objective, outputs);
    for (size_t output = 0; output < width; output++) {
        path->errors[index * width + output] =
            squared_error(&path->rows, index, width, output, outputs);
    }
    return true;
}

bool ev_path_rescore(ev_path *path, ev_error *error) {
    bool ok = ev_parallel_for(path->rows.batches, rescore_batch, path, error);
    path->scored_terms = path->sum.count;
    return ok;
}

double ev_path_error(const ev_path *path, size_t output) {
    double total = 1e-12;
    for (size_t index = 0; index < path->rows.batches; index++) {
        total += path->errors[index * path->sum.outputs + output];
    }
    return total;
}

bool ev_path_load_sum(ev_path *path, ev_bytes *saved, ev_error *error) {
    ev_sum_free(&path->sum);
    path->scored_terms = 0;
    return ev_sum_load(saved, path->objective->outputs, path->features.count, &path->sum, error);
}

static int32_t likeliest(size_t width, const float *outputs, size_t row) {
    size_t best = 0;
    for (size_t output = 1; output < width; output++) {
        if (outputs[ev_score_index(width, row, output)] >
            outputs[ev_score_index(width, row, best)]) {
            best = output;
        }
    }
    return width == 1 ? outputs[row] > 0.5F : (int32_t)best;
}

bool ev_path_measure(const ev_path *path, const ev_boost_rows *rows, ev_measures *measures,
                     ev_error *error) {
    if (rows->count == 0) {
        return true;
    }
    float *outputs = ev_sum_scores(&path->sum, rows, error);
    if (!outputs) {
        return false;
    }
    size_t width = path->sum.outputs;
    for (size_t index = 0; index < rows->batches; index++) {
        float *batch = outputs + index * width * EV_BATCH_ROWS;
        ev_objective_respond(path->objective, batch);
        for (size_t output = 0; output < width; output++) {
            measures->loss += squared_error(rows, index, width, output, batch);
        }
    }
    for (size_t row = 0; row < rows->count; row++) {
        measures->weight += rows->weights[row];
        if (likeliest(width, outputs, row) == rows->labels[row]) {
            measures->hits += rows->weights[row];
        }
    }
    free(outputs);
    return true;
}

void ev_path_save(const ev_path *path, ev_buffer *out) {
    ev_sum_save(&path->sum, out);
    EV_BUFFER_PUT(out, path->rounds);
    for (size_t round = 0; round < path->rounds; round++) {
        ev_sum_save(&path->snapshots[round], out);
    }
}

bool ev_path_load(ev_path *path, ev_bytes *saved, ev_error *error) {
    size_t rounds = 0;
    bool ok = ev_path_load_sum(path, saved, error) && EV_BYTES_TAKE(saved, rounds, error) &&
              (rounds <= EV_MOST_ROUNDS || EV_FAIL(error, EV_ERR_DAMAGED, "too many saved rounds"));
    for (; ok && path->rounds < rounds; path->rounds++) {
        ok = ev_sum_load(saved, path->objective->outputs, path->features.count,
                         &path->snapshots[path->rounds], error);
    }
    return ok;
}
