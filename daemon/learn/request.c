/* The fields of requests, and the checks that need no table. */
#include "evolvd/request.h"

#include "evolvd/json.h"
#include "evolvd/suggest.h"
#include "learn/folds.h"
#include "learn/params.h"

#include <math.h>
#include <string.h>

static const char *const kinds[] = {"train", "predict", NULL};
static const char *const tasks[] = {[EV_CLASSIFICATION] = "classification",
                                    [EV_REGRESSION] = "regression",
                                    [EV_CLUSTERING] = "clustering",
                                    [EV_CODING] = "coding",
                                    NULL};
static const char *const weightings[] = {"balanced", NULL};

#define COMMON_FIELDS                                                                            \
    {"kind", EV_PARAM_CHOICE, "\"train\"", 0, 0, kinds, "What the job does."},                   \
        {"name", EV_PARAM_STRING, "null", 0, 0, NULL, "A label of your own."},                   \
        {"dataset",                                                                              \
         EV_PARAM_STRING,                                                                        \
         NULL,                                                                                   \
         0,                                                                                      \
         0,                                                                                      \
         NULL,                                                                                   \
         "The table: a dataset's id, or else `rows`, or a file in the form field `data`."},      \
        {"priority", EV_PARAM_INTEGER, "0", -1000000, 1000000, NULL, "Higher starts sooner."}, { \
        "device", EV_PARAM_STRING, "\"auto\"", 0, 0, NULL, "auto, cpu, cuda, cuda:N or all."     \
    }

#define OPTION_FIELDS                                                                              \
    {"operating_point",                                                                            \
     EV_PARAM_STRING,                                                                              \
     "null",                                                                                       \
     0,                                                                                            \
     0,                                                                                            \
     NULL,                                                                                         \
     "The name of the operating point that decides; otherwise the likeliest class."},              \
        {"keep", EV_PARAM_STRINGS, "[]", 0, 0, NULL, "Columns to echo beside the predictions."}, { \
        "explain", EV_PARAM_BOOLEAN, "false", 0, 0, NULL,                                          \
            "Also give what each term added to each prediction."                                   \
    }

static const ev_param train_fields[] = {
    COMMON_FIELDS,
    {"learner", EV_PARAM_STRING, "null", 0, 0, NULL, "By default, the first that is listed."},
    {"task", EV_PARAM_CHOICE, "\"classification\"", 0, 0, tasks,
     "Whether the target is a class or a number. A learner that takes no target has its own."},
    {"target", EV_PARAM_STRING, "null", 0, 0, NULL,
     "The name of the column to predict, which classification and regression need."},
    {"ignore", EV_PARAM_STRINGS, "[]", 0, 0, NULL, "Columns that are not inputs."},
    {"weight", EV_PARAM_STRING, "null", 0, 0, NULL, "A column of row weights."},
    {"class_weight", EV_PARAM_WEIGHTS, "null", 1e-9, 1e9, weightings,
     "Weights for classes in fitting; a class that is not listed weighs 1."},
    {"group", EV_PARAM_STRING, "null", 0, 0, NULL,
     "A column whose equal cells stay on one side of every split."},
    {"order_by", EV_PARAM_STRING, "null", 0, 0, NULL,
     "A column, such as a date; the rows where it is largest are held out."},
    {"validation", EV_PARAM_ROWS, "null", 0, 0, NULL,
     "Rows that choose but do not fit. By default the learner holds some out; with 0, every row "
     "fits the model."},
    {"test", EV_PARAM_ROWS, "null", 0, 0, NULL, "Rows that are only scored."},
    {"cross_validation", EV_PARAM_INTEGER, "null", 2, EV_MAX_FOLDS, NULL,
     "Folds. The fit is first repeated without each, and scored on it."},
    {"ranks", EV_PARAM_INTEGER, "1", 1, EV_MAX_RANKS, NULL,
     "MPI processes to train on, each with a GPU or some cores; 1 is the daemon itself."},
    {"seed", EV_PARAM_INTEGER, "1", 0, INFINITY, NULL, "The same seed gives the same model."},
    {"time_limit", EV_PARAM_NUMBER, "null", 0.001, 1e9, NULL,
     "Seconds of fitting, after which the job ends with the best model so far."},
    {"params", EV_PARAM_OBJECT, "{}", 0, 0, NULL, "The learner's parameters."},
    {"operating_points", EV_PARAM_OBJECTS, "[]", 0, 0, NULL,
     "Operating points to make on the held-out rows."},
};

static const ev_param predict_fields[] = {
    COMMON_FIELDS,
    {"model", EV_PARAM_STRING, NULL, 0, 0, NULL, "The id or alias of the model that predicts."},
    OPTION_FIELDS,
};

static const ev_param option_fields[] = {OPTION_FIELDS};

