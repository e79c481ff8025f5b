/* From the grown trees to a model, and the rows that measure it. */
#include "learn/forest/fit.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "learn/scores.h"

#include <math.h>
#include <stdlib.h>

static void scale_to_one(double *shares, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        total += shares[i];
    }
    for (size_t i = 0; total > 0 && i < count; i++) {
        shares[i] /= total;
    }
}

static bool add_gains(ev_forest *forest, ev_bytes grown, ev_error *error) {
    size_t columns = forest->signature->input_count;
    double *gains = ev_bytes_take_array(&grown, columns, sizeof *gains, error);
    if (!gains) {
        return false;
    }
    scale_to_one(gains, columns);
    for (size_t i = 0; i < columns; i++) {
        forest->importances[i] += gains[i];
    }
    free(gains);
    return true;
}

typedef struct assembly {
    const ev_bytes *grown;
    const size_t *grown_as;
    ev_forest *forest;
} assembly;

static bool copy_tree(void *context, size_t index, ev_error *error) {
    const assembly *work = context;
    ev_bytes grown = work->grown[work->grown_as[index]];
    size_t gain_bytes = work->forest->signature->input_count * sizeof(double);
    ev_tree *tree = &work->forest->trees[index];
    tree->stored_size = grown.size - gain_bytes;
    tree->stored = ev_duplicate((const char *)grown.data + gain_bytes, tree->stored_size, 1, error);
    return tree->stored != NULL;
}

static bool assemble(const ev_forest_fit *fit, ev_forest *forest, size_t *grown_as,
                     ev_error *error) {
    bool ok = true;
    forest->tree_count = 0;
    for (size_t i = 0; ok && i < fit->rows.settings.trees; i++) {
        if (fit->grown[i].size > 0 || i == 0) {
            grown_as[forest->tree_count++] = i;
            ok = add_gains(forest, fit->grown[i], error);
        }
    }
    ok = ok && ev_parallel_for(forest->tree_count, copy_tree,
                               &(assembly){fit->grown, grown_as, forest}, error);
    for (size_t i = 0; ok && i < forest->signature->input_count; i++) {
        const ev_ranks *ranks = &fit->rows.columns[i];
        size_t count = ev_max_size(ranks->bins, 1) - 1;
        forest->cuts[i] = (ev_cuts){ev_duplicate(ranks->cuts, count, sizeof(double), error), count};
        ok = forest->cuts[i].values != NULL;
    }
    scale_to_one(forest->importances, forest->signature->input_count);
    return ok && ev_forest_read_trees(forest, error);
}

static double score_of(const ev_signature *signature, const ev_out_of_bag *out_of_bag) {
    ev_scored_rows scored =
        ev_scored_examples(signature, out_of_bag->examples, out_of_bag->outputs);
    if (scored.rows == 0) {
        return NAN;
    }
    return signature->class_count ? ev_accuracy(&scored) : ev_r2(&scored);
}

static void hand_over_rows(ev_forest_fit *fit, ev_fit_result *result) {
    if (fit->held_out && fit->held_out->inputs->rows > 0) {
        result->held_out = fit->held_out;
        result->held_out_source = EV_HELD_OUT_VALIDATION;
    } else if (fit->out_of_bag.examples) {
        result->held_out = fit->out_of_bag.examples;
        result->held_out_source = EV_HELD_OUT_OUT_OF_BAG;
        result->candidates[0].held_out_outputs = fit->out_of_bag.outputs;
        fit->out_of_bag.outputs = NULL;
    }
}

bool ev_forest_finish(void *state, ev_fit_result *result, ev_error *error) {
    ev_forest_fit *fit = state;
    const ev_forest_settings *settings = &fit->rows.settings;
    const ev_signature *signature = fit->rows.training->signature;
    result->candidates = EV_NEW(ev_candidate, 1, error);
    ev_forest *forest =
        result->candidates ? ev_forest_new(signature, settings->trees, error) : NULL;
    if (!forest) {
        return false;
    }
    result->candidate_count = 1;
    result->candidates[0].model = forest;
    bool scored = ev_out_of_bag_is_fair(&fit->rows);
    size_t *grown_as = EV_NEW(size_t, settings->trees, error);
    bool ok =
        grown_as && assemble(fit, forest, grown_as, error) &&
        (!scored || ev_predict_out_of_bag(&fit->rows, forest, grown_as, &fit->out_of_bag, error));
    free(grown_as);
    if (ok) {
        forest->oob_score = scored ? score_of(signature, &fit->out_of_bag) : NAN;
        result->candidates[0].nodes = ev_forest_nodes(forest);
        result->stop_reason = forest->tree_count < settings->trees ? "time_limit" : "trees";
        hand_over_rows(fit, result);
    }
    json_int_t switch_rows = (json_int_t)ev_hybrid_switch_rows(&fit->on_gpus);
    if (ok && switch_rows > 0) {
        result->stats = ev_json_checked(json_pack("{sI}", "switch_rows", switch_rows), error);
        ok = result->stats != NULL;
    }
    return ok;
}
