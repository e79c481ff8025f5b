/* The JSON shapes and conversions that every layer shares. Results are new references. */
#ifndef EVOLVD_JSON_H
#define EVOLVD_JSON_H

#include "evolvd/memory.h"

#include <jansson.h>
#include <math.h>

/* A member's text, or NULL if it is absent or not text. */
static inline const char *ev_member_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* A member, or NULL if it is absent or null. */
static inline json_t *ev_member(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

/* A member's number, or NaN if it is absent or not a number. */
static inline double ev_member_number(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

/* Passes `value` through if `ok`, and otherwise releases it. */
static inline json_t *ev_json_if(bool ok, json_t *value) {
    if (!ok) {
        json_decref(value);
    }
    return ok ? value : NULL;
}

/* Values as people type them. A list has commas, and loses its blanks and empty items. A switch is
 * true or false, yes or no, or 1 or 0, in any case; other text gives NULL. */
json_t *ev_json_list_from_text(const char *text);
json_t *ev_json_switch_from_text(const char *text);

/* null for NaN and the infinities, which json_real refuses. */
json_t *ev_json_number(double value);
/* An integer if `amount` is whole, as sums of rows without weights are. */
json_t *ev_json_amount(double amount);
json_t *ev_json_numbers(const double *values, size_t count);
json_t *ev_json_strings(char *const *strings, size_t count);

/* Passes `value` through, reporting a NULL as lack of memory. */
json_t *ev_json_checked(json_t *value, ev_error *error);

/* Each takes over `value`, which may be NULL, even on failure. */
bool ev_json_set(json_t *object, const char *key, json_t *value, ev_error *error);
bool ev_json_push(json_t *array, json_t *value, ev_error *error);

/* Reads an array of exactly `count` numbers; EV_ERR_DAMAGED otherwise. */
bool ev_json_read_numbers(const json_t *array, double *out, size_t count, ev_error *error);

/* Appends compact text whose numbers have the fewest digits that read back exactly, and as the
 * same type. Failure marks the buffer. */
void ev_json_write(const json_t *value, ev_buffer *out);
/* The same for an object, without its braces. */
void ev_json_write_members(const json_t *object, ev_buffer *out);

/* {code, message}, with field, row, column and hint where they are set. */
json_t *ev_error_to_json(const ev_error *error);
/* The reverse. Anything else becomes EV_ERR_INTERNAL. */
void ev_error_from_json(const json_t *described, ev_error *error);

/* Appends {code, message}, and `column` unless NULL, to `warnings`, which may be NULL. */
bool ev_warn(json_t *warnings, ev_error *error, const char *code, const char *column,
             const char *format, ...) EV_PRINTF(5);

#endif
