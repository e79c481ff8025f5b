/* Exporting a model, and importing one. */
#include "evolvd/export.h"
#include "call.h"

#include <stdio.h>
#include <string.h>

/* Most of a large model is Base64, which costs little memory to parse. */
enum { MODEL_TO_JSON_LIMIT = 16 };

static bool check_option(const ev_call *call, const char *option, const ev_export_format *format,
                         const char *taker, ev_error *error) {
    return !json_object_get(call->query, option) || strcmp(format->name, taker) == 0 ||
           EV_FAIL_FIELD(error, option, "%s applies only to format=%s", option, taker);
}

/* In the order that they were made, which an import then repeats. */
static json_t *all_points(ev_store *store, const char *model, ev_error *error) {
    json_t *newest_first = ev_store_list_points(store, model, error);
    json_t *points = newest_first ? ev_json_checked(json_array(), error) : NULL;
    bool ok = points != NULL;
    for (size_t i = json_array_size(newest_first); ok && i-- > 0;) {
        ok = ev_json_push(points, json_incref(json_array_get(newest_first, i)), error);
    }
    json_decref(newest_first);
    return ev_json_if(ok, points);
}

static bool write_export(const ev_call *call, const ev_stored_model *stored,
                         const ev_export_format *format, ev_buffer *out, ev_error *error) {
    static const char *const answers[] = {"false", "true", NULL};
    size_t held_out = true;
    if (!check_option(call, "held_out", format, "json", error) ||
        !check_option(call, "keep", format, "sql", error) ||
        !ev_query_choice(call, "held_out", answers, &held_out, error)) {
        return false;
    }
    ev_store *store = call->api->store;
    json_t *options = ev_request_from_form(call->query, error);
    json_object_del(options, "format");
    json_object_del(options, "held_out");
    json_t *checked = options && ev_call_default_point(call, options, error)
                          ? ev_request_parse_options(options, error)
                          : NULL;
    json_t *point = checked ? ev_chosen_point(store, call->id, checked, error) : NULL;
    bool is_json = format == ev_export_formats;
    json_t *points = point && is_json ? all_points(store, call->id, error) : NULL;
    ev_export export = {.model = stored->model,
                        .id = call->id,
                        .operating_point = json_is_null(point) ? NULL : point,
                        .keep = json_object_get(checked, "keep"),
                        .operating_points = points,
                        .scores = held_out ? stored->scores : (ev_bytes){0},
                        .curves = stored->curves,
                        .smaller = stored->smaller};
    bool ok = (is_json ? points : point) && format->write(&export, out, error);
    json_decref(points);
    json_decref(point);
    json_decref(checked);
    json_decref(options);
    return ok;
}

static bool name_file(ev_call *call, const ev_export_format *format, ev_error *error) {
    char disposition[128];
    (void)snprintf(disposition, sizeof disposition, "attachment; filename=\"%s.%s\"", call->id,
                   format->extension);
    return ev_reply_header(call, "Content-Disposition", disposition, error);
}

bool ev_get_export(ev_call *call, ev_error *error) {
    const ev_stored_model *stored = ev_model_acquire(call->api->models, call->id, error);
    const ev_export_format *format =
        stored ? ev_export_format_find(stored->model, ev_query_text(call, "format"), error) : NULL;
    ev_spool spool;
    ev_spool_open(&spool, call->api);
    bool ok = format && write_export(call, stored, format, &spool.text, error) &&
              ev_reply_spooled(call, format->content_type, &spool, error);
    /* A full disk is when a model most needs to get out, so memory is tried too. */
    if (format && spool.refused) {
        ev_spool_close(&spool);
        ok = write_export(call, stored, format, &spool.text, error) &&
             ev_reply_spooled(call, format->content_type, &spool, error);
    }
    ok = ok && name_file(call, format, error);
    ev_spool_close(&spool);
    ev_model_release(call->api->models, stored);
    return ok;
}

static json_t *read_document(const ev_call *call, ev_error *error) {
    size_t json_limit = call->api->settings.max_json_bytes;
    json_t *document = NULL;
    if (call->body.size / MODEL_TO_JSON_LIMIT > json_limit) {
        ev_error_set(error, EV_ERR_TOO_LARGE, "the body is over the limit of %zu bytes for a model",
                     json_limit * MODEL_TO_JSON_LIMIT);
    } else {
        document = ev_body_json_of_any_size(call, error);
    }
    if (!document) {
        ev_error_hint(error, error->code == EV_ERR_TOO_LARGE
                                 ? "export it with held_out=false, or raise --max-json-bytes"
                                 : "send an exported model with curl --data-binary @model.json");
    }
    return document;
}

bool ev_post_model(ev_call *call, ev_error *error) {
    json_t *document = read_document(call, error);
    ev_published published = {0};
    bool ok = document && ev_import(document, &published, error);
    json_decref(document);
    ok = ok && ev_reply_new_model(call, &published, error);
    ev_published_free(&published);
    return ok;
}
