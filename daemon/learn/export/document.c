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

static void write_member(const char *key, const json_t *value, ev_buffer *out) {
    ev_buffer_printf(out, ",\"%s\":", key);
    ev_json_write(value, out);
}

static bool write_version(const ev_model *model, ev_bytes *blob, ev_buffer *out, ev_error *error) {
    ev_bytes parts[EV_SMALLER_PARTS];
    for (size_t i = 0; i < EV_SMALLER_PARTS; i++) {
        if (!ev_bytes_take_part(blob, &parts[i], error)) {
            return false;
        }
    }
    ev_write_text(out, "{\"fitted\":");
    ev_buffer_append(out, parts[EV_SMALLER_FITTED].data, parts[EV_SMALLER_FITTED].size);
    ev_write_text(out, ",\"test\":");
    ev_buffer_append(out, parts[EV_SMALLER_TEST_METRICS].data, parts[EV_SMALLER_TEST_METRICS].size);
    ev_write_text(out, ",\"held_out\":");
    bool ok =
        ev_held_out_write(model, parts[EV_SMALLER_SCORES], parts[EV_SMALLER_CURVES], out, error);
    ev_write_text(out, "}");
    return ok;
}

static bool write_smaller(const ev_model *model, ev_bytes blob, ev_buffer *out, ev_error *error) {
    bool ok = ev_blob_open(&blob, EV_BLOB_SMALLER, error);
    ev_write_text(out, ",\"smaller\":[");
    while (ok && blob.size > 0) {
        ok = write_version(model, &blob, out, error);
        ev_write_text(out, blob.size > 0 ? "," : "");
    }
    ev_write_text(out, "]");
    return ok;
}

static bool write_held_out(const ev_export *export, ev_buffer *out, ev_error *error) {
    const ev_model *model = export->model;
    ev_write_text(out, ",\"held_out\":");
    return ev_held_out_write(model, export->scores, export->curves, out, error) &&
           (export->smaller.size == 0 || write_smaller(model, export->smaller, out, error));
}

/* The large members go straight to `out`, and are never values in memory. */
bool ev_export_json(const ev_export *export, ev_buffer *out, ev_error *error) {
    const ev_model *model = export->model;
    const json_t *sizes = ev_member(ev_member(model->description, "summary"), "size_curve");
    json_t *head =
        ev_json_checked(json_pack("{ss si ss}", "format", EV_DOCUMENT_FORMAT, "format_version",
                                  EV_DOCUMENT_VERSION, "id", export->id),
                        error);
    bool ok = head && ev_document_copy_description(model->description, head, error) &&
              add(head, "columns", columns_of(model, error), error);
    if (ok) {
        ev_write_text(out, "{");
        ev_json_write_members(head, out);
        ev_write_text(out, ",\"fitted\":");
        model->method->model_save(model->fitted, out);
        if (sizes) {
            write_member("size_curve", sizes, out);
        }
        write_member("operating_points", export->operating_points, out);
        ok = export->scores.size == 0 || write_held_out(export, out, error);
        ev_write_text(out, "}\n");
    }
    json_decref(head);
    return ok && ev_buffer_check(out, error);
}
