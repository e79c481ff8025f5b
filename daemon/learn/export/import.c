/* The rest of the daemon trusts a stored model, so nothing of a document is stored unchecked. Its
 * shape is checked first, and then what its parts must agree on. What the learner fitted is read by
 * the learner and written anew, so the summary that users see is the model that predicts. */
#include "learn/export/document.h"

#include "learn/blob.h"
#include "learn/classes.h"
#include "learn/export/shape.h"
#include "learn/model_file.h"
#include "learn/name_index.h"
#include "learn/operating_point.h"
#include "learn/smaller.h"

#include <stdio.h>
#include <string.h>

/* A formula takes up to 64 times as much memory as its text. */
enum { MOST_COLUMNS = 100000, MOST_FITTED_MIB = 32, MOST_SIZES = 1000, PATH_BYTES = 64 };

/* Makes an error about a part of the document the request's fault, and says which part. */
static bool blame(const char *path, ev_error *error) {
    ev_error inner = *error;
    if (inner.code != EV_ERR_NO_MEMORY) {
        ev_error_set(error, EV_ERR_INVALID, "%s: %s", path, inner.message);
        ev_error_field(error, "%s%s%s", path, *inner.field ? "." : "", inner.field);
        ev_error_hint(error, "%s", inner.hint);
    }
    return false;
}

static bool is_text(const json_t *object, const char *key, const char *text) {
    const char *found = ev_member_text(object, key);
    return found && text && strcmp(found, text) == 0;
}

static bool check_format(const json_t *document, ev_error *error) {
    if (!is_text(document, "format", EV_DOCUMENT_FORMAT)) {
        (void)EV_FAIL_FIELD(error, "format", "the body is not an exported model");
        ev_error_hint(error, "send what GET /models/ID/export?format=json gave; to train a model, "
                             "POST /jobs");
        return false;
    }
    return json_integer_value(json_object_get(document, "format_version")) == EV_DOCUMENT_VERSION ||
           EV_FAIL_FIELD(error, "format_version", "this evolvd reads only format_version %d",
                         EV_DOCUMENT_VERSION);
}

/* Of a list of strings, or with a `key`, of that member of each item. */
static bool check_distinct(const json_t *list, const char *key, const char *path, ev_error *error) {
    json_t *seen = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const char *name = key ? ev_member_text(item, key) : json_string_value(item);
        ok = (*name || EV_FAIL_FIELD(error, path, "%s has an empty name", path)) &&
             (!json_object_get(seen, name) ||
              EV_FAIL_FIELD(error, path, "%s has \"%s\" twice", path, name)) &&
             ev_json_set(seen, name, json_true(), error);
    }
    json_decref(seen);
    return ok;
}

static bool read_classes(const json_t *document, ev_signature *signature, ev_error *error) {
    const json_t *classes = json_object_get(document, "classes");
    size_t count = json_array_size(classes);
    ev_task_kind task = ev_task_of(document);
    size_t fewest = task == EV_CLASSIFICATION ? 2 : task == EV_CLUSTERING;
    if (count < fewest || count > (fewest ? EV_MAX_CLASSES : 0)) {
        return EV_FAIL_FIELD(error, "classes",
                             "a classifier has 2 to %d classes, a clustering may have one, and "
                             "other models have none",
                             EV_MAX_CLASSES);
    }
    return check_distinct(classes, NULL, "classes", error) &&
           ev_model_load_classes(document, signature, error);
}

/* Appends what the description says of a column. */
static bool read_column(const json_t *column, const char *path, json_t *described,
                        ev_error *error) {
    ev_field field = {.name = (char *)ev_member_text(column, "name")};
    if (!ev_field_read_description(column, &field)) {
        return EV_FAIL_FIELD(error, path, "%s.type must be number, category or date", path);
    }
    json_t *entry = ev_field_describe(&field);
    if (!ev_json_push(described, entry, error)) {
        return false;
    }
    const json_t *notation = ev_member(column, "notation");
    const json_t *levels = ev_member(column, "levels");
    const json_t *least = ev_member(column, "min");
    const json_t *most = ev_member(column, "max");
    if (notation && !json_equal(notation, json_object_get(entry, "notation"))) {
        return EV_FAIL_FIELD(error, path, "%s.notation is not one that evolvd writes", path);
    }
    if (field.type == EV_CATEGORY ? !levels || least || most : levels || !least != !most) {
        return EV_FAIL_FIELD(error, path,
                             "%s must have levels if it is a category, or else min with max", path);
    }
    return check_distinct(levels, NULL, path, error) &&
           (!least || (ev_json_set(entry, "min", json_deep_copy(least), error) &&
                       ev_json_set(entry, "max", json_deep_copy(most), error)));
}

