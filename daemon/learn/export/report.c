#include "learn/export/report.h"

#include "learn/operating_point.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum { SUMMANDS_IN_LINE = 4 };

typedef struct report {
    const ev_export *export;
    const ev_signature *signature;
    ev_formula_sum sum;
    const ev_markup *markup;
    ev_buffer *out;
} report;

bool ev_character_is_unseen(int32_t character) {
    utf8proc_category_t category = utf8proc_category(character);
    return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
           category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

/* The pattern's marks take, in the markup's notation:
 *   @c a column   @l a level or other quoted text   @n a double   @f a function's name
 *   @i an index   @z a count   @s the daemon's own words   @* the sign for times   @( and @) math
 */
static void say(const report *r, const char *pattern, ...) {
    const ev_markup *markup = r->markup;
    va_list arguments;
    va_start(arguments, pattern);
    for (; ev_copy_until(r->out, &pattern, '@'); pattern++) {
        switch (*pattern) {
        case 'c':
            markup->notation->column(r->out, va_arg(arguments, const char *));
            break;
        case 'l':
            markup->notation->level(r->out, va_arg(arguments, const char *));
            break;
        case 'n':
            markup->notation->number(r->out, va_arg(arguments, double));
            break;
        case 'f':
            markup->notation->function(r->out, va_arg(arguments, const char *));
            break;
        case 'i':
            ev_buffer_printf(r->out, "%s%zu%s", markup->index.open, va_arg(arguments, size_t),
                             markup->index.close);
            break;
        case 'z':
            ev_buffer_printf(r->out, "%zu", va_arg(arguments, size_t));
            break;
        case 's':
            ev_write_text(r->out, va_arg(arguments, const char *));
            break;
        case '*':
            ev_write_text(r->out, markup->notation->times);
            break;
        default:
            ev_write_text(r->out, *pattern == '(' ? markup->math.open : markup->math.close);
        }
    }
    va_end(arguments);
}

#define SAY(r, kind, ...)                                       \
    (say(r, "@s", (r)->markup->kind.open), say(r, __VA_ARGS__), \
     say(r, "@s", (r)->markup->kind.close))

static void write_introduction(const report *r) {
    const json_t *description = r->export->model->description;
    size_t nodes = 0;
    for (size_t term = 0; term < r->sum.count; term++) {
        nodes += ev_formula_size(&r->sum.formulas[term]);
    }
    SAY(r, heading, "Model");
    SAY(r, paragraph, "@(@l@) predicts the column @(@c@) with @z term@s of @z node@s in all.",
        r->export->id, ev_member_text(description, "target"), r->sum.count,
        r->sum.count == 1 ? "" : "s", nodes, nodes == 1 ? "" : "s");
    const json_t *metrics = ev_member(description, "metrics");
    const char *rows = ev_member(metrics, "test") ? "test" : "validation";
    const char *metric = r->signature->class_count ? "accuracy" : "rmse";
    const json_t *measured = ev_member(metrics, rows);
    if (ev_member(measured, metric)) {
        SAY(r, paragraph, "Its @s on @z @s rows is @(@n@).", metric,
            (size_t)json_integer_value(ev_member(measured, "rows")),
            json_is_true(ev_member(measured, "optimistic")) ? "training" : rows,
            ev_round_digits(json_number_value(ev_member(measured, metric)), 4));
    }
}

static void write_terms(const report *r) {
    SAY(r, heading, "Terms");
    for (size_t term = 0; term < r->sum.count; term++) {
        say(r, "@s@f@i = ", r->markup->equation.open, "term", term);
        ev_formula_print_in(r->markup->notation, &r->sum.formulas[term], r->signature, r->out);
        say(r, "@s", r->markup->equation.close);
    }
}

static void write_votes(const report *r) {
    double hardness = r->sum.hardness;
    SAY(r, heading, "Votes");
    for (size_t term = 0; term < r->sum.count; term++) {
        ev_link link = r->sum.links[term];
        const char *sign = signbit(link.centre) ? "+" : "-";
        say(r, "@s@f@i = ", r->markup->equation.open, "vote", term);
        if (hardness > 0) {
            say(r, "@n@*@f(@f@i @s @n) + @n@*", hardness, "side", "term", term, sign,
                fabs(link.centre), 1 - hardness);
        }
        say(r, "@f((@f@i @s @n) / @n)@s", "tanh", "term", term, sign, fabs(link.centre), link.scale,
            r->markup->equation.close);
    }
    if (hardness > 0) {
        SAY(r, paragraph, "@(@f(a)@) is @(-1@) if @(a@) is negative, and otherwise 1.", "side");
    }
}

static void write_score(const report *r, size_t output) {
    say(r, "@s", r->markup->equation.open);
    if (r->signature->class_count) {
        say(r, "@f(@l)", "score", r->signature->classes[output]);
    } else {
        say(r, "@f", "prediction");
    }
    say(r, " = @n", r->sum.intercepts[output]);
    for (size_t term = 0, written = 1; term < r->sum.count; term++) {
        double weight = r->sum.weights[term * r->sum.width + output];
        if (weight != 0) {
            say(r, "@s@s @n@*@f@i", written++ % SUMMANDS_IN_LINE ? " " : "\n      ",
                weight < 0 ? "-" : "+", fabs(weight), r->sum.links ? "vote" : "term", term);
        }
    }
    say(r, "@s", r->markup->equation.close);
}

static void write_costs(const report *r, const ev_rule *rule) {
    char *const *classes = r->signature->classes;
    for (size_t said = 0; said < rule->class_count; said++) {
        say(r, "@s@f(@l) = 0", r->markup->equation.open, "cost", classes[said]);
        for (size_t truth = 0; truth < rule->class_count; truth++) {
            double cost = rule->costs[truth * rule->class_count + said];
            if (cost != 0) {
                say(r, " @s @n@*p(@l)", cost < 0 ? "-" : "+", fabs(cost), classes[truth]);
            }
        }
        say(r, "@s", r->markup->equation.close);
    }
}

static void write_decision(const report *r, const ev_rule *rule) {
    const char *name = ev_member_text(r->export->operating_point, "name");
    SAY(r, heading, "Decision");
    SAY(r, paragraph,
        "The probability @(p(c)@) of a class is @(@f(@f(c))@), divided by the sum of that over all "
        "classes.",
        "exp", "score");
    if (!name) {
        SAY(r, paragraph, "The prediction is the likeliest class.");
    } else if (rule->costs) {
        SAY(r, paragraph,
            "By the operating point @(@l@), the prediction is the class that costs least.", name);
        write_costs(r, rule);
    } else if (isfinite(rule->threshold)) {
        SAY(r, paragraph,
            "By the operating point @(@l@), the prediction is @(@l@) if its probability is at "
            "least @(@n@), and otherwise the likeliest other class.",
            name, r->signature->classes[rule->positive], rule->threshold);
    } else {
        SAY(r, paragraph,
            "By the operating point @(@l@), the prediction is the likeliest class other than "
            "@(@l@).",
            name, r->signature->classes[rule->positive]);
    }
}

/* Which parts of the language the formulas use, so that only those are explained. */
typedef struct usage {
    bool ops[EV_LEAF_LOOKUP + 1];
    bool dates, percentages;
    bool *bare; /* for each input, whether its fill is used */
} usage;

static void survey(const report *r, usage *used) {
    for (size_t term = 0; term < r->sum.count; term++) {
        const ev_formula *formula = &r->sum.formulas[term];
        for (const ev_node *node = formula->nodes; node < formula->nodes + formula->length;
             node++) {
            used->ops[node->op] = true;
            if (node->op == EV_LEAF_NUMBER || node->op == EV_LEAF_FILLED) {
                const ev_style *style = &r->signature->inputs[node->column].style;
                used->bare[node->column] |= node->op == EV_LEAF_NUMBER;
                used->dates |= style->date;
                used->percentages |= style->unit[0] == '%';
            }
        }
    }
}

static void write_fills(const report *r, const usage *used) {
    SAY(r, heading, "Missing cells");
    SAY(r, paragraph, "A column that stands by itself takes this value where it is missing.");
    for (size_t i = 0; i < r->signature->input_count; i++) {
        if (used->bare[i]) {
            SAY(r, equation, "@c = @n", r->signature->inputs[i].name, r->sum.fills[i]);
        }
    }
}

static void write_notation(const report *r, const usage *used) {
    static const struct {
        uint32_t op;
        const char *function;
        const char *pattern;
    } notes[] = {
        {EV_OP_DIV, "", "@(a / b@) is 1 if @(b@) is 0."},
        {EV_OP_SQRT, "sqrt", "@(@f(a)@) is the root of @(|a|@)."},
        {EV_OP_LOG, "log", "@(@f(a)@) is the natural logarithm of @(|a|@), or 0 if @(a@) is 0."},
        {EV_OP_EXP, "exp", "Within a term, @(@f(a)@) cuts @(a@) to 80."},
        {EV_LEAF_FILLED, "fill", "@(@f(x, a)@) is the cell, or @(a@) if it is missing."},
        {EV_LEAF_MISSING, "missing", "@(@f(x)@) is 1 if the cell is missing, and otherwise 0."},
        {EV_LEAF_LEVEL, "is", "@(@f(x, a)@) is 1 if the cell is @(a@), and otherwise 0."},
        {EV_LEAF_LOOKUP, "lookup", "@(@f@) gives the number listed for the cell, or else 0."},
    };
    SAY(r, heading, "Notation");
    for (size_t i = 0; i < EV_COUNT_OF(notes); i++) {
        if (used->ops[notes[i].op]) {
            SAY(r, paragraph, notes[i].pattern, notes[i].function);
        }
    }
    if (used->dates) {
        SAY(r, paragraph, "A date counts as the days since 1970-01-01 in UTC.");
    }
    if (used->percentages) {
        SAY(r, paragraph, "A percentage counts as its hundredth.");
    }
    SAY(r, paragraph,
        "A term or a sum that is not a number is 0, and none is larger in size than @(@n@).",
        EV_LARGEST_VALUE);
}

static void write_sections(const report *r, const ev_rule *rule, const usage *used) {
    say(r, "@s", r->markup->document.open);
    write_introduction(r);
    if (r->sum.count > 0) {
        write_terms(r);
    }
    if (r->sum.links) {
        write_votes(r);
    }
    SAY(r, heading, r->signature->class_count ? "Scores" : "Prediction");
    for (size_t output = 0; output < r->sum.width; output++) {
        write_score(r, output);
    }
    if (r->signature->class_count) {
        write_decision(r, rule);
    }
    if (used->ops[EV_LEAF_NUMBER]) {
        write_fills(r, used);
    }
    write_notation(r, used);
    say(r, "@s", r->markup->document.close);
}

bool ev_report_write(const ev_export *export, const ev_markup *markup, ev_buffer *out,
                     ev_error *error) {
    const ev_model *model = export->model;
    report r = {export, &model->signature, model->method->as_sum(model->fitted), markup, out};
    ev_rule rule = {0};
    usage used = {.bare = EV_NEW(bool, model->signature.input_count, error)};
    bool ok = used.bare && ev_rule_load(r.signature, export->operating_point, &rule, error);
    if (ok) {
        survey(&r, &used);
        write_sections(&r, &rule, &used);
    }
    ev_rule_free(&rule);
    free(used.bare);
    return ok && ev_buffer_check(out, error);
}
