/* The user's corrections to what the reader would guess. The canonical form has its keys and lists
 * in a fixed order, so that equal overrides have equal text; it parses to itself. */
#include "cell.h"
#include "evolvd/json.h"
#include "evolvd/suggest.h"
#include "evolvd/table.h"
#include "text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Each parser returns a new canonical value, or NULL if the given one makes no sense. */

static const char *text_of(const json_t *given) {
    return json_is_string(given) ? json_string_value(given) : "";
}

static const char *unalias(const char *text) {
    static const char *const aliases[][2] = {{"comma", ","}, {"semicolon", ";"}, {"tab", "\t"},
                                             {"\\t", "\t"},  {"pipe", "|"},      {"space", " "},
                                             {"point", "."}, {"dot", "."}};
    for (size_t i = 0; i < EV_COUNT_OF(aliases); i++) {
        if (strcasecmp(text, aliases[i][0]) == 0) {
            return aliases[i][1];
        }
    }
    return text;
}

static json_t *parse_delimiter(const json_t *given) {
    const char *text = unalias(text_of(given));
    bool usable = strlen(text) == 1 && !isalnum((unsigned char)text[0]) && !strpbrk(text, "\"\r\n");
    return usable ? json_string(text) : NULL;
}

static json_t *parse_decimal(const json_t *given) {
    const char *text = unalias(text_of(given));
    return strcmp(text, ".") == 0 || strcmp(text, ",") == 0 ? json_string(text) : NULL;
}

static json_t *parse_date_order(const json_t *given) {
    for (ev_date_order order = EV_DMY; order <= EV_YMD; order++) {
        if (strcasecmp(text_of(given), ev_date_order_name(order)) == 0) {
            return json_string(ev_date_order_name(order));
        }
    }
    return NULL;
}

static json_t *parse_comment(const json_t *given) {
    const char *text = text_of(given);
    bool mark = strlen(text) == 1 && ispunct((unsigned char)text[0]) && text[0] != '"';
    return mark || strcmp(text, "none") == 0 ? json_string(text) : NULL;
}

static json_t *parse_line_count(const json_t *given) {
    enum { MOST_DIGITS = 9 };
    ev_spelling room;
    const char *text = ev_cell_from_json(given, &room).text;
    size_t digits = strspn(text, "0123456789");
    bool valid = digits > 0 && digits <= MOST_DIGITS && !text[digits];
    return valid ? json_integer(strtol(text, NULL, 10)) : NULL;
}

static json_t *parse_header(const json_t *given) {
    return json_is_boolean(given) ? json_boolean(json_is_true(given))
                                  : ev_json_switch_from_text(text_of(given));
}

static json_t *parse_encoding(const json_t *given) {
    char name[64] = {0};
    const char *text = text_of(given);
    if (strlen(text) >= sizeof name) {
        return NULL;
    }
    for (size_t i = 0; text[i]; i++) {
        name[i] = (char)tolower((unsigned char)text[i]);
    }
    /* Python's names for two common encodings. */
    const char *known = strcmp(name, "latin-1") == 0     ? "latin1"
                        : strcmp(name, "utf-8-sig") == 0 ? "utf-8"
                                                         : name;
    return ev_encoding_exists(known) ? json_string(known) : NULL;
}

static json_t *parse_format(const json_t *given) {
    const char *text = text_of(given);
    const char *name = ev_table_format_named(strcmp(text, "csv") == 0 ? "delimited" : text);
    return name ? json_string(name) : NULL;
}

static json_t *parse_sheet(const json_t *given) {
    return text_of(given)[0] ? json_string(text_of(given)) : NULL;
}

/* A list is separated by commas or, so that its items may hold commas, written as JSON. */
static json_t *as_collection(const json_t *given) {
    if (!json_is_string(given)) {
        return json_deep_copy(given);
    }
    const char *text = text_of(given);
    json_t *parsed = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    return parsed ? parsed : ev_json_list_from_text(text);
}

/* Takes over the object, and gives one with the same members by key. */
static json_t *sorted(json_t *object) {
    char *text = json_dumps(object, JSON_SORT_KEYS);
    json_t *result = text ? json_loads(text, 0, NULL) : NULL;
    free(text);
    json_decref(object);
    return result;
}

