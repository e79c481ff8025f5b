/* The json form: all that is stored of a model, in a form that does not depend on its file's. */
#include "learn/export/document.h"

#include "learn/blob.h"
#include "learn/smaller.h"

bool ev_document_copy_description(const json_t *from, json_t *to, ev_error *error) {
    static const char *const shared[] = {"learner", "name",    "task",    "target",  "classes",
                                         "missing", "metrics", "request", "version", "sha256"};
    bool ok = true;
    for (size_t i = 0; ok && i < EV_COUNT_OF(shared); i++) {
        const json_t *member = ev_member(from, shared[i]);
        ok = !member || ev_json_set(to, shared[i], json_deep_copy(member), error);
    }
    return ok;
}

/* For a value that is NULL only if `error` is already set. */
static bool add(json_t *object, const char *key, json_t *value, ev_error *error) {
    return value && ev_json_set(object, key, value, error);
}

/* The description's columns have the ranges, and the signature's have the levels. */
static json_t *columns_of(const ev_model *model, ev_error *error) {
    const json_t *described = json_object_get(model->description, "columns");
    json_t *columns =
        ev_fields_to_json(model->signature.inputs, model->signature.input_count, error);
    bool ok = columns != NULL;
    for (size_t i = 0; ok && i < json_array_size(columns); i++) {
        ok = json_object_update_new(json_array_get(columns, i),
                                    json_deep_copy(json_array_get(described, i))) == 0 ||
             EV_OUT_OF_MEMORY(error);
    }
    return ev_json_if(ok, columns);
}

static json_t *fitted_of(const ev_model *model, ev_error *error) {
    ev_buffer saved = {0};
    model->method->model_save(model->fitted, &saved);
    json_t *fitted =
        ev_buffer_check(&saved, error) ? ev_blob_parse(ev_buffer_bytes(&saved), error) : NULL;
    ev_buffer_free(&saved);
    return fitted;
}

static bool take_smaller(const ev_model *model, ev_bytes *blob, json_t *list, ev_error *error) {
    ev_bytes parts[EV_SMALLER_PARTS];
    for (size_t i = 0; i < EV_SMALLER_PARTS; i++) {
        if (!ev_bytes_take_part(blob, &parts[i], error)) {
            return false;
        }
    }
    json_t *entry = json_object();
    return ev_json_push(list, entry, error) &&
           add(entry, "fitted", ev_blob_parse(parts[EV_SMALLER_FITTED], error), error) &&
           add(entry, "test", ev_blob_parse(parts[EV_SMALLER_TEST_METRICS], error), error) &&
           add(entry, "held_out",
               ev_held_out_to_json(model, parts[EV_SMALLER_SCORES], parts[EV_SMALLER_CURVES],
                                   error),
               error);
}

static json_t *smaller_of(const ev_model *model, ev_bytes blob, ev_error *error) {
    json_t *list = ev_json_checked(json_array(), error);
    bool ok = list && ev_blob_open(&blob, EV_BLOB_SMALLER, error);
    while (ok && blob.size > 0) {
        ok = take_smaller(model, &blob, list, error);
    }
    return ev_json_if(ok, list);
}

static bool add_held_out(const ev_export *export, json_t *document, ev_error *error) {
    const ev_model *model = export->model;
    return add(document, "held_out",
               ev_held_out_to_json(model, export->scores, export->curves, error), error) &&
           (export->smaller.size == 0 ||
            add(document, "smaller", smaller_of(model, export->smaller, error), error));
}

bool ev_export_json(const ev_export *export, ev_buffer *out, ev_error *error) {
    const ev_model *model = export->model;
    const json_t *sizes = ev_member(ev_member(model->description, "summary"), "size_curve");
    json_t *document =
        ev_json_checked(json_pack("{ss si ss}", "format", EV_DOCUMENT_FORMAT, "format_version",
                                  EV_DOCUMENT_VERSION, "id", export->id),
                        error);
    bool ok = document && ev_document_copy_description(model->description, document, error) &&
              add(document, "columns", columns_of(model, error), error) &&
              add(document, "fitted", fitted_of(model, error), error) &&
              (!sizes || ev_json_set(document, "size_curve", json_deep_copy(sizes), error)) &&
              ev_json_set(document, "operating_points", json_deep_copy(export->operating_points),
                          error) &&
              (export->scores.size == 0 || add_held_out(export, document, error));
    if (ok) {
        ev_json_write(document, out);
        ev_write_text(out, "\n");
    }
    json_decref(document);
    return ok && ev_buffer_check(out, error);
}
