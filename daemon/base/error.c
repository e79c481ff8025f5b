#include "evolvd/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

static const struct {
    const char *name;
    unsigned status;
} error_kinds[] = {{"ok", 200},
#define ERROR_ROW(name, code, status, meaning) {code, status},
                   EV_ERROR_LIST(ERROR_ROW)
#undef ERROR_ROW
};

/* Messages quote users' bytes and may be cut inside a character, while JSON takes only UTF-8. */
static void replace_invalid_utf8(char *text) {
    utf8proc_ssize_t left = (utf8proc_ssize_t)strlen(text);
    while (left > 0) {
        utf8proc_int32_t character = 0;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text, left, &character);
        if (size < 1) {
            *text = '?';
            size = 1;
        }
        text += size;
        left -= size;
    }
}

static void write_text(char *text, size_t size, const char *format, va_list arguments) {
    if (vsnprintf(text, size, format, arguments) < 0) {
        text[0] = '\0';
    }
    replace_invalid_utf8(text);
}

void ev_error_set(ev_error *error, ev_error_code code, const char *format, ...) {
    /* Built apart, because an argument may be the error's own earlier message. */
    ev_error fresh = {.code = code};
    va_list arguments;
    va_start(arguments, format);
    write_text(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}

void ev_error_field(ev_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_text(error->field, sizeof error->field, format, arguments);
    va_end(arguments);
}

void ev_error_hint(ev_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_text(error->hint, sizeof error->hint, format, arguments);
    va_end(arguments);
}

void ev_error_column(ev_error *error, const char *column) {
    size_t length = strnlen(column, sizeof error->column - 1);
    memcpy(error->column, column, length);
    error->column[length] = '\0';
    replace_invalid_utf8(error->column);
}

const char *ev_error_name(ev_error_code code) {
    return error_kinds[code].name;
}

unsigned ev_error_http_status(ev_error_code code) {
    return error_kinds[code].status;
}
