/* The models that a fit hands over: the one it kept, and earlier rounds' smaller ones. */
#include "learn/gp/boosted/fit.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "learn/gp/boosted/compose.h"
#include "learn/metrics.h"

#include <stdlib.h>

enum { PROBE_ROWS = 256 };

/* Between the sizes of neighbouring models. */
static const double least_ratio = 1.3;

typedef struct harvest {
    const ev_boost_fit *fit;
    const ev_table *probes;
    size_t rounds[EV_MOST_ROUNDS]; /* of the candidates, largest first */
    ev_fit_result *result;
} harvest;

static void write_outputs(const ev_path *path, const float *scores, double *outputs) {
    const ev_objective *objective = path->objective;
    size_t width = ev_max_size(objective->class_count, 1);
    for (size_t row = 0; row < path->held_out.count; row++) {
        double *written = outputs + path->held_out.search->source_rows[row] * width;
        written[0] = 0;
        for (size_t output = 0; output < objective->outputs; output++) {
            double score = scores[ev_score_index(objective->outputs, row, output)];
            written[width - objective->outputs + output] =
                objective->target_mean + (isfinite(score) ? score * objective->target_spread : 0);
        }
        if (objective->class_count > 0) {
            (void)ev_softmax(written, width);
        }
    }
}

/* Each held-out row as scored, after that round, by the path that did not train on it. */
static double *held_out_outputs(const ev_boost_fit *fit, size_t round, ev_error *error) {
    size_t width = ev_output_count(fit->training->signature);
    double *outputs = ev_allocate(fit->held_out->inputs->rows, width * sizeof(double), error);
    size_t first = 0;
    for (size_t index = 0; outputs && index < fit->path_count; index++) {
        const ev_path *path = &fit->paths[index];
        float *scores = ev_sum_scores(&path->snapshots[round], &path->held_out, error);
        if (!scores) {
            free(outputs);
            return NULL;
        }
        write_outputs(path, scores, outputs + first * width);
        first += path->held_out.examples;
        free(scores);
    }
    return outputs;
}

static bool make_candidate(void *context, size_t index, ev_error *error) {
    const harvest *work = context;
    const ev_boost_fit *fit = work->fit;
    const ev_path *path = &fit->paths[0];
    size_t round = work->rounds[index];
    ev_candidate *candidate = &work->result->candidates[work->result->candidate_count - 1 - index];
    ev_boosted_model *model =
        ev_compose_model(index == 0 ? &path->sum : &path->snapshots[round], path, &fit->settings,
                         fit->training->signature, work->probes, error);
    if (!model) {
        return false;
    }
    *candidate = (ev_candidate){model, model->count, ev_boosted_model_nodes(model), NULL};
    if (fit->held_out_source == EV_HELD_OUT_VALIDATION ||
        fit->held_out_source == EV_HELD_OUT_TRAINING) {
        return true;
    }
    candidate->held_out_outputs = held_out_outputs(fit, round, error);
    return candidate->held_out_outputs != NULL;
}

static size_t choose_rounds(const ev_boost_fit *fit, size_t *rounds) {
    const ev_path *path = &fit->paths[0];
    size_t count = 0;
    rounds[count++] = fit->progress.best_round;
    size_t larger = path->sum.count;
    for (size_t round = fit->progress.best_round; round-- > 0;) {
        size_t terms = path->snapshots[round].count;
        if (terms > 0 && (double)terms * least_ratio <= (double)larger) {
            rounds[count++] = round;
            larger = terms;
        }
    }
    return count;
}

static ev_table *spaced_rows(const ev_table *table, ev_error *error) {
    size_t rows[PROBE_ROWS];
    size_t count = ev_min_size(table->rows, PROBE_ROWS);
    for (size_t i = 0; i < count; i++) {
        rows[i] = i * table->rows / count;
    }
    return ev_table_select(table, rows, count, error);
}

bool ev_boost_finish(void *state, ev_fit_result *result, ev_error *error) {
    static const char *const reasons[] = {[EV_BOOST_CONVERGED] = "converged",
                                          [EV_BOOST_FULL] = "max_terms",
                                          [EV_BOOST_HURRIED] = "time_limit"};
    const ev_boost_fit *fit = state;
    ev_table *probes = spaced_rows(fit->training->examples->inputs, error);
    harvest work = {fit, probes, {0}, result};
    size_t count = choose_rounds(fit, work.rounds);
    *result = (ev_fit_result){
        .candidates = EV_NEW(ev_candidate, count, error),
        .held_out = fit->held_out,
        .held_out_source = fit->held_out_source,
        .stop_reason = reasons[fit->progress.stop],
        .stats = ev_json_checked(json_pack("{sI sI}", "rounds", (json_int_t)fit->progress.round,
                                           "node_evaluations",
                                           (json_int_t)fit->progress.node_evaluations),
                                 error)};
    result->candidate_count = result->candidates ? count : 0;
    bool ok = probes && result->candidates && result->stats &&
              ev_parallel_for(count, make_candidate, &work, error);
    ev_table_free(probes);
    return ok;
}
