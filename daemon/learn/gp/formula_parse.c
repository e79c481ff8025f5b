/* Recursive descent over:
 *
 *   sum     = product {("+" | "-") product}
 *   product = signed {("*" | "/") signed}
 *   signed  = "-" signed | atom ["^" ("2" | "3" | "4")]
 *   atom    = number | column | function "(" arguments ")" | "(" sum ")"
 */
#include "learn/gp/formula_syntax.h"
#include "learn/name_index.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct parser {
    const char *text;
    const char *at;
    const ev_signature *signature;
    bool any_level;
    size_t nesting;
    ev_buffer word; /* the last name or level read, without its quotes */
    ev_formula *formula;
    ev_error *error;
} parser;

EV_PRINTF(3) static void complain(parser *p, const char *place, const char *format, ...) {
    char problem[400];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    size_t character = 1;
    for (const char *c = p->text; c < place; c++) {
        character += ((unsigned char)*c & 0xc0U) != 0x80;
    }
    ev_error_set(p->error, EV_ERR_INVALID, "%s at character %zu of the formula", problem,
                 character);
}
#define REFUSE(...) (complain(__VA_ARGS__), false)

static char peek(parser *p) {
    p->at += strspn(p->at, " \t\r\n");
    return *p->at;
}

static bool accept_mark(parser *p, char mark) {
    bool found = peek(p) == mark;
    p->at += found;
    return found;
}

static bool expect(parser *p, char mark) {
    return accept_mark(p, mark) || REFUSE(p, p->at, "expected '%c'", mark);
}

static bool at_number(parser *p) {
    char c = peek(p);
    return ev_is_digit(c) || (c == '.' && ev_is_digit(p->at[1]));
}

static bool read_number(parser *p, double *value) {
    bool negative = accept_mark(p, '-');
    bool found = at_number(p);
    char *end = NULL;
    *value = strtod(p->at, &end);
    /* strtod also takes hexadecimal. */
    if (!found || (p->at[0] == '0' && (p->at[1] == 'x' || p->at[1] == 'X'))) {
        return REFUSE(p, p->at, "expected a number");
    }
    if (!isfinite(*value)) {
        return REFUSE(p, p->at, "too large a number");
    }
    *value = negative ? -*value : *value;
    p->at = end;
    return true;
}

static void start_word(parser *p, size_t length) {
    p->word.size = 0;
    ev_buffer_append(&p->word, p->at, length);
    p->at += length;
}

static bool read_quoted(parser *p, char quote) {
    const char *start = p->at++;
    start_word(p, 0);
    for (; *p->at != quote || p->at[1] == quote; p->at++) {
        if (*p->at == '\0') {
            return REFUSE(p, start, "an unclosed %c", quote);
        }
        p->at += *p->at == quote;
        ev_buffer_append(&p->word, p->at, 1);
    }
    p->at++;
    return ev_buffer_check(&p->word, p->error);
}

static bool read_name(parser *p) {
    if (peek(p) == EV_NAME_QUOTE) {
        return read_quoted(p, EV_NAME_QUOTE);
    }
    size_t length = ev_plain_name_length(p->at);
    if (length == 0) {
        return REFUSE(p, p->at, "expected a column, a number or a function");
    }
    start_word(p, length);
    return ev_buffer_check(&p->word, p->error);
}

static bool check_type(parser *p, const char *place, const ev_node *node) {
    const ev_field *field = &p->signature->inputs[node->column];
    bool wants_category = node->op == EV_LEAF_LEVEL || node->op == EV_LEAF_LOOKUP;
    if (node->op == EV_LEAF_MISSING || wants_category == (field->type == EV_CATEGORY)) {
        return true;
    }
    complain(p, place, "'%s' is not a column of %s", field->name,
             wants_category ? "categories" : "numbers");
    ev_error_column(p->error, field->name);
    if (!wants_category) {
        ev_error_hint(p->error, "test a category with is(column, \"level\")");
    }
    return false;
}

static bool read_column(parser *p, ev_node *node) {
    (void)peek(p);
    const char *place = p->at;
    if (!read_name(p)) {
        return false;
    }
    if (ev_find_input(p->signature, p->word.data, &node->column)) {
        return check_type(p, place, node);
    }
    complain(p, place, "'%s' is not an input column", p->word.data);
    ev_error_column(p->error, p->word.data);
    ev_error_hint(p->error, "write a name with spaces or signs between backticks");
    return false;
}

