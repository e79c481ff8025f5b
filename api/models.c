/* Predicting with a model, and taking a smaller one from it. */
#include "call.h"

#include <string.h>

/* Whatever stands beside `rows` in a JSON body is an option. `rows` receives the rest. */
static bool split_body(const ev_call *call, json_t *given, ev_buffer *rows, ev_error *error) {
    json_t *body = ev_body_json(call, error);
    if (!body) {
        return false;
    }
    bool ok = json_is_array(json_object_get(body, "rows"));
    if (ok) {
        ev_json_write(json_object_get(body, "rows"), rows);
        json_object_del(body, "rows");
    } else {
        (void)EV_FAIL_FIELD(error, "rows", "the JSON has no list of rows");
        ev_error_hint(error, "send {\"rows\": [{\"x\": 1, \"y\": \"a\"}]}, or a lone row with "
                             "format=jsonl; for a stored dataset, POST a job of kind \"predict\"");
    }
    ok = ok && ev_buffer_check(rows, error) && ev_fields_merge(given, body, error);
    json_decref(body);
    return ok;
}

static json_t *read_options(const ev_call *call, ev_form *form, ev_buffer *rows, ev_error *error) {
    json_t *given = ev_request_from_form(form->fields, error);
    bool ok = given != NULL;
    if (ok && !ev_call_is_multipart(call) && ev_body_looks_like_object(call)) {
        ok = split_body(call, given, rows, error);
        form->tables[0] = ev_buffer_bytes(rows);
    }
    json_t *options = ok ? ev_request_parse_options(given, error) : NULL;
    json_decref(given);
    return ev_json_if(options && ev_call_default_point(call, options, error), options);
}

/* Each code once. The messages quote the user's cells, and so stay out of headers. */
static bool name_warnings(ev_call *call, const json_t *warnings, ev_error *error) {
    ev_buffer codes = {0};
    for (size_t i = 0; !codes.failed && i < json_array_size(warnings); i++) {
        const char *code = ev_member_text(json_array_get(warnings, i), "code");
        if (i == 0 || !strstr(codes.data, code)) {
            ev_buffer_printf(&codes, "%s%s", i > 0 ? ", " : "", code);
        }
    }
    bool ok = json_array_size(warnings) == 0 ||
              (ev_buffer_check(&codes, error) &&
               ev_reply_header(call, "Evolvd-Warnings", codes.data, error));
    ev_buffer_free(&codes);
    return ok;
}

static bool predict_with(ev_call *call, const ev_model *model, ev_format format, ev_error *error) {
    ev_form form;
    json_t *overrides = ev_form_read_table(call, &form, error)
                            ? ev_fields_take_overrides(form.fields, error)
                            : NULL;
    ev_buffer rows = {0};
    json_t *options = overrides ? read_options(call, &form, &rows, error) : NULL;
    json_t *point = options ? ev_chosen_point(call->api->store, call->id, options, error) : NULL;
    ev_source source = {.bytes = form.tables[0],
                        .overrides = overrides,
                        .max_expanded_bytes = call->api->settings.max_expanded_bytes};
    ev_buffer text = {0};
    json_t *warnings = point ? ev_json_checked(json_array(), error) : NULL;
    bool ok = warnings &&
              ev_predict(model, &source, options, json_is_null(point) ? NULL : point, format, &text,
                         warnings, error) &&
              ev_reply_text(call, MHD_HTTP_OK, format, &text, error) &&
              name_warnings(call, warnings, error);
    json_decref(warnings);
    ev_buffer_free(&text);
    ev_buffer_free(&rows);
    json_decref(point);
    json_decref(options);
    json_decref(overrides);
    json_decref(form.fields);
    return ok;
}

/* Here `format` chooses the reply's, unless it names one that only a table can have. That stays in
 * the query, with the other overrides. */
static bool take_reply_format(ev_call *call, ev_format *format, ev_error *error) {
    const char *name = ev_query_text(call, "format");
    const char *of_table = name && strcmp(name, "json") != 0 ? ev_table_format_named(name) : NULL;
    bool ok = of_table || ev_reply_format(call, format, error);
    json_object_del(call->query, "format");
    return ok && (!of_table || (ev_reply_format(call, format, error) &&
                                ev_json_set(call->query, "format", json_string(of_table), error)));
}

bool ev_post_predict(ev_call *call, ev_error *error) {
    ev_format format = EV_FORMAT_JSON;
    const ev_stored_model *stored = ev_model_acquire(call->api->models, call->id, error);
    bool ok = stored && take_reply_format(call, &format, error) &&
              predict_with(call, stored->model, format, error);
    ev_model_release(call->api->models, stored);
    return ok;
}

bool ev_reply_new_model(ev_call *call, const ev_published *published, ev_error *error) {
    ev_store *store = call->api->store;
    ev_new_model model = {0};
    bool ok =
        ev_model_draft(store, published, &model, error) &&
        ev_store_add_model(store, &model, error) &&
        ev_reply_item(call, MHD_HTTP_CREATED, ev_store_get(store, EV_MODELS, model.id.text, error),
                      "/models", model.id.text, error);
    ev_draft_close(model.file);
    return ok;
}

bool ev_post_smaller(ev_call *call, ev_error *error) {
    const ev_stored_model *stored = ev_model_acquire(call->api->models, call->id, error);
    json_t *body = stored ? ev_body_json(call, error) : NULL;
    json_t *origin = body ? ev_json_checked(json_pack("{ss}", "parent", call->id), error) : NULL;
    ev_published published = {0};
    bool ok = origin &&
              ev_publish_smaller(stored->model, stored->smaller, body, origin, &published, error) &&
              (published.description
                   ? ev_reply_new_model(call, &published, error)
                   : ev_reply_item(call, MHD_HTTP_OK,
                                   ev_store_get(call->api->store, EV_MODELS, call->id, error),
                                   "/models", call->id, error));
    ev_published_free(&published);
    json_decref(origin);
    json_decref(body);
    ev_model_release(call->api->models, stored);
    return ok;
}
