/* The model's tables, and its terms, trees or grids, for texts/model.py.in. */
#include "learn/export/grid_tables.h"
#include "learn/export/tree_tables.h"

static void write_string(ev_buffer *out, const char *text) {
    ev_write_text(out, "\"");
    while (*text) {
        int32_t character = ev_take_character(&text);
        const char *form = character == '"' || character == '\\' ? "\\%c"
                           : character > 0xffff                  ? "\\U%08x"
                           : character < ' ' || character > '~'  ? "\\u%04x"
                                                                 : "%c";
        ev_buffer_printf(out, form, character);
    }
    ev_write_text(out, "\"");
}

static const ev_language python = {
    .patterns = {EV_COMMON_PATTERNS, [EV_DO_LOOKUP] = "_LOOKUP_$i.get($0, 0.0)",
                 [EV_DO_FILL] = "_fill($0, $1)", [EV_DO_MISSING] = "float(isnan($0))",
                 [EV_DO_ABS] = "abs($0)", [EV_DO_LOG] = "log($0)", [EV_DO_FINITE] = "_finite($0)",
                 [EV_DO_IF_LESS] = "($2 if $0 < $1 else $3)",
                 [EV_DO_IF_EQUAL] = "($2 if $0 == $1 else $3)"},
    .string = write_string};

static void write_names(const ev_source_code *code) {
    const ev_plan *plan = code->plan;
    ev_print(code, "CLASSES = [");
    ev_print_strings(code, plan->signature->classes, plan->signature->class_count);
    ev_print(code, "]\nCOLUMNS = [\n");
    for (size_t i = 0; i < plan->reading.count; i++) {
        ev_print(code, "    %s,  # x[%z]\n", plan->reading.inputs[i].field->name, i);
    }
    ev_print(code, "]");
}

static void write_input(const ev_source_code *code, const ev_input *input) {
    const ev_style *style = &input->field->style;
    if (input->field->type == EV_CATEGORY) {
        ev_print(code, "    partial(_read_category, {\n");
        for (size_t i = 0; i < input->spelling_count; i++) {
            ev_print(code, "        %s: %d,\n", input->spellings[i].text, input->spellings[i].code);
        }
        for (size_t i = 0; i < input->value_count; i++) {
            ev_print(code, "        %r: %d,\n", input->values[i].value, input->values[i].level);
        }
        ev_print(code, "    }),\n");
    } else if (style->date) {
        const char *order = ev_date_order_name(style->date_order);
        ev_print(code, "    partial(_read_date, %s),\n", order ? order : "");
    } else {
        ev_print(code, "    partial(_read_number, %s, %s, [", input->thousands, input->decimal);
        for (size_t i = 0; i < input->edit_count; i++) {
            ev_print(code, "(%s, %s), ", input->edits[i].from, input->edits[i].to);
        }
        ev_print(code, "]),\n");
    }
}

static void write_reading(const ev_source_code *code) {
    const ev_reading *reading = &code->plan->reading;
    ev_print(code, "_MISSING_WORDS = {");
    ev_print_strings(code, reading->missing_words.items, reading->missing_words.count);
    ev_print(code, "}\n_MISSING_IN_ANY_CASE = {");
    ev_print_strings(code, reading->missing_in_any_case.items, reading->missing_in_any_case.count);
    ev_print(code, "}\n_MISSING_NUMBERS = {");
    ev_print_reals(code, reading->missing_numbers, reading->missing_number_count);
    ev_print(code, "inf, -inf}\n_READERS = [\n");
    for (size_t i = 0; i < reading->count; i++) {
        write_input(code, &reading->inputs[i]);
    }
    ev_print(code, "]");
}

static void write_lookups(const ev_source_code *code) {
    for (ev_value value = 0; value < code->plan->operation_count; value++) {
        const ev_operation *lookup = &code->plan->operations[value];
        if (lookup->primitive == EV_DO_LOOKUP) {
            ev_print(code, "\n_LOOKUP_%z = {", value);
            for (size_t i = 0; i < lookup->entry_count; i++) {
                ev_lookup_entry entry = code->plan->entries[lookup->first_entry + i];
                ev_print(code, "%d: %r, ", entry.level, entry.value);
            }
            ev_print(code, "}");
        }
    }
}

static void write_terms(const ev_source_code *code) {
    const ev_plan *plan = code->plan;
    for (size_t term = 0; term < plan->term_count; term++) {
        ev_print(code, "def _term_%z(x):\n", term);
        ev_print_statements(code, term, "    v%z = ", "\n");
        ev_print(code, "\n\n");
    }
    ev_print(code, "# Each term with its weights, by output.\n_TERMS = [\n");
    for (size_t term = 0; term < plan->term_count; term++) {
        ev_print(code, "    (_term_%z, {", term);
        for (size_t output = 0; output < plan->width; output++) {
            double weight = plan->weights[term * plan->width + output];
            ev_print(code, weight == 0 ? "" : "%z: %r, ", output, weight);
        }
        ev_print(code, "}),\n");
    }
    ev_print(code, "]\n_INTERCEPTS = [");
    ev_print_reals(code, plan->intercepts, plan->width);
    ev_print(code, "]\n_SOFTMAX = %w", plan->softmax ? "True" : "False");
}

static void write_evaluation(const ev_source_code *code) {
    if (code->plan->trees.forest || code->plan->grids.model) {
        ev_write_text(code->out, ev_export_fixed_text("table.py.in"));
    }
    if (code->plan->trees.forest) {
        ev_print_tree_tables(code, "trees.py.in");
    } else if (code->plan->grids.model) {
        ev_print_grid_tables(code, "grids.py.in");
    } else {
        ev_print_around(code, "terms.py.in", (ev_source_part *[]){write_terms});
    }
}

static void write_decision(const ev_source_code *code) {
    const ev_decision *decision = &code->plan->decision;
    size_t width = code->plan->width;
    ev_print(code, "_POSITIVE = %d\n_THRESHOLD = %r\n_GAINS = [", decision->positive,
             decision->threshold);
    for (size_t truth = 0; decision->gains && truth < width; truth++) {
        ev_print(code, "\n    [");
        ev_print_reals(code, decision->gains + truth * width, width);
        ev_print(code, "],");
    }
    ev_print(code, "]");
}

static bool print(const ev_plan *plan, ev_buffer *out, ev_error *error) {
    static ev_source_part *const parts[] = {write_names, write_reading, write_lookups,
                                            write_evaluation, write_decision};
    if (!ev_check_tree_tables(plan, error)) {
        return false;
    }
    ev_print_around(&(ev_source_code){&python, plan, out, NULL}, "model.py.in", parts);
    return ev_buffer_check(out, error);
}

bool ev_export_python(const ev_export *export, ev_buffer *out, ev_error *error) {
    return ev_export_by_plan(export, print, out, error);
}
