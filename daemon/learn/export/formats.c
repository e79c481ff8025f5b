#include "learn/export/formats.h"

#include "evolvd/embedded.h"
#include "evolvd/suggest.h"

#include <assert.h>
#include <string.h>
#include <utf8proc.h>

#define PLAIN_TEXT "text/plain; charset=utf-8"

static bool any(const ev_method *method) {
    (void)method;
    return true;
}

static bool has_formulas(const ev_method *method) {
    return method->as_sum != NULL;
}

static bool has_terms(const ev_method *method) {
    return method->compute != NULL;
}

static bool has_terms_or_trees(const ev_method *method) {
    return method->compute || method->as_forest;
}

static bool has_source_code(const ev_method *method) {
    return has_terms_or_trees(method) || method->as_grid;
}

const ev_export_format ev_export_formats[] = {
    {"json", "json", "application/json", any, ev_export_json},
    {"text", "txt", PLAIN_TEXT, has_formulas, ev_export_text},
    {"latex", "tex", PLAIN_TEXT, has_formulas, ev_export_latex},
    {"c", "c", PLAIN_TEXT, has_source_code, ev_export_c},
    {"python", "py", PLAIN_TEXT, has_source_code, ev_export_python},
    {"sql", "sql", PLAIN_TEXT, has_terms, ev_export_sql},
    {"onnx", "onnx", "application/octet-stream", has_terms_or_trees, ev_export_onnx},
    {0},
};

static const ev_export_format *refuse(const ev_model *model, const char *name, ev_error *error) {
    ev_buffer offered = {0};
    for (const ev_export_format *format = ev_export_formats; format->name; format++) {
        if (format->suits(model->method)) {
            ev_buffer_printf(&offered, "%s%s", offered.size ? ", " : "", format->name);
        }
    }
    if (ev_buffer_check(&offered, error)) {
        (void)EV_FAIL_FIELD(error, "format",
                            "this %s model cannot be exported as %s; its formats are %s",
                            ev_member_text(model->description, "learner"), name, offered.data);
    }
    ev_buffer_free(&offered);
    return NULL;
}

const ev_export_format *ev_export_format_find(const ev_model *model, const char *name,
                                              ev_error *error) {
    const char *names[EV_COUNT_OF(ev_export_formats) - 1];
    for (size_t i = 0; i < EV_COUNT_OF(names); i++) {
        names[i] = ev_export_formats[i].name;
        if (!name || strcmp(name, names[i]) == 0) {
            return ev_export_formats[i].suits(model->method) ? &ev_export_formats[i]
                                                             : refuse(model, names[i], error);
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
