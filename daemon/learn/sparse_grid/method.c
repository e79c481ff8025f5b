/* A sparse grid's search is one task, whose rows are shared among all of the job's devices. A
 * classification has a second, which calibrates; if that is interrupted, it begins again. */
#include "evolvd/parallel.h"
#include "learn/sparse_grid/calibration.h"
#include "learn/sparse_grid/finish.h"
#include "learn/sparse_grid/learner.h"
#include "learn/sparse_grid/size.h"

#include <stdlib.h>

static const double search_share = 0.97; /* of the work */
static const double tasks_share = 0.99;

typedef struct grid_fit {
    ev_grid_problem problem;
    ev_grid_search ended;     /* zeroed until its task is done */
    ev_grid_decoder *decoder; /* likewise */
} grid_fit;

static void fit_close(void *state) {
    grid_fit *fit = state;
    ev_grid_decoder_free(fit->decoder);
    ev_grid_search_clear(&fit->ended);
    ev_grid_problem_close(&fit->problem);
    free(fit);
}

static bool take_search(grid_fit *fit, ev_bytes saved, ev_error *error) {
    return ev_grid_search_open(&fit->ended, &fit->problem, saved, error) &&
           (fit->ended.at.move == EV_MOVE_NONE ||
            EV_FAIL(error, EV_ERR_DAMAGED, "the saved search has not ended"));
}

static bool take_decoder(grid_fit *fit, ev_bytes *saved, ev_error *error) {
    fit->decoder = ev_grid_decoder_load(&fit->problem.code, saved, error);
    return fit->decoder != NULL;
}

static bool load(grid_fit *fit, ev_bytes saved, ev_error *error) {
    uint8_t calibrated = 0;
    return EV_BYTES_TAKE(&saved, calibrated, error) &&
           (!calibrated || !fit->problem.labels || take_decoder(fit, &saved, error)) &&
           take_search(fit, saved, error);
}

static void *fit_open(const ev_training *training, ev_bytes saved, ev_error *error) {
    grid_fit *fit = EV_NEW(grid_fit, 1, error);
    if (fit && !(ev_grid_problem_open(&fit->problem, training, error) &&
                 ev_grid_settle_size(&fit->problem, error) &&
                 (saved.size == 0 || load(fit, saved, error)))) {
        fit_close(fit);
        return NULL;
    }
    return fit;
}

static ev_stage plan(const void *state) {
    const grid_fit *fit = state;
    ev_stage stage = {.task_count = 1, .device_bytes = ev_grid_device_bytes(&fit->problem)};
    if (!fit->ended.problem) {
        stage.fraction_end = search_share;
        stage.sharded = true;
    } else if (fit->problem.labels && !fit->decoder) {
        stage.fraction_start = search_share;
        stage.fraction_end = tasks_share;
    } else {
        stage = (ev_stage){.fraction_start = tasks_share, .fraction_end = 1};
    }
    return stage;
}

static bool absorb(void *state, const ev_bytes *results, bool hurry, ev_error *error) {
    (void)hurry;
    grid_fit *fit = state;
    ev_bytes saved = results[0];
    return fit->ended.problem ? take_decoder(fit, &saved, error) : take_search(fit, saved, error);
}

static void fit_save(const void *state, ev_buffer *out) {
    const grid_fit *fit = state;
    if (fit->ended.problem) {
        uint8_t calibrated = fit->decoder != NULL;
        EV_BUFFER_PUT(out, calibrated);
        if (fit->decoder) {
            ev_grid_decoder_save(fit->decoder, out);
        }
        ev_grid_search_save(&fit->ended, out);
    }
}

static bool finish(void *state, ev_fit_result *result, ev_error *error) {
    const grid_fit *fit = state;
    return ev_grid_finish(&fit->ended, fit->decoder, result, error);
}

typedef struct grid_task {
    ev_grid_search search;
    ev_grid_crew crew;
    ev_grid_calibration *calibration; /* in place of those two */
} grid_task;

static void task_close(void *state) {
    grid_task *task = state;
    ev_grid_search_clear(&task->search);
    ev_grid_calibration_close(task->calibration);
    free(task);
}

static void *task_open(void *state, size_t index, ev_bytes saved, ev_error *error) {
    (void)index;
    const grid_fit *fit = state;
    grid_task *task = EV_NEW(grid_task, 1, error);
    if (!task) {
        return NULL;
    }
    task->crew.problem = &fit->problem;
    if (fit->ended.problem) {
        task->calibration = ev_grid_calibration_open(&fit->ended, error);
    }
    if (fit->ended.problem ? !task->calibration
                           : !ev_grid_search_open(&task->search, &fit->problem, saved, error)) {
        task_close(task);
        return NULL;
    }
    return task;
}

static bool advance(grid_task *task, ev_step *step, ev_error *error) {
    if (task->calibration) {
        bool ok = ev_grid_calibration_advance(task->calibration, step->hurry, error);
        step->done = ev_grid_calibration_result(task->calibration) != NULL;
        return ok;
    }
    task->crew.step = step;
    bool ok = ev_grid_search_advance(&task->search, &task->crew, error);
    step->done = task->search.at.move == EV_MOVE_NONE;
    step->fraction = ev_grid_search_fraction(&task->search);
    return ok;
}

static bool task_step(void *state, ev_step *step, ev_error *error) {
    double began = ev_clock_seconds();
    for (bool over = false; !over && !step->done;) {
        if (!advance(state, step, error) || !ev_step_is_over(step, began, &over, error)) {
            return false;
        }
    }
    return true;
}

static void task_save(const void *state, ev_buffer *out) {
    const grid_task *task = state;
    if (!task->calibration) {
        ev_grid_search_save(&task->search, out);
    } else if (ev_grid_calibration_result(task->calibration)) {
        ev_grid_decoder_save(ev_grid_calibration_result(task->calibration), out);
    }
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
