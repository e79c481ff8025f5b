/* A model's stored form, which docs/sparse-coding-models.md describes. */
#include "evolvd/text.h"
#include "learn/base64.h"
#include "learn/blob.h"
#include "learn/sparse_coding/fitted.h"
#include "learn/stored.h"

#include <stdlib.h>
#include <string.h>

enum { FORMAT_VERSION = 1 };

enum {
    TRUNCATION = 1U << EV_CODING_TRUNCATION,
    SAMPLING = 1U << EV_CODING_SAMPLING,
    EVOLUTION = 1U << EV_CODING_EVOLUTION,
};

/* The kernels check how they bear on each other. */
static const struct setting {
    const char *name;
    size_t offset;
    unsigned inferences;
    json_int_t least, most;
} settings[] = {
#define SETTING(name) #name, offsetof(ev_coding_parameters, name)
    {SETTING(candidates), TRUNCATION | SAMPLING, 1, EV_CODING_MAX_CANDIDATES},
    {SETTING(most_active), TRUNCATION, 1, EV_CODING_MAX_ACTIVE},
    {SETTING(sweeps), SAMPLING, 1, EV_CODING_MAX_SWEEPS},
    {SETTING(burn_in), SAMPLING, 0, EV_CODING_MAX_SWEEPS - 1},
    {"states", offsetof(ev_coding_parameters, kept), EVOLUTION, 2, EV_CODING_MAX_KEPT},
    {SETTING(generations), EVOLUTION, 1, EV_CODING_MAX_GENERATIONS},
#undef SETTING
};

static bool applies(const struct setting *setting, const ev_coding_parameters *parameters) {
    return setting->inferences & (1U << parameters->inference);
}

static void write_matrix(const ev_dictionary_model *model, const char *name, const double *matrix,
                         ev_buffer *out) {
    const ev_coding_parameters *fitted = &model->parts.parameters;
    size_t cells = fitted->causes * fitted->dimensions;
    ev_buffer_printf(out, ",\"%s\":", name);
    if (cells > EV_DICTIONARY_MOST_LISTED) {
        ev_base64_write(out, matrix, cells * sizeof *matrix);
        return;
    }
    ev_error ignored;
    json_t *rows = ev_dictionary_rows_to_json(model, matrix, fitted->causes, &ignored);
    ev_json_write(rows, out);
    json_decref(rows);
}

void ev_dictionary_model_save(const void *state, ev_buffer *out) {
    const ev_dictionary_model *model = state;
    const ev_coding_parameters *fitted = &model->parts.parameters;
    ev_error ignored;
    json_t *members = ev_dictionary_outline(model, &ignored);
    if (!members || (fitted->activation &&
                     !ev_json_set(members, "pi",
                                  ev_json_numbers(fitted->activation, fitted->causes), &ignored))) {
        out->failed = true;
        json_decref(members);
        return;
    }
    ev_buffer_printf(out, "{\"version\":%d,", FORMAT_VERSION);
    ev_json_write_members(members, out);
    json_decref(members);
    for (const struct setting *one = settings; one < settings + EV_COUNT_OF(settings); one++) {
        size_t value = 0;
        memcpy(&value, (const char *)fitted + one->offset, sizeof value);
        if (applies(one, fitted)) {
            ev_buffer_printf(out, ",\"%s\":%zu", one->name, value);
        }
    }
    write_matrix(model, "dictionary", fitted->dictionary, out);
    if (fitted->masks) {
        write_matrix(model, "masks", fitted->masks, out);
    }
    ev_write_text(out, "}");
}

static bool read_kind(const json_t *saved, ev_coding_parameters *parameters, ev_error *error) {
    unsigned prior = 0;
    unsigned superposition = 0;
    unsigned inference = 0;
    bool ok = ev_stored_choice(saved, "prior", ev_coding_prior_names, &prior, error) &&
              ev_stored_choice(saved, "superposition", ev_coding_superposition_names,
                               &superposition, error) &&
              ev_stored_choice(saved, "inference", ev_coding_inference_names, &inference, error);
    parameters->prior = prior;
    parameters->superposition = superposition;
    parameters->inference = inference;
    return ok;
}

static bool read_settings(const json_t *saved, ev_coding_parameters *parameters, ev_error *error) {
    for (const struct setting *one = settings; one < settings + EV_COUNT_OF(settings); one++) {
        size_t value = 0;
        if (applies(one, parameters) &&
            !ev_stored_count(json_object_get(saved, one->name), one->least, one->most, &value)) {
            return EV_FAIL(error, EV_ERR_DAMAGED, "%s must be a whole number from %lld to %lld",
                           one->name, one->least, one->most);
        }
        memcpy((char *)parameters + one->offset, &value, sizeof value);
    }
    return true;
}

static double *read_rows(const json_t *rows, size_t width, size_t *cells, ev_error *error) {
    size_t count = json_array_size(rows);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = json_array_size(json_array_get(rows, i)) == width;
    }
    *cells = ok ? count * width : 0;
    double *matrix = EV_NEW(double, *cells, error);
    for (size_t i = 0; matrix && i < *cells / width; i++) {
        if (!ev_json_read_numbers(json_array_get(rows, i), matrix + i * width, width, error)) {
            *cells = 0;
        }
    }
    return matrix;
}

