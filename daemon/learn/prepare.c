/* From a request and its tables to the rows that a learner takes. Rows leave the training examples
 * in place, so memory peaks at the table and its held-out share, not at two tables. */
#include "learn/prepare.h"

#include "evolvd/json.h"
#include "evolvd/random.h"
#include "evolvd/suspects.h"
#include "learn/classes.h"
#include "learn/folds.h"
#include "learn/labelled.h"
#include "learn/leaks.h"
#include "learn/params.h"
#include "learn/roles.h"

#include <stdlib.h>

/* The signature's inputs borrow their names and levels from the training examples. */
static bool read_training(ev_prepared *prepared, const ev_source *source, json_t *warnings,
                          ev_error *error) {
    ev_signature *signature = &prepared->signature;
    if (!ev_roles_choose_inputs(prepared->request, source->columns, signature, error)) {
        return false;
    }
    ev_wanted_column *wanted = ev_wanted_inputs(signature, 0, error);
    ev_labelled_read read = {.request = prepared->request,
                             .source = source,
                             .part = "training",
                             .columns = wanted,
                             .column_count = signature->input_count,
                             .warnings = warnings};
    ev_labelled rows;
    bool ok = wanted && ev_labelled_read_training(&read, signature, &rows, error);
    free(wanted);
    if (!ok) {
        return false;
    }
    prepared->examples = ev_labelled_usable(&rows);
    for (size_t i = 0; i < signature->input_count; i++) {
        signature->inputs[i] = prepared->examples->inputs->columns[i].field;
    }
    return true;
}

/* Learners index by label, so validation rows must have classes that were trained on. */
static bool remove_unknown_classes(ev_examples *examples, ev_error *error) {
    uint8_t *unknown = EV_NEW(uint8_t, examples->inputs->rows, error);
    if (!unknown) {
        return false;
    }
    for (size_t row = 0; examples->labels && row < examples->inputs->rows; row++) {
        unknown[row] = examples->labels[row] < 0;
    }
    ev_examples_remove(examples, unknown);
    free(unknown);
    return true;
}

ev_examples *ev_split_off(ev_examples *examples, double share, uint64_t seed, ev_error *error) {
    if (share == 0) {
        size_t none = 0;
        return ev_examples_select(examples, &none, 0, error);
    }
    size_t rows = examples->inputs->rows;
    uint8_t *marks = ev_split_hold_out(examples, share, seed, error);
    size_t *chosen = marks ? EV_NEW(size_t, rows, error) : NULL;
    size_t count = 0;
    for (size_t row = 0; chosen && row < rows; row++) {
        if (marks[row]) {
            chosen[count++] = row;
        }
    }
    ev_examples *held_out = chosen ? ev_examples_select(examples, chosen, count, error) : NULL;
    if (held_out) {
        ev_examples_remove(examples, marks);
    }
    free(chosen);
    free(marks);
    return held_out;
}

static bool hold_out(ev_prepared *prepared, const ev_source *source, bool tests, json_t *warnings,
                     ev_error *error) {
    const char *part = tests ? "test" : "validation";
    ev_examples **out = tests ? &prepared->test : &prepared->validation;
    const json_t *asked = ev_member(prepared->request, part);
    if (source) {
        ev_labelled_read read = {.request = prepared->request,
                                 .source = source,
                                 .part = part,
                                 .warnings = warnings,
                                 .missing = prepared->missing};
        *out = ev_examples_read(read, &prepared->signature, error);
        return *out && (tests || remove_unknown_classes(*out, error));
    }
    if (!asked) {
        return true;
    }
    if (!json_is_number(asked)) {
        return EV_FAIL(error, EV_ERR_INTERNAL, "the %s dataset was not supplied", part);
    }
    double share = json_number_value(asked);
    uint64_t seed =
        ev_derive_seed(prepared->training.seed, tests ? EV_TEST_STREAM : EV_VALIDATION_STREAM);
    *out = ev_split_off(prepared->examples, share, seed, error);
    if (!*out) {
        return false;
    }
    bool empty = (*out)->inputs->rows == 0;
    if (empty && tests) {
        ev_examples_free(*out);
        *out = NULL;
    }
    return !empty || share == 0 ||
           ev_warn(warnings, error, "no_held_out_rows", NULL,
                   "there are too few rows or groups to hold any out for %s", part);
}

