/* Jansson's tree takes 235 bytes for "{}" and recurses for each level, so a request's JSON is
 * measured before it is parsed. Whether it is well formed is left to the parser. */
#include "call.h"

enum { MAX_JSON_DEPTH = 64, BYTES_PER_CONTAINER = 16, BYTES_PER_VALUE = 4 };

/* The place of the quote that ends the string which opens at `at`. */
static size_t end_of_string(const char *text, size_t at, size_t size) {
    for (at++; at < size && text[at] != '"'; at++) {
        at += text[at] == '\\';
    }
    return at;
}

bool ev_json_check_shape(const ev_api *api, ev_bytes json, ev_error *error) {
    const char *text = json.data;
    size_t depth = 0;
    size_t containers = 0;
    size_t commas = 0;
    for (size_t at = 0; at < json.size && depth <= MAX_JSON_DEPTH; at++) {
        char mark = text[at];
        if (mark == '"') {
            at = end_of_string(text, at, json.size);
        } else if (mark == '[' || mark == '{') {
            depth++;
            containers++;
        } else {
            depth -= depth > 0 && (mark == ']' || mark == '}');
            commas += mark == ',';
        }
    }
    if (depth > MAX_JSON_DEPTH) {
        return EV_FAIL(error, EV_ERR_TOO_LARGE, "the JSON is nested more than %d deep",
                       MAX_JSON_DEPTH);
    }
    size_t most_containers = api->settings.max_json_bytes / BYTES_PER_CONTAINER;
    size_t most_values = api->settings.max_json_bytes / BYTES_PER_VALUE;
    if (containers <= most_containers && commas < most_values) {
        return true;
    }
    ev_error_set(error, EV_ERR_TOO_LARGE,
                 "the JSON has more than %zu lists and objects, or %zu values", most_containers,
                 most_values);
    ev_error_hint(error, "send a large table as CSV");
    return false;
}
