#include "learn/export/formats.h"

#include "evolvd/embedded.h"
#include "evolvd/suggest.h"

#include <assert.h>
#include <string.h>
#include <utf8proc.h>

#define PLAIN_TEXT "text/plain; charset=utf-8"

const ev_export_format ev_export_formats[] = {
    {"json", "json", "application/json", ev_export_json},
    {"text", "txt", PLAIN_TEXT, ev_export_text},
    {"latex", "tex", PLAIN_TEXT, ev_export_latex},
    {"c", "c", PLAIN_TEXT, ev_export_c},
    {"python", "py", PLAIN_TEXT, ev_export_python},
    {"sql", "sql", PLAIN_TEXT, ev_export_sql},
    {"onnx", "onnx", "application/octet-stream", ev_export_onnx},
    {0},
};

const ev_export_format *ev_export_format_find(const char *name, ev_error *error) {
    const char *names[EV_COUNT_OF(ev_export_formats) - 1];
    for (size_t i = 0; i < EV_COUNT_OF(names); i++) {
        names[i] = ev_export_formats[i].name;
        if (!name || strcmp(name, names[i]) == 0) {
            return &ev_export_formats[i];
        }
    }
    (void)EV_FAIL_FIELD(error, "format", "a model cannot be exported as \"%s\"", name);
    ev_hint_names(error, name, names, EV_COUNT_OF(names));
    return NULL;
}

const char *ev_export_fixed_text(const char *name) {
    extern const ev_embedded_file ev_export_texts[];
    const ev_embedded_file *file = ev_export_texts;
    while (file->name && strcmp(file->name + strlen("export/texts/"), name) != 0) {
        file++;
    }
    assert(file->name);
    return file->bytes.data;
}

int32_t ev_take_character(const char **text) {
    utf8proc_int32_t character = 0;
    utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)*text,
                                             (utf8proc_ssize_t)strnlen(*text, 4), &character);
    *text += size > 0 ? size : 1;
    return size > 0 ? character : 0xfffd;
}

bool ev_copy_until(ev_buffer *out, const char **text, char mark) {
    const char *end = strchrnul(*text, mark);
    ev_buffer_append(out, *text, (size_t)(end - *text));
    *text = end + (*end == mark);
    return *end == mark;
}