/* `*level` is the one before, in a lookup. */
static bool read_level(parser *p, uint32_t column, int32_t *level) {
    if (peek(p) != EV_LEVEL_QUOTE) {
        return REFUSE(p, p->at, "expected a level in double quotes");
    }
    const char *place = p->at;
    if (!read_quoted(p, EV_LEVEL_QUOTE)) {
        return false;
    }
    const ev_field *field = &p->signature->inputs[column];
    if (p->any_level) {
        ++*level;
        return true;
    }
    if (ev_find_level(p->signature, column, p->word.data, level)) {
        return true;
    }
    complain(p, place, "'%s' has no level '%s'", field->name, p->word.data);
    ev_error_column(p->error, field->name);
    return false;
}

static bool check_distinct_levels(parser *p, uint32_t column, size_t count) {
    const ev_formula *formula = p->formula;
    for (size_t i = formula->entry_count - count + 1; i < formula->entry_count; i++) {
        int32_t level = formula->entries[i].level;
        if (level == formula->entries[i - 1].level) {
            return REFUSE(p, p->at, "the level '%s' comes twice in the lookup that ends",
                          p->signature->inputs[column].levels[level]);
        }
    }
    return true;
}

static bool parse_lookup(parser *p, uint32_t column) {
    ev_buffer entries = {0};
    ev_lookup_entry entry = {.level = -1};
    bool ok = true;
    while (ok && accept_mark(p, ',')) {
        ok = read_level(p, column, &entry.level) && expect(p, ':') && read_number(p, &entry.value);
        EV_BUFFER_PUT(&entries, entry);
    }
    ok = ok && ev_buffer_check(&entries, p->error);
    if (ok) {
        size_t count = entries.size / sizeof entry;
        ev_formula_push_lookup(p->formula, column, (const void *)entries.data, count);
        ok = ev_formula_check(p->formula, p->error) && check_distinct_levels(p, column, count);
    }
    ev_buffer_free(&entries);
    return ok;
}

static bool parse_leaf(parser *p, uint32_t op) {
    ev_node node = {.op = op};
    if (!read_column(p, &node)) {
        return false;
    }
    if (op == EV_LEAF_LOOKUP) {
        return parse_lookup(p, node.column);
    }
    bool ok = true;
    if (op == EV_LEAF_FILLED) {
        ok = expect(p, ',') && read_number(p, &node.value);
    } else if (op == EV_LEAF_LEVEL) {
        ok = expect(p, ',') && read_level(p, node.column, &node.level);
    }
    ev_formula_push(p->formula, node);
    return ok;
}

static bool parse_sum(parser *p);

static bool parse_call(parser *p, const char *name, size_t length) {
    uint32_t op = 0;
    if (!ev_find_function(name, length, &op)) {
        return REFUSE(p, name, "'%.*s' is not a function", (int)ev_min_size(length, 100), name);
    }
    if (ev_op_arity(op) == 0) {
        return parse_leaf(p, op) && expect(p, ')');
    }
    bool ok = parse_sum(p) && (ev_op_arity(op) == 1 || (expect(p, ',') && parse_sum(p)));
    ev_formula_push_op(p->formula, op);
    return ok && expect(p, ')');
}

static bool parse_atom(parser *p) {
    if (accept_mark(p, '(')) {
        return parse_sum(p) && expect(p, ')');
    }
    if (at_number(p)) {
        double value = 0;
        bool ok = read_number(p, &value);
        ev_formula_push_constant(p->formula, value);
        return ok;
    }
    const char *start = p->at;
    size_t length = ev_plain_name_length(start);
    p->at += length;
    if (length > 0 && accept_mark(p, '(')) {
        return parse_call(p, start, length);
    }
    p->at = start;
    return parse_leaf(p, EV_LEAF_NUMBER);
}

static bool parse_exponent(parser *p) {
    if (!accept_mark(p, '^')) {
        return true;
    }
    const char *place = p->at;
    double power = 0;
    if (!at_number(p) || !read_number(p, &power) || (power != 2 && power != 3 && power != 4)) {
        return REFUSE(p, place, "expected a power of 2, 3 or 4");
    }
    ev_formula_push_op(p->formula, EV_OP_SQUARE + (unsigned)power - 2);
    return true;
}