static bool read_columns(const json_t *document, ev_model *model, ev_error *error) {
    const json_t *columns = json_object_get(document, "columns");
    size_t count = json_array_size(columns);
    if (count == 0 || count > MOST_COLUMNS) {
        return EV_FAIL_FIELD(error, "columns", "a model has 1 to %d columns", MOST_COLUMNS);
    }
    json_t *described = json_array();
    bool ok = ev_json_set(model->description, "columns", described, error) &&
              check_distinct(columns, "name", "columns", error);
    for (size_t i = 0; ok && i < count; i++) {
        char path[PATH_BYTES];
        (void)snprintf(path, sizeof path, "columns[%zu]", i);
        ok = read_column(json_array_get(columns, i), path, described, error);
    }
    model->signature.inputs = ok ? ev_fields_from_json(columns, error) : NULL;
    model->signature.input_count = model->signature.inputs ? count : 0;
    return model->signature.inputs && ev_signature_index(&model->signature, error);
}

/* The request chooses the method, and names the columns that score a prediction. */
static bool read_request(ev_model *model, ev_error *error) {
    static const char *const repeated[] = {"learner", "task", "target"};
    json_t *request = ev_request_parse(json_object_get(model->description, "request"), error);
    if (!request) {
        return blame("request", error);
    }
    bool ok = ev_json_set(model->description, "request", request, error);
    for (size_t i = 0; ok && i < EV_COUNT_OF(repeated); i++) {
        const char *key = repeated[i];
        ok = is_text(request, key, ev_member_text(model->description, key)) ||
             (!ev_member(request, key) && !ev_member(model->description, key)) ||
             EV_FAIL_FIELD(error, key, "%s must be the same as request.%s", key, key);
    }
    const ev_learner *learner =
        ok ? ev_learner_find(ev_member_text(request, "learner"), error) : NULL;
    if (!learner) {
        return false;
    }
    json_t *params =
        ev_params_resolve(learner, json_object_get(request, "params"), &model->signature, error);
    if (!params) {
        return blame("request", error);
    }
    model->method = ev_method_of(learner, params);
    return ev_json_set(request, "params", params, error) &&
           (ev_operating_points_check(&model->signature,
                                      json_object_get(request, "operating_points"), error) ||
            blame("request", error));
}

/* Sets `model->fitted`, even on some failures, and returns its summary. */
static json_t *read_fitted(const json_t *fitted, const char *path, ev_model *model,
                           ev_error *error) {
    ev_buffer text = {0};
    ev_json_write(fitted, &text);
    bool ok = ev_buffer_check(&text, error) &&
              (!model->method->as_sum || text.size <= (size_t)MOST_FITTED_MIB << 20U ||
               EV_FAIL_FIELD(error, path, "%s is over %d MiB", path, MOST_FITTED_MIB));
    ok = ok && (ev_model_load_fitted(model, ev_buffer_bytes(&text), error) || blame(path, error));
    ev_buffer_free(&text);
    json_t *summary = ok ? model->method->summarise(model->fitted, error) : NULL;
    return ev_json_if(summary && (!ev_has_target(model->signature.task) ||
                                  ev_shape_check("summary", summary, path, 0, error)),
                      summary);
}

static bool read_summary(const json_t *document, ev_model *model, ev_error *error) {
    json_t *summary = read_fitted(json_object_get(document, "fitted"), "fitted", model, error);
    const json_t *sizes = ev_member(document, "size_curve");
    return summary && ev_json_set(model->description, "summary", summary, error) &&
           (json_array_size(sizes) <= MOST_SIZES ||
            EV_FAIL_FIELD(error, "size_curve", "size_curve may have at most %d items",
                          MOST_SIZES)) &&
           (!sizes || ev_json_set(summary, "size_curve", json_deep_copy(sizes), error));
}

