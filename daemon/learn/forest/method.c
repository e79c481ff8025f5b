#include "evolvd/parallel.h"
#include "learn/forest/fit.h"
#include "learn/forest/learner.h"

#include <stdlib.h>

static const double growing_share = 0.9; /* of the work */

static void fit_close(void *state) {
    ev_forest_fit *fit = state;
    ev_resident_clear(&fit->on_gpus);
    ev_forest_rows_clear(&fit->rows);
    ev_own_split_clear(&fit->own_split);
    ev_examples_free(fit->out_of_bag.copied);
    free(fit->out_of_bag.outputs);
    for (size_t i = 0; fit->grown && i < fit->rows.settings.trees; i++) {
        free((void *)fit->grown[i].data);
    }
    free(fit->grown);
    free(fit);
}

static bool choose_rows(ev_forest_fit *fit, ev_error *error) {
    const ev_training *training = fit->rows.training;
    fit->rows.examples = training->examples;
    fit->held_out = training->validation;
    if (training->validation || ev_out_of_bag_is_fair(&fit->rows)) {
        return true;
    }
    bool ok = ev_own_split_make(&fit->own_split, training->examples, training->seed, error);
    fit->rows.examples = fit->own_split.fitted;
    fit->held_out = fit->own_split.held_out;
    return ok;
}

typedef struct keeping {
    const ev_bytes *results;
    ev_bytes *kept;
} keeping;

static bool keep_result(void *context, size_t index, ev_error *error) {
    const keeping *work = context;
    ev_bytes result = work->results[index];
    work->kept[index] = (ev_bytes){ev_duplicate(result.data, result.size, 1, error), result.size};
    return work->kept[index].data != NULL;
}

static bool absorb(void *state, const ev_bytes *results, bool hurry, ev_error *error) {
    (void)hurry;
    ev_forest_fit *fit = state;
    fit->grown = EV_NEW(ev_bytes, fit->rows.settings.trees, error);
    return fit->grown && ev_parallel_for(fit->rows.settings.trees, keep_result,
                                         &(keeping){results, fit->grown}, error);
}

static void fit_save(const void *state, ev_buffer *out) {
    const ev_forest_fit *fit = state;
    for (size_t i = 0; fit->grown && i < fit->rows.settings.trees; i++) {
        ev_buffer_put_part(out, fit->grown[i]);
    }
}

static bool restore(ev_forest_fit *fit, ev_bytes saved, ev_error *error) {
    ev_bytes *results = EV_NEW(ev_bytes, fit->rows.settings.trees, error);
    bool ok = results != NULL;
    for (size_t i = 0; ok && i < fit->rows.settings.trees; i++) {
        ok = ev_bytes_take_part(&saved, &results[i], error);
    }
    ok = ok && absorb(fit, results, false, error);
    free(results);
    return ok;
}

static void *fit_open(const ev_training *training, ev_bytes saved, ev_error *error) {
    ev_forest_fit *fit = EV_NEW(ev_forest_fit, 1, error);
    if (!fit) {
        return NULL;
    }
    fit->rows.training = training;
    fit->rows.settings = ev_forest_settings_of(training->params, training->signature);
    fit->on_gpus = ev_forest_on_gpus(&fit->rows);
    if ((saved.size > 0 && !restore(fit, saved, error)) || !choose_rows(fit, error) ||
        !ev_forest_rows_rank(&fit->rows, error)) {
        fit_close(fit);
        return NULL;
    }
    return fit;
}

static ev_stage plan(const void *state) {
    const ev_forest_fit *fit = state;
    ev_stage stage = {.fraction_start = growing_share, .fraction_end = 1};
    if (!fit->grown) {
        stage = (ev_stage){.task_count = fit->rows.settings.trees,
                           .fraction_end = growing_share,
                           .batching = ev_forest_batching(&fit->rows),
                           .in_turn = true};
    }
    stage.same_on_any_device = fit->rows.settings.criterion != EV_SQUARED_ERROR;
    return stage;
}

static const ev_forest *as_forest(const void *model) {
    return model;
}

/* A block's rows share the cost of fetching the nodes. */
static size_t block_rows(const void *model, size_t usual) {
    const size_t most_walks = (size_t)1 << 19U;
    return ev_max_size(most_walks / as_forest(model)->tree_count, usual);
}

const ev_method ev_forest_method = {
    .fit_open = fit_open,
    .plan = plan,
    .absorb = absorb,
    .fit_save = fit_save,
    .finish = ev_forest_finish,
    .fit_close = fit_close,
    .task_open = ev_tree_task_open,
    .task_step = ev_tree_task_step,
    .task_save = ev_tree_task_save,
    .task_close = ev_tree_task_close,
    .model_save = ev_forest_save,
    .model_load = ev_forest_load,
    .model_free = ev_forest_free,
    .summarise = ev_forest_summarise,
    .as_forest = as_forest,
    .predict = ev_forest_predict,
    .block_rows = block_rows,
    .gpu_predictor = &ev_forest_gpu_predictor,
};
