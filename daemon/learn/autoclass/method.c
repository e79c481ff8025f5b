/* An AutoClass fit is one stage, whose one task is the whole search. */
#include "learn/autoclass/search.h"

#include <stdlib.h>

static const double searching_share = 0.95; /* of the work */
static const uint64_t batch_device_bytes = (uint64_t)512 << 20U;

typedef struct class_fit {
    ev_class_problem problem;
    ev_class_terms *terms;
    json_t *warnings;
    ev_class_search search; /* empty until the stage is over */
} class_fit;

static void fit_close(void *state) {
    class_fit *fit = state;
    ev_class_search_clear(&fit->search);
    ev_class_rows_clear(&fit->problem.all);
    ev_class_rows_clear(&fit->problem.sample);
    ev_class_terms_free(fit->terms);
    json_decref(fit->warnings);
    free(fit);
}

static bool draw_sample(ev_class_problem *problem, ev_error *error) {
    const double least_weight = 50; /* rows may weigh so little that a sample shows nothing */
    size_t rows = problem->settings.search_rows;
    if (problem->settings.block_start || problem->all.mixture.rows <= 2 * rows) {
        return true;
    }
    uint64_t seed = ev_derive_seed(problem->training->seed, UINT64_MAX);
    bool ok = ev_class_rows_sample(&problem->sample, &problem->all, rows, seed, error);
    if (problem->sample.mixture.weight < least_weight) {
        ev_class_rows_clear(&problem->sample);
    }
    return ok;
}

static bool prepare(class_fit *fit, ev_error *error) {
    const ev_training *training = fit->problem.training;
    fit->warnings = ev_json_checked(json_array(), error);
    if (fit->warnings) {
        fit->terms =
            ev_class_terms_choose(training->signature, training->examples,
                                  json_object_get(training->params, "terms"), fit->warnings, error);
    }
    return fit->terms &&
           ev_class_rows_encode(&fit->problem.all, fit->terms, training->examples, error) &&
           draw_sample(&fit->problem, error);
}

static bool absorb(void *state, const ev_bytes *results, bool hurry, ev_error *error) {
    (void)hurry;
    class_fit *fit = state;
    return ev_class_search_load(&fit->search, results[0], error) &&
           (fit->search.course.ended || EV_FAIL(error, EV_ERR_DAMAGED, "the search has not ended"));
}

static void *fit_open(const ev_training *training, ev_bytes saved, ev_error *error) {
    class_fit *fit = EV_NEW(class_fit, 1, error);
    if (!fit) {
        return NULL;
    }
    fit->problem.training = training;
    fit->problem.settings = ev_class_settings_of(training->params);
    fit->search.problem = &fit->problem;
    if (!prepare(fit, error) || (saved.size > 0 && !absorb(fit, &saved, false, error))) {
        fit_close(fit);
        return NULL;
    }
    return fit;
}

static void fit_save(const void *state, ev_buffer *out) {
    const class_fit *fit = state;
    if (fit->search.course.ended) {
        ev_class_search_save(&fit->search, out);
    }
}

static ev_stage plan(const void *state) {
    const class_fit *fit = state;
    if (fit->search.course.ended) {
        return (ev_stage){.fraction_start = searching_share, .fraction_end = 1};
    }
    size_t cells = ev_mixture_cell_count(&fit->problem.all.mixture) +
                   ev_mixture_cell_count(&fit->problem.sample.mixture);
    return (ev_stage){.task_count = 1,
                      .fraction_end = searching_share,
                      .device_bytes = cells * sizeof(ev_mixture_cell) + batch_device_bytes,
                      .sharded = true};
}

static void *make_model(const class_fit *fit, ev_error *error) {
    const ev_class_ranking *ranking = &fit->search.ranking;
    ev_classification kept[EV_CLASS_MOST_KEPT];
    ev_class_count_score curve[EV_MIXTURE_MOST_CLASSES];
    ev_class_parts parts = {.signature = fit->problem.training->signature,
                            .terms = fit->terms,
                            .classifications = kept,
                            .classification_count =
                                ev_min_size(ranking->count, fit->problem.settings.keep),
                            .curve = curve,
                            .examples = fit->problem.training->examples};
    for (size_t place = 0; place < parts.classification_count; place++) {
        const ev_mixture_try *best = ranking->best[place];
        kept[place] = (ev_classification){best->score, best->classes,
                                          ev_mixture_class(&fit->problem.all.mixture, best, 0)};
    }
    for (size_t classes = 1; classes <= EV_MIXTURE_MOST_CLASSES; classes++) {
        if (ranking->by_count[classes].tries > 0) {
            curve[parts.curve_length++] = ranking->by_count[classes];
        }
    }
    return ev_class_model_new(&parts, error);
}

static bool warn_of_limits(const class_fit *fit, json_t *warnings, ev_error *error) {
    const ev_class_settings *settings = &fit->problem.settings;
    const ev_mixture_try *best = fit->search.ranking.best[0];
    bool ok =
        best->cycles < settings->max_cycles ||
        ev_warn(warnings, error, "iteration_limit", NULL,
                "the best classification stopped at params.max_cycles, %zu", settings->max_cycles);
    if (ok && best->classes < settings->classes) {
        return ev_warn(warnings, error, "class_count", NULL,
                       "the rows support only %u of the %zu classes that were asked for",
                       best->classes, settings->classes);
    }
    return ok && (settings->classes > 0 || best->classes < settings->max_classes ||
                  ev_warn(warnings, error, "class_count", NULL,
                          "the search reached params.max_classes, %zu, and there may be more",
                          settings->max_classes));
}

static bool finish(void *state, ev_fit_result *result, ev_error *error) {
    const class_fit *fit = state;
    const ev_class_course *course = &fit->search.course;
    result->stop_reason =
        course->out_of_tries && !fit->problem.settings.block_start ? "tries" : "converged";
    result->warnings = ev_json_checked(json_deep_copy(fit->warnings), error);
    result->stats = ev_json_checked(json_pack("{sI sI sI}", "tries", (json_int_t)course->tries,
                                              "cycles", (json_int_t)course->cycles, "duplicates",
                                              (json_int_t)course->duplicates),
                                    error);
    result->candidates = EV_NEW(ev_candidate, 1, error);
    if (!result->warnings || !result->stats || !result->candidates ||
        !warn_of_limits(fit, result->warnings, error)) {
        return false;
    }
    size_t classes = fit->search.ranking.best[0]->classes;
    result->candidates[0] = (ev_candidate){.model = make_model(fit, error),
                                           .terms = classes,
                                           .nodes = classes * fit->problem.all.mixture.term_count};
    result->candidate_count = result->candidates[0].model != NULL;
    return result->candidate_count > 0;
}

static void task_close(void *task) {
    ev_class_search_clear(task);
    free(task);
}

static void *task_open(void *state, size_t index, ev_bytes saved, ev_error *error) {
    (void)index;
    ev_class_search *search = EV_NEW(ev_class_search, 1, error);
    if (!search) {
        return NULL;
    }
    search->problem = &((class_fit *)state)->problem;
    if (saved.size > 0 && !ev_class_search_load(search, saved, error)) {
        task_close(search);
        return NULL;
    }
    return search;
}

static bool task_step(void *task, ev_step *step, ev_error *error) {
    return ev_class_search_step(task, step, error);
}

static void task_save(const void *task, ev_buffer *out) {
    ev_class_search_save(task, out);
}

const ev_method ev_autoclass_method = {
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
    EV_CLASS_MODEL_METHODS,
};
