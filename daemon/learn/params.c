#include "learn/params.h"

#include "evolvd/json.h"
#include "evolvd/suggest.h"
#include "evolvd/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const type_names[] = {
    [EV_PARAM_INTEGER] = "integer",       [EV_PARAM_NUMBER] = "number",
    [EV_PARAM_BOOLEAN] = "boolean",       [EV_PARAM_CHOICE] = "choice",
    [EV_PARAM_CHOICES] = "choices",       [EV_PARAM_STRINGS] = "strings",
    [EV_PARAM_MATRIX] = "matrix",         [EV_PARAM_STRING] = "string",
    [EV_PARAM_OBJECT] = "object",         [EV_PARAM_OBJECTS] = "objects",
    [EV_PARAM_ROWS] = "share_or_dataset", [EV_PARAM_WEIGHTS] = "weights"};

enum { MAX_STRING_BYTES = 64 * 1024, MAX_LIST_ITEMS = 100000 };

static size_t choice_count(const ev_param *param) {
    size_t count = 0;
    while (param->choices && param->choices[count]) {
        count++;
    }
    return count;
}

typedef bool value_test(const ev_param *param, const json_t *value);

static bool is_choice(const ev_param *param, const json_t *value) {
    for (size_t i = 0; json_is_string(value) && i < choice_count(param); i++) {
        if (strcmp(json_string_value(value), param->choices[i]) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_in_range(const ev_param *param, const json_t *value) {
    double number = json_number_value(value);
    return json_is_number(value) && number >= param->minimum && number <= param->maximum;
}

static bool is_whole(const json_t *value) {
    double number = json_number_value(value);
    return json_is_integer(value) || (number == floor(number) && fabs(number) < 0x1p63);
}

static bool is_string(const ev_param *param, const json_t *value) {
    (void)param;
    return json_is_string(value);
}

static bool is_object(const ev_param *param, const json_t *value) {
    (void)param;
    return json_is_object(value);
}

static bool is_list_of(value_test *test, const ev_param *param, const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!test(param, json_array_get(list, i))) {
            return false;
        }
    }
    return json_is_array(list);
}

static bool is_matrix(const ev_param *param, const json_t *value) {
    size_t width = json_array_size(json_array_get(value, 0));
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *line = json_array_get(value, i);
        if (json_array_size(line) != width || !is_list_of(is_in_range, param, line)) {
            return false;
        }
    }
    return width > 0;
}

static bool is_object_of_numbers(const ev_param *param, const json_t *value) {
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)value, key, member) {
        if (!is_in_range(param, member)) {
            return false;
        }
    }
    return json_is_object(value);
}

static bool is_share(const json_t *value) {
    return json_is_number(value) && json_number_value(value) >= 0 && json_number_value(value) < 1;
}

static bool suits(const ev_param *param, const json_t *value) {
    switch (param->type) {
    case EV_PARAM_INTEGER:
        return is_in_range(param, value) && is_whole(value);
    case EV_PARAM_NUMBER:
        return is_in_range(param, value);
    case EV_PARAM_BOOLEAN:
        return json_is_boolean(value);
    case EV_PARAM_CHOICE:
        return is_choice(param, value);
    case EV_PARAM_CHOICES:
        return json_array_size(value) > 0 && is_list_of(is_choice, param, value);
    case EV_PARAM_STRINGS:
        return is_list_of(is_string, param, value);
    case EV_PARAM_MATRIX:
        return is_matrix(param, value);
    case EV_PARAM_STRING:
        return json_string_length(value) > 0;
    case EV_PARAM_OBJECT:
        return json_is_object(value);
    case EV_PARAM_OBJECTS:
        return is_list_of(is_object, param, value);
    case EV_PARAM_ROWS:
        return is_share(value) || json_string_length(value) > 0;
    case EV_PARAM_WEIGHTS:
        return is_choice(param, value) || is_object_of_numbers(param, value);
    }
    return false;
}

static bool has_range(const ev_param *param) {
    return param->type == EV_PARAM_INTEGER || param->type == EV_PARAM_NUMBER ||
           param->type == EV_PARAM_MATRIX || param->type == EV_PARAM_WEIGHTS;
}

