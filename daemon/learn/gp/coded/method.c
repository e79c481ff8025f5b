/* A coded fit has two stages: a search for each member of the code, then a decoder for the members
 * kept and for a few smaller sets of them. A shared search comes before both, with a stage for each
 * generation, and leaves the members' tasks only their choice among its finalists. The state is
 * that search while there is one, and then the results of the stages done so far. */
#include "learn/gp/coded/method.h"
#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "learn/gp/coded/model.h"
#include "learn/gp/coded/tasks.h"
#include "learn/params.h"

#include <stdlib.h>
#include <string.h>

/* Each smaller model has this fraction of the members of the next. */
enum { SHRINKAGE = 4 };

/* A saved shared search follows this byte, with which no JSON starts. */
static const char shared_mark = 1;

static const double shared_share = 0.7;
static const double search_share = 0.95;

typedef struct fit {
    ev_coded_problem problem;
    json_t
        *state; /* {members[], models[], hurried, work}; each is absent until its stage is over */
    ev_shared_search *shared;
    ev_code_ranking ranking;
    size_t kept;
    size_t model_count;
} fit;

typedef struct task {
    const ev_coded_task_kind *kind;
    void *state;
    json_t *result;
} task;

static const json_t *members_of(const fit *f) {
    return json_object_get(f->state, "members");
}

static const json_t *models_of(const fit *f) {
    return json_object_get(f->state, "models");
}

static bool rank_members(fit *f, ev_error *error) {
    const ev_code *code = &f->problem.code;
    if (json_array_size(members_of(f)) != code->members) {
        return EV_FAIL(error, EV_ERR_DAMAGED, "the saved fit is of another code");
    }
    double *aucs = EV_NEW(double, code->members, error);
    for (size_t i = 0; aucs && i < code->members; i++) {
        aucs[i] = json_number_value(json_object_get(json_array_get(members_of(f), i), "auc"));
        aucs[i] = fmin(fmax(aucs[i], 0), 1);
    }
    bool ok = aucs && ev_code_rank(code, aucs, f->problem.settings.min_auc, &f->ranking, error);
    free(aucs);
    f->kept = ev_min_size(f->ranking.count, f->problem.settings.max_terms);
    f->model_count = 1;
    bool hurried = json_is_true(json_object_get(f->state, "hurried"));
    for (size_t size = f->kept / SHRINKAGE; ok && !hurried && size >= f->ranking.separating;
         size /= SHRINKAGE) {
        f->model_count++;
    }
    return ok;
}

static void fit_close(void *state) {
    fit *f = state;
    if (f) {
        ev_shared_search_close(f->shared);
        ev_coded_problem_close(&f->problem);
        json_decref(f->state);
        free(f->ranking.members);
        free(f);
    }
}

static void *fit_open(const ev_training *training, ev_bytes saved, ev_error *error) {
    fit *f = EV_NEW(fit, 1, error);
    if (!f) {
        return NULL;
    }
    bool sharing = saved.size > 0 && *(const char *)saved.data == shared_mark;
    f->state = saved.size > 0 && !sharing ? ev_coded_parse(saved, error)
                                          : ev_json_checked(json_object(), error);
    bool ok = f->state && ev_coded_problem_open(training, !members_of(f), &f->problem, error) &&
              (!members_of(f) || rank_members(f, error));
    if (ok && f->problem.shared && !members_of(f)) {
        ev_bytes rest =
            sharing ? (ev_bytes){(const char *)saved.data + 1, saved.size - 1} : (ev_bytes){0};
        f->shared = ev_shared_search_open(&f->problem, rest, error);
        ok = f->shared != NULL;
    }
    if (ok && models_of(f) && (!members_of(f) || json_array_size(models_of(f)) != f->model_count)) {
        ok = EV_FAIL(error, EV_ERR_DAMAGED, "the saved fit has the wrong number of models");
    }
    if (!ok) {
        fit_close(f);
        return NULL;
    }
    return f;
}

static size_t broods_of(const fit *f) {
    return f->shared ? ev_shared_broods(f->shared) : 0;
}

static ev_stage plan(const void *state) {
    const fit *f = state;
    uint64_t bytes = ev_coded_search_bytes(&f->problem);
    if (broods_of(f) > 0) {
        double each = shared_share / (double)f->problem.settings.generations;
        double start = each * (double)ev_shared_generations(f->shared);
        return (ev_stage){broods_of(f), start, start + each, .device_bytes = bytes};
    }
    if (!members_of(f)) {
        return (ev_stage){f->problem.code.members, f->shared ? shared_share : 0, search_share,
                          .device_bytes = bytes};
    }
    return models_of(f) ? (ev_stage){.fraction_start = 1, .fraction_end = 1}
                        : (ev_stage){f->model_count, search_share, .fraction_end = 1};
}

