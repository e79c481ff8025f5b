/* A task grows one tree, and goes on to the next if it heads a batch. A tree is quick to grow
 * again, so an unfinished one saves nothing. */
#include "evolvd/headroom.h"
#include "learn/forest/fit.h"
#include "learn/forest/grower.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct tree_task {
    ev_forest_fit *fit;
    size_t index;
    ev_grower *grower;
    ev_gpu_grower *batch;
    bool batch_grown; /* in full */
    bool done;        /* with this index */
    ev_grown tree;    /* without gains until there is one */
} tree_task;

void *ev_tree_task_open(void *state, size_t index, ev_bytes saved, ev_error *error) {
    (void)saved;
    tree_task *task = EV_NEW(tree_task, 1, error);
    if (task) {
        *task = (tree_task){.fit = state, .index = index};
    }
    return task;
}

/* About how much memory the tree takes, while its model is made and stored. */
static uint64_t model_bytes(const ev_signature *signature, const ev_grown *tree) {
    /* The fit's copy and the model's, and three in Base64 on their way to the file. */
    const size_t copies = 6;
    size_t leaf_bytes = signature->class_count ? 0 : sizeof(ev_leaf_part);
    /* The task's copy and the fit's. In a wide table they outweigh a small tree. */
    size_t gain_bytes = 2 * signature->input_count * sizeof *tree->gains;
    return tree->splits * (sizeof(ev_tree_split) + leaf_bytes) +
           copies * (tree->start.size + tree->rest.size) + gain_bytes;
}

/* Trees are much alike in size, so the first tells whether the rest are worth growing. */
static bool check_room(const tree_task *task, ev_error *error) {
    const ev_forest_rows *rows = &task->fit->rows;
    uint64_t bytes = model_bytes(rows->training->signature, &task->tree) * rows->settings.trees;
    char what[64];
    (void)snprintf(what, sizeof what, "a forest of %zu such trees", rows->settings.trees);
    return ev_headroom_check(
        bytes, what, "lower params.trees or params.max_depth, or raise params.min_leaf_rows",
        error);
}

static bool step_on_cpu(tree_task *task, ev_step *step, ev_error *error) {
    if (!task->grower) {
        task->grower = ev_grower_open(&task->fit->rows, task->index, error);
    }
    bool ok = task->grower && ev_grower_step(task->grower, step, error);
    if (ok && step->done) {
        task->tree = ev_grower_tree(task->grower);
    }
    return ok;
}

static bool step_on_gpu(tree_task *task, ev_step *step, ev_error *error) {
    if (!task->batch) {
        size_t trees = 1 + (step->hurry ? 0 : step->tasks_to_follow);
        task->batch =
            ev_gpu_grower_open(&task->fit->on_gpus, step->stream, task->index, trees, error);
    }
    step->done = task->batch_grown;
    if (!task->batch || (!step->done && !ev_gpu_grower_step(task->batch, step, error))) {
        return false;
    }
    task->batch_grown |= step->done && !step->hurry;
    return !step->done ||
           ev_gpu_grower_tree(task->batch, step->stream, task->index, &task->tree, error);
}

bool ev_tree_task_step(void *state, ev_step *step, ev_error *error) {
    tree_task *task = state;
    if (task->done) {
        ev_grower_close(task->grower);
        task->grower = NULL;
        task->tree = (ev_grown){0};
        task->index++;
    }
    /* A forest needs one tree, so the first is cut short and not dropped. */
    if (step->hurry && task->index > 0 && !task->batch_grown) {
        task->done = step->done = true;
        return true;
    }
    bool on_gpu = step->stream->cuda && ev_cuda_forest_kernels();
    if (!(on_gpu ? step_on_gpu : step_on_cpu)(task, step, error)) {
        return false;
    }
    task->done = step->done;
    return !step->done || task->index > 0 || step->hurry || check_room(task, error);
}

void ev_tree_task_save(const void *state, ev_buffer *out) {
    const tree_task *task = state;
    const ev_grown *tree = &task->tree;
    if (tree->gains) {
        size_t columns = task->fit->rows.training->signature->input_count;
        ev_buffer_append(out, tree->gains, columns * sizeof *tree->gains);
        ev_buffer_append(out, tree->start.data, tree->start.size);
        ev_buffer_append(out, tree->rest.data, tree->rest.size);
    }
}

void ev_tree_task_close(void *state) {
    tree_task *task = state;
    ev_grower_close(task->grower);
    ev_gpu_grower_close(task->batch);
    free(task);
}
