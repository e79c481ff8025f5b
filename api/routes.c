#include "call.h"
#include "evolvd/suggest.h"

#include <stdio.h>
#include <string.h>

#define QUERY(...)                   \
    .query = (const char *const[]) { \
        __VA_ARGS__, NULL            \
    }
#define LIST_QUERY(...) QUERY("limit", "cursor", __VA_ARGS__)

static const ev_route routes[] = {
    {"POST", "/datasets", ev_post_dataset, .pace = EV_SLOW, QUERY(EV_OVERRIDE_NAMES)},
    {"GET", "/datasets", ev_list_items, .collection = EV_DATASETS, LIST_QUERY("sha256")},
    {"GET", "/datasets/*", ev_get_item, .collection = EV_DATASETS},
    {"DELETE", "/datasets/*", ev_delete_item, .collection = EV_DATASETS},

    {"POST", "/jobs", ev_post_job, .pace = EV_SLOW, QUERY("wait", EV_OVERRIDE_NAMES),
     .takes_request = true},
    {"GET", "/jobs", ev_list_items, .collection = EV_JOBS, LIST_QUERY("state", "kind", "name")},
    {"GET", "/jobs/*", ev_get_job, QUERY("wait")},
    {"DELETE", "/jobs/*", ev_delete_item, .collection = EV_JOBS},
    {"GET", "/jobs/*/events", ev_get_events, QUERY("after")},
    {"POST", "/jobs/*/cancel", ev_cancel_job, QUERY("wait")},
    {"GET", "/jobs/*/predictions", ev_get_predictions, .pace = EV_SLOW, QUERY("format")},

    {"POST", "/models", ev_post_model, .pace = EV_SLOW},
    {"GET", "/models", ev_list_items, .collection = EV_MODELS,
     LIST_QUERY("learner", "job", "name")},
    {"GET", "/models/*", ev_get_item, .collection = EV_MODELS},
    {"DELETE", "/models/*", ev_delete_item, .collection = EV_MODELS},
    {"POST", "/models/*/predict", ev_post_predict, .pace = EV_SLOW_UNLESS_SMALL,
     .access = EV_ACCESS_READ, QUERY("operating_point", "keep", "explain", EV_OVERRIDE_NAMES)},
    {"POST", "/models/*/smaller", ev_post_smaller, .pace = EV_SLOW},
    {"GET", "/models/*/export", ev_get_export, .pace = EV_SLOW,
     QUERY("format", "operating_point", "keep", "held_out")},
    {"GET", "/models/*/roc", ev_get_roc, .pace = EV_SLOW, QUERY("of", "dataset", "max_points")},
    {"GET", "/models/*/pr", ev_get_precision_recall, .pace = EV_SLOW,
     QUERY("dataset", "max_points")},
    {"GET", "/models/*/calibration", ev_get_calibration, .pace = EV_SLOW, QUERY("dataset")},
    {"POST", "/models/*/operating-points", ev_post_point, .pace = EV_SLOW},
    {"GET", "/models/*/operating-points", .handler = ev_list_points},
    {"GET", "/models/*/operating-points/*", .handler = ev_get_point},
    {"DELETE", "/models/*/operating-points/*", .handler = ev_delete_point},

    {"GET", "/aliases", ev_list_aliases, LIST_QUERY("model")},
    {"GET", "/aliases/*", .handler = ev_get_alias},
    {"PUT", "/aliases/*", .handler = ev_put_alias},
    {"DELETE", "/aliases/*", .handler = ev_delete_alias},
    {"GET", "/aliases/*/history", ev_get_alias_history, QUERY("limit", "cursor")},

    {"GET", "/openapi.json", .handler = ev_get_openapi},
    {"GET", "/learners", .handler = ev_get_learners},
    {"GET", "/devices", .handler = ev_get_devices},
    {"GET", "/metrics", .handler = ev_get_metrics},
    {"GET", "/healthz", ev_get_health, .access = EV_ACCESS_OPEN},
    {"GET", "/readyz", ev_get_readiness, .access = EV_ACCESS_OPEN},
    {"GET", "/access", ev_get_access, .access = EV_ACCESS_OPEN},
    {"GET", "/", ev_get_web_file, .access = EV_ACCESS_OPEN},
    {"GET", "/web/*", ev_get_web_file, .access = EV_ACCESS_OPEN},
    {"GET", "/web/*/*", ev_get_web_file, .access = EV_ACCESS_OPEN},
};