/* Gives every class the same total weight, and leaves the total of all as it was. */
static void balance(const ev_examples *examples, size_t class_count, double *weights) {
    double total = 0;
    for (size_t row = 0; row < examples->inputs->rows; row++) {
        weights[examples->labels[row]] += ev_example_weight(examples, row);
        total += ev_example_weight(examples, row);
    }
    for (size_t i = 0; i < class_count; i++) {
        weights[i] = weights[i] > 0 ? total / ((double)class_count * weights[i]) : 1;
    }
}

bool ev_weigh_classes(const ev_prepared *prepared, const ev_examples *examples, double **weights,
                      ev_error *error) {
    const json_t *asked = ev_member(prepared->request, "class_weight");
    if (!asked) {
        return true;
    }
    *weights = EV_NEW(double, prepared->signature.class_count, error);
    if (*weights && json_is_string(asked)) {
        balance(examples, prepared->signature.class_count, *weights);
        return true;
    }
    return *weights &&
           ev_listed_class_weights(prepared->request, &prepared->signature, *weights, error);
}

static bool complete_params(ev_prepared *prepared, ev_error *error) {
    json_t *params =
        ev_params_resolve(prepared->learner, json_object_get(prepared->request, "params"),
                          &prepared->signature, error);
    return params && ev_json_set(prepared->request, "params", params, error);
}

ev_prepared *ev_prepare(const json_t *request, const ev_sources *sources, json_t *warnings,
                        ev_error *error) {
    ev_prepared *prepared = EV_NEW(ev_prepared, 1, error);
    if (!prepared) {
        return NULL;
    }
    ev_training *training = &prepared->training;
    /* Completed again, since the release that queued it may have had fewer fields. */
    prepared->request = ev_request_parse(request, error);
    training->seed = (uint64_t)json_integer_value(json_object_get(prepared->request, "seed"));
    prepared->learner = ev_learner_find(ev_member_text(request, "learner"), error);
    const json_t *missing = ev_member(sources->dataset->overrides, "missing");
    prepared->missing = missing ? ev_json_checked(json_deep_copy(missing), error) : NULL;
    const json_t *ignored = ev_member(request, "ignore");
    if (!prepared->request || !prepared->learner || (missing && !prepared->missing) ||
        !read_training(prepared, sources->dataset, warnings, error) ||
        !complete_params(prepared, error) ||
        /* A clustering leaves ids out by itself. */
        !ev_warn_of_suspects(prepared->examples->inputs, ev_id_suspicion, ignored,
                             prepared->signature.task == EV_CLUSTERING ? NULL : warnings, error) ||
        !hold_out(prepared, sources->test, true, warnings, error) ||
        /* Once the test rows have gone, so that they help to choose no column. */
        !ev_warn_of_leaks(prepared->examples, prepared->signature.class_count, ignored, warnings,
                          error) ||
        !ev_folds_deal(prepared, warnings, error) ||
        !hold_out(prepared, sources->validation, false, warnings, error) ||
        !ev_weigh_classes(prepared, prepared->examples, &prepared->class_weights, error)) {
        ev_prepared_free(prepared);
        return NULL;
    }
    training->signature = &prepared->signature;
    training->examples = prepared->examples;
    training->validation = prepared->validation;
    training->class_weights = prepared->class_weights;
    training->params = json_object_get(prepared->request, "params");
    prepared->method = ev_method_of(prepared->learner, training->params);
    return prepared;
}

void ev_prepared_free(ev_prepared *prepared) {
    if (!prepared) {
        return;
    }
    json_decref(prepared->request);
    json_decref(prepared->missing);
    ev_classes_free(&prepared->signature);
    free(prepared->signature.inputs);
    ev_examples_free(prepared->examples);
    ev_examples_free(prepared->validation);
    ev_examples_free(prepared->test);
    ev_folds_free(prepared->folds);
    free(prepared->class_weights);
    free(prepared);
}

void ev_fit_result_free(const ev_method *method, ev_fit_result *result) {
    for (size_t i = 0; result->candidates && i < result->candidate_count; i++) {
        if (result->candidates[i].model) {
            method->model_free(result->candidates[i].model);
        }
        free(result->candidates[i].held_out_outputs);
    }
    free(result->candidates);
    json_decref(result->warnings);
    json_decref(result->stats);
    json_decref(result->cross_validation);
    *result = (ev_fit_result){0};
}
