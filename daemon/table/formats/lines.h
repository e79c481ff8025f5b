/* Stepping through text by lines, and through a line by words. */
#ifndef EVOLVD_TABLE_LINES_H
#define EVOLVD_TABLE_LINES_H

#include "table/scanner.h"
#include "table/text.h"

typedef struct ev_lines {
    const ev_text *text;
    const char *next;
    ev_cell rest; /* of the line in hand */
    char comment; /* a line that starts with it is skipped */
} ev_lines;

static inline ev_lines ev_lines_of(const ev_text *text, char comment) {
    return (ev_lines){.text = text, .next = text->start, .comment = comment};
}

/* Moves to the next line that has content, and trims it. False at the end. */
bool ev_lines_next(ev_lines *lines);

/* Drops `size` bytes of the line, and the blanks after them. */
void ev_lines_skip(ev_lines *lines, size_t size);

/* Takes the text up to one of `stops`, or to the line's end, without its blanks. */
ev_cell ev_lines_take_until(ev_lines *lines, const char *stops);

/* Takes that mark if it comes next. */
bool ev_lines_take_mark(ev_lines *lines, char mark);

/* Sets a bad_table error that starts with "line N ". `row` counts from 1, or is 0. */
void ev_lines_report(const ev_lines *lines, size_t row, ev_error *error, const char *format, ...)
    EV_PRINTF(4);
#define EV_FAIL_LINE(lines, row, error, ...) \
    (ev_lines_report(lines, row, error, __VA_ARGS__), false)

/* Reads nothing but digits. A value too large for size_t comes out as SIZE_MAX. */
bool ev_parse_index(ev_cell digits, size_t *value);

#endif
