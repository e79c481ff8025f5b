/* A model's file has three parts: its description, its input fields, and the method's own bytes.
 * The description names the learner, the parameters that choose the method, and the classes. */
#include "learn/model_file.h"

#include "learn/blob.h"
#include "learn/classes.h"
#include "learn/name_index.h"
#include "learn/output_layout.h"
#include "learn/params.h"

#include <stdlib.h>
#include <string.h>

/* In place, since it may be hundreds of megabytes. */
static void put_fitted(const ev_model *model, ev_buffer *out) {
    uint64_t size = 0;
    EV_BUFFER_PUT(out, size);
    size_t start = out->size;
    model->method->model_save(model->fitted, out);
    size = out->size - start;
    if (!out->failed) {
        memcpy(out->data + start - sizeof size, &size, sizeof size);
    }
}

bool ev_model_save(const ev_model *model, ev_buffer *out, ev_error *error) {
    json_t *inputs =
        ev_fields_to_json(model->signature.inputs, model->signature.input_count, error);
    if (!inputs) {
        return false;
    }
    ev_blob_begin(out);
    ev_blob_put_json(out, model->description);
    ev_blob_put_json(out, inputs);
    put_fitted(model, out);
    ev_blob_end(out, EV_BLOB_MODEL);
    json_decref(inputs);
    return ev_buffer_check(out, error);
}

bool ev_model_load_classes(const json_t *description, ev_signature *signature, ev_error *error) {
    const json_t *classes = json_object_get(description, "classes");
    size_t count = json_array_size(classes);
    signature->task = ev_task_of(description);
    signature->classes = EV_NEW(char *, count, error);
    bool ok = signature->classes != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        const char *label = json_string_value(json_array_get(classes, i));
        if (!label || count < (ev_has_target(signature->task) ? 2 : 1) || count > EV_MAX_CLASSES) {
            return EV_FAIL(error, EV_ERR_DAMAGED, "the model's classes are not valid");
        }
        signature->classes[i] = ev_duplicate_text(label, error);
        ok = signature->classes[i] != NULL;
        signature->class_count += ok;
    }
    return ok;
}

static bool load_inputs(ev_bytes *bytes, ev_signature *signature, ev_error *error) {
    json_t *inputs = ev_blob_take_json(bytes, error);
    signature->inputs = inputs ? ev_fields_from_json(inputs, error) : NULL;
    signature->input_count = signature->inputs ? json_array_size(inputs) : 0;
    json_decref(inputs);
    return signature->inputs && ev_signature_index(signature, error);
}

static bool suits(const ev_learner *learner, const ev_signature *signature, const json_t *request) {
    if (!ev_has_target(learner->own_task)) {
        return signature->task == learner->own_task;
    }
    return signature->task == (signature->class_count ? EV_CLASSIFICATION : EV_REGRESSION) &&
           ev_member_text(request, "target");
}

bool ev_model_load_fitted(ev_model *model, ev_bytes fitted, ev_error *error) {
    model->fitted = model->method->model_load(&model->signature, fitted, error);
    return model->fitted &&
           (ev_lay_out_outputs(model).class_count == model->signature.class_count ||
            EV_FAIL(error, EV_ERR_DAMAGED, "it does not have the classes that are listed"));
}

static bool load_fitted(ev_bytes *bytes, ev_model *model, ev_error *error) {
    const json_t *request = json_object_get(model->description, "request");
    const json_t *params = json_object_get(request, "params");
    const char *name = ev_member_text(request, "learner");
    const ev_learner *learner = name ? ev_learner_find(name, error) : NULL;
    if (!learner || !params || !suits(learner, &model->signature, request)) {
        return EV_FAIL(error, EV_ERR_DAMAGED, "the model is not of a learner that this evolvd has");
    }
    ev_bytes fitted;
    if (!ev_bytes_take_part(bytes, &fitted, error)) {
        return false;
    }
    model->method = ev_method_of(learner, params);
    return ev_model_load_fitted(model, fitted, error);
}

ev_model *ev_model_load(ev_bytes bytes, ev_error *error) {
    ev_model *model =
        ev_blob_open(&bytes, EV_BLOB_MODEL, error) ? EV_NEW(ev_model, 1, error) : NULL;
    if (!model) {
        return NULL;
    }
    model->description = ev_blob_take_json(&bytes, error);
    if (!model->description ||
        !ev_model_load_classes(model->description, &model->signature, error) ||
        !load_inputs(&bytes, &model->signature, error) || !load_fitted(&bytes, model, error)) {
        ev_model_free(model);
        return NULL;
    }
    return model;
}

void ev_model_free(ev_model *model) {
    if (!model) {
        return;
    }
    if (model->fitted) {
        model->method->model_free(model->fitted);
    }
    free(model->signature.index);
    ev_classes_free(&model->signature);
    ev_fields_free(model->signature.inputs, model->signature.input_count);
    json_decref(model->description);
    free(model);
}
