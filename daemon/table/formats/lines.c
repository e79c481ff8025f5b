#include "lines.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool ev_lines_next(ev_lines *lines) {
    const char *end = lines->text->end;
    while (lines->next < end) {
        const char *start = lines->next;
        const char *stop = ev_find_line_end(start, end);
        lines->next = stop + (stop < end);
        lines->rest = ev_cell_trimmed((ev_cell){.text = start, .size = (size_t)(stop - start)});
        if (lines->rest.size > 0 && lines->rest.text[0] != lines->comment) {
            return true;
        }
    }
    return false;
}

void ev_lines_skip(ev_lines *lines, size_t size) {
    ev_cell *rest = &lines->rest;
    while (size < rest->size && (rest->text[size] == ' ' || rest->text[size] == '\t')) {
        size++;
    }
    rest->text += size;
    rest->size -= size;
}

static bool is_among(char byte, const char *stops) {
    while (*stops && *stops != byte) {
        stops++;
    }
    return *stops != '\0';
}

ev_cell ev_lines_take_until(ev_lines *lines, const char *stops) {
    ev_cell taken = {.text = lines->rest.text};
    while (taken.size < lines->rest.size && !is_among(taken.text[taken.size], stops)) {
        taken.size++;
    }
    ev_lines_skip(lines, taken.size);
    return ev_cell_trimmed(taken);
}

bool ev_lines_take_mark(ev_lines *lines, char mark) {
    bool found = lines->rest.size > 0 && lines->rest.text[0] == mark;
    if (found) {
        ev_lines_skip(lines, 1);
    }
    return found;
}

void ev_lines_report(const ev_lines *lines, size_t row, ev_error *error, const char *format, ...) {
    char problem[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    ev_error_set(error, EV_ERR_BAD_TABLE, "line %zu %s",
                 ev_text_line(lines->text, lines->rest.text), problem);
    error->row = (int64_t)row;
}

bool ev_parse_index(ev_cell digits, size_t *value) {
    *value = 0;
    for (size_t i = 0; i < digits.size; i++) {
        size_t digit = (size_t)(digits.text[i] - '0');
        if (digit > 9) {
            return false;
        }
        *value = *value >= SIZE_MAX / 10 ? SIZE_MAX : 10 * *value + digit;
    }
    return digits.size > 0;
}
