#include "learn/export/shape.h"

#include "learn/export/formats.h"

#include <stdio.h>
#include <string.h>

enum { PATH_BYTES = 128, KEY_BYTES = 64 };

typedef struct checker {
    const json_t *shapes;
    size_t class_count;
    ev_error *error;
} checker;

static bool check(const checker *with, const json_t *shape, const json_t *value, const char *path);

static bool must_be(const checker *with, bool holds, const char *path, const char *what) {
    return holds || EV_FAIL_FIELD(with->error, path, "%s must be %s", path, what);
}

static bool check_named(const checker *with, const char *name, const json_t *value,
                        const char *path) {
    const struct {
        const char *name;
        bool holds;
        const char *what;
    } basics[] = {
        {"any", true, ""},
        {"text", json_is_string(value), "text"},
        {"number", json_is_number(value), "a number"},
        {"count", json_is_integer(value) && json_integer_value(value) >= 0, "a whole number"},
        {"boolean", json_is_boolean(value), "true or false"},
    };
    for (size_t i = 0; i < EV_COUNT_OF(basics); i++) {
        if (strcmp(name, basics[i].name) == 0) {
            return must_be(with, basics[i].holds, path, basics[i].what);
        }
    }
    return check(with, json_object_get(with->shapes, name), value, path);
}

/* A path that is too long is cut, which only shortens a message. */
static bool check_part(const checker *with, const json_t *shape, const json_t *value,
                       const char *path, const char *separator, const char *part) {
    char inner[PATH_BYTES];
    return snprintf(inner, sizeof inner, "%s%s%s", path, *path ? separator : "", part) >= 0 &&
           check(with, shape, value, inner);
}

static bool check_list(const checker *with, const json_t *shape, const json_t *value,
                       const char *path) {
    bool ok =
        must_be(with, json_is_array(value), path, "a list") &&
        must_be(with, json_array_size(shape) == 1 || json_array_size(value) == with->class_count,
                path, "a list with an item for each class");
    for (size_t i = 0; ok && i < json_array_size(value); i++) {
        char index[KEY_BYTES];
        (void)snprintf(index, sizeof index, "[%zu]", i);
        ok = check_part(with, json_array_get(shape, 0), json_array_get(value, i), path, "", index);
    }
    return ok;
}

static bool check_member(const checker *with, const json_t *shape, const char *key,
                         const json_t *value, const char *path) {
    const json_t *required = strpbrk(key, "?*") ? NULL : json_object_get(shape, key);
    char marked[KEY_BYTES];
    bool fits = snprintf(marked, sizeof marked, "%s?", key) < KEY_BYTES;
    const json_t *optional = fits ? json_object_get(shape, marked) : NULL;
    optional = optional ? optional : json_object_get(shape, "*");
    if (!required && !optional) {
        ev_error_set(with->error, EV_ERR_UNKNOWN_FIELD, "%s has no member \"%s\"",
                     *path ? path : "a model", key);
        ev_error_field(with->error, "%s%s%s", path, *path ? "." : "", key);
        return false;
    }
    return (!required && json_is_null(value)) ||
           check_part(with, required ? required : optional, value, path, ".", key);
}

static bool check_object(const checker *with, const json_t *shape, const json_t *value,
                         const char *path) {
    bool ok = must_be(with, json_is_object(value), path, "an object");
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)value, key, member) {
        ok = ok && check_member(with, shape, key, member, path);
    }
    json_object_foreach((json_t *)shape, key, member) {
        ok = ok && (strpbrk(key, "?*") || json_object_get(value, key) ||
                    check_part(with, member, NULL, path, ".", key));
    }
    return ok;
}

static bool check(const checker *with, const json_t *shape, const json_t *value, const char *path) {
    if (!value) {
        return EV_FAIL_FIELD(with->error, path, "%s is required", path);
    }
    if (json_is_string(shape)) {
        return check_named(with, json_string_value(shape), value, path);
    }
    return json_is_array(shape) ? check_list(with, shape, value, path)
                                : check_object(with, shape, value, path);
}

bool ev_shape_check(const char *shape, const json_t *value, const char *path, size_t class_count,
                    ev_error *error) {
    json_t *shapes =
        ev_json_checked(json_loads(ev_export_fixed_text("shapes.json"), 0, NULL), error);
    bool ok = shapes && check_named(&(checker){shapes, class_count, error}, shape, value, path);
    json_decref(shapes);
    return ok;
}