static void write_what_is_allowed(const ev_param *param, ev_buffer *out) {
    static const char *const phrases[] = {
        [EV_PARAM_INTEGER] = "a whole number",
        [EV_PARAM_NUMBER] = "a number",
        [EV_PARAM_BOOLEAN] = "true or false",
        [EV_PARAM_CHOICE] = "one of ",
        [EV_PARAM_CHOICES] = "a list of one or more of ",
        [EV_PARAM_STRINGS] = "a list of strings",
        [EV_PARAM_MATRIX] = "a list of equally long lists of numbers",
        [EV_PARAM_STRING] = "a string that is not empty",
        [EV_PARAM_OBJECT] = "a JSON object",
        [EV_PARAM_OBJECTS] = "a list of JSON objects",
        [EV_PARAM_ROWS] = "a share of at least 0 and under 1, or a dataset's id",
        [EV_PARAM_WEIGHTS] = "an object of numbers"};
    ev_buffer_printf(out, "%s", phrases[param->type]);
    if (has_range(param) && isfinite(param->maximum)) {
        ev_buffer_printf(out, " from %.15g to %.15g", param->minimum, param->maximum);
    } else if (has_range(param) && isfinite(param->minimum)) {
        ev_buffer_printf(out, " of at least %.15g", param->minimum);
    }
    ev_buffer_printf(out, "%s", param->type == EV_PARAM_WEIGHTS ? ", or " : "");
    ev_write_names(out, param->choices, choice_count(param));
}

static void hint_choice(const ev_param *param, const json_t *value, ev_error *error) {
    const json_t *wrong = value;
    for (size_t i = 0; i < json_array_size(value); i++) {
        wrong = is_choice(param, json_array_get(value, i)) ? wrong : json_array_get(value, i);
    }
    if (param->choices && json_is_string(wrong)) {
        ev_hint_names(error, json_string_value(wrong), param->choices, choice_count(param));
    }
}

static void report_bad_value(ev_param_table table, const ev_param *param, const json_t *value,
                             ev_error *error) {
    ev_buffer text = {0};
    if (value) {
        ev_buffer_printf(&text, "must be ");
        write_what_is_allowed(param, &text);
        ev_buffer_printf(&text, ", not ");
        ev_json_write(value, &text);
    } else {
        ev_buffer_printf(&text, "is required");
    }
    if (ev_buffer_check(&text, error)) {
        ev_error_set(error, EV_ERR_INVALID, "%s%s %s", table.prefix, param->name, text.data);
        ev_error_field(error, "%s%s", table.prefix, param->name);
        if (value) {
            hint_choice(param, value, error);
        } else {
            ev_error_hint(error, "%s", param->description);
        }
    }
    ev_buffer_free(&text);
}

static void report_unknown(ev_param_table table, const char *name, ev_error *error) {
    const char **names = EV_NEW(const char *, table.count, error);
    if (!names) {
        return;
    }
    for (size_t i = 0; i < table.count; i++) {
        names[i] = table.rows[i].name;
    }
    const char *nearest = ev_nearest_name(name, names, table.count);
    ev_error_set(error, EV_ERR_UNKNOWN_FIELD, "unknown parameter \"%s%.200s\"", table.prefix, name);
    if (nearest) {
        ev_error_set(error, error->code, "%s; did you mean \"%s\"?", error->message, nearest);
    }
    ev_error_field(error, "%s%s", table.prefix, name);
    ev_hint_names(error, name, names, table.count);
    free((void *)names);
}

const ev_param *ev_param_find(ev_param_table table, const char *name) {
    for (size_t i = 0; i < table.count; i++) {
        if (strcmp(table.rows[i].name, name) == 0) {
            return &table.rows[i];
        }
    }
    return NULL;
}

static json_t *default_of(const ev_param *param) {
    return json_loads(param->fallback ? param->fallback : "null", JSON_DECODE_ANY, NULL);
}

/* An id may look like a number, but not like a short one, and has no decimal point. */
static json_t *share_or_id(const char *text) {
    char *end = NULL;
    double share = strtod(text, &end);
    bool is_number = *end == '\0' && isfinite(share) && (strchr(text, '.') || strlen(text) <= 6);
    return is_number ? ev_json_amount(share) : json_string(text);
}

/* A copy of the value, or of what it plainly stands for: a list of one, a share, an integer. */
static json_t *respelled(const ev_param *param, const json_t *value) {
    if (param->type == EV_PARAM_INTEGER && json_is_real(value) && is_whole(value)) {
        return json_integer((json_int_t)json_real_value(value));
    }
    if (json_string_length(value) == 0) {
        return json_deep_copy(value);
    }
    if (param->type == EV_PARAM_STRINGS || param->type == EV_PARAM_CHOICES) {
        return json_pack("[s]", json_string_value(value));
    }
    return param->type == EV_PARAM_ROWS ? share_or_id(json_string_value(value))
                                        : json_deep_copy(value);
}

