/* The report in the formula language, safe to print on a terminal. */
#include "learn/export/report.h"

static void write_visibly(ev_buffer *out, void (*write)(ev_buffer *, const char *),
                          const char *text) {
    ev_buffer quoted = {0};
    write(&quoted, text);
    out->failed = out->failed || quoted.failed;
    for (const char *at = quoted.data; at && *at;) {
        const char *start = at;
        int32_t character = ev_take_character(&at);
        if (ev_character_is_unseen(character)) {
            ev_buffer_printf(out, "<U+%04X>", (unsigned)character);
        } else {
            ev_buffer_append(out, start, (size_t)(at - start));
        }
    }
    ev_buffer_free(&quoted);
}

static void write_column(ev_buffer *out, const char *name) {
    write_visibly(out, ev_formula_language.column, name);
}

static void write_level(ev_buffer *out, const char *level) {
    write_visibly(out, ev_formula_language.level, level);
}

bool ev_export_text(const ev_export *export, ev_buffer *out, ev_error *error) {
    ev_formula_notation notation = ev_formula_language;
    notation.column = write_column;
    notation.level = write_level;
    const ev_markup markup = {.notation = &notation,
                              .document = {"Exported by evolvd " EVOLVD_VERSION "\n", ""},
                              .heading = {"\n", "\n"},
                              .paragraph = {"  ", "\n"},
                              .equation = {"  ", "\n"},
                              .math = {"", ""},
                              .index = {"[", "]"}};
    return ev_report_write(export, &markup, out, error);
}
