#include "evolvd/text.h"

#include <string.h>

void ev_write_text(ev_buffer *out, const char *text) {
    ev_buffer_append(out, text, strlen(text));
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
