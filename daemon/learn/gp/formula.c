#include "learn/gp/formula.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPERATOR_NAME(id, name, arity, value) name,
const char *const ev_operator_names[] = {EV_OPERATOR_LIST(OPERATOR_NAME) NULL};

void ev_formula_push(ev_formula *formula, ev_node node) {
    if (formula->failed) {
        return;
    }
    if (formula->length == formula->capacity) {
        size_t capacity = ev_max_size(16, 2 * formula->capacity);
        ev_node *nodes = reallocarray(formula->nodes, capacity, sizeof *nodes);
        if (!nodes) {
            formula->failed = true;
            return;
        }
        formula->nodes = nodes;
        formula->capacity = capacity;
    }
    formula->nodes[formula->length++] = node;
}

void ev_formula_push_op(ev_formula *formula, ev_op op) {
    ev_formula_push(formula, (ev_node){.op = op});
}

void ev_formula_push_constant(ev_formula *formula, double value) {
    ev_formula_push(formula, (ev_node){.op = EV_OP_CONSTANT, .value = value});
}

static int by_level(const void *a, const void *b) {
    int32_t left = ((const ev_lookup_entry *)a)->level;
    int32_t right = ((const ev_lookup_entry *)b)->level;
    return (left > right) - (left < right);
}

void ev_formula_push_lookup(ev_formula *formula, uint32_t column, const ev_lookup_entry *entries,
                            size_t count) {
    size_t first = formula->entry_count;
    if (count > 0 && !formula->failed) {
        ev_lookup_entry *all = reallocarray(formula->entries, first + count, sizeof *all);
        if (!all) {
            formula->failed = true;
            return;
        }
        memcpy(all + first, entries, count * sizeof *all);
        qsort(all + first, count, sizeof *all, by_level);
        formula->entries = all;
        formula->entry_count += count;
    }
    ev_formula_push(formula, (ev_node){.op = EV_LEAF_LOOKUP,
                                       .column = column,
                                       .first_entry = (uint32_t)first,
                                       .entry_count = (uint32_t)count});
}

void ev_formula_push_node_of(ev_formula *formula, const ev_formula *source, ev_node node) {
    if (node.op == EV_LEAF_LOOKUP) {
        const ev_lookup_entry *entries =
            node.entry_count ? source->entries + node.first_entry : NULL;
        ev_formula_push_lookup(formula, node.column, entries, node.entry_count);
    } else {
        ev_formula_push(formula, node);
    }
}

void ev_formula_push_formula(ev_formula *formula, const ev_formula *operand) {
    formula->failed = formula->failed || operand->failed;
    for (size_t i = 0; i < operand->length; i++) {
        ev_formula_push_node_of(formula, operand, operand->nodes[i]);
    }
}

bool ev_formula_check(const ev_formula *formula, ev_error *error) {
    return !formula->failed || EV_OUT_OF_MEMORY(error);
}

void ev_formula_free(ev_formula *formula) {
    free(formula->nodes);
    free(formula->entries);
    *formula = (ev_formula){0};
}

size_t ev_node_size(const ev_node *node) {
    switch (node->op) {
    case EV_LEAF_FILLED:
        return 3;
    case EV_LEAF_MISSING:
    case EV_LEAF_LEVEL:
        return 2;
    case EV_LEAF_LOOKUP:
        return 1 + (size_t)node->entry_count;
    default:
        return 1;
    }
}

size_t ev_formula_size(const ev_formula *formula) {
    size_t size = 0;
    for (size_t i = 0; i < formula->length; i++) {
        size += ev_node_size(&formula->nodes[i]);
    }
    return size;
}

size_t ev_formula_subtree_start(const ev_formula *formula, size_t root) {
    size_t start = root;
    for (size_t lacking = ev_op_arity(formula->nodes[root].op); lacking > 0; lacking--) {
        lacking += ev_op_arity(formula->nodes[--start].op);
    }
    return start;
}

double ev_round_digits(double value, int digits) {
    char text[48];
    (void)snprintf(text, sizeof text, "%.*g", digits < 17 ? digits : 17, value);
    double rounded = strtod(text, NULL);
    return isfinite(rounded) ? rounded : value;
}
