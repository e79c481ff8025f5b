/* Query strings, and the fields that they share with forms. */
#include "call.h"
#include "evolvd/suggest.h"
#include "evolvd/table.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool ev_url_decode(char *text, ev_error *error) {
    size_t size = MHD_http_unescape(text);
    return size == strlen(text) || EV_FAIL(error, EV_ERR_MALFORMED, "the URL contains %%00");
}

/* The place of `name` among `names`, or SIZE_MAX. */
static size_t place_among(const char *name, const char *const *names) {
    for (size_t i = 0; names && names[i]; i++) {
        if (strcmp(names[i], name) == 0) {
            return i;
        }
    }
    return SIZE_MAX;
}

/* HTTP libraries send a list by repeating its name. Takes over `text`. */
static bool add_to_list(json_t *fields, const char *name, json_t *text, ev_error *error) {
    json_t *earlier = json_object_get(fields, name);
    return json_is_array(earlier)
               ? ev_json_push(earlier, text, error)
               : ev_json_set(fields, name, json_pack("[Oo]", earlier, text), error);
}

bool ev_fields_add(json_t *fields, const char *name, ev_bytes value, ev_error *error) {
    static const char *const lists[] = {"ignore", "keep", "missing", "types", NULL};
    bool repeated = json_object_get(fields, name) != NULL;
    json_t *text =
        memchr(value.data, '\0', value.size) ? NULL : json_stringn(value.data, value.size);
    if (text && repeated && place_among(name, lists) != SIZE_MAX) {
        return add_to_list(fields, name, text, error);
    }
    if (text && repeated) {
        json_decref(text);
        ev_error_set(error, EV_ERR_MALFORMED, "%s is given twice", name);
    } else if (json_object_set_new(fields, name, text) != 0) {
        ev_error_set(error, EV_ERR_MALFORMED, "the field %s is not UTF-8 text", name);
    } else {
        return true;
    }
    ev_error_field(error, "%s", name);
    return false;
}

bool ev_fields_merge(json_t *fields, json_t *body, ev_error *error) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(body, name, value) {
        const json_t *earlier = ev_member(fields, name);
        if (earlier && !json_is_null(value) && !json_equal(earlier, value)) {
            ev_error_set(error, EV_ERR_MALFORMED, "%s differs between the query and the body",
                         name);
            ev_error_field(error, "%s", name);
            return false;
        }
        if (!earlier && !ev_json_set(fields, name, json_incref(value), error)) {
            return false;
        }
    }
    return true;
}

static void hint_among(const char *given, const char *const *names, ev_error *error) {
    size_t count = 0;
    while (names && names[count]) {
        count++;
    }
    ev_hint_names(error, given, names, count);
}

static bool is_known(const ev_route *route, const char *name, ev_error *error) {
    if (place_among(name, route->query) != SIZE_MAX ||
        (route->takes_request && ev_request_has_field(name))) {
        return true;
    }
    ev_error_set(error, EV_ERR_UNKNOWN_FIELD, "%s %s has no query parameter \"%s\"", route->method,
                 route->path, name);
    ev_error_field(error, "%s", name);
    hint_among(name, route->query, error);
    return false;
}

typedef struct query_reading {
    ev_call *call;
    ev_error *error;
    bool ok;
} query_reading;

static enum MHD_Result read_parameter(void *context, enum MHD_ValueKind kind, const char *key,
                                      const char *given) {
    (void)kind;
    query_reading *reading = context;
    ev_error *error = reading->error;
    if (!key[0] && !given) {
        return MHD_YES; /* as between && */
    }
    char *name = ev_duplicate_text(key, error);
    /* A name alone, as in ?explain, is a switch. */
    char *value = ev_duplicate_text(given ? given : "true", error);
    reading->ok =
        name && value && ev_url_decode(name, error) && ev_url_decode(value, error) &&
        is_known(reading->call->route, name, error) &&
        ev_fields_add(reading->call->query, name, (ev_bytes){value, strlen(value)}, error);
    free(name);
    free(value);
    return reading->ok ? MHD_YES : MHD_NO;
}

bool ev_query_read(ev_call *call, ev_error *error) {
    call->query = ev_json_checked(json_object(), error);
    query_reading reading = {call, error, call->query != NULL};
    if (reading.ok) {
        MHD_get_connection_values(call->connection, MHD_GET_ARGUMENT_KIND, read_parameter,
                                  &reading);
    }
    return reading.ok;
}

const char *ev_query_text(const ev_call *call, const char *name) {
    return ev_member_text(call->query, name);
}

bool ev_query_number(const ev_call *call, const char *name, double maximum, double *value,
                     ev_error *error) {
    const char *text = ev_query_text(call, name);
    if (!text) {
        return true;
    }
    char *end = NULL;
    *value = strtod(text, &end);
    if (end != text && !*end && *value >= 0 && *value <= maximum) {
        return true;
    }
    return EV_FAIL_FIELD(error, name, "%s must be a number from 0 to %g, not \"%s\"", name, maximum,
                         text);
}

bool ev_query_integer(const ev_call *call, const char *name, int64_t minimum, int64_t maximum,
                      int64_t *value, ev_error *error) {
    const char *text = ev_query_text(call, name);
    if (!text) {
        return true;
    }
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (end != text && !*end && errno == 0 && *value >= minimum && *value <= maximum) {
        return true;
    }
    return EV_FAIL_FIELD(error, name,
                         "%s must be an integer from %" PRId64 " to %" PRId64 ", not \"%s\"", name,
                         minimum, maximum, text);
}

bool ev_query_choice(const ev_call *call, const char *name, const char *const *choices,
                     size_t *index, ev_error *error) {
    const char *text = ev_query_text(call, name);
    if (!text) {
        return true;
    }
    *index = place_among(text, choices);
    if (*index != SIZE_MAX) {
        return true;
    }
    ev_error_set(error, EV_ERR_INVALID, "%s cannot be \"%s\"", name, text);
    ev_error_field(error, "%s", name);
    hint_among(text, choices, error);
    return false;
}

json_t *ev_fields_take_overrides(json_t *fields, ev_error *error) {
    static const char *const names[] = {EV_OVERRIDE_NAMES};
    json_t *given = ev_json_checked(json_object(), error);
    bool ok = given != NULL;
    for (size_t i = 0; ok && i < EV_COUNT_OF(names); i++) {
        json_t *value = json_object_get(fields, names[i]);
        ok = !value || ev_json_set(given, names[i], json_incref(value), error);
        json_object_del(fields, names[i]);
    }
    json_t *overrides = ok ? ev_table_parse_overrides(given, error) : NULL;
    json_decref(given);
    return overrides;
}