ev_access ev_route_access(const ev_route *route) {
    if (route->access != EV_ACCESS_BY_METHOD) {
        return route->access;
    }
    return strcmp(route->method, "GET") == 0 ? EV_ACCESS_READ : EV_ACCESS_WRITE;
}

/* `stars` receives where the pattern's stars begin in `path`. A last slash is ignored. */
static bool matches(const char *pattern, char *path, char *stars[2]) {
    size_t star_count = 0;
    stars[0] = stars[1] = NULL;
    for (; *pattern; pattern++) {
        size_t length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;
        if (length == 0) {
            return false;
        }
        if (*pattern == '*' && star_count < 2) {
            stars[star_count++] = path;
        }
        path += length;
    }
    return !path[0] || strcmp(path, "/") == 0;
}

static bool take_segment(char *start, const char **segment, ev_error *error) {
    if (!start) {
        return true;
    }
    start[strcspn(start, "/")] = '\0';
    *segment = start;
    return ev_url_decode(start, error);
}

/* Moves both past the segments in which they agree. */
static void skip_agreement(const char **pattern, const char **url) {
    while (**pattern == '/' && **url == '/') {
        size_t wanted = 1 + strcspn(*pattern + 1, "/");
        size_t given = 1 + strcspn(*url + 1, "/");
        bool same = wanted == given && memcmp(*pattern, *url, given) == 0;
        if (given == 1 || !(same || (*pattern)[1] == '*')) {
            return;
        }
        *pattern += wanted;
        *url += given;
    }
}

enum { SEGMENT_BYTES = 64 };

static void copy_segment(const char *slash, char segment[SEGMENT_BYTES]) {
    const char *start = slash + (*slash == '/');
    (void)snprintf(segment, SEGMENT_BYTES, "%.*s", (int)strcspn(start, "/"), start);
}

/* The hint is about the first segment at which the URL leaves every route. */
static bool no_route(const char *url, ev_error *error) {
    char segments[EV_COUNT_OF(routes)][SEGMENT_BYTES];
    const char *names[EV_COUNT_OF(routes)];
    size_t count = 0;
    const char *farthest = url;
    for (size_t i = 0; i < EV_COUNT_OF(routes); i++) {
        const char *pattern = routes[i].path;
        const char *rest = url;
        skip_agreement(&pattern, &rest);
        if (rest > farthest) {
            farthest = rest;
            count = 0;
        }
        char *name = segments[count];
        copy_segment(pattern, name);
        bool offered = rest == farthest && name[0] && name[0] != '*';
        for (size_t earlier = 0; offered && earlier < count; earlier++) {
            offered = strcmp(names[earlier], name) != 0;
        }
        if (offered) {
            names[count++] = name;
        }
    }
    ev_error_set(error, EV_ERR_NOT_FOUND, "there is no route %s", url);
    if (count == 0) {
        ev_error_hint(error, "/openapi.json lists the routes");
        return false;
    }
    char stray[SEGMENT_BYTES];
    copy_segment(farthest, stray);
    ev_hint_names(error, stray, names, count);
    return false;
}

bool ev_call_route(ev_call *call, const char *method, const char *url, ev_error *error) {
    call->path = ev_duplicate_text(url, error);
    if (!call->path) {
        return false;
    }
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    char *stars[2];
    for (size_t i = 0; i < EV_COUNT_OF(routes); i++) {
        if (!matches(routes[i].path, call->path, stars)) {
            continue;
        }
        if (strcmp(routes[i].method, wanted) == 0) {
            call->route = &routes[i];
            return take_segment(stars[0], &call->id, error) &&
                   take_segment(stars[1], &call->name, error) && ev_query_read(call, error);
        }
        size_t used = strlen(call->allow);
        (void)snprintf(call->allow + used, sizeof call->allow - used, "%s%s", used ? ", " : "",
                       routes[i].method);
    }
    return call->allow[0]
               ? EV_FAIL(error, EV_ERR_METHOD, "%s takes %s, not %s", url, call->allow, method)
               : no_route(url, error);
}
