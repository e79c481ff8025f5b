#include "evolvd/json.h"

#include "evolvd/text.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <strings.h>

json_t *ev_json_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *ev_json_amount(double amount) {
    bool whole = fabs(amount) < 0x1p53 && amount == floor(amount);
    return whole ? json_integer((json_int_t)amount) : ev_json_number(amount);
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

json_t *ev_json_list_from_text(const char *text) {
    static const char blanks[] = " \t\r\n";
    json_t *items = json_array();
    while (items && *text) {
        text += strspn(text, blanks);
        size_t span = strcspn(text, ",");
        size_t size = span;
        while (size > 0 && strchr(blanks, text[size - 1])) {
            size--;
        }
        items = size > 0 ? extended(items, json_stringn(text, size)) : items;
        text += span + (text[span] == ',');
    }
    return items;
}

json_t *ev_json_switch_from_text(const char *text) {
    static const char *const answers[] = {"false", "true", "no", "yes", "0", "1"};
    for (size_t i = 0; i < EV_COUNT_OF(answers); i++) {
        if (strcasecmp(text, answers[i]) == 0) {
            return json_boolean(i % 2 == 1);
        }
    }
    return NULL;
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

static void write_array(const json_t *array, ev_buffer *out) {
    ev_write_text(out, "[");
    for (size_t i = 0; i < json_array_size(array); i++) {
        ev_write_text(out, i ? "," : "");
        ev_json_write(json_array_get(array, i), out);
    }
    ev_write_text(out, "]");
}

void ev_json_write_members(const json_t *object, ev_buffer *out) {
    const char *separator = "";
    const char *key = NULL;
    json_t *member = NULL;
    out->failed = out->failed || !object;
    json_object_foreach((json_t *)object, key, member) {
        ev_write_text(out, separator);
        ev_write_json_string(out, key);
        ev_write_text(out, ":");
        ev_json_write(member, out);
        separator = ",";
    }
}

/* Jansson's own writer gives every real 17 digits, so 0.2 comes back as 0.20000000000000001. */
void ev_json_write(const json_t *value, ev_buffer *out) {
    if (!value) {
        out->failed = true;
    } else if (json_is_object(value)) {
        ev_write_text(out, "{");
        ev_json_write_members(value, out);
        ev_write_text(out, "}");
    } else if (json_is_array(value)) {
        write_array(value, out);
    } else if (json_is_string(value)) {
        ev_write_json_string(out, json_string_value(value));
    } else if (json_is_real(value)) {
        ev_write_real(out, json_real_value(value));
    } else if (json_is_integer(value)) {
        ev_buffer_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else {
        ev_write_text(out, json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false");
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

static const char *text_or(const json_t *object, const char *key, const char *fallback) {
    const char *text = ev_member_text(object, key);
    return text ? text : fallback;
}

void ev_error_from_json(const json_t *described, ev_error *error) {
    ev_error_code code = EV_ERR_INTERNAL;
#define MATCH_CODE(name, text, status, meaning) \
    code = strcmp(text_or(described, "code", ""), text) == 0 ? EV_ERR_##name : code;
    EV_ERROR_LIST(MATCH_CODE)
#undef MATCH_CODE
    ev_error_set(error, code, "%s", text_or(described, "message", "an error could not be read"));
    ev_error_field(error, "%s", text_or(described, "field", ""));
    ev_error_column(error, text_or(described, "column", ""));
    ev_error_hint(error, "%s", text_or(described, "hint", ""));
    error->row = json_integer_value(json_object_get(described, "row"));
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
