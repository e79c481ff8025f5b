#include "learn/gp/coded/model.h"

#include "evolvd/json.h"
#include "learn/gp/explanation.h"
#include "learn/gp/fills.h"
#include "learn/params.h"

#include <stdlib.h>
#include <string.h>

static bool damaged(const char *part, ev_error *error) {
    return EV_FAIL(error, EV_ERR_DAMAGED, "the saved model has no valid \"%s\"", part);
}

static bool read_number(const json_t *object, const char *key, double *value, ev_error *error) {
    *value = json_number_value(json_object_get(object, key));
    return json_is_number(json_object_get(object, key)) || damaged(key, error);
}

/* Bounded, so that no score can overflow. */
static bool read_coefficients(const json_t *object, const char *key, size_t count, double *values,
                              ev_error *error) {
    bool ok = ev_json_read_numbers(json_object_get(object, key), values, count, error);
    for (size_t i = 0; ok && i < count; i++) {
        ok = fabs(values[i]) < 1e100;
    }
    return ok || damaged(key, error);
}

/* The names come in the order of the classes. */
static bool read_side(const ev_signature *signature, const json_t *entry, const char *key,
                      int8_t side, int8_t *sides, ev_error *error) {
    const json_t *names = json_object_get(entry, key);
    size_t found = 0;
    for (size_t c = 0; c < signature->class_count; c++) {
        const char *name = json_string_value(json_array_get(names, found));
        if (name && strcmp(name, signature->classes[c]) == 0) {
            sides[c] = side;
            found++;
        }
    }
    return (json_is_array(names) && found == json_array_size(names)) || damaged(key, error);
}

static bool read_member(ev_coded_model *model, size_t member, const json_t *entry,
                        ev_error *error) {
    if (!ev_formula_from_json(json_object_get(entry, "formula"), model->signature,
                              &model->formulas[member], error)) {
        return false;
    }
    model->nodes += ev_formula_size(&model->formulas[member]);
    int8_t *sides = model->code.sides + member * model->code.classes;
    memset(sides, -1, model->code.classes);
    ev_link *link = &model->links[member];
    return read_side(model->signature, entry, "positive", 1, sides, error) &&
           read_side(model->signature, entry, "left_out", 0, sides, error) &&
           read_number(entry, "centre", &link->centre, error) &&
           read_number(entry, "scale", &link->scale, error) &&
           (link->scale > 0 || damaged("scale", error));
}

static bool read_members(ev_coded_model *model, ev_error *error) {
    const ev_signature *signature = model->signature;
    const json_t *fills = json_object_get(model->summary, "fills");
    const json_t *entries = json_object_get(model->summary, "subproblems");
    bool ok = (model->code.members > 0 || damaged("subproblems", error)) &&
              ev_fills_from_json(fills, signature, model->fills, error);
    for (size_t member = 0; ok && member < model->code.members; member++) {
        ok = read_member(model, member, json_array_get(entries, member), error);
    }
    return ok;
}

static bool read_decoder(ev_coded_model *model, ev_error *error) {
    size_t classes = model->code.classes;
    const json_t *entries = json_object_get(model->summary, "subproblems");
    bool ok = read_number(model->summary, "hardness", &model->hardness, error) &&
              (fabs(model->hardness - 0.5) <= 0.5 || damaged("hardness", error)) &&
              read_coefficients(model->summary, "intercepts", classes, model->intercepts, error);
    for (size_t member = 0; ok && member < model->code.members; member++) {
        ok = read_coefficients(json_array_get(entries, member), "weights", classes,
                               model->weights + member * classes, error);
    }
    return ok;
}

bool ev_coded_model_write_decoder(ev_coded_model *model, const char *name, ev_error *error) {
    size_t classes = model->code.classes;
    json_t *summary = model->summary;
    bool ok =
        ev_json_set(summary, "nodes", json_integer((json_int_t)model->nodes), error) &&
        ev_json_set(summary, "decoder", json_string(name), error) &&
        ev_json_set(summary, "hardness", json_real(model->hardness), error) &&
        ev_json_set(summary, "intercepts", ev_json_numbers(model->intercepts, classes), error);
    for (size_t member = 0; ok && member < model->code.members; member++) {
        ok = ev_json_set(json_array_get(json_object_get(summary, "subproblems"), member), "weights",
                         ev_json_numbers(model->weights + member * classes, classes), error);
    }
    return ok;
}

