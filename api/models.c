/* Predicting with a model, and taking a smaller one from it. */
#include "call.h"

#include <string.h>

static bool is_json_object(ev_bytes body) {
    const char *text = body.data;
    size_t at = 0;
    while (at < body.size && text[at] && strchr(" \t\r\n", text[at])) {
        at++;
    }
    return at < body.size && text[at] == '{';
}

/* Whatever stands beside `rows` in a JSON body is an option. */
static bool add_body_options(const ev_call *call, json_t *given, ev_error *error) {
    if (ev_call_is_multipart(call) || !is_json_object(call->body)) {
        return true;
    }
    json_t *body = ev_body_json(call, error);
    if (!body) {
        return false;
    }
    bool ok = json_object_del(body, "rows") == 0;
    if (!ok) {
        ev_error_set(error, EV_ERR_INVALID, "the JSON has no rows");
        ev_error_field(error, "rows");
        ev_error_hint(error, "send {\"rows\": [{\"x\": 1, \"y\": \"a\"}]}");
    }
    for (void *at = json_object_iter(body); ok && at; at = json_object_iter_next(body, at)) {
        const char *name = json_object_iter_key(at);
        ok = json_object_get(given, name)
                 ? EV_FAIL(error, EV_ERR_MALFORMED, "%s is in both the query and the body", name)
                 : ev_json_set(given, name, json_incref(json_object_iter_value(at)), error);
    }
    json_decref(body);
    return ok;
}

static json_t *read_options(const ev_call *call, const json_t *fields, ev_error *error) {
    json_t *given = ev_request_from_form(fields, error);
    json_t *options = given && add_body_options(call, given, error)
                          ? ev_request_parse_options(given, error)
                          : NULL;
    json_decref(given);
    return options;
}

static bool predict_with(ev_call *call, const ev_model *model, ev_format format, ev_error *error) {
    ev_form form;
    json_t *overrides = ev_form_read_table(call, &form, error)
                            ? ev_fields_take_overrides(form.fields, error)
                            : NULL;
    json_t *options = overrides ? read_options(call, form.fields, error) : NULL;
    json_t *point = options ? ev_chosen_point(call->api->store, call->id, options, error) : NULL;
    ev_source source = {.bytes = form.tables[0], .overrides = overrides};
    ev_buffer text = {0};
    bool ok = point &&
              ev_predict(model, &source, options, json_is_null(point) ? NULL : point, format, &text,
                         error) &&
              ev_reply_text(call, MHD_HTTP_OK, format, &text, error);
    ev_buffer_free(&text);
    json_decref(point);
    json_decref(options);
    json_decref(overrides);
    json_decref(form.fields);
    return ok;
}

bool ev_post_predict(ev_call *call, ev_error *error) {
    ev_format format = EV_FORMAT_JSON;
    const ev_stored_model *stored = ev_model_acquire(call->api->models, call->id, error);
    bool ok = stored && ev_reply_format(call, &format, error) &&
              predict_with(call, stored->model, format, error);
    ev_model_release(call->api->models, stored);
    return ok;
}

bool ev_post_smaller(ev_call *call, ev_error *error) {
    ev_store *store = call->api->store;
    const ev_stored_model *stored = ev_model_acquire(call->api->models, call->id, error);
    json_t *body = stored ? ev_body_json(call, error) : NULL;
    json_t *origin = body ? ev_json_checked(json_pack("{ss}", "parent", call->id), error) : NULL;
    ev_published published = {0};
    ev_new_model model = {0};
    bool ok =
        origin &&
        ev_publish_smaller(stored->model, stored->smaller, body, origin, &published, error) &&
        ev_model_draft(store, &published, &model, error) &&
        ev_store_add_model(store, &model, error) &&
        ev_reply_item(call, MHD_HTTP_CREATED, ev_store_get(store, EV_MODELS, model.id.text, error),
                      "/models", model.id.text, error);
    ev_draft_close(model.file);
    ev_published_free(&published);
    json_decref(origin);
    json_decref(body);
    ev_model_release(call->api->models, stored);
    return ok;
}
