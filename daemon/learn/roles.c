/* The checks of a request to train that need its tables. */
#include "learn/roles.h"

#include "evolvd/json.h"
#include "learn/classes.h"
#include "learn/columns.h"
#include "learn/folds.h"
#include "learn/labelled.h"
#include "learn/operating_point.h"
#include "learn/params.h"

#include <stdlib.h>
#include <string.h>

static bool has_role(const json_t *request, const char *column) {
    for (ev_role role = EV_TARGET; role < EV_ROLE_COUNT; role++) {
        const char *name = ev_member_text(request, ev_role_fields[role]);
        if (name && strcmp(name, column) == 0) {
            return true;
        }
    }
    return false;
}

static bool check_role(const json_t *request, const json_t *columns, ev_task_kind task,
                       ev_role role, ev_error *error) {
    const char *field = ev_role_fields[role];
    const char *name = ev_member_text(request, field);
    if (!name) {
        return true;
    }
    const json_t *column = ev_require_column(columns, name, field, error);
    if (!column) {
        return false;
    }
    ev_field described = ev_described_field(column);
    bool is_text = described.type != EV_NUMBER || described.style.date;
    const char *content = described.style.date ? "dates" : "text";
    if (role == EV_TARGET && task == EV_REGRESSION && is_text) {
        ev_error_set(error, EV_ERR_BAD_TARGET,
                     "the target \"%s\" holds %s, and regression needs numbers", name, content);
        ev_error_hint(error, "to predict a class, set task to \"classification\"");
    } else if (role == EV_WEIGHT && is_text) {
        ev_error_set(error, EV_ERR_INVALID, "weight: \"%s\" holds %s, not numbers", name, content);
    } else if (role == EV_WEIGHT &&
               json_equal(ev_member(request, field), ev_member(request, "target"))) {
        ev_error_set(error, EV_ERR_INVALID, "weight: \"%s\" is the target", name);
    } else {
        return true;
    }
    ev_error_field(error, "%s", field);
    ev_error_column(error, name);
    return false;
}

bool ev_roles_choose_inputs(const json_t *request, const json_t *columns, ev_signature *signature,
                            ev_error *error) {
    signature->task = ev_task_of(request);
    for (ev_role role = EV_TARGET; role < EV_ROLE_COUNT; role++) {
        if (!check_role(request, columns, signature->task, role, error)) {
            return false;
        }
    }
    const json_t *ignored = json_object_get(request, "ignore");
    json_t *not_ignored = ev_columns_without(columns, ignored, "ignore", error);
    signature->inputs = not_ignored ? EV_NEW(ev_field, json_array_size(columns), error) : NULL;
    if (!signature->inputs) {
        json_decref(not_ignored);
        return false;
    }
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        const char *name = ev_member_text(column, "name");
        if (!has_role(request, name) && json_object_get(not_ignored, name)) {
            signature->inputs[signature->input_count++] = ev_described_field(column);
        }
    }
    json_decref(not_ignored);
    return signature->input_count > 0 ||
           EV_FAIL_FIELD(error, json_array_size(ignored) ? "ignore" : "dataset",
                         "there are no input columns: every column is ignored or has a role");
}

bool ev_listed_class_weights(const json_t *request, const ev_signature *signature, double *weights,
                             ev_error *error) {
    for (size_t i = 0; i < signature->class_count; i++) {
        weights[i] = 1;
    }
    const char *label = NULL;
    json_t *weight = NULL;
    json_object_foreach(json_object_get(request, "class_weight"), label, weight) {
        size_t index = 0;
        if (!ev_class_named(signature, label, "class_weight", &index, error)) {
            return false;
        }
        weights[index] = json_number_value(weight);
    }
    return true;
}

static bool check_class_weights(const json_t *request, const ev_signature *signature,
                                ev_error *error) {
    if (signature->task == EV_REGRESSION && ev_member(request, "class_weight")) {
        return EV_FAIL_FIELD(error, "class_weight", "class_weight does not apply to regression");
    }
    double weights[EV_MAX_CLASSES];
    return ev_listed_class_weights(request, signature, weights, error);
}

