#include "learn/export/source.h"

#include <stdarg.h>
#include <string.h>

static void write_variable(const ev_source_code *code, ev_value value) {
    const ev_operation *operation = &code->plan->operations[value];
    if (code->language->variable) {
        code->language->variable(code, value);
    } else if (operation->primitive == EV_DO_CELL) {
        ev_print(code, "x[%z]", operation->input);
    } else {
        ev_print(code, "v%z", value);
    }
}

void ev_write_operand(const ev_source_code *code, ev_value value) {
    if (code->plan->operations[value].named) {
        write_variable(code, value);
    } else {
        ev_write_operation(code, value);
    }
}

void ev_write_operation(const ev_source_code *code, ev_value value) {
    const ev_operation *operation = &code->plan->operations[value];
    const char *pattern = code->language->patterns[operation->primitive];
    if (operation->primitive == EV_DO_CONSTANT) {
        ev_write_real(code->out, operation->constant);
    } else if (operation->primitive == EV_DO_CELL) {
        write_variable(code, value);
    } else if (!pattern) {
        code->language->special(code, value);
    }
    for (; pattern && ev_copy_until(code->out, &pattern, '$'); pattern++) {
        if (*pattern == 'i') {
            ev_print(code, "%z", value);
        } else {
            ev_write_operand(code, operation->operands[*pattern - '0']);
        }
    }
}

void ev_print(const ev_source_code *code, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    for (; ev_copy_until(code->out, &pattern, '%'); pattern++) {
        switch (*pattern) {
        case 's':
            code->language->string(code->out, va_arg(arguments, const char *));
            break;
        case 'r':
            ev_write_real(code->out, va_arg(arguments, double));
            break;
        case 'z':
            ev_buffer_printf(code->out, "%zu", va_arg(arguments, size_t));
            break;
        case 'd':
            ev_buffer_printf(code->out, "%d", va_arg(arguments, int));
            break;
        default:
            ev_write_text(code->out, va_arg(arguments, const char *));
        }
    }
    va_end(arguments);
}

void ev_print_statements(const ev_source_code *code, size_t term, const char *assignment,
                         const char *end) {
    const ev_plan *plan = code->plan;
    for (ev_value value = ev_term_start(plan, term); value <= plan->terms[term]; value++) {
        if (value == plan->terms[term] || plan->operations[value].named) {
            ev_print(code, value == plan->terms[term] ? "    return " : assignment, value);
            ev_write_operation(code, value);
            ev_write_text(code->out, end);
        }
    }
}

void ev_print_strings(const ev_source_code *code, char *const *strings, size_t count) {
    for (size_t i = 0; i < count; i++) {
        ev_print(code, "%s, ", strings[i]);
    }
}

void ev_print_reals(const ev_source_code *code, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        ev_print(code, "%r, ", values[i]);
    }
}

void ev_print_around(const ev_source_code *code, const char *name, ev_source_part *const *parts) {
    const char *text = ev_export_fixed_text(name);
    for (; ev_copy_until(code->out, &text, '@'); text += strcspn(text, "@") + 1) {
        if (*text == '@') {
            (*parts++)(code);
        } else {
            ev_write_text(code->out, *text == 'I' ? code->plan->export->id : EVOLVD_VERSION);
        }
    }
}
