/* The routes under /aliases, and aliases in place of models' ids.
 *
 * A call looks its alias up once, so the model and the operating point are of one version. Handlers
 * then see only the model's id. */
#include "call.h"
#include "evolvd/log.h"

#include <string.h>

bool ev_call_follow_alias(ev_call *call, const char **model, ev_error *error) {
    if (!*model || !ev_is_alias_name(*model)) {
        return true;
    }
    json_t *alias = ev_store_get_alias(call->api->store, *model, error);
    if (!alias) {
        if (error->code == EV_ERR_NOT_FOUND) {
            ev_error_set(error, EV_ERR_NOT_FOUND, "there is no model or alias \"%s\"", *model);
        }
        return false;
    }
    json_decref(call->alias);
    call->alias = alias;
    *model = ev_member_text(alias, "model");
    return true;
}

bool ev_call_default_point(const ev_call *call, json_t *options, ev_error *error) {
    json_t *point = ev_member(call->alias, "operating_point");
    return !point || ev_member(options, "operating_point") ||
           ev_json_set(options, "operating_point", json_incref(point), error);
}

static bool path_names_model(const ev_route *route) {
    static const char start[] = "/models/*";
    return strncmp(route->path, start, strlen(start)) == 0;
}

bool ev_call_find_model(ev_call *call, ev_error *error) {
    return !path_names_model(call->route) || ev_call_follow_alias(call, &call->id, error);
}

/* Brings the call up to date if so. */
static bool alias_has_moved(ev_call *call) {
    ev_error ignored; /* the handler's error stands */
    const char *name = ev_member_text(call->alias, "name");
    json_t *latest = name ? ev_store_get_alias(call->api->store, name, &ignored) : NULL;
    if (!latest || json_equal(latest, call->alias)) {
        json_decref(latest);
        return false;
    }
    json_decref(call->alias);
    call->alias = latest;
    call->id = path_names_model(call->route) ? ev_member_text(latest, "model") : call->id;
    return true;
}

bool ev_call_run_handler(ev_call *call, ev_error *error) {
    json_t *given = call->query;
    bool ok = false;
    bool again = true;
    while (again) {
        /* A copy, since handlers take parameters out of it. */
        call->query = ev_json_checked(given ? json_copy(given) : json_object(), error);
        ok = call->query && call->route->handler(call, error);
        json_decref(call->query);
        again = !ok && error->code == EV_ERR_NOT_FOUND &&
                strcmp(call->route->method, "DELETE") != 0 && alias_has_moved(call);
    }
    call->query = given;
    return ok;
}

static bool check_name(const char *name, ev_error *error) {
    if (ev_is_alias_name(name)) {
        return true;
    }
    (void)EV_FAIL_FIELD(error, "name", "\"%s\" cannot be an alias's name", name);
    ev_error_hint(error, "use up to 64 letters, digits, dots, hyphens and underscores, start with "
                         "a letter or a digit, and do not imitate an id");
    return false;
}

static bool store_alias(ev_call *call, const ev_alias_change *change, ev_error *error) {
    bool moved = false;
    json_t *alias = ev_store_put_alias(call->api->store, change, &moved, error);
    if (alias && moved) {
        ev_log_facts facts = {"alias",
                              {EV_LOG_TEXT("alias", change->name),
                               EV_LOG_TEXT("model", change->model),
                               EV_LOG_TEXT("operating_point", change->operating_point)}};
        ev_log_event("info", &facts, "alias %s now stands for model %s", change->name,
                     change->model);
    }
    bool created = moved && json_integer_value(json_object_get(alias, "version")) == 1;
    return ev_reply_item(call, created ? MHD_HTTP_CREATED : MHD_HTTP_OK, alias, "/aliases",
                         change->name, error);
}

bool ev_put_alias(ev_call *call, ev_error *error) {
    json_t *body = check_name(call->id, error) ? ev_body_json(call, error) : NULL;
    json_t *asked = body ? ev_request_parse_alias(body, error) : NULL;
    const json_t *version = ev_member(asked, "if_version");
    ev_alias_change change = {.name = call->id,
                              .model = ev_member_text(asked, "model"),
                              .if_version = version ? json_integer_value(version) : EV_ANY_VERSION};
    bool ok = asked != NULL;
    if (ok && !ev_call_follow_alias(call, &change.model, error)) {
        ev_error_field(error, "model");
        ok = false;
    }
    /* Here a null is not the default: it asks for no operating point. */
    ok = ok &&
         (json_object_get(body, "operating_point") || ev_call_default_point(call, asked, error));
    change.operating_point = ev_member_text(asked, "operating_point");
    ok = ok && store_alias(call, &change, error);
    json_decref(asked);
    json_decref(body);
    return ok;
}

bool ev_get_alias(ev_call *call, ev_error *error) {
    return ev_reply_json(call, MHD_HTTP_OK, ev_store_get_alias(call->api->store, call->id, error),
                         error);
}

/* A name that is no alias stays, and matches nothing, as an unknown id does. */
static bool settle_model_filter(ev_call *call, ev_error *error) {
    const char *model = ev_query_text(call, "model");
    if (!ev_call_follow_alias(call, &model, error)) {
        return error->code == EV_ERR_NOT_FOUND;
    }
    return !model || ev_json_set(call->query, "model", json_string(model), error);
}

bool ev_list_aliases(ev_call *call, ev_error *error) {
    ev_page page;
    return settle_model_filter(call, error) && ev_call_read_page(call, &page, error) &&
           ev_reply_json(call, MHD_HTTP_OK, ev_store_list_aliases(call->api->store, &page, error),
                         error);
}

bool ev_get_alias_history(ev_call *call, ev_error *error) {
    ev_page page;
    return ev_call_read_page(call, &page, error) &&
           ev_reply_json(call, MHD_HTTP_OK,
                         ev_store_alias_history(call->api->store, call->id, &page, error), error);
}

bool ev_delete_alias(ev_call *call, ev_error *error) {
    if (!ev_store_delete_alias(call->api->store, call->id, error)) {
        return false;
    }
    ev_log_facts facts = {"alias", {EV_LOG_TEXT("alias", call->id)}};
    ev_log_event("info", &facts, "alias %s is deleted", call->id);
    return ev_reply_nothing(call, error);
}