static const ev_param alias_fields[] = {
    {"model", EV_PARAM_STRING, NULL, 0, 0, NULL, "A model's id, or another alias."},
    {"operating_point", EV_PARAM_STRING, "null", 0, 0, NULL, "The one that decides by default."},
    {"if_version", EV_PARAM_INTEGER, "null", 0, INFINITY, NULL,
     "The version that is to be replaced."},
};

static const ev_param_table train_table = {train_fields, EV_COUNT_OF(train_fields), ""};
static const ev_param_table predict_table = {predict_fields, EV_COUNT_OF(predict_fields), ""};
static const ev_param_table option_table = {option_fields, EV_COUNT_OF(option_fields), ""};

static ev_param_table params_of(const ev_learner *learner) {
    return (ev_param_table){learner->params, learner->param_count, "params."};
}

json_t *ev_learners_describe(ev_error *error) {
    json_t *items = json_array();
    bool ok = true;
    for (size_t i = 0; ok && ev_learners[i]; i++) {
        const ev_learner *learner = ev_learners[i];
        json_t *variants =
            learner->describe_variants ? learner->describe_variants(error) : json_null();
        bool own = !ev_has_target(learner->own_task);
        json_t *its_tasks =
            json_pack("[s s*]", tasks[learner->own_task], own ? NULL : tasks[EV_REGRESSION]);
        ok = ev_json_push(items,
                          json_pack("{ss ss sb so so so}", "name", learner->name, "description",
                                    learner->description, "default", i == 0, "tasks", its_tasks,
                                    "params", ev_params_describe(params_of(learner), error),
                                    "variants", variants),
                          error);
    }
    return ev_json_checked(json_pack("{so s{so so}}", "items", ev_json_if(ok, items), "request",
                                     "train", ev_params_describe(train_table, error), "predict",
                                     ev_params_describe(predict_table, error)),
                           error);
}

const ev_learner *ev_learner_find(const char *name, ev_error *error) {
    const char *names[16];
    size_t count = 0;
    for (size_t i = 0; ev_learners[i]; i++) {
        if (strcmp(ev_learners[i]->name, name) == 0) {
            return ev_learners[i];
        }
        if (count < EV_COUNT_OF(names)) {
            names[count++] = ev_learners[i]->name;
        }
    }
    (void)EV_FAIL_FIELD(error, "learner", "there is no learner \"%s\"", name);
    ev_hint_names(error, name, names, count);
    return NULL;
}

static const ev_param *find_field(const char *name) {
    const ev_param *field = ev_param_find(train_table, name);
    return field ? field : ev_param_find(predict_table, name);
}

bool ev_request_has_field(const char *name) {
    return find_field(name) != NULL;
}

json_t *ev_request_from_form(const json_t *form, ev_error *error) {
    json_t *typed = ev_json_checked(json_object(), error);
    bool ok = typed != NULL;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)form, name, value) {
        const ev_param *field = find_field(name);
        ok = ok && ev_json_set(typed, name,
                               field && json_is_string(value)
                                   ? ev_param_from_text(field, json_string_value(value), error)
                                   : json_incref(value),
                               error);
    }
    return ev_json_if(ok, typed);
}

bool ev_is_gpu_name(const char *wanted) {
    return strncmp(wanted, "cuda", strlen("cuda")) == 0;
}

bool ev_load_gpu_libraries(const json_t *request, ev_error *error) {
    const ev_learner *learner = ev_learner_find(ev_member_text(request, "learner"), error);
    if (!learner) {
        return false;
    }
    if (!learner->needs_cublas || !learner->needs_cublas(ev_member(request, "params")) ||
        ev_cuda_load_blas(error)) {
        return true;
    }
    ev_error_field(error, "device");
    return false;
}

static bool check_device(const char *device, ev_error *error) {
    static const char *const names[] = {"auto", "cpu", "cuda", "all"};
    for (size_t i = 0; i < EV_COUNT_OF(names); i++) {
        if (strcmp(device, names[i]) == 0) {
            return true;
        }
    }
    const char *prefix = "cuda:";
    const char *number =
        strncmp(device, prefix, strlen(prefix)) == 0 ? device + strlen(prefix) : "";
    size_t digits = strspn(number, "0123456789");
    return (digits > 0 && digits <= 4 && number[digits] == '\0') ||
           EV_FAIL_FIELD(error, "device",
                         "device must be auto, cpu, cuda, cuda:N or all, not \"%s\"", device);
}

ev_task_kind ev_task_of(const json_t *request) {
    const char *name = ev_member_text(request, "task");
    for (size_t task = 0; name && tasks[task]; task++) {
        if (strcmp(name, tasks[task]) == 0) {
            return (ev_task_kind)task;
        }
    }
    return EV_CLASSIFICATION;
}