ev_coded_model *ev_coded_model_read(const ev_signature *signature, json_t *summary, bool decoded,
                                    ev_error *error) {
    ev_coded_model *model = EV_NEW(ev_coded_model, 1, error);
    if (!model) {
        return NULL;
    }
    size_t classes = signature->class_count;
    size_t members = json_array_size(json_object_get(summary, "subproblems"));
    *model = (ev_coded_model){
        .signature = signature,
        .summary = json_incref(summary),
        .code = {classes, members, EV_NEW(int8_t, (members * classes), error)},
        .formulas = EV_NEW(ev_formula, members, error),
        .links = EV_NEW(ev_link, members, error),
        .fills = EV_NEW(double, signature->input_count, error),
        .intercepts = EV_NEW(double, classes, error),
        .weights = EV_NEW(double, (members * classes), error),
    };
    if (!model->code.sides || !model->formulas || !model->links || !model->fills ||
        !model->intercepts || !model->weights || !read_members(model, error) ||
        (decoded && !read_decoder(model, error))) {
        ev_coded_model_free(model);
        return NULL;
    }
    return model;
}

json_t *ev_coded_parse(ev_bytes saved, ev_error *error) {
    json_t *object = json_loadb(saved.data, saved.size, 0, NULL);
    return ev_json_if(json_is_object(object) ||
                          EV_FAIL(error, EV_ERR_DAMAGED, "saved data is not a JSON object"),
                      object);
}

void ev_coded_model_save(const void *model, ev_buffer *out) {
    ev_json_write(((const ev_coded_model *)model)->summary, out);
}

void *ev_coded_model_load(const ev_signature *signature, ev_bytes saved, ev_error *error) {
    json_t *summary = ev_coded_parse(saved, error);
    ev_coded_model *model = summary ? ev_coded_model_read(signature, summary, true, error) : NULL;
    json_decref(summary);
    return model;
}

void ev_coded_model_free(void *model) {
    ev_coded_model *m = model;
    if (!m) {
        return;
    }
    for (size_t member = 0; m->formulas && member < m->code.members; member++) {
        ev_formula_free(&m->formulas[member]);
    }
    json_decref(m->summary);
    ev_code_free(&m->code);
    free(m->formulas);
    free(m->links);
    free(m->fills);
    free(m->intercepts);
    free(m->weights);
    free(m);
}

json_t *ev_coded_summarise(const void *model, ev_error *error) {
    return ev_json_checked(json_deep_copy(((const ev_coded_model *)model)->summary), error);
}

bool ev_coded_model_votes(const ev_coded_model *model, size_t member, const ev_table *table,
                          size_t first, size_t count, double *votes, ev_error *error) {
    ev_formula_inputs inputs = {table, model->fills};
    if (!ev_formula_evaluate(&model->formulas[member], inputs, first, count, votes, error)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        votes[i] = ev_vote(model->links[member], model->hardness, votes[i]);
    }
    return true;
}

ev_formula_sum ev_coded_as_sum(const void *model) {
    const ev_coded_model *m = model;
    return (ev_formula_sum){.count = m->code.members,
                            .formulas = m->formulas,
                            .fills = m->fills,
                            .links = m->links,
                            .hardness = m->hardness,
                            .width = m->code.classes,
                            .weights = m->weights,
                            .intercepts = m->intercepts,
                            .softmax = true};
}

void ev_coded_compute(const void *model, ev_computation *computation) {
    const ev_coded_model *m = model;
    ev_formula_sum sum = ev_coded_as_sum(m);
    ev_compute_formula_sum(computation, &sum, m->signature->inputs);
}

bool ev_coded_predict(const void *model, const ev_table *table, size_t first, size_t count,
                      double *outputs, ev_error *error) {
    ev_formula_sum sum = ev_coded_as_sum(model);
    return ev_formula_sum_predict(&sum, table, first, count, outputs, error);
}

json_t *ev_coded_explain(const void *model, const ev_table *table, size_t row, ev_error *error) {
    const ev_coded_model *m = model;
    size_t count = m->code.members;
    double *values = EV_NEW(double, 2 * count + m->code.classes, error);
    if (!values) {
        return NULL;
    }
    double *votes = values + count;
    double *probabilities = votes + count;
    ev_formula_inputs inputs = {table, m->fills};
    bool ok = ev_coded_predict(m, table, row, 1, probabilities, error);
    for (size_t member = 0; ok && member < count; member++) {
        ok = ev_formula_evaluate(&m->formulas[member], inputs, row, 1, &values[member], error);
        votes[member] = ev_vote(m->links[member], m->hardness, values[member]);
    }
    ev_row_terms terms = {count, values, votes, m->weights, m->intercepts, probabilities};
    json_t *explanation = ok ? ev_explain_terms(m->signature, terms, error) : NULL;
    free(values);
    return explanation;
}

const int8_t *ev_coded_sides(const void *model, size_t index) {
    const ev_code *code = &((const ev_coded_model *)model)->code;
    return index < code->members ? ev_code_sides(code, index) : NULL;
}

bool ev_coded_outputs(const void *model, size_t index, const ev_table *table, double *outputs,
                      ev_error *error) {
    const ev_coded_model *m = model;
    ev_formula_inputs inputs = {table, m->fills};
    return ev_formula_evaluate(&m->formulas[index], inputs, 0, table->rows, outputs, error);
}
