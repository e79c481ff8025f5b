#include "json_scanner.h"

#include "records.h"
#include "table/cursor.h"

char ev_json_peek(ev_json_scanner *scanner) {
    for (; scanner->at < scanner->text->end; scanner->at++) {
        char byte = *scanner->at;
        if (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t') {
            return byte;
        }
    }
    return '\0';
}

bool ev_json_take(ev_json_scanner *scanner, char mark) {
    bool found = ev_json_peek(scanner) == mark;
    scanner->at += found;
    return found;
}

bool ev_json_fail_expecting(ev_json_scanner *scanner, const char *expected, ev_error *error) {
    enum { SHOWN = 20 };
    const ev_text *text = scanner->text;
    size_t line = ev_text_line(text, scanner->at);
    if (scanner->at == text->end) {
        return EV_FAIL(error, EV_ERR_MALFORMED, "the JSON ends at line %zu, before %s", line,
                       expected);
    }
    return EV_FAIL(error, EV_ERR_MALFORMED,
                   "the JSON is malformed at line %zu: it needs %s where it has '%.*s'", line,
                   expected, (int)ev_min_size((size_t)(text->end - scanner->at), SHOWN),
                   scanner->at);
}

static bool unescape(ev_json_scanner *scanner, ev_cell *cell, ev_error *error) {
    json_error_t fault;
    json_t *string = json_loadb(cell->text - 1, cell->size + 2, JSON_DECODE_ANY, &fault);
    if (!string) {
        return json_error_code(&fault) == json_error_out_of_memory
                   ? EV_OUT_OF_MEMORY(error)
                   : ev_json_fail_expecting(scanner, "a string with valid escapes, and no \\u0000",
                                            error);
    }
    scanner->room.size = 0;
    ev_buffer_append(&scanner->room, json_string_value(string), json_string_length(string));
    json_decref(string);
    *cell = (ev_cell){.text = scanner->room.data, .size = scanner->room.size};
    return ev_buffer_check(&scanner->room, error);
}

static bool take_string(ev_json_scanner *scanner, ev_cell *cell, ev_error *error) {
    const char *start = scanner->at + 1;
    const char *end = scanner->text->end;
    const char *at = start;
    bool escapes = false;
    while (at < end && *at != '"' && (unsigned char)*at >= ' ') {
        escapes = escapes || *at == '\\';
        at += *at == '\\' && at + 1 < end ? 2 : 1;
    }
    if (at == end || *at != '"') {
        scanner->at = at;
        return ev_json_fail_expecting(scanner, "the quote that closes a string", error);
    }
    *cell = (ev_cell){.text = start, .size = (size_t)(at - start)};
    if (escapes && !unescape(scanner, cell, error)) {
        return false;
    }
    scanner->at = at + 1;
    return true;
}

static const char *after_digits(const char *at, const char *end) {
    return at + ev_digits_ahead((ev_cursor){at, end});
}

/* The end of the longest number that starts here, or `start`. */
static const char *after_number(const char *start, const char *end, bool *whole) {
    const char *digits = start + (start < end && *start == '-');
    const char *at = digits < end && *digits == '0' ? digits + 1 : after_digits(digits, end);
    const char *whole_end = at;
    if (at == digits) {
        return start;
    }
    if (at < end && *at == '.' && after_digits(at + 1, end) > at + 1) {
        at = after_digits(at + 1, end);
    }
    if (end - at > 1 && (*at == 'e' || *at == 'E')) {
        digits = at + 1 + (at[1] == '+' || at[1] == '-');
        at = after_digits(digits, end) > digits ? after_digits(digits, end) : at;
    }
    *whole = at == whole_end;
    return at;
}

bool ev_json_take_cell(ev_json_scanner *scanner, ev_cell *cell, ev_error *error) {
    static const char *const words[][2] = {{"null", ""},        {"true", "true"},
                                           {"false", "false"},  {"NaN", ""},
                                           {"Infinity", "inf"}, {"-Infinity", "-inf"}};
    if (ev_json_peek(scanner) == '"') {
        return take_string(scanner, cell, error);
    }
    const char *start = scanner->at;
    bool whole = false;
    scanner->at = after_number(start, scanner->text->end, &whole);
    if (scanner->at > start) {
        *cell = (ev_cell){.text = start, .size = (size_t)(scanner->at - start), .literal = true};
        *cell = whole ? *cell : ev_respell_real(*cell, &scanner->room);
        return true;
    }
    ev_cursor rest = {start, scanner->text->end};
    for (size_t i = 0; i < EV_COUNT_OF(words); i++) {
        if (ev_take(&rest, words[i][0])) {
            scanner->at = rest.at;
            *cell = ev_cell_of(words[i][1]);
            cell->literal = cell->size > 0;
            return true;
        }
    }
    return ev_json_fail_expecting(scanner, "a value", error);
}

bool ev_json_take_key(ev_json_scanner *scanner, ev_cell *key, ev_error *error) {
    if (ev_json_peek(scanner) != '"') {
        return ev_json_fail_expecting(scanner, "a name in double quotes", error);
    }
    return take_string(scanner, key, error) &&
           (ev_json_take(scanner, ':') || ev_json_fail_expecting(scanner, "a colon", error));
}

bool ev_json_take_separator(ev_json_scanner *scanner, char closer, bool *more, ev_error *error) {
    *more = ev_json_take(scanner, ',');
    return *more || ev_json_take(scanner, closer) ||
           ev_json_fail_expecting(scanner, closer == ']' ? "a comma or ]" : "a comma or }", error);
}

bool ev_json_skip(ev_json_scanner *scanner, size_t depth, ev_error *error) {
    ev_cell cell;
    bool object = ev_json_take(scanner, '{');
    if (!object && !ev_json_take(scanner, '[')) {
        return ev_json_take_cell(scanner, &cell, error);
    }
    if (depth >= EV_MOST_JSON_DEPTH) {
        return EV_FAIL(error, EV_ERR_TOO_LARGE, "the JSON is nested more than %d deep at line %zu",
                       EV_MOST_JSON_DEPTH, ev_text_line(scanner->text, scanner->at));
    }
    char closer = object ? '}' : ']';
    bool ok = true;
    for (bool more = !ev_json_take(scanner, closer); ok && more;) {
        ok = (!object || ev_json_take_key(scanner, &cell, error)) &&
             ev_json_skip(scanner, depth + 1, error) &&
             ev_json_take_separator(scanner, closer, &more, error);
    }
    return ok;
}