/* A shared search scores each program in every member. */
static bool credit_members(const fit *f, const ev_work *work, ev_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(members_of(f)); i++) {
        ok = ev_json_set(json_array_get(members_of(f), i), "evaluations",
                         json_integer((json_int_t)work->counts[EV_WORK_EVALUATIONS]), error);
    }
    return ok;
}

static bool end_searches(fit *f, ev_error *error) {
    ev_work work = f->shared ? f->shared->work : (ev_work){0};
    ev_shared_search_close(f->shared);
    f->shared = NULL;
    ev_coded_release_search_rows(&f->problem);
    return (!f->problem.shared || credit_members(f, &work, error)) &&
           ev_json_set(f->state, "work", json_object(), error) &&
           ev_work_write(&work, json_object_get(f->state, "work"), error);
}

static bool absorb(void *state, const ev_bytes *results, bool hurry, ev_error *error) {
    fit *f = state;
    if (broods_of(f) > 0) {
        return ev_shared_search_absorb(f->shared, results, hurry, error);
    }
    size_t count = plan(f).task_count;
    json_t *list = ev_json_checked(json_array(), error);
    for (size_t i = 0; list && i < count; i++) {
        json_t *result = ev_coded_parse(results[i], error);
        list = ev_json_if(result && ev_json_push(list, result, error), list);
    }
    if (!list || members_of(f)) {
        return list && ev_json_set(f->state, "models", list, error);
    }
    return ev_json_set(f->state, "members", list, error) && end_searches(f, error) &&
           ev_json_set(f->state, "hurried", json_boolean(hurry), error) && rank_members(f, error);
}

static void fit_save(const void *state, ev_buffer *out) {
    const fit *f = state;
    if (f->shared) {
        EV_BUFFER_PUT(out, shared_mark);
        ev_shared_search_save(f->shared, out);
    } else {
        ev_json_write(f->state, out);
    }
}

static size_t count_members_with(const json_t *members, const char *key, const char *value) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(members); i++) {
        const char *text = ev_member_text(json_array_get(members, i), key);
        count += text && strcmp(text, value) == 0;
    }
    return count;
}

/* The least complete of the members' endings. */
static const char *stop_reason(const fit *f) {
    static const char *const reasons[] = {"time_limit", "no_features", "generations", "converged"};
    for (size_t i = 0; i < EV_COUNT_OF(reasons); i++) {
        if (count_members_with(members_of(f), "stop_reason", reasons[i]) > 0) {
            return reasons[i];
        }
    }
    return "target_auc";
}

static json_t *make_stats(const fit *f, ev_error *error) {
    ev_work work = {0};
    ev_work_add_json(&work, json_object_get(f->state, "work"));
    uint64_t generations = 0;
    for (size_t i = 0; i < f->problem.code.members; i++) {
        const json_t *member = json_array_get(members_of(f), i);
        generations += (uint64_t)json_integer_value(json_object_get(member, "generations"));
        if (!f->problem.shared) {
            ev_work_add_json(&work, member);
        }
    }
    json_t *stats = json_pack("{ss sI sI sI}", "search", f->problem.shared ? "shared" : "separate",
                              "members", (json_int_t)f->problem.code.members, "members_kept",
                              (json_int_t)f->kept, "generations", (json_int_t)generations);
    bool ok = ev_json_checked(stats, error) && ev_work_write(&work, stats, error);
    return ev_json_if(ok, stats);
}

static bool add_warnings(const fit *f, json_t *warnings, ev_error *error) {
    size_t unjudged = count_members_with(members_of(f), "auc_rows", "training");
    return (f->problem.features.count > 0 ||
            ev_warn(warnings, error, "no_features", NULL,
                    "no input column varies, so every row gets the same prediction")) &&
           (!f->problem.settings.shared || f->problem.code.classes <= EV_PAIRS_MAX_CLASSES ||
            ev_warn(warnings, error, "searched_separately", NULL,
                    "a shared search takes at most %d classes, so each member had its own",
                    EV_PAIRS_MAX_CLASSES)) &&
           (unjudged == 0 ||
            ev_warn(warnings, error, "selected_on_training_rows", NULL,
                    "the validation rows lack one side of %zu of the %zu subproblems, whose "
                    "formulas, AUCs and thresholds come from training rows",
                    unjudged, f->problem.code.members)) &&
           (f->kept >= f->ranking.separating ||
            ev_warn(warnings, error, "shared_code_words", NULL,
                    "with max_terms at %zu, some classes have the same code word; %zu members "
                    "would separate them",
                    f->kept, f->ranking.separating));
}

