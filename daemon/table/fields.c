#include "evolvd/json.h"
#include "evolvd/table.h"

#include <stdlib.h>
#include <string.h>

const char *ev_column_type_name(ev_column_type type) {
    return type == EV_NUMBER ? "number" : "category";
}

bool ev_column_type_parse(const char *name, ev_column_type *type) {
    *type = strcmp(name, ev_column_type_name(EV_NUMBER)) == 0 ? EV_NUMBER : EV_CATEGORY;
    return strcmp(name, ev_column_type_name(*type)) == 0;
}

/* The levels start as NULL, for the caller to fill. */
static bool start_field(ev_field *field, const char *name, size_t level_count, ev_error *error) {
    field->name = ev_duplicate_text(name, error);
    field->levels = EV_NEW(char *, level_count, error);
    field->level_count = field->levels ? level_count : 0;
    return field->name && field->levels;
}

bool ev_field_copy(const ev_field *field, ev_field *copy, ev_error *error) {
    copy->type = field->type;
    bool ok = start_field(copy, field->name, field->level_count, error);
    for (size_t i = 0; ok && i < field->level_count; i++) {
        copy->levels[i] = ev_duplicate_text(field->levels[i], error);
        ok = copy->levels[i] != NULL;
    }
    return ok;
}

void ev_field_clear(ev_field *field) {
    for (size_t i = 0; i < field->level_count; i++) {
        free(field->levels[i]);
    }
    free(field->levels);
    free(field->name);
    *field = (ev_field){0};
}

void ev_fields_free(ev_field *fields, size_t count) {
    for (size_t i = 0; fields && i < count; i++) {
        ev_field_clear(&fields[i]);
    }
    free(fields);
}

static json_t *field_to_json(const ev_field *field) {
    const char *type = ev_column_type_name(field->type);
    return field->type == EV_NUMBER
               ? json_pack("{ss ss}", "name", field->name, "type", type)
               : json_pack("{ss ss so}", "name", field->name, "type", type, "levels",
                           ev_json_strings(field->levels, field->level_count));
}

json_t *ev_fields_to_json(const ev_field *fields, size_t count, ev_error *error) {
    json_t *array = ev_json_checked(json_array(), error);
    for (size_t i = 0; array && i < count; i++) {
        if (!ev_json_push(array, field_to_json(&fields[i]), error)) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

static bool fail_damaged(ev_error *error) {
    return EV_FAIL(error, EV_ERR_DAMAGED, "a stored list of columns is damaged");
}

static bool field_from_json(const json_t *object, ev_field *field, ev_error *error) {
    const char *name = json_string_value(json_object_get(object, "name"));
    const char *type = json_string_value(json_object_get(object, "type"));
    const json_t *levels = json_object_get(object, "levels");
    if (!name || !type || !ev_column_type_parse(type, &field->type)) {
        return fail_damaged(error);
    }
    bool ok =
        start_field(field, name, field->type == EV_CATEGORY ? json_array_size(levels) : 0, error);
    for (size_t i = 0; ok && i < field->level_count; i++) {
        const char *level = json_string_value(json_array_get(levels, i));
        if (!level) {
            return fail_damaged(error);
        }
        field->levels[i] = ev_duplicate_text(level, error);
        ok = field->levels[i] != NULL;
    }
    return ok;
}

ev_field *ev_fields_from_json(const json_t *array, ev_error *error) {
    if (!json_is_array(array)) {
        (void)fail_damaged(error);
        return NULL;
    }
    size_t count = json_array_size(array);
    ev_field *fields = EV_NEW(ev_field, count, error);
    for (size_t i = 0; fields && i < count; i++) {
        if (!field_from_json(json_array_get(array, i), &fields[i], error)) {
            ev_fields_free(fields, count);
            return NULL;
        }
    }
    return fields;
}
