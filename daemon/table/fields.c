#include "evolvd/json.h"
#include "evolvd/table.h"

#include <stdlib.h>
#include <string.h>

const char *ev_field_type_name(const ev_field *field) {
    if (field->type == EV_CATEGORY) {
        return "category";
    }
    return field->style.date ? "date" : "number";
}

bool ev_field_type_parse(const char *name, ev_field *field) {
    field->style.date = strcmp(name, "date") == 0;
    field->type = field->style.date || strcmp(name, "number") == 0 ? EV_NUMBER : EV_CATEGORY;
    return strcmp(name, ev_field_type_name(field)) == 0;
}

const char *ev_date_order_name(ev_date_order order) {
    static const char *const names[] = {[EV_DMY] = "dmy", [EV_MDY] = "mdy", [EV_YMD] = "ymd"};
    return names[order];
}

ev_date_order ev_date_order_parse(const char *name) {
    for (ev_date_order order = EV_DMY; name && order <= EV_YMD; order++) {
        if (strcmp(name, ev_date_order_name(order)) == 0) {
            return order;
        }
    }
    return EV_ORDER_UNKNOWN;
}

json_t *ev_field_describe(const ev_field *field) {
    const ev_style *style = &field->style;
    const char *type = ev_field_type_name(field);
    if (!style->date_order && !style->decimal && !style->unit[0]) {
        return json_pack("{ss ss}", "name", field->name, "type", type);
    }
    const char decimal[] = {style->decimal, '\0'};
    return json_pack("{ss ss s{ss* ss* so* ss*}}", "name", field->name, "type", type, "notation",
                     "date_order", ev_date_order_name(style->date_order), "decimal",
                     style->decimal ? decimal : NULL, "grouped",
                     style->grouped ? json_true() : NULL, "unit",
                     style->unit[0] ? style->unit : NULL);
}

bool ev_field_read_description(const json_t *description, ev_field *field) {
    const char *type = ev_member_text(description, "type");
    const json_t *notation = json_object_get(description, "notation");
    const char *decimal = ev_member_text(notation, "decimal");
    const char *unit = ev_member_text(notation, "unit");
    ev_style *style = &field->style;
    *style = (ev_style){.date_order = ev_date_order_parse(ev_member_text(notation, "date_order")),
                        .grouped = json_is_true(json_object_get(notation, "grouped"))};
    if (decimal) {
        style->decimal = decimal[0] == ',' ? ',' : '.';
    }
    if (unit && strlen(unit) < sizeof style->unit) {
        memcpy(style->unit, unit, strlen(unit) + 1);
    }
    return type && ev_field_type_parse(type, field);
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
    copy->style = field->style;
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
    json_t *object = ev_field_describe(field);
    return ev_json_if(field->type == EV_NUMBER ||
                          json_object_set_new(object, "levels",
                                              ev_json_strings(field->levels, field->level_count)) ==
                              0,
                      object);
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
    const json_t *levels = json_object_get(object, "levels");
    if (!name || !ev_field_read_description(object, field)) {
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