static bool read_operating_points(const json_t *document, const ev_signature *signature,
                                  ev_published *out, ev_error *error) {
    const json_t *points = ev_member(document, "operating_points");
    bool ok = check_distinct(points, "name", "operating_points", error);
    for (size_t i = 0; ok && i < json_array_size(points); i++) {
        char path[PATH_BYTES];
        (void)snprintf(path, sizeof path, "operating_points[%zu]", i);
        ok = ev_operating_point_check_made(signature, json_array_get(points, i), error) ||
             blame(path, error);
    }
    out->operating_points = points ? json_deep_copy(points) : json_array();
    return ok && ev_json_checked(out->operating_points, error);
}

static bool read_smaller_entry(const json_t *entry, size_t index, const ev_model *whole,
                               ev_buffer *blob, ev_error *error) {
    ev_buffer parts[EV_SMALLER_PARTS] = {{0}};
    ev_model model = {.signature = whole->signature, .method = whole->method};
    char path[PATH_BYTES];
    (void)snprintf(path, sizeof path, "smaller[%zu].fitted", index);
    json_t *summary = read_fitted(json_object_get(entry, "fitted"), path, &model, error);
    (void)snprintf(path, sizeof path, "smaller[%zu].held_out", index);
    bool ok = summary && ev_held_out_from_json(
                             json_object_get(entry, "held_out"), model.signature.class_count, path,
                             &parts[EV_SMALLER_SCORES], &parts[EV_SMALLER_CURVES], error);
    json_decref(summary);
    const json_t *test = ev_member(entry, "test");
    ev_json_write(test ? test : json_null(), &parts[EV_SMALLER_TEST_METRICS]);
    if (model.fitted) {
        model.method->model_save(model.fitted, &parts[EV_SMALLER_FITTED]);
        model.method->model_free(model.fitted);
    }
    for (size_t i = 0; i < EV_SMALLER_PARTS; i++) {
        ev_blob_move(blob, &parts[i]);
    }
    return ok;
}

static bool read_smaller(const json_t *document, const ev_model *model, ev_buffer *blob,
                         ev_error *error) {
    const json_t *list = json_object_get(document, "smaller");
    size_t count = json_array_size(list);
    if (count == 0) {
        return true;
    }
    if (count + 1 != json_array_size(json_object_get(document, "size_curve"))) {
        return EV_FAIL_FIELD(error, "smaller",
                             "smaller must have an item for each of size_curve but the last");
    }
    ev_blob_begin(blob);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = read_smaller_entry(json_array_get(list, i), i, model, blob, error);
    }
    ev_blob_end(blob, EV_BLOB_SMALLER);
    return ok && ev_buffer_check(blob, error);
}

static bool check_without_target(const json_t *document, ev_error *error) {
    static const char *const of_targets[] = {"held_out", "smaller", "size_curve"};
    for (size_t i = 0; i < EV_COUNT_OF(of_targets); i++) {
        if (ev_member(document, of_targets[i])) {
            return EV_FAIL_FIELD(error, of_targets[i], "a model without a target has no %s",
                                 of_targets[i]);
        }
    }
    return true;
}

static bool read_model(const json_t *document, ev_model *model, ev_published *out,
                       ev_error *error) {
    const json_t *held_out = ev_member(document, "held_out");
    const char *source = ev_member_text(document, "id");
    model->description = ev_json_checked(json_pack("{ss?}", "imported_from", source), error);
    out->description = json_incref(model->description);
    return model->description &&
           ev_document_copy_description(document, model->description, error) &&
           read_classes(document, &model->signature, error) &&
           read_columns(document, model, error) && read_request(model, error) &&
           (ev_has_target(model->signature.task) || check_without_target(document, error)) &&
           read_summary(document, model, error) &&
           read_operating_points(document, &model->signature, out, error) &&
           (!held_out || ev_held_out_from_json(held_out, model->signature.class_count, "held_out",
                                               &out->scores, &out->curves, error)) &&
           read_smaller(document, model, &out->smaller, error) &&
           ev_model_save(model, &out->model, error);
}

bool ev_import(const json_t *document, ev_published *out, ev_error *error) {
    size_t class_count = json_array_size(json_object_get(document, "classes"));
    if (!check_format(document, error) ||
        !ev_shape_check("model", document, "", class_count, error)) {
        return false;
    }
    ev_model *model = EV_NEW(ev_model, 1, error);
    bool ok = model && read_model(document, model, out, error);
    ev_model_free(model);
    if (!ok) {
        ev_published_free(out);
    }
    return ok;
}
