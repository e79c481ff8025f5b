#include "evolvd/text.h"

#include <string.h>

void ev_write_text(ev_buffer *out, const char *text) {
    ev_buffer_append(out, text, strlen(text));
}

void ev_write_real(ev_buffer *out, double value) {
    size_t start = out->size;
    ev_write_number(out, value);
    if (!out->failed && !strpbrk(out->data + start, ".e")) {
        ev_write_text(out, ".0");
    }
}

void ev_write_quoted(ev_buffer *out, const char *prefix, const char *text, char quote) {
    EV_BUFFER_PUT(out, quote);
    ev_write_text(out, prefix);
    for (; *text; text++) {
        if (*text == quote) {
            EV_BUFFER_PUT(out, quote);
        }
        EV_BUFFER_PUT(out, *text);
    }
    EV_BUFFER_PUT(out, quote);
}

void ev_write_json_string(ev_buffer *out, const char *text) {
    ev_write_text(out, "\"");
    while (*text) {
        size_t plain = 0;
        while ((unsigned char)text[plain] >= ' ' && text[plain] != '"' && text[plain] != '\\') {
            plain++;
        }
        ev_buffer_append(out, text, plain);
        text += plain;
        if (*text == '"' || *text == '\\') {
            ev_buffer_printf(out, "\\%c", *text++);
        } else if (*text) {
            ev_buffer_printf(out, "\\u%04x", (unsigned)*text++);
        }
    }
    ev_write_text(out, "\"");
}

void ev_write_names(ev_buffer *out, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        ev_buffer_printf(out, "%s%s", i ? ", " : "", names[i]);
    }
}
