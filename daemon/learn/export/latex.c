/* The report as a document that needs only the base of LaTeX. Equations are set as inline math, so
 * that long ones break at their operators. */
#include "learn/export/report.h"

#include <string.h>

/* No character of the user's reaches TeX as one that it could take for a command or a ligature. */
static void write_escaped(ev_buffer *out, const char *text) {
    static const char specials[] = "\\{}$&#%_^~<>|\"`'-";
    static const char *const escapes[] = {"\\textbackslash{}",
                                          "\\{",
                                          "\\}",
                                          "\\symbol{36}",
                                          "\\&",
                                          "\\#",
                                          "\\%",
                                          "\\_",
                                          "\\textasciicircum{}",
                                          "\\textasciitilde{}",
                                          "\\textless{}",
                                          "\\textgreater{}",
                                          "\\textbar{}",
                                          "\\texttt{\\symbol{34}}",
                                          "{`}",
                                          "{'}",
                                          "-{}"};
    _Static_assert(sizeof specials - 1 == EV_COUNT_OF(escapes), "each special has an escape");
    /* The letters of Latin-1 that pdfTeX's default fonts have. */
    static const char western[] = "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿ";
    while (*text) {
        const char *start = text;
        int32_t character = ev_take_character(&text);
        size_t size = (size_t)(text - start);
        const char *special = strchr(specials, *start);
        if (special) {
            ev_write_text(out, escapes[special - specials]);
        } else if (ev_character_is_unseen(character)) {
            ev_buffer_printf(out, "\\codepoint{%04X}", (unsigned)character);
        } else if (character < 0x80 || memmem(western, sizeof western, start, size)) {
            ev_buffer_append(out, start, size);
        } else {
            ev_buffer_printf(out, "\\unicode{%04X}{%.*s}", (unsigned)character, (int)size, start);
        }
    }
}

static void write_column(ev_buffer *out, const char *name) {
    ev_write_text(out, "\\column{");
    write_escaped(out, name);
    ev_write_text(out, "}");
}

static void write_level(ev_buffer *out, const char *level) {
    ev_write_text(out, "\\level{");
    write_escaped(out, level);
    ev_write_text(out, "}");
}

static void write_number(ev_buffer *out, double value) {
    ev_buffer digits = {0};
    ev_write_number(&digits, value);
    const char *exponent = digits.failed ? NULL : strchr(digits.data, 'e');
    if (exponent) {
        const char *power = exponent + strspn(exponent, "e+-0");
        /* In brackets, since it may be a divisor or be squared. */
        ev_buffer_printf(out, "(%.*s{\\times}10^{%s%s})", (int)(exponent - digits.data),
                         digits.data, exponent[1] == '-' ? "-" : "", power);
    } else {
        ev_buffer_append(out, digits.data, digits.size);
    }
    out->failed = out->failed || digits.failed;
    ev_buffer_free(&digits);
}

static void write_function(ev_buffer *out, const char *name) {
    ev_buffer_printf(out, "\\mathrm{%s}", name);
}

bool ev_export_latex(const ev_export *export, ev_buffer *out, ev_error *error) {
    /* TeX reads a line at a time, into a buffer that a long formula would overflow. */
    static const ev_formula_notation notation = {.column = write_column,
                                                 .level = write_level,
                                                 .number = write_number,
                                                 .function = write_function,
                                                 .times = " \\cdot\n  ",
                                                 .comma = ",\\allowbreak\n  "};
    const ev_markup markup = {
        .notation = &notation,
        .document = {ev_export_fixed_text("preamble.tex"), "\n\\end{document}\n"},
        .heading = {"\n\\subsection*{", "}\n"},
        .paragraph = {"", "\\par\n"},
        .equation = {"\\formula{", "}\n"},
        .math = {"$", "$"},
        .index = {"_{", "}"}};
    return ev_report_write(export, &markup, out, error);
}
