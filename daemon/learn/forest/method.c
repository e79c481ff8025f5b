#include "evolvd/headroom.h"
#include "learn/forest/fit.h"
#include "learn/forest/grower.h"
#include "learn/forest/learner.h"

#include <stdio.h>
#include <stdlib.h>

static const double held_out_share = 0.125;
static const double growing_share = 0.9; /* of the work */

static void fit_close(void *state) {
    ev_forest_fit *fit = state;
    ev_forest_rows_clear(&fit->rows);
    ev_examples_free(fit->own_examples);
    ev_examples_free(fit->own_held_out);
    ev_examples_free(fit->out_of_bag.copied);
    free(fit->out_of_bag.outputs);
    ev_buffer_free(&fit->grown);
    free(fit);
}

static bool choose_rows(ev_forest_fit *fit, ev_error *error) {
    const ev_training *training = fit->rows.training;
    const ev_examples *all = fit->rows.examples = training->examples;
    fit->held_out = training->validation;
    if (training->validation || ev_out_of_bag_is_fair(&fit->rows)) {
        return true;
    }
    uint8_t *marks = ev_split_hold_out(all, held_out_share, training->seed, error);
    bool ok =
        marks && ev_examples_divide(all, marks, 1, &fit->own_held_out, &fit->own_examples, error);
    free(marks);
    fit->rows.examples = fit->own_examples;
    fit->held_out = fit->own_held_out;
    return ok;
}

static void *fit_open(const ev_training *training, ev_bytes saved, ev_error *error) {
    ev_forest_fit *fit = EV_NEW(ev_forest_fit, 1, error);
    if (!fit) {
        return NULL;
    }
    fit->rows.training = training;
    fit->rows.settings = ev_forest_settings_of(training->params, training->signature);
    ev_buffer_append(&fit->grown, saved.data, saved.size);
    if (!ev_buffer_check(&fit->grown, error) || !choose_rows(fit, error) ||
        !ev_forest_rows_rank(&fit->rows, error)) {
        fit_close(fit);
        return NULL;
    }
    return fit;
}

static ev_stage plan(const void *state) {
    const ev_forest_fit *fit = state;
    if (fit->grown.size > 0) {
        return (ev_stage){.fraction_start = growing_share, .fraction_end = 1};
    }
    return (ev_stage){
        .task_count = fit->rows.settings.trees, .fraction_end = growing_share, .in_turn = true};
}

static bool absorb(void *state, const ev_bytes *results, bool hurry, ev_error *error) {
    (void)hurry;
    ev_forest_fit *fit = state;
    for (size_t i = 0; i < fit->rows.settings.trees; i++) {
        uint64_t size = results[i].size;
        EV_BUFFER_PUT(&fit->grown, size);
        ev_buffer_append(&fit->grown, results[i].data, size);
    }
    return ev_buffer_check(&fit->grown, error);
}

static void fit_save(const void *state, ev_buffer *out) {
    const ev_forest_fit *fit = state;
    ev_buffer_append(out, fit->grown.data, fit->grown.size);
}

/* A tree is quick to grow again, so an unfinished one saves nothing. */
typedef struct tree_task {
    const ev_forest_rows *rows;
    size_t index;
    ev_grower *grower;
    bool grown;
} tree_task;

static void *task_open(void *state, size_t index, ev_bytes saved, ev_error *error) {
    (void)saved;
    const ev_forest_fit *fit = state;
    tree_task *task = EV_NEW(tree_task, 1, error);
    if (task) {
        *task = (tree_task){.rows = &fit->rows, .index = index};
    }
    return task;
}

/* Trees are much alike in size, so the first tells whether the rest are worth growing. */
static bool check_room(const tree_task *task, ev_error *error) {
    size_t trees = task->rows->settings.trees;
    uint64_t bytes = (uint64_t)ev_grower_model_bytes(task->grower) * trees;
    char what[64];
    (void)snprintf(what, sizeof what, "a forest of %zu such trees", trees);
    if (!ev_headroom_claim(bytes, what, error)) {
        ev_error_hint(error,
                      "lower params.trees or params.max_depth, or raise params.min_leaf_rows");
        return false;
    }
    ev_headroom_release(bytes);
    return true;
}

static bool task_step(void *state, ev_step *step, ev_error *error) {
    tree_task *task = state;
    if (step->hurry && task->index > 0) {
        step->done = true;
        return true;
    }
    task->grower = task->grower ? task->grower : ev_grower_open(task->rows, task->index, error);
    if (!task->grower || !ev_grower_step(task->grower, step, error)) {
        return false;
    }
    task->grown = step->done;
    return !task->grown || task->index > 0 || step->hurry || check_room(task, error);
}

static void task_save(const void *state, ev_buffer *out) {
    const tree_task *task = state;
    if (task->grown) {
        ev_grower_save(task->grower, out);
    }
}

static void task_close(void *state) {
    tree_task *task = state;
    ev_grower_close(task->grower);
    free(task);
}

static const ev_forest *as_forest(const void *model) {
    return model;
}

const ev_method ev_forest_method = {
    .fit_open = fit_open,
    .plan = plan,
    .absorb = absorb,
    .fit_save = fit_save,
    .finish = ev_forest_finish,
    .fit_close = fit_close,
    .task_open = task_open,
    .task_step = task_step,
    .task_save = task_save,
    .task_close = task_close,
    .model_save = ev_forest_save,
    .model_load = ev_forest_load,
    .model_free = ev_forest_free,
    .summarise = ev_forest_summarise,
    .as_forest = as_forest,
    .predict = ev_forest_predict,
    .gpu_predictor = &ev_forest_gpu_predictor,
};
