/* multipart/form-data. The whole body is at hand, so parts are views of it, and a body that was
 * cut short is known to be so before any of it is used. */
#include "call.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { MAX_PARTS = 256, MAX_HEADER = 1024, MAX_FIELD_BYTES = 4 * 1024 * 1024 };

typedef struct part {
    char name[MAX_HEADER];
    bool is_file;
    ev_bytes content;
} part;

bool ev_call_is_multipart(const ev_call *call) {
    static const char type[] = "multipart/form-data";
    return call->content_type && strncasecmp(call->content_type, type, sizeof type - 1) == 0;
}

static bool malformed(const char *problem, ev_error *error) {
    return EV_FAIL(error, EV_ERR_MALFORMED, "the multipart body %s", problem);
}

/* Finds `; key=value` or `; key="value"` in a header. `value` holds MAX_HEADER bytes. */
static bool header_parameter(const char *header, const char *key, char *value) {
    for (const char *at = strchr(header, ';'); at; at = strchr(at, ';')) {
        at += strspn(at, "; \t");
        size_t key_length = strcspn(at, "=;");
        bool wanted = key_length == strlen(key) && strncasecmp(at, key, key_length) == 0;
        at += key_length + (at[key_length] == '=');
        bool quoted = *at == '"';
        at += quoted;
        size_t length = strcspn(at, quoted ? "\"" : "; \t");
        if (wanted) {
            (void)snprintf(value, MAX_HEADER, "%.*s", (int)length, at);
            return true;
        }
        at += length;
    }
    return false;
}

/* Moves what comes before `mark` to `before`, and drops the mark. */
static bool cut_at(ev_bytes *rest, const char *mark, ev_bytes *before) {
    const char *start = rest->data;
    const char *found = memmem(start, rest->size, mark, strlen(mark));
    if (!found) {
        return false;
    }
    *before = (ev_bytes){start, (size_t)(found - start)};
    *rest = (ev_bytes){found + strlen(mark), rest->size - before->size - strlen(mark)};
    return true;
}

static bool read_part(ev_bytes text, part *out, ev_error *error) {
    static const char disposition[] = "Content-Disposition:";
    bool named = false;
    ev_bytes line;
    /* The first line is what is left of the boundary's. */
    for (bool first = true; cut_at(&text, "\r\n", &line); first = false) {
        if (line.size == 0 && !first) {
            out->content = text;
            return named || malformed("has a part with no name", error);
        }
        char header[MAX_HEADER];
        char filename[MAX_HEADER];
        (void)snprintf(header, sizeof header, "%.*s", (int)ev_min_size(line.size, MAX_HEADER),
                       (const char *)line.data);
        if (strncasecmp(header, disposition, sizeof disposition - 1) == 0) {
            named = header_parameter(header, "name", out->name);
            out->is_file = header_parameter(header, "filename", filename);
        }
    }
    return malformed("has a part whose headers do not end", error);
}

/* A role's name may also carry a dataset's id or a share, which are short lines of text. */
static size_t table_role(const part *field) {
    if (strcmp(field->name, "data") == 0 || strcmp(field->name, "rows") == 0) {
        return 0;
    }
    bool is_table = field->is_file || memchr(field->content.data, '\n', field->content.size);
    for (size_t role = 0; is_table && role < EV_TABLE_ROLES; role++) {
        if (strcmp(field->name, ev_table_roles[role]) == 0) {
            return role;
        }
    }
    return field->is_file && strcmp(field->name, "file") == 0 ? 0 : EV_TABLE_ROLES;
}

static bool add_part(const ev_call *call, const part *field, ev_form *form, ev_error *error) {
    size_t limit = ev_min_size(call->api->settings.max_json_bytes, MAX_FIELD_BYTES);
    size_t role = table_role(field);
    if (role < EV_TABLE_ROLES && !form->tables[role].data) {
        form->tables[role] = field->content;
        return true;
    }
    if (role < EV_TABLE_ROLES) {
        ev_error_set(error, EV_ERR_MALFORMED, "the form has two tables for %s", field->name);
    } else if (field->is_file && strcmp(field->name, "params") != 0 &&
               strcmp(field->name, "operating_points") != 0) {
        ev_error_set(error, EV_ERR_UNKNOWN_FIELD, "the form cannot have a file named \"%s\"",
                     field->name);
        ev_error_hint(error, "did you mean \"data\"? Send the table with -F data=@table.csv");
    } else if (form->field_bytes + field->content.size > limit) {
        ev_error_set(error, EV_ERR_TOO_LARGE,
                     "with %s, the form's fields are over the limit of %zu bytes", field->name,
                     limit);
    } else if (ev_json_check_shape(call->api, field->content, error)) {
        form->field_bytes += field->content.size;
        return ev_fields_add(form->fields, field->name, field->content, error);
    }
    ev_error_field(error, "%s", field->name);
    return false;
}

static bool read_parts(const ev_call *call, ev_form *form, ev_error *error) {
    static const char lead[] = "\r\n--";
    char mark[sizeof lead + MAX_HEADER];
    memcpy(mark, lead, sizeof lead);
    char *boundary = mark + strlen(lead);
    if (!header_parameter(call->content_type, "boundary", boundary) || !boundary[0]) {
        return malformed("has no boundary in its Content-Type", error);
    }
    ev_bytes rest = call->body;
    ev_bytes text;
    if (!cut_at(&rest, mark + strlen("\r\n"), &text)) {
        return malformed("does not contain its boundary", error);
    }
    for (size_t count = 0; rest.size < 2 || memcmp(rest.data, "--", 2) != 0; count++) {
        part field;
        if (!cut_at(&rest, mark, &text)) {
            return malformed("ends before its last boundary", error);
        }
        if (count == MAX_PARTS) {
            return EV_FAIL(error, EV_ERR_TOO_LARGE, "the form has more than %d parts", MAX_PARTS);
        }
        if (!read_part(text, &field, error) || !add_part(call, &field, form, error)) {
            return false;
        }
    }
    return true;
}

bool ev_form_read(const ev_call *call, ev_form *form, ev_error *error) {
    *form = (ev_form){.fields = ev_json_checked(json_copy(call->query), error)};
    if (!form->fields) {
        return false;
    }
    /* It shapes the reply, and is no part of what is asked for. */
    json_object_del(form->fields, "wait");
    return !ev_call_is_multipart(call) || read_parts(call, form, error);
}

bool ev_form_read_table(const ev_call *call, ev_form *form, ev_error *error) {
    if (!ev_form_read(call, form, error)) {
        return false;
    }
    if (!ev_call_is_multipart(call)) {
        form->tables[0] = call->body;
    }
    if (!form->tables[0].data || form->tables[1].data || form->tables[2].data) {
        ev_error_set(error, EV_ERR_INVALID, "the form must have one table, named data");
        ev_error_field(error, "data");
        ev_error_hint(error, "send it with -F data=@table.csv");
        return false;
    }
    return true;
}