static bool refuse_task(const json_t *request, const ev_learner *learner, ev_error *error) {
    ev_task_kind task = ev_task_of(request);
    (void)EV_FAIL_FIELD(error, "task", "the learner \"%s\" does not do %s", learner->name,
                        tasks[task]);
    ev_error_hint(error, "leave task out");
    for (size_t i = 0; !ev_has_target(task) && ev_learners[i]; i++) {
        if (ev_learners[i]->own_task == task) {
            ev_error_hint(error, "set learner to \"%s\"", ev_learners[i]->name);
        }
    }
    return false;
}

static bool require_target(const json_t *request, ev_error *error) {
    if (ev_member(request, "target")) {
        return true;
    }
    (void)EV_FAIL_FIELD(error, "target", "target is required");
    ev_error_hint(error, "%s", ev_param_find(train_table, "target")->description);
    return false;
}

static bool settle_task(json_t *request, const json_t *given, const ev_learner *learner,
                        ev_error *error) {
    static const char *const of_targets[] = {"target", "class_weight", "cross_validation"};
    ev_task_kind task = ev_task_of(request);
    if (ev_has_target(learner->own_task)) {
        return ev_has_target(task) ? require_target(request, error)
                                   : refuse_task(request, learner, error);
    }
    if (ev_member(given, "task") && task != learner->own_task) {
        return refuse_task(request, learner, error);
    }
    for (size_t i = 0; i < EV_COUNT_OF(of_targets); i++) {
        if (ev_member(request, of_targets[i])) {
            (void)EV_FAIL_FIELD(error, of_targets[i],
                                "%s does not apply: the learner \"%s\" learns without a target",
                                of_targets[i], learner->name);
            ev_error_hint(error, "to leave a column of labels out, list it in ignore");
            return false;
        }
    }
    return ev_json_set(request, "task", json_string(tasks[learner->own_task]), error);
}

static bool check_training_fields(json_t *request, const json_t *given, ev_error *error) {
    const char *name = ev_member_text(request, "learner");
    const ev_learner *learner = name ? ev_learner_find(name, error) : ev_learners[0];
    if (!learner || !ev_json_set(request, "learner", json_string(learner->name), error) ||
        !settle_task(request, given, learner, error)) {
        return false;
    }
    /* Checked here too, so that a misspelling is reported before any table is read. */
    json_t *params =
        ev_params_complete(params_of(learner), json_object_get(request, "params"), error);
    if (!params && error->code == EV_ERR_UNKNOWN_FIELD &&
        ev_param_find(train_table, error->field + strlen(params_of(learner).prefix))) {
        ev_error_hint(error, "it is a field of the request: put it beside \"params\"");
    }
    json_decref(params);
    return params != NULL;
}

/* An unknown field may be in the wrong place rather than misspelt. */
static void hint_right_place(bool predicts, ev_error *error) {
    if (error->code != EV_ERR_UNKNOWN_FIELD) {
        return;
    }
    if (ev_param_find(predicts ? train_table : predict_table, error->field)) {
        ev_error_hint(error, "it belongs to a request whose kind is \"%s\"", kinds[!predicts]);
    }
    for (size_t i = 0; !predicts && ev_learners[i]; i++) {
        if (ev_param_find(params_of(ev_learners[i]), error->field)) {
            ev_error_hint(error, "it is a learner's parameter: put it inside \"params\"");
        }
    }
}

json_t *ev_request_parse(const json_t *given, ev_error *error) {
    const char *kind = ev_member_text(given, "kind");
    if (kind && strcmp(kind, "train") != 0 && strcmp(kind, "predict") != 0) {
        (void)EV_FAIL_FIELD(error, "kind", "kind must be train or predict, not \"%s\"", kind);
        return NULL;
    }
    bool predicts = kind && strcmp(kind, "predict") == 0;
    json_t *request = ev_params_complete(predicts ? predict_table : train_table, given, error);
    if (!request) {
        hint_right_place(predicts, error);
        return NULL;
    }
    return ev_json_if(check_device(ev_member_text(request, "device"), error) &&
                          (predicts || check_training_fields(request, given, error)),
                      request);
}

json_t *ev_request_as_of(const json_t *request, const json_t *given, const json_t *earlier,
                         ev_error *error) {
    json_t *kept = ev_json_checked(json_object(), error);
    bool ok = kept != NULL;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)request, name, value) {
        const json_t *asked = ev_member(given, name);
        const json_t *stored = json_object_get(earlier, name);
        if (ok && json_is_object(value) && json_is_object(stored)) {
            json_t *inner = ev_request_as_of(value, asked, stored, error);
            ok = inner && ev_json_set(kept, name, inner, error);
        } else if (ok && (asked || stored)) {
            ok = ev_json_set(kept, name, json_incref(value), error);
        }
    }
    return ev_json_if(ok, kept);
}

json_t *ev_request_parse_options(const json_t *given, ev_error *error) {
    return ev_params_complete(option_table, given, error);
}

json_t *ev_request_parse_alias(const json_t *given, ev_error *error) {
    return ev_params_complete((ev_param_table){alias_fields, EV_COUNT_OF(alias_fields), ""}, given,
                              error);
}
