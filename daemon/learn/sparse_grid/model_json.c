/* A model's summary and its stored form, which docs/sparse-grid-models.md describes. */
#include "evolvd/text.h"
#include "learn/base64.h"
#include "learn/blob.h"
#include "learn/sparse_grid/model.h"
#include "learn/stored.h"

#include <stdlib.h>

enum { FORMAT_VERSION = 1, MOST_STEPS = 100000 };

static json_t *curve_to_json(const ev_grid_model *model, ev_error *error) {
    json_t *curve = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < model->curve_length; i++) {
        ev_grid_step step = model->curve[i];
        ok = ev_json_push(curve,
                          json_pack("{sI so so}", "points", (json_int_t)step.points, "train",
                                    ev_json_number(step.train), "validation",
                                    ev_json_number(step.validation)),
                          error);
    }
    return ev_json_if(ok, curve);
}

/* What the summary and the stored form have in common. */
static json_t *describe_fit(const ev_grid_model *model, ev_error *error) {
    return ev_json_checked(
        json_pack("{ss sI so so}", "basis", ev_grid_basis_names[model->grids[0].basis], "level",
                  (json_int_t)model->level, "lambda", ev_json_number(model->lambda), "refinement",
                  curve_to_json(model, error)),
        error);
}

json_t *ev_grid_model_summarise(const void *state, ev_error *error) {
    const ev_grid_model *model = state;
    json_t *importances = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < model->signature->input_count; i++) {
        ok = ev_json_set(importances, model->signature->inputs[i].name,
                         ev_json_number(model->importances[i]), error);
    }
    json_t *summary = ev_json_checked(
        json_pack("{sI sI sI sI so}", "points", (json_int_t)ev_grid_model_points(model),
                  "dimensions", (json_int_t)model->scaling->dimensions, "functions",
                  (json_int_t)model->function_count, "nodes",
                  (json_int_t)ev_grid_model_coefficients(model), "importances",
                  ev_json_if(ok, importances)),
        error);
    ok = summary && (json_object_update_new(summary, describe_fit(model, error)) == 0 ||
                     EV_OUT_OF_MEMORY(error));
    return ev_json_if(ok, summary);
}

static void write_head(const ev_grid_model *model, ev_buffer *out) {
    ev_error ignored = {0};
    json_t *parts[] = {
        json_pack("{si so so so}", "version", FORMAT_VERSION, "importances",
                  ev_json_numbers(model->importances, model->signature->input_count), "axes",
                  ev_scaling_to_json(model->scaling, &ignored), "decoder",
                  model->decoder ? ev_grid_decoder_to_json(model->decoder, &ignored) : json_null()),
        describe_fit(model, &ignored)};
    for (size_t i = 0; i < EV_COUNT_OF(parts); i++) {
        ev_json_write_members(parts[i], out);
        ev_write_text(out, ",");
        json_decref(parts[i]);
    }
}

void ev_grid_model_save(const void *state, ev_buffer *out) {
    const ev_grid_model *model = state;
    ev_write_text(out, "{");
    write_head(model, out);
    ev_write_text(out, "\"grids\":[");
    for (size_t i = 0; i < model->grid_count; i++) {
        const ev_grid *grid = &model->grids[i];
        size_t cells = grid->points * grid->dimensions;
        ev_write_text(out, i ? ",{\"levels\":" : "{\"levels\":");
        ev_base64_write(out, grid->levels, cells);
        ev_write_text(out, ",\"indices\":");
        ev_base64_write(out, grid->indices, cells * sizeof *grid->indices);
        ev_write_text(out, "}");
    }
    ev_write_text(out, "],\"functions\":[");
    for (size_t i = 0; i < model->function_count; i++) {
        const ev_grid_sum *function = &model->functions[i];
        ev_buffer_printf(out, "%s{\"grid\":%zu,\"offset\":", i ? "," : "", function->grid);
        ev_write_real(out, function->offset);
        ev_write_text(out, ",\"coefficients\":");
        ev_base64_write(out, function->coefficients,
                        model->grids[function->grid].points * sizeof(double));
        ev_write_text(out, "}");
    }
    ev_write_text(out, "]}");
}

static bool read_count(const json_t *object, const char *key, size_t *count) {
    return ev_stored_count(json_object_get(object, key), 0, INT64_MAX, count);
}

static bool read_number_or_null(const json_t *object, const char *key, double *number) {
    const json_t *value = ev_member(object, key);
    *number = value ? json_number_value(value) : NAN;
    return !value || json_is_number(value);
}

static bool read_fit(const json_t *saved, ev_grid_model *model, ev_error *error) {
    const json_t *curve = json_object_get(saved, "refinement");
    if (!read_count(saved, "level", &model->level) ||
        !read_number_or_null(saved, "lambda", &model->lambda) || model->lambda < 0) {
        return EV_FAIL(error, EV_ERR_DAMAGED,
                       "level must be a whole number and lambda a number, and neither negative");
    }
    model->curve_length = ev_min_size(json_array_size(curve), MOST_STEPS);
    model->curve = EV_NEW(ev_grid_step, model->curve_length, error);
    if (!model->curve) {
        return false;
    }
    bool ok = json_is_array(curve) && json_array_size(curve) <= MOST_STEPS;
    for (size_t i = 0; ok && i < model->curve_length; i++) {
        const json_t *step = json_array_get(curve, i);
        ok = read_count(step, "points", &model->curve[i].points) &&
             read_number_or_null(step, "train", &model->curve[i].train) &&
             read_number_or_null(step, "validation", &model->curve[i].validation);
    }
    return ok || EV_FAIL(error, EV_ERR_DAMAGED,
                         "refinement must list at most %d steps, each with its points and scores",
                         MOST_STEPS);
}