static bool is_modest(const json_t *value) {
    bool modest =
        json_string_length(value) <= MAX_STRING_BYTES && json_array_size(value) <= MAX_LIST_ITEMS;
    for (size_t i = 0; modest && i < json_array_size(value); i++) {
        modest = is_modest(json_array_get(value, i));
    }
    return modest;
}

static json_t *settle(ev_param_table table, const ev_param *param, const json_t *value,
                      ev_error *error) {
    if (!value && param->fallback) {
        return ev_json_checked(default_of(param), error);
    }
    if (!is_modest(value)) {
        ev_error_set(error, EV_ERR_INVALID,
                     "%s%s is too long: a string may have %d bytes, and a list %d items",
                     table.prefix, param->name, MAX_STRING_BYTES, MAX_LIST_ITEMS);
        ev_error_field(error, "%s%s", table.prefix, param->name);
        return NULL;
    }
    json_t *settled = value ? ev_json_checked(respelled(param, value), error) : NULL;
    bool ok = settled && suits(param, settled);
    if (!ok && (settled || !value)) {
        report_bad_value(table, param, settled, error);
    }
    return ev_json_if(ok, settled);
}

json_t *ev_params_complete(ev_param_table table, const json_t *given, ev_error *error) {
    if (given && !json_is_object(given)) {
        ev_error_set(error, EV_ERR_MALFORMED, "a JSON object was expected");
        return NULL;
    }
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)given, name, member) {
        if (!ev_param_find(table, name)) {
            report_unknown(table, name, error);
            return NULL;
        }
    }
    json_t *complete = ev_json_checked(json_object(), error);
    bool ok = complete != NULL;
    for (size_t i = 0; ok && i < table.count; i++) {
        const ev_param *param = &table.rows[i];
        json_t *value = settle(table, param, ev_member(given, param->name), error);
        ok = value && ev_json_set(complete, param->name, value, error);
    }
    return ev_json_if(ok, complete);
}

json_t *ev_params_resolve(const ev_learner *learner, const json_t *given,
                          const ev_signature *signature, ev_error *error) {
    ev_param_table table = {learner->params, learner->param_count, "params."};
    json_t *params = ev_params_complete(table, given, error);
    return ev_json_if(params && learner->complete_params(params, signature, error), params);
}

static json_t *typed_value(const ev_param *param, const char *text) {
    if (!*text) {
        return json_null();
    }
    if (param->type == EV_PARAM_STRING || param->type == EV_PARAM_CHOICE) {
        return json_string(text);
    }
    if (param->type == EV_PARAM_ROWS) {
        return share_or_id(text);
    }
    if (param->type == EV_PARAM_BOOLEAN && ev_json_switch_from_text(text)) {
        return ev_json_switch_from_text(text);
    }
    json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    if ((param->type == EV_PARAM_STRINGS || param->type == EV_PARAM_CHOICES) &&
        !json_is_array(value)) {
        json_decref(value);
        return ev_json_list_from_text(text);
    }
    return value ? value : json_string(text);
}

json_t *ev_param_from_text(const ev_param *param, const char *text, ev_error *error) {
    return ev_json_checked(typed_value(param, text), error);
}

static json_t *describe(const ev_param *param) {
    bool ranged = has_range(param);
    return json_pack(
        "{ss ss so sb so* so* so* ss}", "name", param->name, "type", type_names[param->type],
        "default", default_of(param), "required", !param->fallback, "minimum",
        ranged ? ev_json_amount(param->minimum) : NULL, "maximum",
        ranged ? ev_json_amount(param->maximum) : NULL, "choices",
        param->choices ? ev_json_strings((char *const *)param->choices, choice_count(param)) : NULL,
        "description", param->description);
}

json_t *ev_params_describe(ev_param_table table, ev_error *error) {
    json_t *list = ev_json_checked(json_array(), error);
    bool ok = list != NULL;
    for (size_t i = 0; ok && i < table.count; i++) {
        ok = ev_json_push(list, describe(&table.rows[i]), error);
    }
    return ev_json_if(ok, list);
}

size_t ev_param_count(const json_t *params, const char *name, size_t otherwise) {
    const json_t *given = ev_member(params, name);
    return given ? (size_t)json_number_value(given) : otherwise;
}

size_t ev_choice_index(const char *const *names, const char *name) {
    size_t index = 0;
    while (names[index + 1] && strcmp(names[index], name) != 0) {
        index++;
    }
    return index;
}

size_t ev_param_choice(const json_t *params, const char *name, const char *const *choices) {
    const char *text = ev_member_text(params, name);
    return text ? ev_choice_index(choices, text) : 0;
}
