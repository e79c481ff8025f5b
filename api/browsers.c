/* A browser on a trusted machine runs strangers' pages. It tells where a request comes from in
 * Origin and Sec-Fetch-Site, which a page cannot set. A page may also have its own name resolve to
 * this daemon, and so seem to be the daemon's own; Host then shows that name. */
#include "guard.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { MAX_NAME = 320 };

/* Copies the next item of a list with commas, and steps past it. */
static bool next_item(const char **list, char item[MAX_NAME]) {
    *list += strspn(*list, ", ");
    size_t size = strcspn(*list, ", ");
    (void)snprintf(item, MAX_NAME, "%.*s", (int)size, *list);
    *list += size;
    return size > 0;
}

/* Without its port, its brackets or a last dot. */
static void name_of_host(const char *host, char name[MAX_NAME]) {
    bool bracket = host[0] == '[';
    size_t size = strcspn(host + bracket, bracket ? "]" : ":");
    size -= size > 0 && host[bracket + size - 1] == '.';
    (void)snprintf(name, MAX_NAME, "%.*s", (int)size, host + bracket);
}

static bool lists_host(const char *list, const char *name) {
    char item[MAX_NAME];
    char listed[MAX_NAME];
    while (list && next_item(&list, item)) {
        name_of_host(item, listed);
        if (strcmp(item, "*") == 0 || strcasecmp(listed, name) == 0) {
            return true;
        }
    }
    return false;
}

/* No stranger's name server has a say in these. */
static bool is_own_name(const ev_api *api, const char *name) {
    struct in6_addr address;
    const char *dot = strrchr(name, '.');
    char machine[HOST_NAME_MAX + 1] = "";
    return inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1 ||
           strcasecmp(dot ? dot + 1 : name, "localhost") == 0 ||
           lists_host(api->settings.listen, name) ||
           (gethostname(machine, HOST_NAME_MAX) == 0 && strcasecmp(machine, name) == 0);
}

bool ev_host_check(const ev_call *call, ev_error *error) {
    const ev_api_settings *settings = &call->api->settings;
    const char *host = ev_call_header(call, "Host");
    /* Browsers always send one. A page that has borrowed the address still lacks a token. */
    if (!host || (settings->token_file && !settings->allow_hosts)) {
        return true;
    }
    char name[MAX_NAME];
    name_of_host(host, name);
    if (is_own_name(call->api, name) || lists_host(settings->allow_hosts, name)) {
        return true;
    }
    ev_error_set(error, EV_ERR_FORBIDDEN, "this daemon does not answer to the Host \"%s\"", name);
    ev_error_hint(error, "use its address, or add the name to its --allow-hosts");
    return false;
}

/* What follows the scheme, or NULL if there is none, as in "null". */
static const char *authority_of(const char *origin) {
    const char *mark = strstr(origin, "://");
    return mark && mark > origin && mark[3] ? mark + 3 : NULL;
}

bool ev_origins_check_list(const char *list, ev_error *error) {
    char item[MAX_NAME];
    while (list && next_item(&list, item)) {
        const char *authority = authority_of(item);
        if (strcmp(item, "*") != 0 && (!authority || strpbrk(authority, "/*?#"))) {
            return EV_FAIL(error, EV_ERR_INVALID,
                           "--allow-origins takes SCHEME://HOST[:PORT] with no path, such as "
                           "https://app.example.com, not \"%s\"",
                           item);
        }
    }
    return true;
}

static bool lists_origin(const char *list, const char *origin) {
    char item[MAX_NAME];
    while (list && next_item(&list, item)) {
        if ((strcmp(item, "*") == 0 && authority_of(origin)) || strcasecmp(item, origin) == 0) {
            return true;
        }
    }
    return false;
}

static bool header_is(const ev_call *call, const char *name, const char *wanted) {
    const char *value = ev_call_header(call, name);
    return value && strcasecmp(value, wanted) == 0;
}

static bool is_foreign(const ev_call *call, const char *origin) {
    const char *authority = origin ? authority_of(origin) : NULL;
    if (origin && !authority) {
        return true;
    }
    /* This holds behind a proxy too, but browsers send it only to HTTPS and to loopback. */
    if (ev_call_header(call, "Sec-Fetch-Site")) {
        return !header_is(call, "Sec-Fetch-Site", "same-origin") &&
               !(header_is(call, "Sec-Fetch-Site", "none") && !origin);
    }
    return authority && !header_is(call, "Host", authority) &&
           !header_is(call, "X-Forwarded-Host", authority);
}

bool ev_origin_check(ev_call *call, ev_error *error) {
    const char *origin = ev_call_header(call, "Origin");
    if (origin && lists_origin(call->api->settings.allow_origins, origin)) {
        call->allowed_origin = origin;
        return true;
    }
    /* A link may lead to an open page, which holds no data. */
    bool is_link = !origin && call->route && ev_route_access(call->route) == EV_ACCESS_OPEN;
    if (is_link || !is_foreign(call, origin)) {
        return true;
    }
    ev_error_set(error, EV_ERR_FORBIDDEN, "a page from %s may not use this daemon",
                 origin ? origin : "another origin");
    ev_error_hint(error, "add the page's origin to the daemon's --allow-origins");
    return false;
}

static bool answer_preflight(ev_call *call, ev_error *error) {
    const char *asked = ev_call_header(call, "Access-Control-Request-Headers");
    return ev_reply_nothing(call, error) &&
           ev_reply_header(call, "Access-Control-Allow-Methods", "GET, HEAD, POST, PUT, DELETE",
                           error) &&
           (!asked || !asked[0] ||
            ev_reply_header(call, "Access-Control-Allow-Headers", asked, error)) &&
           ev_reply_header(call, "Access-Control-Max-Age", "600", error);
}

const ev_route *ev_preflight_route(const ev_call *call, const char *method) {
    /* Browsers send no token with it. */
    static const ev_route route = {"OPTIONS", "*", answer_preflight, .access = EV_ACCESS_OPEN};
    bool asks = strcmp(method, route.method) == 0 && ev_call_header(call, "Origin") &&
                ev_call_header(call, "Access-Control-Request-Method");
    return asks ? &route : NULL;
}

bool ev_reply_add_safety(ev_call *call, ev_error *error) {
    static const char *const headers[][2] = {
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'"},
        {"X-Frame-Options", "DENY"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "same-origin"},
        {"Cache-Control", "no-store"},
        {"Vary", "Origin"},
    };
    for (size_t i = 0; i < EV_COUNT_OF(headers); i++) {
        if (!MHD_get_response_header(call->response, headers[i][0]) &&
            !ev_reply_header(call, headers[i][0], headers[i][1], error)) {
            return false;
        }
    }
    return !call->allowed_origin ||
           (ev_reply_header(call, "Access-Control-Allow-Origin", call->allowed_origin, error) &&
            ev_reply_header(call, "Access-Control-Expose-Headers",
                            "Location, Retry-After, WWW-Authenticate, Allow, Content-Disposition, "
                            "Evolvd-Model, Evolvd-Warnings",
                            error));
}