static bool read_importances(const json_t *saved, ev_grid_model *model, ev_error *error) {
    size_t columns = model->signature->input_count;
    bool ok = ev_json_read_numbers(saved, model->importances, columns, &(ev_error){0});
    for (size_t i = 0; ok && i < columns; i++) {
        ok = model->importances[i] >= 0 && model->importances[i] <= 1;
    }
    return ok || EV_FAIL(error, EV_ERR_DAMAGED, "importances needs a share for each column");
}

static bool read_grid(const json_t *saved, ev_grid_basis basis, ev_grid_model *model,
                      ev_error *error) {
    size_t dimensions = model->scaling->dimensions;
    size_t cells = 0;
    size_t index_bytes = 0;
    uint8_t *levels = ev_base64_read(json_object_get(saved, "levels"), &cells, error);
    uint32_t *indices =
        levels ? ev_base64_read(json_object_get(saved, "indices"), &index_bytes, error) : NULL;
    ev_grid grid = {basis, dimensions, cells / dimensions, levels, indices};
    bool ok = indices &&
              ((cells % dimensions == 0 && index_bytes == cells * sizeof *indices) ||
               EV_FAIL(error, EV_ERR_DAMAGED,
                       "a grid needs a level and an index for each point and axis")) &&
              ev_grid_model_add_grid(model, &grid, error);
    if (!ok && error->code == EV_ERR_INVALID) {
        error->code = EV_ERR_DAMAGED;
    }
    free(levels);
    free(indices);
    return ok;
}

static bool read_function(const json_t *saved, size_t index, ev_grid_model *model,
                          ev_error *error) {
    ev_grid_sum *function = &model->functions[index];
    const json_t *offset = json_object_get(saved, "offset");
    function->offset = json_number_value(offset);
    size_t size = 0;
    function->coefficients = ev_base64_read(json_object_get(saved, "coefficients"), &size, error);
    if (!function->coefficients) {
        return false;
    }
    bool ok = json_is_number(offset) && read_count(saved, "grid", &function->grid) &&
              function->grid < model->grid_count &&
              size == model->grids[function->grid].points * sizeof(double);
    for (size_t i = 0; ok && i < size / sizeof(double); i++) {
        ok = isfinite(function->coefficients[i]);
    }
    return ok || EV_FAIL(error, EV_ERR_DAMAGED,
                         "functions[%zu] needs a grid, an offset, and a finite coefficient for "
                         "each of that grid's points",
                         index);
}

static bool read_functions(const json_t *saved, ev_grid_model *model, ev_error *error) {
    const json_t *grids = json_object_get(saved, "grids");
    const json_t *functions = json_object_get(saved, "functions");
    if (json_array_size(functions) != model->function_count || json_array_size(grids) == 0 ||
        json_array_size(grids) > model->function_count) {
        return EV_FAIL(error, EV_ERR_DAMAGED,
                       "functions must be a list of %zu, and grids a list of at least one and no "
                       "more than that",
                       model->function_count);
    }
    unsigned basis = 0;
    bool ok = ev_stored_choice(saved, "basis", ev_grid_basis_names, &basis, error);
    for (size_t i = 0; ok && i < json_array_size(grids); i++) {
        ok = read_grid(json_array_get(grids, i), basis, model, error);
    }
    for (size_t i = 0; ok && i < model->function_count; i++) {
        ok = read_function(json_array_get(functions, i), i, model, error);
    }
    return ok;
}

static ev_grid_model *begin(const json_t *saved, const ev_signature *signature, ev_error *error) {
    const json_t *decoder = ev_member(saved, "decoder");
    if (!ev_stored_version_is(saved, FORMAT_VERSION, "sparse grids", error)) {
        return NULL;
    }
    if (!decoder != (signature->task == EV_REGRESSION)) {
        ev_error_set(error, EV_ERR_DAMAGED,
                     "a classifier has a decoder, and a regression has none");
        return NULL;
    }
    ev_scaling *scaling = ev_scaling_from_json(json_object_get(saved, "axes"), signature, error);
    return ev_grid_model_begin(
        signature, scaling,
        scaling && decoder ? ev_grid_decoder_from_json(decoder, signature, error) : NULL, error);
}

void *ev_grid_model_load(const ev_signature *signature, ev_bytes saved, ev_error *error) {
    json_t *parsed = ev_blob_parse(saved, error);
    ev_grid_model *model = parsed ? begin(parsed, signature, error) : NULL;
    if (model && !(read_fit(parsed, model, error) &&
                   read_importances(json_object_get(parsed, "importances"), model, error) &&
                   read_functions(parsed, model, error))) {
        ev_grid_model_free(model);
        model = NULL;
    }
    json_decref(parsed);
    return model;
}
