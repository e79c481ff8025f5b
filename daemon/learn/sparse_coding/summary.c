#include "learn/sparse_coding/fitted.h"

json_t *ev_dictionary_rows_to_json(const ev_dictionary_model *model, const double *matrix,
                                   size_t causes, ev_error *error) {
    size_t width = model->parts.parameters.dimensions;
    json_t *rows = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < causes; i++) {
        ok = ev_json_push(rows, ev_json_numbers(matrix + i * width, width), error);
    }
    return ev_json_if(ok, rows);
}

static json_t *shape_to_json(const size_t *shape) {
    if (shape[0] == 0) {
        return json_null();
    }
    return json_pack("[II o*]", (json_int_t)shape[0], (json_int_t)shape[1],
                     shape[2] > 1 ? json_integer((json_int_t)shape[2]) : NULL);
}

static json_t *curve_to_json(const ev_coding_parts *parts, ev_error *error) {
    json_t *points = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < parts->curve_length; i++) {
        ok = ev_json_push(points,
                          json_pack("{so so}", "free_energy",
                                    ev_json_number(parts->curve[i].free_energy), "temperature",
                                    ev_json_number(parts->curve[i].temperature)),
                          error);
    }
    return ev_json_if(ok, points);
}

json_t *ev_dictionary_outline(const ev_dictionary_model *model, ev_error *error) {
    const ev_coding_parameters *fitted = &model->parts.parameters;
    return ev_json_checked(
        json_pack("{ss ss ss sf so so}", "prior", ev_coding_prior_names[fitted->prior],
                  "superposition", ev_coding_superposition_names[fitted->superposition],
                  "inference", ev_coding_inference_names[fitted->inference], "sigma", model->sigma,
                  "shape", shape_to_json(model->parts.shape), "free_energy_curve",
                  curve_to_json(&model->parts, error)),
        error);
}

static bool add_activations(const ev_coding_parameters *fitted, json_t *summary, ev_error *error) {
    if (!fitted->activation) {
        return ev_json_set(summary, "pi", json_null(), error);
    }
    double mean = 0;
    for (size_t i = 0; i < fitted->causes; i++) {
        mean += (fitted->activation[i] - mean) / (double)(i + 1);
    }
    return ev_json_set(summary, "pi", json_real(mean), error) &&
           ev_json_set(summary, "pi_by_cause", ev_json_numbers(fitted->activation, fitted->causes),
                       error);
}

json_t *ev_dictionary_model_summarise(const void *state, ev_error *error) {
    const ev_dictionary_model *model = state;
    const ev_coding_parts *parts = &model->parts;
    const ev_coding_parameters *fitted = &parts->parameters;
    /* The summary is parsed whenever models are listed or this one is loaded. */
    size_t listed = ev_min_size(fitted->causes, EV_DICTIONARY_MOST_LISTED / fitted->dimensions);
    double last = parts->curve_length ? parts->curve[parts->curve_length - 1].free_energy : NAN;
    json_t *summary = ev_dictionary_outline(model, error);
    bool ok =
        summary &&
        ev_json_set(summary, "causes", json_integer((json_int_t)fitted->causes), error) &&
        ev_json_set(summary, "free_energy", ev_json_number(last), error) &&
        add_activations(fitted, summary, error) &&
        ev_json_set(summary, "dictionary",
                    ev_dictionary_rows_to_json(model, fitted->dictionary, listed, error), error) &&
        (!fitted->masks ||
         ev_json_set(summary, "masks",
                     ev_dictionary_rows_to_json(model, fitted->masks, listed, error), error));
    return ev_json_if(ok, summary);
}
