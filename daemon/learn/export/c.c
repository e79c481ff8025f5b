/* The model's tables, and its terms, trees or grids, for texts/model.c.in. */
#include "learn/export/grid_tables.h"
#include "learn/export/tree_tables.h"

#include <string.h>

/* Octal escapes have a fixed length, and a question mark could start a trigraph. */
static void write_string(ev_buffer *out, const char *text) {
    ev_write_text(out, "\"");
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        const char *form = strchr("\"\\?", *at) ? "\\%c" : *at < ' ' || *at > '~' ? "\\%03o" : "%c";
        ev_buffer_printf(out, form, *at);
    }
    ev_write_text(out, "\"");
}

static const ev_language c = {
    .patterns =
        {EV_COMMON_PATTERNS, [EV_DO_LOOKUP] = "lookup_$i($0)", [EV_DO_FILL] = "FILL($0, $1)",
         [EV_DO_MISSING] = "(isnan($0) ? 1.0 : 0.0)", [EV_DO_ABS] = "fabs($0)",
         [EV_DO_LOG] = "log($0)", [EV_DO_FINITE] = "made_finite($0)",
         [EV_DO_IF_LESS] = "($0 < $1 ? $2 : $3)", [EV_DO_IF_EQUAL] = "($0 == $1 ? $2 : $3)"},
    .string = write_string};

static void write_sizes(const ev_source_code *code) {
    const ev_plan *plan = code->plan;
    ev_print(code, "MODEL(INPUTS) = %z, MODEL(OUTPUTS) = %z, MODEL(CLASSES) = %z",
             plan->reading.count, plan->width, plan->signature->class_count);
}

static void write_names(const ev_source_code *code) {
    const ev_plan *plan = code->plan;
    ev_print(code, "const char *const MODEL(classes)[] = {");
    ev_print_strings(code, plan->signature->classes, plan->signature->class_count);
    ev_print(code, "NULL};\nconst char *const MODEL(columns)[] = {\n");
    for (size_t i = 0; i < plan->reading.count; i++) {
        ev_print(code, "    /* x[%z] */ %s,\n", i, plan->reading.inputs[i].field->name);
    }
    ev_print(code, "    NULL};");
}

static void write_missing(const ev_source_code *code) {
    const ev_reading *reading = &code->plan->reading;
    ev_print(code, "static const char *const missing_words[] = {");
    ev_print_strings(code, reading->missing_words.items, reading->missing_words.count);
    ev_print(code, "NULL};\nstatic const char *const missing_in_any_case[] = {");
    ev_print_strings(code, reading->missing_in_any_case.items, reading->missing_in_any_case.count);
    ev_print(code, "NULL};\nstatic const double missing_numbers[] = {");
    ev_print_reals(code, reading->missing_numbers, reading->missing_number_count);
    ev_print(code, "HUGE_VAL, -HUGE_VAL};");
}

static void write_input(const ev_source_code *code, const ev_input *input) {
    const ev_style *style = &input->field->style;
    if (input->field->type == EV_CATEGORY) {
        ev_print(code, "    {.level_count = %z, .levels = (const struct level[]){\n",
                 input->spelling_count);
        for (size_t i = 0; i < input->spelling_count; i++) {
            ev_print(code, "        {%s, %d},\n", input->spellings[i].text,
                     input->spellings[i].code);
        }
        ev_print(code, "    }},\n");
    } else if (style->date) {
        const char *order = ev_date_order_name(style->date_order);
        ev_print(code, "    {.date_order = %s},\n", order ? order : "");
    } else {
        ev_print(code, "    {.thousands = %s, .decimal = %s, .edits = (const char *const[]){",
                 input->thousands, input->decimal);
        for (size_t i = 0; i < input->edit_count; i++) {
            ev_print(code, "%s, %s, ", input->edits[i].from, input->edits[i].to);
        }
        ev_print(code, "NULL}},\n");
    }
}

static void write_inputs(const ev_source_code *code) {
    for (size_t i = 0; i < code->plan->reading.count; i++) {
        write_input(code, &code->plan->reading.inputs[i]);
    }
}

static void write_lookup(const ev_source_code *code, ev_value value) {
    const ev_operation *lookup = &code->plan->operations[value];
    ev_print(code, "static double lookup_%z(double code) {\n    switch ((int)code) {\n", value);
    for (size_t i = 0; i < lookup->entry_count; i++) {
        ev_lookup_entry entry = code->plan->entries[lookup->first_entry + i];
        ev_print(code, "    case %d: return %r;\n", entry.level, entry.value);
    }
    ev_print(code, "    default: return 0.0;\n    }\n}\n\n");
}

static void write_term(const ev_source_code *code, size_t term) {
    const ev_plan *plan = code->plan;
    for (ev_value value = ev_term_start(plan, term); value <= plan->terms[term]; value++) {
        if (plan->operations[value].primitive == EV_DO_LOOKUP) {
            write_lookup(code, value);
        }
    }
    ev_print(code, "static double term_%z(const double *x) {\n%w", term,
             ev_term_reads_cells(plan, term) ? "" : "    (void)x;\n");
    ev_print_statements(code, term, "    const double v%z = ", ";\n");
    ev_print(code, "}\n\n");
}

static void write_terms(const ev_source_code *code) {
    const ev_plan *plan = code->plan;
    for (size_t term = 0; term < plan->term_count; term++) {
        write_term(code, term);
    }
    ev_print(code, "static const struct term terms[] = {\n");
    for (size_t term = 0; term < plan->term_count; term++) {
        ev_print(code, "    {term_%z, {", term);
        ev_print_reals(code, plan->weights + term * plan->width, plan->width);
        ev_print(code, "}},\n");
    }
    ev_print(code, "    {NULL, {0}}};\nstatic const double intercepts[] = {");
    ev_print_reals(code, plan->intercepts, plan->width);
    ev_print(code, "};\nstatic const int softmax = %d;", plan->softmax);
}

static void write_evaluation(const ev_source_code *code) {
    if (code->plan->trees.forest) {
        ev_print_tree_tables(code, "trees.c.in");
    } else if (code->plan->grids.model) {
        ev_print_grid_tables(code, "grids.c.in");
    } else {
        ev_print_around(code, "terms.c.in", (ev_source_part *[]){write_terms});
    }
}

static void write_decision(const ev_source_code *code) {
    const ev_decision *decision = &code->plan->decision;
    size_t width = code->plan->width;
    ev_print(code, "%d, %r, ", decision->positive, decision->threshold);
    ev_print(code, decision->gains ? "(const double[]){" : "NULL");
    for (size_t truth = 0; decision->gains && truth < width; truth++) {
        ev_print(code, "\n    ");
        ev_print_reals(code, decision->gains + truth * width, width);
    }
    ev_print(code, decision->gains ? "}" : "");
}

static bool print(const ev_plan *plan, ev_buffer *out, ev_error *error) {
    static ev_source_part *const parts[] = {write_sizes,  write_names,      write_missing,
                                            write_inputs, write_evaluation, write_decision};
    if (!ev_check_tree_tables(plan, error)) {
        return false;
    }
    ev_print_around(&(ev_source_code){&c, plan, out, NULL}, "model.c.in", parts);
    return ev_buffer_check(out, error);
}

bool ev_export_c(const ev_export *export, ev_buffer *out, ev_error *error) {
    return ev_export_by_plan(export, print, out, error);
}
