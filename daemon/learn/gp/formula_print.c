/* Floating-point sums and products are not associative, so `a + (b + c)` keeps its parentheses. */
#include "learn/gp/formula_syntax.h"

#include "evolvd/text.h"

typedef enum binding { SUM, PRODUCT, SIGN, POWER, ATOM } binding;

typedef struct printer {
    const ev_formula *formula;
    const ev_signature *signature;
    const ev_formula_notation *notation;
    ev_buffer *out;
    const ev_node *unsigned_constant; /* its minus sign went into the operator before it */
} printer;

static void put(printer *p, const char *text) {
    ev_buffer_append(p->out, text, strlen(text));
}

static void write_column(ev_buffer *out, const char *name) {
    size_t length = strlen(name);
    uint32_t op = 0;
    if (length > 0 && ev_plain_name_length(name) == length &&
        !ev_find_function(name, length, &op)) {
        ev_write_text(out, name);
    } else {
        ev_write_quoted(out, "", name, EV_NAME_QUOTE);
    }
}

static void write_level(ev_buffer *out, const char *level) {
    ev_write_quoted(out, "", level, EV_LEVEL_QUOTE);
}

const ev_formula_notation ev_formula_language = {.column = write_column,
                                                 .level = write_level,
                                                 .number = ev_write_number,
                                                 .function = ev_write_text,
                                                 .times = " * ",
                                                 .comma = ", "};

static void open_call(printer *p, uint32_t op) {
    p->notation->function(p->out, ev_function_name(op));
    put(p, "(");
}

static void put_leaf(printer *p, const ev_node *node) {
    const ev_formula_notation *notation = p->notation;
    if (node->op == EV_OP_CONSTANT) {
        notation->number(p->out, node == p->unsigned_constant ? -node->value : node->value);
        return;
    }
    const ev_field *field = &p->signature->inputs[node->column];
    if (node->op == EV_LEAF_NUMBER) {
        notation->column(p->out, field->name);
        return;
    }
    open_call(p, node->op);
    notation->column(p->out, field->name);
    if (node->op == EV_LEAF_FILLED) {
        put(p, notation->comma);
        notation->number(p->out, node->value);
    } else if (node->op == EV_LEAF_LEVEL) {
        put(p, notation->comma);
        notation->level(p->out, field->levels[node->level]);
    }
    for (size_t i = 0; node->op == EV_LEAF_LOOKUP && i < node->entry_count; i++) {
        ev_lookup_entry entry = p->formula->entries[node->first_entry + i];
        put(p, notation->comma);
        notation->level(p->out, field->levels[entry.level]);
        put(p, ": ");
        notation->number(p->out, entry.value);
    }
    put(p, ")");
}

static binding binding_of(const ev_node *node) {
    switch (node->op) {
    case EV_OP_ADD:
    case EV_OP_SUB:
        return SUM;
    case EV_OP_MUL:
    case EV_OP_DIV:
        return PRODUCT;
    case EV_OP_NEG:
        return SIGN;
    case EV_OP_SQUARE:
    case EV_OP_CUBE:
    case EV_OP_FOURTH:
        return POWER;
    case EV_OP_CONSTANT:
        return signbit(node->value) ? SIGN : ATOM;
    default:
        return ATOM;
    }
}

static size_t left_operand(const printer *p, size_t root) {
    return ev_formula_subtree_start(p->formula, root - 1) - 1;
}

/* The negative constant that a product starts with, if any. Not a quotient's: one by zero is 1
 * whatever its sign. */
static const ev_node *leading_negative(const printer *p, size_t root) {
    while (p->formula->nodes[root].op == EV_OP_MUL) {
        root = left_operand(p, root);
    }
    const ev_node *node = &p->formula->nodes[root];
    return node->op == EV_OP_CONSTANT && signbit(node->value) ? node : NULL;
}

static void put_tree(printer *p, size_t root, binding loosest);

static void put_sum(printer *p, size_t root) {
    put_tree(p, left_operand(p, root), SUM);
    p->unsigned_constant = leading_negative(p, root - 1);
    bool adds = (p->formula->nodes[root].op == EV_OP_ADD) == (p->unsigned_constant == NULL);
    put(p, adds ? " + " : " - ");
    put_tree(p, root - 1, PRODUCT);
}

/* -(3) is an operator and a constant, while -3 is one constant. */
static void put_negation(printer *p, size_t root) {
    bool constant = p->formula->nodes[root - 1].op == EV_OP_CONSTANT;
    put(p, constant ? "-(" : "-");
    put_tree(p, root - 1, constant ? SUM : POWER);
    put(p, constant ? ")" : "");
}

static void put_call(printer *p, size_t root) {
    uint32_t op = p->formula->nodes[root].op;
    open_call(p, op);
    if (ev_op_arity(op) == 2) {
        put_tree(p, left_operand(p, root), SUM);
        put(p, p->notation->comma);
    }
    put_tree(p, root - 1, SUM);
    put(p, ")");
}

static void put_tree(printer *p, size_t root, binding loosest) {
    const ev_node *node = &p->formula->nodes[root];
    binding own = binding_of(node);
    put(p, own < loosest ? "(" : "");
    if (ev_op_arity(node->op) == 0) {
        put_leaf(p, node);
    } else if (own == SUM) {
        put_sum(p, root);
    } else if (own == PRODUCT) {
        put_tree(p, left_operand(p, root), PRODUCT);
        put(p, node->op == EV_OP_MUL ? p->notation->times : " / ");
        put_tree(p, root - 1, SIGN);
    } else if (own == SIGN) {
        put_negation(p, root);
    } else if (own == POWER) {
        put_tree(p, root - 1, ATOM);
        ev_buffer_printf(p->out, "^%u", 2 + node->op - EV_OP_SQUARE);
    } else {
        put_call(p, root);
    }
    put(p, own < loosest ? ")" : "");
}

void ev_formula_print_in(const ev_formula_notation *notation, const ev_formula *formula,
                         const ev_signature *signature, ev_buffer *out) {
    if (formula->failed || formula->length == 0) {
        out->failed = true;
        return;
    }
    printer p = {formula, signature, notation, out, NULL};
    put_tree(&p, formula->length - 1, SUM);
}

void ev_formula_print(const ev_formula *formula, const ev_signature *signature, ev_buffer *out) {
    ev_formula_print_in(&ev_formula_language, formula, signature, out);
}

json_t *ev_formula_to_json(const ev_formula *formula, const ev_signature *signature) {
    ev_buffer text = {0};
    ev_formula_print(formula, signature, &text);
    json_t *string = text.failed ? NULL : json_stringn(text.data, text.size);
    ev_buffer_free(&text);
    return string;
}
