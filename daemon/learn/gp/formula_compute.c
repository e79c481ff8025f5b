/* A sum of formulas as a computation: the guards of program.h and the vote of formula_sum.h, spelt
 * out in the same operations and order, so that an export can give the very same doubles. */
#include "evolvd/computation.h"

#include "learn/gp/formula.h"

static ev_value compute_operator(ev_computation *c, ev_op op, ev_value a, ev_value b) {
    switch (op) {
    case EV_OP_ADD:
        return EV_COMPUTE(c, ADD, a, b);
    case EV_OP_SUB:
        return EV_COMPUTE(c, SUB, a, b);
    case EV_OP_MUL:
        return EV_COMPUTE(c, MUL, a, b);
    case EV_OP_DIV: {
        ev_value zero = ev_compute_constant(c, 0);
        ev_value one = ev_compute_constant(c, 1);
        return EV_COMPUTE(c, IF_EQUAL, b, zero, one, EV_COMPUTE(c, DIV, a, b));
    }
    case EV_OP_MIN:
        return EV_COMPUTE(c, IF_LESS, a, b, a, b);
    case EV_OP_MAX:
        return EV_COMPUTE(c, IF_LESS, b, a, a, b);
    case EV_OP_NEG:
        return EV_COMPUTE(c, NEG, a);
    case EV_OP_ABS:
        return EV_COMPUTE(c, ABS, a);
    case EV_OP_SQUARE:
        return EV_COMPUTE(c, MUL, a, a);
    case EV_OP_CUBE:
        return EV_COMPUTE(c, MUL, EV_COMPUTE(c, MUL, a, a), a);
    case EV_OP_FOURTH: {
        ev_value square = EV_COMPUTE(c, MUL, a, a);
        return EV_COMPUTE(c, MUL, square, square);
    }
    case EV_OP_SQRT:
        return EV_COMPUTE(c, SQRT, EV_COMPUTE(c, ABS, a));
    case EV_OP_LOG: {
        ev_value zero = ev_compute_constant(c, 0);
        return EV_COMPUTE(c, IF_EQUAL, a, zero, zero, EV_COMPUTE(c, LOG, EV_COMPUTE(c, ABS, a)));
    }
    case EV_OP_EXP:
        return EV_COMPUTE(c, EXP, compute_operator(c, EV_OP_MIN, a, ev_compute_constant(c, 80)));
    case EV_OP_SIN:
        return EV_COMPUTE(c, SIN, a);
    case EV_OP_COS:
        return EV_COMPUTE(c, COS, a);
    case EV_OP_TANH:
        return EV_COMPUTE(c, TANH, a);
    case EV_OP_CONSTANT:
    case EV_OP_FEATURE:
        break; /* no default, so that the compiler notices a new operator */
    }
    return a;
}

static ev_value compute_leaf(ev_computation *c, const ev_formula *formula, const ev_node *node,
                             const double *fills, const ev_field *inputs) {
    switch (node->op) {
    case EV_OP_CONSTANT:
        return ev_compute_constant(c, node->value);
    case EV_LEAF_LEVEL:
        return ev_compute_is_level(c, node->column, node->level);
    case EV_LEAF_LOOKUP:
        return node->entry_count == 0
                   ? ev_compute_constant(c, 0)
                   : ev_compute_lookup(c, node->column, formula->entries + node->first_entry,
                                       node->entry_count);
    case EV_LEAF_MISSING:
        return inputs[node->column].type == EV_CATEGORY
                   ? ev_compute_is_level(c, node->column, EV_MISSING_CODE)
                   : EV_COMPUTE(c, MISSING, ev_compute_cell(c, node->column));
    default: {
        ev_value cell = ev_compute_cell(c, node->column);
        double fill = node->op == EV_LEAF_FILLED ? node->value : fills[node->column];
        return EV_COMPUTE(c, FILL, cell, ev_compute_constant(c, fill));
    }
    }
}

static ev_value compute_formula(ev_computation *c, const ev_formula *formula, const double *fills,
                                const ev_field *inputs) {
    ev_value stack[EV_FORMULA_MAX_HEIGHT] = {0};
    size_t depth = 0;
    for (const ev_node *node = formula->nodes; node < formula->nodes + formula->length; node++) {
        unsigned arity = ev_op_arity(node->op);
        depth -= arity;
        stack[depth] = arity == 0
                           ? compute_leaf(c, formula, node, fills, inputs)
                           : compute_operator(c, node->op, stack[depth], stack[depth + arity - 1]);
        depth++;
    }
    return EV_COMPUTE(c, FINITE, stack[0]);
}

static void compute_vote(ev_computation *c, ev_link link, double hardness, ev_value output) {
    ev_value centre = ev_compute_constant(c, link.centre);
    ev_value scale = ev_compute_constant(c, link.scale);
    ev_value soft =
        EV_COMPUTE(c, TANH, EV_COMPUTE(c, DIV, EV_COMPUTE(c, SUB, output, centre), scale));
    if (hardness != 0) {
        ev_value against = ev_compute_constant(c, -hardness);
        ev_value hard =
            EV_COMPUTE(c, IF_LESS, output, centre, against, ev_compute_constant(c, hardness));
        EV_COMPUTE(c, ADD, hard, EV_COMPUTE(c, MUL, ev_compute_constant(c, 1 - hardness), soft));
    }
}

void ev_compute_formula_sum(ev_computation *computation, const ev_formula_sum *sum,
                            const ev_field *inputs) {
    for (size_t term = 0; term < sum->count; term++) {
        ev_value value = compute_formula(computation, &sum->formulas[term], sum->fills, inputs);
        if (sum->links) {
            compute_vote(computation, sum->links[term], sum->hardness, value);
        }
        ev_compute_end_term(computation, sum->weights + term * sum->width);
    }
    ev_compute_outputs(computation, sum->intercepts, sum->softmax);
}
