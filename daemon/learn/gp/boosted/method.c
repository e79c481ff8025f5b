/* A boosted fit as stages of tasks: a wave's searches, or one tuning for each path. */
#include "learn/gp/boosted/method.h"

#include "learn/gp/boosted/fit.h"
#include "learn/gp/boosted/model.h"
#include "learn/gp/boosted/search.h"
#include "learn/gp/boosted/tuner.h"
#include "learn/gp/learner.h"

#include <stdlib.h>

/* A checkpoint holds structures as they lie in memory; change this when they change. */
static const uint64_t checkpoint_layout = 0xb005ed01U;

/* The last tuning, on all rows, takes this many times the steps. */
static const double refit_effort = 1.5;

static size_t whole_param(const json_t *params, const char *name) {
    return (size_t)json_number_value(json_object_get(params, name));
}

static ev_boost_settings read_settings(const json_t *params) {
    ev_boost_settings settings = {
        .population = whole_param(params, "population"),
        .generations = whole_param(params, "generations"),
        .max_nodes = whole_param(params, "max_nodes"),
        .max_terms = whole_param(params, "max_terms"),
        .l1 = json_number_value(json_object_get(params, "l1")),
        .l2 = json_number_value(json_object_get(params, "l2")),
        .refit = json_is_true(json_object_get(params, "refit")),
    };
    ev_gp_allowed_operators(params, settings.allowed);
    return settings;
}

static void fit_close(void *state) {
    ev_boost_fit *fit = state;
    if (!fit) {
        return;
    }
    for (size_t index = 0; index < fit->path_count; index++) {
        ev_path_close(&fit->paths[index]);
    }
    ev_examples_free(fit->own_held_out);
    free(fit);
}

static void fit_save(const void *state, ev_buffer *out) {
    const ev_boost_fit *fit = state;
    EV_BUFFER_PUT(out, checkpoint_layout);
    EV_BUFFER_PUT(out, fit->progress);
    for (size_t index = 0; index < fit->path_count; index++) {
        ev_path_save(&fit->paths[index], out);
    }
}

static bool restore(ev_boost_fit *fit, ev_bytes saved, ev_error *error) {
    uint64_t layout = 0;
    const ev_boost_progress *progress = &fit->progress;
    bool ok = EV_BYTES_TAKE(&saved, layout, error) && layout == checkpoint_layout &&
              EV_BYTES_TAKE(&saved, fit->progress, error) && progress->phase <= EV_BOOST_FINISHED &&
              progress->stop <= EV_BOOST_HURRIED &&
              progress->best_round < ev_max_size(progress->round, 1);
    for (size_t index = 0; ok && index < fit->path_count; index++) {
        ok = ev_path_load(&fit->paths[index], &saved, error) &&
             fit->paths[index].rounds == progress->round;
    }
    if (!ok || saved.size > 0) {
        return EV_FAIL(error, EV_ERR_DAMAGED, "the checkpoint is not one of this boosted fit");
    }
    return !progress->refitting ||
           ev_path_use_rows(&fit->paths[0], fit->training->examples, fit->training->seed, error);
}

/* Derives from the saved state what the coming stage reads. */
static bool prepare_stage(ev_boost_fit *fit, ev_error *error) {
    if (fit->progress.phase != EV_BOOST_SEARCHING) {
        return true;
    }
    for (size_t index = 0; index < ev_boost_active_paths(fit); index++) {
        if (!ev_path_rescore(&fit->paths[index], error)) {
            return false;
        }
    }
    ev_boost_assign_wave(fit);
    return true;
}

static void *fit_open(const ev_training *training, ev_bytes saved, ev_error *error) {
    ev_boost_fit *fit = EV_NEW(ev_boost_fit, 1, error);
    if (!fit) {
        return NULL;
    }
    fit->training = training;
    fit->settings = read_settings(training->params);
    fit->objective = ev_objective_for(training);
    bool ok = ev_boost_open_paths(fit, error);
    if (ok) {
        ev_boost_begin(fit);
    }
    if (!ok || (saved.size > 0 && !restore(fit, saved, error)) || !prepare_stage(fit, error)) {
        fit_close(fit);
        return NULL;
    }
    return fit;
}

