/* The record of requests: a line of the log for each, and their counts and times by route.
 *
 * Headers, queries, bodies and the messages of refusals stay out of the log, since a token or a
 * table's cells may be in any of them. */
#include "call.h"
#include "evolvd/log.h"
#include "evolvd/parallel.h"

#include <netdb.h>
#include <stdio.h>

/* As nginx has it. */
enum { CLIENT_LEFT = 499 };

static const double bounds[EV_BUCKETS] = {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                                          0.1,    0.25,  1,      2.5,   10,   60};

typedef struct tally {
    const ev_route *route; /* NULL for all that have none */
    unsigned status;       /* 0 in the one that holds the route's times */
    uint64_t count;
    ev_histogram seconds;
} tally;

void ev_traffic_begin(ev_call *call, const char *method, const char *url) {
    call->began = ev_clock_seconds();
    (void)snprintf(call->method, sizeof call->method, "%s", method);
    (void)snprintf(call->url, sizeof call->url, "%s", url);
}

/* Under the lock. NULL without memory. */
static tally *tally_of(ev_api *api, const ev_route *route, unsigned status) {
    tally *tallies = (tally *)api->traffic.data;
    size_t count = api->traffic.size / sizeof(tally);
    for (size_t i = 0; tallies && i < count; i++) {
        if (tallies[i].route == route && tallies[i].status == status) {
            return &tallies[i];
        }
    }
    api->traffic.failed = false;
    ev_buffer_append(&api->traffic, &(tally){.route = route, .status = status}, sizeof(tally));
    return api->traffic.failed ? NULL : (tally *)api->traffic.data + count;
}

static void count_call(const ev_call *call, unsigned status, double seconds) {
    pthread_mutex_lock(&call->api->traffic_lock);
    tally *found = tally_of(call->api, call->route, status);
    if (found) {
        found->count++;
    }
    found = tally_of(call->api, call->route, 0);
    if (found) {
        ev_histogram_add(&found->seconds, bounds, seconds);
    }
    pthread_mutex_unlock(&call->api->traffic_lock);
}

static const char *client_of(const ev_call *call, char *host, socklen_t size) {
    const union MHD_ConnectionInfo *facts =
        MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    const struct sockaddr *address = facts ? facts->client_addr : NULL;
    if (!address) {
        return NULL;
    }
    socklen_t length =
        address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    return getnameinfo(address, length, host, size, NULL, 0, NI_NUMERICHOST) == 0 ? host : NULL;
}

static bool is_servers_fault(ev_error_code code) {
    return ev_error_http_status(code) >= MHD_HTTP_INTERNAL_SERVER_ERROR &&
           code != EV_ERR_UNAVAILABLE && code != EV_ERR_BUSY;
}

/* Probes and scrapes would otherwise drown the rest. */
static const char *level_of(const ev_call *call, unsigned status) {
    if (is_servers_fault(call->error.code)) {
        return "error";
    }
    bool routine = call->route && (ev_route_access(call->route) == EV_ACCESS_OPEN ||
                                   call->route->handler == ev_get_metrics);
    return routine && status < MHD_HTTP_BAD_REQUEST ? "debug" : "info";
}

static void log_call(const ev_call *call, unsigned status, double seconds) {
    char host[64];
    ev_error_code code = call->error.code;
    ev_log_facts facts = {"request",
                          {EV_LOG_TEXT("method", call->method), EV_LOG_TEXT("path", call->url),
                           EV_LOG_TEXT("route", call->route ? call->route->path : NULL),
                           EV_LOG_NUMBER("status", status), EV_LOG_NUMBER("seconds", seconds),
                           EV_LOG_NUMBER("received_bytes", call->received),
                           EV_LOG_TEXT("client", client_of(call, host, sizeof host)),
                           EV_LOG_TEXT("request_id", ev_call_header(call, "X-Request-Id")),
                           EV_LOG_TEXT("job", call->job.text[0] && !code ? call->job.text : NULL),
                           EV_LOG_TEXT("model", ev_member_text(call->alias, "model")),
                           EV_LOG_TEXT("error", code ? ev_error_name(code) : NULL)}};
    bool explained = is_servers_fault(code);
    ev_log_event(level_of(call, status), &facts, "%s %s %u%s%s", call->method, call->url, status,
                 explained ? ": " : "", explained ? call->error.message : "");
}

void ev_traffic_record(ev_call *call, bool answered) {
    if (call->recorded) {
        return;
    }
    call->recorded = true;
    unsigned status = answered ? call->status : CLIENT_LEFT;
    double seconds = ev_clock_seconds() - call->began;
    count_call(call, status, seconds);
    log_call(call, status, seconds);
}

static void expose_tallies(const ev_api *api, bool times, ev_exposition *out) {
    const tally *tallies = (const tally *)api->traffic.data;
    for (size_t i = 0; i < api->traffic.size / sizeof(tally); i++) {
        const tally *item = &tallies[i];
        char route[128];
        char labels[160];
        (void)snprintf(route, sizeof route, "method=\"%s\",route=\"%s\"",
                       item->route ? item->route->method : "other",
                       item->route ? item->route->path : "other");
        (void)snprintf(labels, sizeof labels, "%s,status=\"%u\"", route, item->status);
        if (times && item->status == 0) {
            ev_expose_histogram(out, route, bounds, &item->seconds);
        } else if (!times && item->status != 0) {
            ev_expose_sample(out, labels, (double)item->count);
        }
    }
}

void ev_traffic_expose(ev_api *api, ev_exposition *out) {
    pthread_mutex_lock(&api->traffic_lock);
    ev_expose_family(out, "evolvd_http_requests_total", "Requests, by their reply's status.");
    expose_tallies(api, false, out);
    ev_expose_histogram_family(out, "evolvd_http_request_duration_seconds",
                               "From a request's headers to the start of its reply.");
    expose_tallies(api, true, out);
    pthread_mutex_unlock(&api->traffic_lock);
}