static bool finish(void *state, ev_fit_result *result, ev_error *error) {
    const fit *f = state;
    const ev_coded_problem *problem = &f->problem;
    bool held_out = problem->held_out->inputs->rows > 0;
    *result = (ev_fit_result){
        .candidates = EV_NEW(ev_candidate, f->model_count, error),
        .held_out = held_out ? problem->held_out : problem->fitting,
        .held_out_source = held_out ? EV_HELD_OUT_VALIDATION : EV_HELD_OUT_TRAINING,
        .stop_reason = stop_reason(f),
        .warnings = ev_json_checked(json_array(), error),
        .stats = make_stats(f, error),
    };
    bool ok = result->candidates && result->warnings && result->stats &&
              add_warnings(f, result->warnings, error);
    for (size_t i = 0; ok && i < f->model_count; i++) {
        ev_coded_model *model = ev_coded_model_read(problem->training->signature,
                                                    json_array_get(models_of(f), i), true, error);
        ok = model != NULL;
        if (ok) {
            result->candidates[result->candidate_count++] =
                (ev_candidate){.model = model, .terms = model->code.members, .nodes = model->nodes};
        }
    }
    return ok;
}

/* Copies of the members of the `index`th model, in the code's order; NULL without memory. */
static json_t *members_of_model(const fit *f, size_t index) {
    size_t size = f->kept;
    for (size_t i = index + 1; i < f->model_count; i++) {
        size /= SHRINKAGE;
    }
    json_t *chosen = json_array();
    for (size_t member = 0; member < f->problem.code.members; member++) {
        for (size_t i = 0; chosen && i < size; i++) {
            if (f->ranking.members[i] == member) {
                json_t *copy = json_deep_copy(json_array_get(members_of(f), member));
                chosen = ev_json_if(json_array_append_new(chosen, copy) == 0, chosen);
            }
        }
    }
    return chosen;
}

static void *task_open(void *state, size_t index, ev_bytes saved, ev_error *error) {
    const fit *f = state;
    task *t = EV_NEW(task, 1, error);
    if (!t) {
        return NULL;
    }
    if (broods_of(f) > 0) {
        t->kind = &ev_brood_task;
        t->state = ev_brood_task_open(f->shared, index, saved, error);
    } else if (!members_of(f)) {
        t->kind = &ev_search_task;
        t->state = ev_search_task_open(&f->problem, f->shared, index, saved, error);
    } else {
        t->kind = &ev_decoder_task;
        t->state = ev_decoder_task_open(&f->problem, members_of_model(f, index), saved, error);
    }
    if (!t->state) {
        free(t);
        return NULL;
    }
    return t;
}

static bool task_step(void *state, ev_step *step, ev_error *error) {
    task *t = state;
    double deadline = ev_clock_seconds() + step->seconds;
    step->done = false;
    do {
        if (!t->kind->advance(t->state, step, step->seconds / 2, &t->result, error)) {
            return false;
        }
        step->done |= t->result != NULL;
    } while (!step->done && (step->hurry || ev_clock_seconds() < deadline));
    step->fraction = step->done ? 1 : step->fraction;
    return true;
}

static void task_save(const void *state, ev_buffer *out) {
    const task *t = state;
    if (t->result) {
        ev_json_write(t->result, out);
    } else {
        t->kind->save(t->state, out);
    }
}

static void task_close(void *state) {
    task *t = state;
    if (t) {
        t->kind->close(t->state);
        json_decref(t->result);
        free(t);
    }
}

const ev_method ev_coded_method = {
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
    .model_save = ev_coded_model_save,
    .model_load = ev_coded_model_load,
    .model_free = ev_coded_model_free,
    .summarise = ev_coded_summarise,
    .predict = ev_coded_predict,
    .as_sum = ev_coded_as_sum,
    .compute = ev_coded_compute,
    .explain = ev_coded_explain,
    .subproblem_sides = ev_coded_sides,
    .subproblem_outputs = ev_coded_outputs,
};
