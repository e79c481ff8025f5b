/* What datasets, jobs and models have in common, and the routes that describe the daemon. */
#include "call.h"

enum { DEFAULT_PAGE = 50, MAX_PAGE = 1000 };

bool ev_get_item(ev_call *call, ev_error *error) {
    return ev_reply_json(call, MHD_HTTP_OK,
                         ev_store_get(call->api->store, call->route->collection, call->id, error),
                         error);
}

/* A misspelt state would otherwise look like an empty list. */
static bool check_job_filters(const ev_call *call, ev_error *error) {
    static const char *const states[] = {"queued", "running",   "succeeded",
                                         "failed", "cancelled", NULL};
    static const char *const kinds[] = {"train", "predict", NULL};
    size_t unused = 0;
    return ev_query_choice(call, "state", states, &unused, error) &&
           ev_query_choice(call, "kind", kinds, &unused, error);
}

bool ev_call_read_page(const ev_call *call, ev_page *page, ev_error *error) {
    *page = (ev_page){.limit = DEFAULT_PAGE, .filters = call->query};
    return ev_query_integer(call, "limit", 1, MAX_PAGE, &page->limit, error) &&
           ev_query_integer(call, "cursor", 1, INT64_MAX, &page->before, error);
}

bool ev_list_items(ev_call *call, ev_error *error) {
    ev_collection collection = call->route->collection;
    ev_page page;
    if (!ev_call_read_page(call, &page, error) || !check_job_filters(call, error)) {
        return false;
    }
    json_t *list = ev_store_list(call->api->store, collection, &page, error);
    json_t *items = json_object_get(list, "items");
    for (size_t i = 0; collection == EV_JOBS && i < json_array_size(items); i++) {
        if (!ev_sched_annotate(call->api->sched, json_array_get(items, i), error)) {
            json_decref(list);
            return false;
        }
    }
    return ev_reply_json(call, MHD_HTTP_OK, list, error);
}

bool ev_delete_item(ev_call *call, ev_error *error) {
    if (!ev_store_delete(call->api->store, call->route->collection, call->id, error)) {
        return false;
    }
    if (call->route->collection == EV_MODELS) {
        ev_model_forget(call->api->models, call->id);
    }
    return ev_reply_nothing(call, error);
}

bool ev_get_learners(ev_call *call, ev_error *error) {
    return ev_reply_json(call, MHD_HTTP_OK, ev_learners_describe(error), error);
}

bool ev_get_devices(ev_call *call, ev_error *error) {
    return ev_reply_json(call, MHD_HTTP_OK, ev_sched_describe_devices(call->api->sched, error),
                         error);
}

bool ev_get_health(ev_call *call, ev_error *error) {
    json_t *health = json_pack("{ss ss}", "status", "ok", "version", EVOLVD_VERSION);
    return ev_reply_json(call, MHD_HTTP_OK, ev_json_checked(health, error), error);
}

bool ev_get_readiness(ev_call *call, ev_error *error) {
    json_t *page = ev_store_list(call->api->store, EV_JOBS, &(ev_page){.limit = 1}, error);
    bool readable = page != NULL;
    json_decref(page);
    return readable && ev_get_health(call, error);
}
