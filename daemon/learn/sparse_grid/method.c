/* A sparse grid's fit is one task, whose rows are shared among all of the job's devices. */
#include "evolvd/parallel.h"
#include "learn/sparse_grid/finish.h"
#include "learn/sparse_grid/learner.h"
#include "learn/sparse_grid/size.h"

#include <stdlib.h>

static const double search_share = 0.97; /* of the work */

typedef struct grid_fit {
    ev_grid_problem problem;
    ev_grid_search ended; /* zeroed until the task is done */
} grid_fit;

static void fit_close(void *state) {
    grid_fit *fit = state;
    ev_grid_search_clear(&fit->ended);
    ev_grid_problem_close(&fit->problem);
    free(fit);
}

static bool take_result(grid_fit *fit, ev_bytes saved, ev_error *error) {
    return ev_grid_search_open(&fit->ended, &fit->problem, saved, error) &&
           (fit->ended.at.move == EV_MOVE_NONE ||
            EV_FAIL(error, EV_ERR_DAMAGED, "the saved search has not ended"));
}

static void *fit_open(const ev_training *training, ev_bytes saved, ev_error *error) {
    grid_fit *fit = EV_NEW(grid_fit, 1, error);
    if (fit && !(ev_grid_problem_open(&fit->problem, training, error) &&
                 ev_grid_settle_size(&fit->problem, error) &&
                 (saved.size == 0 || take_result(fit, saved, error)))) {
        fit_close(fit);
        return NULL;
    }
    return fit;
}

static ev_stage plan(const void *state) {
    const grid_fit *fit = state;
    if (fit->ended.problem) {
        return (ev_stage){.fraction_start = search_share, .fraction_end = 1};
    }
    return (ev_stage){.task_count = 1,
                      .fraction_end = search_share,
                      .device_bytes = ev_grid_device_bytes(&fit->problem),
                      .sharded = true};
}

static bool absorb(void *state, const ev_bytes *results, bool hurry, ev_error *error) {
    (void)hurry;
    return take_result(state, results[0], error);
}

static void fit_save(const void *state, ev_buffer *out) {
    const grid_fit *fit = state;
    if (fit->ended.problem) {
        ev_grid_search_save(&fit->ended, out);
    }
}

static bool finish(void *state, ev_fit_result *result, ev_error *error) {
    const grid_fit *fit = state;
    return ev_grid_finish(&fit->ended, result, error);
}

typedef struct search_task {
    ev_grid_search search;
    ev_grid_crew crew;
} search_task;

static void task_close(void *state) {
    search_task *task = state;
    ev_grid_search_clear(&task->search);
    free(task);
}

static void *task_open(void *state, size_t index, ev_bytes saved, ev_error *error) {
    (void)index;
    const grid_fit *fit = state;
    search_task *task = EV_NEW(search_task, 1, error);
    if (!task) {
        return NULL;
    }
    task->crew.problem = &fit->problem;
    if (!ev_grid_search_open(&task->search, &fit->problem, saved, error)) {
        task_close(task);
        return NULL;
    }
    return task;
}

static bool task_step(void *state, ev_step *step, ev_error *error) {
    search_task *task = state;
    double began = ev_clock_seconds();
    task->crew.step = step;
    for (bool over = false; !over && !step->done;) {
        if (!ev_grid_search_advance(&task->search, &task->crew, error) ||
            !ev_step_is_over(step, began, &over, error)) {
            return false;
        }
        step->done = task->search.at.move == EV_MOVE_NONE;
    }
    step->fraction = ev_grid_search_fraction(&task->search);
    return true;
}

static void task_save(const void *state, ev_buffer *out) {
    const search_task *task = state;
    ev_grid_search_save(&task->search, out);
}

const ev_method ev_sparse_grid_method = {
    .fit_open = fit_open,
    .plan = plan,
    .absorb = absorb,
    .fit_save = fit_save,
    .finish = finish,
    .fit_close = fit_close,
    .task_open = task_open,
    .task_step = task_step,
    .task_save = task_save,
    .task_close = task_close,
    EV_GRID_MODEL_METHODS,
};