static ev_stage plan(const void *state) {
    const ev_boost_fit *fit = state;
    const size_t tasks[] = {[EV_BOOST_SEARCHING] = fit->wave_size,
                            [EV_BOOST_TUNING] =
                                ev_boost_trial_count(fit) * ev_boost_active_paths(fit),
                            [EV_BOOST_FINISHED] = 0};
    ev_stage stage = {.task_count = tasks[fit->progress.phase]};
    ev_boost_estimate(fit, &stage.fraction_start, &stage.fraction_end);
    for (size_t index = 0; index < fit->path_count; index++) {
        stage.device_bytes += ev_search_rows_bytes(fit->paths[index].rows.search);
    }
    return stage;
}

static bool absorb(void *state, const ev_bytes *results, bool hurry, ev_error *error) {
    ev_boost_fit *fit = state;
    bool ok = fit->progress.phase == EV_BOOST_SEARCHING
                  ? ev_boost_absorb_wave(fit, results, hurry, error)
                  : ev_boost_absorb_tunings(fit, results, hurry, error);
    fit->progress.stage++;
    return ok && prepare_stage(fit, error);
}

/* One of the two. */
typedef struct task {
    ev_term_search *search;
    ev_tuner *tuner;
} task;

static void task_close(void *state) {
    task *work = state;
    if (work) {
        ev_term_search_close(work->search);
        ev_tuner_close(work->tuner);
        free(work);
    }
}

static void *task_open(void *state, size_t index, ev_bytes saved, ev_error *error) {
    const ev_boost_fit *fit = state;
    task *work = EV_NEW(task, 1, error);
    if (!work) {
        return NULL;
    }
    uint64_t seed = ev_derive_seed(fit->training->seed, fit->progress.stage);
    if (fit->progress.phase == EV_BOOST_SEARCHING) {
        const ev_path *path = &fit->paths[fit->wave[index].path];
        ev_search_problem problem = {{&path->features, &fit->settings},
                                     &fit->objective,
                                     &path->rows,
                                     &path->sum,
                                     path->outputs,
                                     fit->wave[index].output,
                                     ev_derive_seed(seed, index)};
        work->search = ev_term_search_open(problem, saved, error);
    } else {
        size_t paths = ev_boost_active_paths(fit);
        const ev_path *path = &fit->paths[index % paths];
        /* A path's trials see the same batches, so that only their noise tells them apart. */
        ev_tuning_problem problem = {&fit->settings,
                                     &fit->objective,
                                     &path->rows,
                                     &path->sum,
                                     ev_boost_trial_noise(fit, index / paths),
                                     fit->progress.last_loss,
                                     fit->progress.refitting ? refit_effort : 1,
                                     ev_derive_seed(seed, index % paths)};
        work->tuner = ev_tuner_open(problem, saved, error);
    }
    if (!work->search && !work->tuner) {
        task_close(work);
        return NULL;
    }
    return work;
}

static bool task_step(void *state, ev_step *step, ev_error *error) {
    task *work = state;
    return work->search ? ev_term_search_step(work->search, step, error)
                        : ev_tuner_step(work->tuner, step, error);
}

static void task_save(const void *state, ev_buffer *out) {
    const task *work = state;
    if (work->search) {
        ev_term_search_save(work->search, out);
    } else {
        ev_tuner_save(work->tuner, out);
    }
}

const ev_method ev_boosted_method = {
    .fit_open = fit_open,
    .plan = plan,
    .absorb = absorb,
    .fit_save = fit_save,
    .finish = ev_boost_finish,
    .fit_close = fit_close,
    .task_open = task_open,
    .task_step = task_step,
    .task_save = task_save,
    .task_close = task_close,
    .model_save = ev_boosted_model_save,
    .model_load = ev_boosted_model_load,
    .model_free = ev_boosted_model_free,
    .summarise = ev_boosted_model_summarise,
    .predict = ev_boosted_model_predict,
    .as_sum = ev_boosted_model_as_sum,
    .compute = ev_boosted_model_compute,
    .explain = ev_boosted_model_explain,
};