static bool check_held_out(ev_labelled_read read, const ev_signature *signature,
                           const ev_source *source, const char *part, ev_error *error) {
    if (!source) {
        return true;
    }
    /* LIBSVM leaves out a feature that is zero throughout. */
    const char *format = ev_member_text(source->dialect, "format");
    bool sparse = format && strcmp(format, "libsvm") == 0;
    const char *target = ev_member_text(read.request, "target");
    if ((!sparse && !ev_require_inputs(source->columns, signature, part, error)) ||
        (target && !ev_require_column(source->columns, target, part, error))) {
        return false;
    }
    read.source = source;
    read.part = part;
    ev_labelled rows;
    if (!ev_labelled_read_other(&read, signature, &rows, error)) {
        ev_error_field(error, "%s", part);
        return false;
    }
    bool known = !rows.examples->labels;
    for (size_t row = 0; !known && row < rows.examples->inputs->rows; row++) {
        known = rows.examples->labels[row] >= 0;
    }
    ev_labelled_free(&rows);
    return known ||
           EV_FAIL_FIELD(error, part, "no %s row has a class that the training rows have", part);
}

/* Classes and groups are text whatever they look like. */
static bool depends_on_type(const json_t *request, const json_t *warning) {
    const json_t *column = json_object_get(warning, "column");
    const json_t *ignored = json_object_get(request, "ignore");
    if (json_equal(column, json_object_get(request, "target"))) {
        return ev_task_of(request) == EV_REGRESSION;
    }
    if (json_equal(column, json_object_get(request, "order_by")) ||
        json_equal(column, json_object_get(request, "weight"))) {
        return true;
    }
    bool used = !json_equal(column, json_object_get(request, "group"));
    for (size_t i = 0; used && i < json_array_size(ignored); i++) {
        used = !json_equal(column, json_array_get(ignored, i));
    }
    return used;
}

/* A table is stored even if a column of it could not be read as it was meant, since a job may not
 * need that column. */
static bool check_doubts(const json_t *request, const json_t *warnings, ev_error *error) {
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const json_t *warning = json_array_get(warnings, i);
        if (json_is_true(json_object_get(warning, "stops_training")) &&
            depends_on_type(request, warning)) {
            ev_error_set(error, EV_ERR_BAD_TABLE, "%s", ev_member_text(warning, "message"));
            ev_error_hint(error,
                          "send the table again with that option, or list the column in ignore");
            ev_error_field(error, "dataset");
            ev_error_column(error, ev_member_text(warning, "column"));
            error->row = json_integer_value(json_object_get(warning, "row"));
            return false;
        }
    }
    return true;
}

bool ev_request_check_training(json_t *request, const ev_sources *sources, ev_error *error) {
    ev_signature signature = {0};
    ev_labelled rows = {0};
    ev_labelled_read read = {.request = request,
                             .source = sources->dataset,
                             .part = "training",
                             .missing = ev_member(sources->dataset->overrides, "missing")};
    const ev_learner *learner = ev_learner_find(ev_member_text(request, "learner"), error);
    bool ok = learner && check_doubts(request, sources->dataset->warnings, error) &&
              ev_roles_choose_inputs(request, sources->dataset->columns, &signature, error) &&
              ev_labelled_read_training(&read, &signature, &rows, error) &&
              check_class_weights(request, &signature, error) &&
              ev_folds_check(request, rows.examples, rows.unusable, error) &&
              ev_operating_points_check(&signature, json_object_get(request, "operating_points"),
                                        error) &&
              check_held_out(read, &signature, sources->validation, "validation", error) &&
              check_held_out(read, &signature, sources->test, "test", error);
    json_t *params =
        ok ? ev_params_resolve(learner, json_object_get(request, "params"), &signature, error)
           : NULL;
    ok = params && ev_json_set(request, "params", params, error);
    ev_labelled_free(&rows);
    ev_classes_free(&signature);
    free(signature.inputs);
    return ok;
}