static bool parse_signed(parser *p);

static bool parse_negation(parser *p) {
    bool literal = at_number(p);
    if (!parse_signed(p) || !ev_formula_check(p->formula, p->error)) {
        return false;
    }
    ev_node *last = &p->formula->nodes[p->formula->length - 1];
    if (literal && last->op == EV_OP_CONSTANT) {
        last->value = -last->value;
    } else {
        ev_formula_push_op(p->formula, EV_OP_NEG);
    }
    return true;
}

static bool parse_signed(parser *p) {
    /* One level of a tree may take two of text, as in -(-(x)). */
    if (++p->nesting > (size_t)2 * EV_FORMULA_MAX_HEIGHT) {
        return REFUSE(p, p->at, "too much nesting");
    }
    bool ok = accept_mark(p, '-') ? parse_negation(p) : parse_atom(p) && parse_exponent(p);
    p->nesting--;
    return ok;
}

static bool parse_product(parser *p) {
    bool ok = parse_signed(p);
    while (ok && (peek(p) == '*' || peek(p) == '/')) {
        ev_op op = *p->at++ == '*' ? EV_OP_MUL : EV_OP_DIV;
        ok = parse_signed(p);
        ev_formula_push_op(p->formula, op);
    }
    return ok;
}

static bool parse_sum(parser *p) {
    bool ok = parse_product(p);
    while (ok && (peek(p) == '+' || peek(p) == '-')) {
        ev_op op = *p->at++ == '+' ? EV_OP_ADD : EV_OP_SUB;
        ok = parse_product(p);
        ev_formula_push_op(p->formula, op);
    }
    return ok;
}

/* A long chain of sums is tall without any nesting in its text. */
static bool check_height(parser *p) {
    size_t heights[EV_FORMULA_MAX_HEIGHT] = {0};
    size_t depth = 0;
    for (size_t i = 0; i < p->formula->length; i++) {
        size_t height = 1;
        for (unsigned left = ev_op_arity(p->formula->nodes[i].op); left > 0 && depth > 0; left--) {
            height = ev_max_size(height, heights[--depth] + 1);
        }
        if (height > EV_FORMULA_MAX_HEIGHT || depth == EV_FORMULA_MAX_HEIGHT) {
            return EV_FAIL(p->error, EV_ERR_INVALID, "the formula is more than %d operations deep",
                           EV_FORMULA_MAX_HEIGHT);
        }
        heights[depth++] = height;
    }
    return true;
}

static bool parse(const char *text, const ev_signature *signature, bool any_level,
                  ev_formula *formula, ev_error *error) {
    *formula = (ev_formula){0};
    parser p = {text, text, signature, any_level, .formula = formula, .error = error};
    bool ok = parse_sum(&p) && (peek(&p) == '\0' || REFUSE(&p, p.at, "expected an operator")) &&
              ev_formula_check(formula, error) && check_height(&p);
    ev_buffer_free(&p.word);
    if (!ok) {
        ev_formula_free(formula);
    }
    return ok;
}

bool ev_formula_parse(const char *text, const ev_signature *signature, ev_formula *formula,
                      ev_error *error) {
    return parse(text, signature, false, formula, error);
}

bool ev_formula_check_seed(const char *text, const ev_signature *signature, size_t *size,
                           ev_error *error) {
    ev_formula formula;
    if (!parse(text, signature, true, &formula, error)) {
        return false;
    }
    *size = ev_formula_size(&formula);
    ev_formula_free(&formula);
    return *size <= EV_SEED_MAX_NODES ||
           EV_FAIL(error, EV_ERR_INVALID, "the formula has %zu nodes, and the limit is %d", *size,
                   EV_SEED_MAX_NODES);
}

bool ev_formula_from_json(const json_t *text, const ev_signature *signature, ev_formula *formula,
                          ev_error *error) {
    if (json_is_string(text) &&
        ev_formula_parse(json_string_value(text), signature, formula, error)) {
        return true;
    }
    if (!json_is_string(text)) {
        return EV_FAIL(error, EV_ERR_DAMAGED, "one of the model's formulas is not text");
    }
    ev_error fault = *error;
    return fault.code == EV_ERR_INVALID &&
           EV_FAIL(error, EV_ERR_DAMAGED, "one of the model's formulas is damaged: %s",
                   fault.message);
}