static json_t *parse_missing(const json_t *given) {
    enum { MOST_SPELLINGS = 64 };
    json_t *items = as_collection(given);
    json_t *set = json_object();
    bool ok = json_is_array(items) && json_array_size(items) <= MOST_SPELLINGS;
    for (size_t i = 0; ok && i < json_array_size(items); i++) {
        ev_spelling room;
        json_t *item = json_array_get(items, i);
        ok = (json_is_string(item) || json_is_number(item)) &&
             json_object_set_new(set, ev_cell_from_json(item, &room).text, json_null()) == 0;
    }
    set = sorted(set);
    ok = ok && set && json_array_clear(items) == 0;
    for (void *at = json_object_iter(set); ok && at; at = json_object_iter_next(set, at)) {
        ok = json_array_append_new(items, json_string(json_object_iter_key(at))) == 0;
    }
    json_decref(set);
    if (!ok) {
        json_decref(items);
        return NULL;
    }
    return items;
}

static json_t *parse_types(const json_t *given) {
    json_t *items = as_collection(given);
    json_t *types = json_is_object(items) ? json_incref(items) : json_object();
    bool ok = json_is_object(items) || json_is_array(items);
    for (size_t i = 0; ok && i < json_array_size(items); i++) {
        const char *pair = text_of(json_array_get(items, i));
        const char *colon = strrchr(pair, ':');
        ok = colon &&
             json_object_setn_new(types, pair, (size_t)(colon - pair), json_string(colon + 1)) == 0;
    }
    for (void *at = json_object_iter(types); ok && at; at = json_object_iter_next(types, at)) {
        ev_field field = {0};
        ok = ev_field_type_parse(text_of(json_object_iter_value(at)), &field);
    }
    json_decref(items);
    if (!ok) {
        json_decref(types);
        return NULL;
    }
    return sorted(types);
}

static const struct {
    const char *name;
    json_t *(*parse)(const json_t *given);
    const char *expected;
} overrides[] = {
    {"comment", parse_comment, "one punctuation mark, or none"},
    {"date_order", parse_date_order, "dmy, mdy or ymd"},
    {"decimal", parse_decimal, "point or comma"},
    {"delimiter", parse_delimiter, "comma, semicolon, tab, pipe, space or one punctuation mark"},
    {"encoding", parse_encoding, "a name that iconv knows, such as windows-1252 or utf-16le"},
    {"format", parse_format, "delimited (or csv), json, jsonl, arff, libsvm or xlsx"},
    {"header", parse_header, "true or false"},
    {"missing", parse_missing, "a list of at most 64 spellings, as in missing=-999,unknown"},
    {"sheet", parse_sheet, "a sheet's name, or its position from 1"},
    {"skip", parse_line_count, "the number of lines above the table"},
    {"skip_last", parse_line_count, "the number of lines under the table"},
    {"types", parse_types,
     "a list of NAME:number, NAME:category or NAME:date, as in types=zip:category"},
};

static bool check_name(const char *given, ev_error *error) {
    const char *names[EV_COUNT_OF(overrides)];
    for (size_t i = 0; i < EV_COUNT_OF(overrides); i++) {
        names[i] = overrides[i].name;
        if (strcmp(given, names[i]) == 0) {
            return true;
        }
    }
    ev_error_set(error, EV_ERR_UNKNOWN_FIELD, "\"%s\" is not an option for reading a table", given);
    ev_error_field(error, "%s", given);
    ev_hint_names(error, given, names, EV_COUNT_OF(names));
    return false;
}

static bool add_override(const json_t *query, size_t index, json_t *result, ev_error *error) {
    const char *name = overrides[index].name;
    const json_t *given = json_object_get(query, name);
    if (!given) {
        return true;
    }
    json_t *value = overrides[index].parse(given);
    if (!value) {
        ev_error_set(error, EV_ERR_INVALID, "%s must be %s", name, overrides[index].expected);
        ev_error_field(error, "%s", name);
        return false;
    }
    return ev_json_set(result, name, value, error);
}

json_t *ev_table_parse_overrides(const json_t *query, ev_error *error) {
    json_t *members = (json_t *)query; /* Jansson's iterators take no const. */
    json_t *result = ev_json_checked(json_object(), error);
    bool ok = result != NULL;
    for (void *at = json_object_iter(members); ok && at; at = json_object_iter_next(members, at)) {
        ok = check_name(json_object_iter_key(at), error);
    }
    for (size_t i = 0; ok && i < EV_COUNT_OF(overrides); i++) {
        ok = add_override(query, i, result, error);
    }
    if (!ok) {
        json_decref(result);
        return NULL;
    }
    return result;
}
