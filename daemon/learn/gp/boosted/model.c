/* A boosted model is stored as the text that users read, so the two cannot differ. */
#include "learn/gp/boosted/model.h"

#include "evolvd/json.h"
#include "learn/gp/fills.h"

#include <stdlib.h>

ev_boosted_model *ev_boosted_model_create(const ev_signature *signature, size_t capacity,
                                          ev_error *error) {
    ev_boosted_model *model = EV_NEW(ev_boosted_model, 1, error);
    if (!model) {
        return NULL;
    }
    size_t outputs = ev_output_count(signature);
    model->signature = signature;
    model->terms = EV_NEW(ev_formula, capacity, error);
    model->weights = ev_allocate(capacity, outputs * sizeof(double), error);
    model->intercepts = EV_NEW(double, outputs, error);
    model->fills = EV_NEW(double, signature->input_count, error);
    if (!model->terms || !model->weights || !model->intercepts || !model->fills) {
        ev_boosted_model_free(model);
        return NULL;
    }
    return model;
}

void ev_boosted_model_free(void *state) {
    ev_boosted_model *model = state;
    if (!model) {
        return;
    }
    for (size_t term = 0; term < model->count; term++) {
        ev_formula_free(&model->terms[term]);
    }
    free(model->terms);
    free(model->weights);
    free(model->intercepts);
    free(model->fills);
    json_decref(model->importances);
    free(model);
}

size_t ev_boosted_model_nodes(const ev_boosted_model *model) {
    size_t nodes = 0;
    for (size_t term = 0; term < model->count; term++) {
        nodes += ev_formula_size(&model->terms[term]);
    }
    return nodes;
}

static json_t *terms_to_json(const ev_boosted_model *model) {
    size_t outputs = ev_output_count(model->signature);
    json_t *terms = json_array();
    for (size_t term = 0; terms && term < model->count; term++) {
        json_t *item = json_pack("{so sI so}", "formula",
                                 ev_formula_to_json(&model->terms[term], model->signature), "nodes",
                                 (json_int_t)ev_formula_size(&model->terms[term]), "weights",
                                 ev_json_numbers(model->weights + term * outputs, outputs));
        if (json_array_append_new(terms, item) != 0) {
            json_decref(terms);
            return NULL;
        }
    }
    return terms;
}

json_t *ev_boosted_model_summarise(const void *state, ev_error *error) {
    const ev_boosted_model *model = state;
    size_t outputs = ev_output_count(model->signature);
    json_int_t nonzero = 0;
    for (size_t i = 0; i < model->count * outputs; i++) {
        nonzero += model->weights[i] != 0;
    }
    return ev_json_checked(
        json_pack("{ss sI sI so so so so}", "strategy", "boosted", "nodes",
                  (json_int_t)ev_boosted_model_nodes(model), "nonzero_weights", nonzero,
                  "intercepts", ev_json_numbers(model->intercepts, outputs), "terms",
                  terms_to_json(model), "fills", ev_fills_to_json(model->fills, model->signature),
                  "importances", json_deep_copy(model->importances)),
        error);
}

void ev_boosted_model_save(const void *state, ev_buffer *out) {
    ev_error ignored;
    json_t *summary = ev_boosted_model_summarise(state, &ignored);
    ev_json_write(summary, out);
    json_decref(summary);
}

static bool read_model(const json_t *saved, ev_boosted_model *model, ev_error *error) {
    const ev_signature *signature = model->signature;
    size_t outputs = ev_output_count(signature);
    const json_t *terms = json_object_get(saved, "terms");
    model->importances = json_incref(json_object_get(saved, "importances"));
    bool ok = (json_is_array(terms) && json_is_object(model->importances)) ||
              EV_FAIL(error, EV_ERR_DAMAGED, "the stored model is not a boosted one");
    ok = ok &&
         ev_json_read_numbers(json_object_get(saved, "intercepts"), model->intercepts, outputs,
                              error) &&
         ev_fills_from_json(json_object_get(saved, "fills"), signature, model->fills, error);
    while (ok && model->count < json_array_size(terms)) {
        size_t index = model->count++;
        const json_t *term = json_array_get(terms, index);
        ok = ev_formula_from_json(json_object_get(term, "formula"), signature, &model->terms[index],
                                  error) &&
             ev_json_read_numbers(json_object_get(term, "weights"),
                                  model->weights + index * outputs, outputs, error);
    }
    return ok;
}

void *ev_boosted_model_load(const ev_signature *signature, ev_bytes saved, ev_error *error) {
    json_t *stored = json_loadb(saved.data, saved.size, 0, NULL);
    ev_boosted_model *model = ev_boosted_model_create(
        signature, json_array_size(json_object_get(stored, "terms")), error);
    if (model && !read_model(stored, model, error)) {
        ev_boosted_model_free(model);
        model = NULL;
    }
    json_decref(stored);
    return model;
}
