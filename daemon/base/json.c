#include "evolvd/json.h"

#include <math.h>
#include <stdarg.h>

json_t *ev_json_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *extended(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) != 0) {
        json_decref(array);
        return NULL;
    }
    return array;
}

json_t *ev_json_numbers(const double *values, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; array && i < count; i++) {
        array = extended(array, ev_json_number(values[i]));
    }
    return array;
}

json_t *ev_json_strings(char *const *strings, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; array && i < count; i++) {
        array = extended(array, json_string(strings[i]));
    }
    return array;
}

json_t *ev_json_checked(json_t *value, ev_error *error) {
    if (!value) {
        (void)EV_OUT_OF_MEMORY(error);
    }
    return value;
}

bool ev_json_set(json_t *object, const char *key, json_t *value, ev_error *error) {
    return json_object_set_new(object, key, value) == 0 || EV_OUT_OF_MEMORY(error);
}

bool ev_json_push(json_t *array, json_t *value, ev_error *error) {
    return json_array_append_new(array, value) == 0 || EV_OUT_OF_MEMORY(error);
}

bool ev_json_read_numbers(const json_t *array, double *out, size_t count, ev_error *error) {
    bool ok = json_is_array(array) && json_array_size(array) == count;
    for (size_t i = 0; ok && i < count; i++) {
        ok = json_is_number(json_array_get(array, i));
        out[i] = json_number_value(json_array_get(array, i));
    }
    return ok || EV_FAIL(error, EV_ERR_DAMAGED, "stored data lacks a list of %zu numbers", count);
}

static int append_text(const char *text, size_t size, void *context) {
    ev_buffer *out = context;
    ev_buffer_append(out, text, size);
    return out->failed ? -1 : 0;
}

void ev_json_write(const json_t *value, ev_buffer *out) {
    if (json_dump_callback(value, append_text, out, JSON_COMPACT | JSON_ENCODE_ANY) != 0) {
        out->failed = true;
    }
}

static const char *unless_empty(const char *text) {
    return text[0] ? text : NULL;
}

json_t *ev_error_to_json(const ev_error *error) {
    return json_pack("{ss ss ss* so* ss* ss*}", "code", ev_error_name(error->code), "message",
                     error->message, "field", unless_empty(error->field), "row",
                     error->row ? json_integer(error->row) : NULL, "column",
                     unless_empty(error->column), "hint", unless_empty(error->hint));
}

bool ev_warn(json_t *warnings, ev_error *error, const char *code, const char *column,
             const char *format, ...) {
    if (!warnings) {
        return true;
    }
    va_list arguments;
    va_start(arguments, format);
    json_t *message = json_vsprintf(format, arguments);
    va_end(arguments);
    return ev_json_push(
        warnings, json_pack("{ss so ss*}", "code", code, "message", message, "column", column),
        error);
}
