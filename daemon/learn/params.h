/* Tables of parameters, as learners and requests declare them. A row whose `fallback` is NULL is
 * required. Results are new references. */
#ifndef EVOLVD_LEARN_PARAMS_H
#define EVOLVD_LEARN_PARAMS_H

#include "evolvd/learner.h"

typedef struct ev_param_table {
    const ev_param *rows;
    size_t count;
    const char *prefix; /* goes before a name in errors, such as "params." */
} ev_param_table;

/* Checks `given` (an object, or NULL) and returns an object with a value for every row. A null
 * asks for the default. */
json_t *ev_params_complete(ev_param_table table, const json_t *given, ev_error *error);

const ev_param *ev_param_find(ev_param_table table, const char *name);

/* The value that a form's text stands for, or the text itself if it does not suit the type, so
 * that ev_params_complete can say why. */
json_t *ev_param_from_text(const ev_param *param, const char *text, ev_error *error);

json_t *ev_params_describe(ev_param_table table, ev_error *error);

/* Gives an error a hint: the name nearest to `given`, or else all the names. */
void ev_hint_names(ev_error *error, const char *given, const char *const *names, size_t count);

/* For `return EV_FAIL_FIELD(...)`: EV_ERR_INVALID, naming the field. */
#define EV_FAIL_FIELD(error, field, ...) \
    (ev_error_set(error, EV_ERR_INVALID, __VA_ARGS__), ev_error_field(error, "%s", field), false)

/* A member's text, or NULL if it is absent or not text. */
static inline const char *ev_member_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* A member, or NULL if it is absent or null. */
static inline json_t *ev_member(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

/* Passes `value` through if `ok`, and otherwise releases it. */
static inline json_t *ev_json_if(bool ok, json_t *value) {
    if (!ok) {
        json_decref(value);
    }
    return ok ? value : NULL;
}

#endif
