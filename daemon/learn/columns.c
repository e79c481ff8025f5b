#include "learn/columns.h"

#include "evolvd/json.h"
#include "evolvd/suggest.h"

#include <stdlib.h>
#include <string.h>

const json_t *ev_described_column(const json_t *columns, const char *name) {
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        if (strcmp(ev_member_text(column, "name"), name) == 0) {
            return column;
        }
    }
    return NULL;
}

ev_field ev_described_field(const json_t *column) {
    ev_field field = {.name = (char *)ev_member_text(column, "name"), .type = EV_CATEGORY};
    (void)ev_field_read_description(column, &field);
    return field;
}

ev_column_type ev_described_type(const json_t *column) {
    return ev_described_field(column).type;
}

const json_t *ev_require_column(const json_t *columns, const char *name, const char *field,
                                ev_error *error) {
    const json_t *column = ev_described_column(columns, name);
    size_t count = json_array_size(columns);
    const char **names = column ? NULL : EV_NEW(const char *, count, error);
    if (names) {
        for (size_t i = 0; i < count; i++) {
            names[i] = ev_member_text(json_array_get(columns, i), "name");
        }
        ev_error_set(error, EV_ERR_MISSING_COLUMN, "%s: the table has no column \"%s\"", field,
                     name);
        ev_error_field(error, "%s", field);
        ev_error_column(error, name);
        ev_hint_names(error, name, names, count);
        free((void *)names);
    }
    return column;
}

/* For many look-ups, since a table may have tens of thousands of columns. */
static json_t *index_by_name(const json_t *columns, ev_error *error) {
    json_t *index = ev_json_checked(json_object(), error);
    bool ok = index != NULL;
    for (size_t i = 0; ok && i < json_array_size(columns); i++) {
        ok = ev_json_set(index, ev_member_text(json_array_get(columns, i), "name"), json_true(),
                         error);
    }
    return ev_json_if(ok, index);
}

json_t *ev_columns_without(const json_t *columns, const json_t *names, const char *field,
                           ev_error *error) {
    json_t *index = index_by_name(columns, error);
    bool ok = index != NULL;
    for (size_t i = 0; ok && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        ok = json_object_del(index, name) == 0 || ev_require_column(columns, name, field, error);
    }
    return ev_json_if(ok, index);
}

bool ev_require_inputs(const json_t *columns, const ev_signature *signature, const char *field,
                       ev_error *error) {
    json_t *index = index_by_name(columns, error);
    bool ok = index != NULL;
    for (size_t i = 0; ok && i < signature->input_count; i++) {
        const char *name = signature->inputs[i].name;
        ok = json_object_get(index, name) || ev_require_column(columns, name, field, error);
    }
    json_decref(index);
    return ok;
}
