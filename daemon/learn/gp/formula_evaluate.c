/* A stack machine whose values are blocks of rows: one dispatch serves a whole block, the stack
 * stays in the first-level cache, and the compiler vectorises the loops. */
#include "learn/gp/formula.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_ROWS = 256, SHALLOW_STACK = 8 };

#define OPERATOR_LOOP(id, name, arity, value) \
    case EV_OP_##id:                          \
        for (size_t i = 0; i < count; i++) {  \
            double a = left[i];               \
            double b = SECOND_OPERAND(arity); \
            (void)b;                          \
            left[i] = value;                  \
        }                                     \
        break;

/* The library's tanh costs as much as dozens of other nodes, and many columns hold few different
 * values, so a row copies the result of an earlier row that had the very same operand. */
static void apply_tanh(double *values, size_t count) {
    enum { HASH_BITS = 10 };
    _Static_assert(BLOCK_ROWS - 1 <= UINT8_MAX, "a row's number fits in a byte");
    uint8_t last_row[1U << HASH_BITS] = {0};
    uint64_t operands[BLOCK_ROWS];
    memcpy(operands, values, count * sizeof *values);
    for (size_t row = 0; row < count; row++) {
        size_t hash = operands[row] * 0x9e3779b97f4a7c15U >> (64U - HASH_BITS);
        size_t earlier = last_row[hash];
        last_row[hash] = (uint8_t)row;
        values[row] = row > 0 && operands[earlier] == operands[row]
                          ? values[earlier]
                          : ev_op_apply(EV_OP_TANH, values[row], 0);
    }
}

/* A unary operator ignores `right`. */
static void apply_to_blocks(uint32_t op, double *restrict left, const double *restrict right,
                            size_t count) {
#define SECOND_OPERAND(arity) ((arity) == 2 ? right[i] : 0)
    switch (op) {
        EV_OPERATOR_LIST(OPERATOR_LOOP)
    default:
        break;
    }
#undef SECOND_OPERAND
}

static void apply_with_constant(uint32_t op, double *left, double constant, size_t count) {
#define SECOND_OPERAND(arity) constant
    switch (op) {
        EV_OPERATOR_LIST(OPERATOR_LOOP)
    default:
        break;
    }
#undef SECOND_OPERAND
}

static void load_numbers(const double *restrict cells, double fill, size_t count,
                         double *restrict out) {
    for (size_t i = 0; i < count; i++) {
        out[i] = isnan(cells[i]) ? fill : cells[i];
    }
}

static void load_level(const int32_t *codes, int32_t level, size_t count, double *out) {
    for (size_t i = 0; i < count; i++) {
        out[i] = codes[i] == level;
    }
}

static void load_missing(const ev_column *column, size_t first, size_t count, double *out) {
    if (column->field.type == EV_CATEGORY) {
        load_level(column->codes + first, EV_MISSING_CODE, count, out);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        out[i] = isnan(column->numbers[first + i]) ? 1 : 0;
    }
}

static void load_constant(double value, size_t count, double *out) {
    for (size_t i = 0; i < count; i++) {
        out[i] = value;
    }
}

static void load_leaf(const ev_formula *formula, const ev_node *node, ev_formula_inputs inputs,
                      size_t first, size_t count, double *out) {
    if (node->op == EV_OP_CONSTANT || (node->op == EV_LEAF_LOOKUP && node->entry_count == 0)) {
        load_constant(node->op == EV_OP_CONSTANT ? node->value : 0, count, out);
        return;
    }
    const ev_column *column = &inputs.table->columns[node->column];
    switch (node->op) {
    case EV_LEAF_NUMBER:
        load_numbers(column->numbers + first, inputs.fills[node->column], count, out);
        break;
    case EV_LEAF_FILLED:
        load_numbers(column->numbers + first, node->value, count, out);
        break;
    case EV_LEAF_MISSING:
        load_missing(column, first, count, out);
        break;
    case EV_LEAF_LEVEL:
        load_level(column->codes + first, node->level, count, out);
        break;
    default:
        for (size_t i = 0; i < count; i++) {
            out[i] = ev_look_up(formula->entries + node->first_entry, node->entry_count,
                                column->codes[first + i]);
        }
    }
}

/* Leaves the result in the stack's first block. */
static void run_block(const ev_formula *formula, ev_formula_inputs inputs, size_t first,
                      size_t count, double *stack) {
    double *next = stack;
    for (size_t i = 0; i < formula->length; i++) {
        const ev_node *node = &formula->nodes[i];
        unsigned arity = ev_op_arity(node->op);
        if (node->op == EV_OP_TANH) {
            apply_tanh(next - BLOCK_ROWS, count);
        } else if (arity > 0) {
            next -= (size_t)(arity - 1) * BLOCK_ROWS;
            apply_to_blocks(node->op, next - BLOCK_ROWS, next, count);
        } else if (node->op == EV_OP_CONSTANT && i + 1 < formula->length &&
                   ev_op_arity(node[1].op) == 2) {
            apply_with_constant(node[1].op, next - BLOCK_ROWS, node->value, count);
            i++;
        } else {
            load_leaf(formula, node, inputs, first, count, next);
            next += BLOCK_ROWS;
        }
    }
}

static void store_finite(const double *restrict results, size_t count, double *restrict out) {
    for (size_t i = 0; i < count; i++) {
        out[i] = ev_made_finite(results[i]);
    }
}

bool ev_formula_evaluate(const ev_formula *formula, ev_formula_inputs inputs, size_t first,
                         size_t count, double *values, ev_error *error) {
    size_t depth = ev_formula_depth(formula);
    if (depth == 0) {
        return EV_FAIL(error, EV_ERR_INTERNAL, "a formula is not well formed");
    }
    double shallow[SHALLOW_STACK * BLOCK_ROWS];
    double *stack = depth <= SHALLOW_STACK ? shallow : EV_NEW(double, (depth * BLOCK_ROWS), error);
    if (!stack) {
        return false;
    }
    /* The static analyser cannot see that every formula writes its result. */
    memset(stack, 0, BLOCK_ROWS * sizeof *stack);
    for (size_t done = 0; done < count; done += BLOCK_ROWS) {
        size_t rows = ev_min_size(BLOCK_ROWS, count - done);
        run_block(formula, inputs, first + done, rows, stack);
        store_finite(stack, rows, values + done);
    }
    if (stack != shallow) {
        free(stack);
    }
    return true;
}