/* Sets `*matrix` even on failure. */
static bool read_matrix(const json_t *saved, const char *key, size_t width, const double **matrix,
                        size_t *causes, ev_error *error) {
    const json_t *given = json_object_get(saved, key);
    size_t bytes = 0;
    size_t cells = 0;
    *matrix = json_is_string(given) ? ev_base64_read(given, &bytes, error)
                                    : read_rows(given, width, &cells, error);
    bytes += cells * sizeof(double);
    *causes = bytes / sizeof(double) / width;
    return *matrix &&
           ((*causes >= 1 && *causes <= EV_CODING_MAX_CAUSES &&
             bytes == *causes * width * sizeof(double)) ||
            EV_FAIL(error, EV_ERR_DAMAGED,
                    "%s must have 1 to %d causes, each with a number for each of the %zu columns",
                    key, EV_CODING_MAX_CAUSES, width));
}

static bool read_masks(const json_t *saved, ev_coding_parameters *parameters, ev_error *error) {
    size_t causes = 0;
    return read_matrix(saved, "masks", parameters->dimensions, &parameters->masks, &causes,
                       error) &&
           (causes == parameters->causes ||
            EV_FAIL(error, EV_ERR_DAMAGED, "masks must have the dictionary's %zu causes",
                    parameters->causes));
}

static bool read_activations(const json_t *pi, ev_coding_parameters *parameters, ev_error *error) {
    double *activation = EV_NEW(double, parameters->causes, error);
    parameters->activation = activation;
    for (size_t i = 0; activation && i < parameters->causes; i++) {
        activation[i] = json_number_value(pi);
    }
    return activation &&
           (json_is_number(pi) || ev_json_read_numbers(pi, activation, parameters->causes, error) ||
            EV_FAIL(error, EV_ERR_DAMAGED, "pi must be a number, or one for each of the %zu causes",
                    parameters->causes));
}

static bool read_shape(const json_t *sides, size_t *shape, ev_error *error) {
    size_t count = json_array_size(sides);
    bool ok = !sides || count == 2 || count == 3;
    for (size_t i = 0; ok && i < count; i++) {
        json_int_t side = json_integer_value(json_array_get(sides, i));
        shape[i] = (size_t)side;
        ok = side >= 1;
    }
    return ok || EV_FAIL(error, EV_ERR_DAMAGED,
                         "shape must list a height, a width and perhaps a number of channels");
}

static bool read_curve(const json_t *points, ev_coding_parts *parts, ev_error *error) {
    parts->curve_length = json_array_size(points);
    ev_coding_point *curve = EV_NEW(ev_coding_point, parts->curve_length, error);
    parts->curve = curve;
    bool ok = !points || json_is_array(points);
    for (size_t i = 0; curve && ok && i < parts->curve_length; i++) {
        const json_t *point = json_array_get(points, i);
        curve[i] = (ev_coding_point){ev_member_number(point, "free_energy"),
                                     ev_member_number(point, "temperature")};
        ok = curve[i].temperature >= 1;
    }
    return curve && (ok || EV_FAIL(error, EV_ERR_DAMAGED,
                                   "free_energy_curve must list points, each with a free_energy "
                                   "and a temperature of 1 or more"));
}

static bool read_model(const json_t *saved, ev_dictionary_model *model, ev_error *error) {
    ev_coding_parameters *fitted = &model->parts.parameters;
    fitted->dimensions = model->parts.signature->input_count;
    model->sigma = ev_member_number(saved, "sigma");
    return ev_stored_version_is(saved, FORMAT_VERSION, "sparse coding models", error) &&
           (fitted->dimensions > 0 || EV_FAIL(error, EV_ERR_DAMAGED, "it has no columns")) &&
           read_kind(saved, fitted, error) && read_settings(saved, fitted, error) &&
           read_matrix(saved, "dictionary", fitted->dimensions, &fitted->dictionary,
                       &fitted->causes, error) &&
           (fitted->superposition != EV_CODING_OCCLUSION || read_masks(saved, fitted, error)) &&
           (!ev_prior_has_activation(fitted->prior) ||
            read_activations(json_object_get(saved, "pi"), fitted, error)) &&
           read_shape(ev_member(saved, "shape"), model->parts.shape, error) &&
           read_curve(ev_member(saved, "free_energy_curve"), &model->parts, error);
}

void *ev_dictionary_model_load(const ev_signature *signature, ev_bytes saved, ev_error *error) {
    json_t *parsed = ev_blob_parse(saved, error);
    ev_dictionary_model *model = parsed ? EV_NEW(ev_dictionary_model, 1, error) : NULL;
    if (model) {
        model->parts.signature = signature;
    }
    bool ok = model && read_model(parsed, model, error);
    json_decref(parsed);
    if (!ok || !ev_dictionary_model_complete(model, error)) {
        ev_dictionary_model_free(model);
        return NULL;
    }
    return model;
}
