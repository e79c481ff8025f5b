/* Rewrites a formula from the leaves up, keeping a rewrite only where it is no larger.
 *
 * Division and the logarithm jump at zero, where a last-bit change of the operand would change the
 * value altogether. So below them, rewrites must leave a zero exactly zero. */
#include "learn/gp/formula.h"

#include <stdlib.h>

typedef enum freedom {
    ANY_ROUNDING,
    KEEP_ZEROS, /* factors may move, but sums stay as they are */
    KEEP_BITS,
} freedom;

typedef uint32_t tree; /* an index into the pool */

typedef struct tree_node {
    ev_node node;
    tree left, right;
    size_t size;
    size_t height;
} tree_node;

/* After a failure, every new tree is the pool's first, a constant. */
typedef struct pool {
    const ev_formula *source;
    ev_buffer nodes;
} pool;

typedef struct term {
    double scale;
    tree core;
} term;

enum { MAX_TERMS = 48 };

typedef struct linear_sum {
    term terms[MAX_TERMS];
    size_t count;
    double offset;
    bool too_long;
} linear_sum;

static tree_node at(const pool *p, tree t) {
    return ((const tree_node *)(const void *)p->nodes.data)[t];
}

static uint32_t op_of(const pool *p, tree t) {
    return at(p, t).node.op;
}

static bool is_constant(const pool *p, tree t) {
    return op_of(p, t) == EV_OP_CONSTANT;
}

static double value_of(const pool *p, tree t) {
    return at(p, t).node.value;
}

static bool equals_number(const pool *p, tree t, double value) {
    return is_constant(p, t) && value_of(p, t) == value;
}

static tree add_node(pool *p, tree_node node) {
    EV_BUFFER_PUT(&p->nodes, node);
    return p->nodes.failed ? 0 : (tree)(p->nodes.size / sizeof node - 1);
}

static tree leaf(pool *p, ev_node node) {
    return add_node(p, (tree_node){node, .size = ev_node_size(&node), .height = 1});
}

/* One that overflowed is given a size that loses every comparison. */
static tree number(pool *p, double value) {
    ev_node node = {.op = EV_OP_CONSTANT, .value = value};
    return add_node(p, (tree_node){node, .size = isfinite(value) ? 1 : UINT32_MAX, .height = 1});
}

static tree binary(pool *p, uint32_t op, tree a, tree b) {
    tree_node left = at(p, a);
    tree_node right = at(p, b);
    return add_node(p, (tree_node){{.op = op},
                                   a,
                                   b,
                                   1 + left.size + right.size,
                                   1 + ev_max_size(left.height, right.height)});
}

static tree unary(pool *p, uint32_t op, tree a) {
    return add_node(p, (tree_node){{.op = op}, a, 0, 1 + at(p, a).size, 1 + at(p, a).height});
}

/* The first on a tie. */
static tree smaller(const pool *p, tree first, tree second) {
    return at(p, second).size < at(p, first).size ? second : first;
}

static bool same(const pool *p, tree a, tree b) {
    tree_node x = at(p, a);
    tree_node y = at(p, b);
    if (a == b || x.node.op != y.node.op || x.size != y.size) {
        return a == b;
    }
    if (ev_op_arity(x.node.op) == 1) {
        return same(p, x.left, y.left);
    }
    if (ev_op_arity(x.node.op) == 2) {
        bool commutes = x.node.op == EV_OP_ADD || x.node.op == EV_OP_MUL;
        return (same(p, x.left, y.left) && same(p, x.right, y.right)) ||
               (commutes && same(p, x.left, y.right) && same(p, x.right, y.left));
    }
    for (size_t i = 0; x.node.op == EV_LEAF_LOOKUP && i < x.node.entry_count; i++) {
        ev_lookup_entry first = p->source->entries[x.node.first_entry + i];
        ev_lookup_entry second = p->source->entries[y.node.first_entry + i];
        if (first.level != second.level || first.value != second.value) {
            return false;
        }
    }
    return x.node.column == y.node.column && x.node.level == y.node.level &&
           x.node.value == y.node.value;
}

static bool is_indicator(const pool *p, tree t) {
    return op_of(p, t) == EV_LEAF_LEVEL || op_of(p, t) == EV_LEAF_MISSING;
}

static bool never_negative(const pool *p, tree t) {
    uint32_t op = op_of(p, t);
    return op == EV_OP_ABS || op == EV_OP_SQUARE || op == EV_OP_FOURTH || op == EV_OP_SQRT ||
           op == EV_OP_EXP || is_indicator(p, t);
}

/* Takes the constant factors off a tree. */
static term split_scale(const pool *p, tree t) {
    for (double scale = 1;;) {
        tree_node n = at(p, t);
        if (n.node.op == EV_OP_NEG) {
            scale = -scale;
            t = n.left;
        } else if (n.node.op == EV_OP_MUL && is_constant(p, n.left)) {
            scale *= value_of(p, n.left);
            t = n.right;
        } else if (n.node.op == EV_OP_MUL && is_constant(p, n.right)) {
            scale *= value_of(p, n.right);
            t = n.left;
        } else if (n.node.op == EV_OP_DIV && is_constant(p, n.right) && value_of(p, n.right) != 0) {
            scale /= value_of(p, n.right);
            t = n.left;
        } else {
            return (term){scale, t};
        }
    }
}

static tree scaled(pool *p, double scale, tree t) {
    term inner = split_scale(p, t);
    scale *= inner.scale;
    tree_node core = at(p, inner.core);
    if (scale == 0 || is_constant(p, inner.core)) {
        return number(p, scale == 0 ? 0 : scale * core.node.value);
    }
    if (scale == -1) {
        return core.node.op == EV_OP_SUB ? binary(p, EV_OP_SUB, core.right, core.left)
                                         : unary(p, EV_OP_NEG, inner.core);
    }
    return scale == 1 ? inner.core : binary(p, EV_OP_MUL, number(p, scale), inner.core);
}

static void gather(const pool *p, tree t, double scale, linear_sum *sum) {
    term part = split_scale(p, t);
    scale *= part.scale;
    tree_node n = at(p, part.core);
    if (n.node.op == EV_OP_CONSTANT) {
        sum->offset += scale * n.node.value;
        return;
    }
    if (n.node.op == EV_OP_ADD || n.node.op == EV_OP_SUB) {
        gather(p, n.left, scale, sum);
        gather(p, n.right, n.node.op == EV_OP_ADD ? scale : -scale, sum);
        return;
    }
    for (size_t i = 0; i < sum->count; i++) {
        if (same(p, sum->terms[i].core, part.core)) {
            sum->terms[i].scale += scale;
            return;
        }
    }
    sum->too_long = sum->count == MAX_TERMS;
    if (!sum->too_long) {
        sum->terms[sum->count++] = (term){scale, part.core};
    }
}

/* A sum being written out. It holds back its sign, so that -a + b can become b - a. */
typedef struct signed_sum {
    tree total;
    bool started;
    bool negated;
} signed_sum;

static void extend(pool *p, signed_sum *sum, tree t, bool negative) {
    if (!sum->started) {
        *sum = (signed_sum){t, true, negative};
    } else if (sum->negated && !negative) {
        *sum = (signed_sum){binary(p, EV_OP_SUB, t, sum->total), true, false};
    } else {
        sum->total = binary(p, sum->negated == negative ? EV_OP_ADD : EV_OP_SUB, sum->total, t);
    }
}

/* Adds up, and clears, the terms from `first` on whose scales are `magnitude` or its negative. */
static signed_sum take_group(pool *p, linear_sum *sum, size_t first, double magnitude) {
    signed_sum group = {0};
    for (size_t i = first; i < sum->count; i++) {
        term *t = &sum->terms[i];
        if (i == first || fabs(t->scale) == magnitude) {
            extend(p, &group, t->core, t->scale < 0);
            t->scale = 0;
        }
    }
    return group;
}

/* A lone term takes the offset inside, as in 0.1 * (age - 37), where it is in the column's units.
 */
static tree write_sum(pool *p, linear_sum *sum) {
    signed_sum all = {0};
    for (size_t i = 0; i < sum->count; i++) {
        double magnitude = fabs(sum->terms[i].scale);
        if (magnitude == 0) {
            continue;
        }
        signed_sum group = take_group(p, sum, i, magnitude);
        if (sum->count == 1 && sum->offset != 0) {
            extend(p, &group, number(p, fabs(sum->offset) / magnitude), sum->offset < 0);
            sum->offset = 0;
        }
        if (group.negated && !all.started && magnitude != 1) {
            extend(p, &all, scaled(p, -magnitude, group.total), false);
        } else {
            extend(p, &all, scaled(p, magnitude, group.total), group.negated);
        }
    }
    if (!all.started) {
        return number(p, sum->offset);
    }
    if (all.negated && sum->offset != 0) {
        return binary(p, EV_OP_SUB, number(p, sum->offset), all.total);
    }
    if (sum->offset != 0) {
        extend(p, &all, number(p, fabs(sum->offset)), sum->offset < 0);
    }
    return all.negated ? unary(p, EV_OP_NEG, all.total) : all.total;
}

/* scale * t + offset, with like terms gathered if that is smaller. */
static tree affine(pool *p, double scale, tree t, double offset) {
    tree plain = scale == 1 ? t : scaled(p, scale, t);
    if (offset != 0) {
        plain = binary(p, EV_OP_ADD, plain, number(p, offset));
    }
    linear_sum sum = {.offset = offset};
    gather(p, t, scale, &sum);
    return sum.too_long ? plain : smaller(p, plain, write_sum(p, &sum));
}

static bool ignores_sign(uint32_t op) {
    return op == EV_OP_ABS || op == EV_OP_SQUARE || op == EV_OP_FOURTH || op == EV_OP_SQRT ||
           op == EV_OP_LOG || op == EV_OP_COS;
}

/* Whether f(ab) = f(a) f(b). */
static bool multiplicative(uint32_t op) {
    return op == EV_OP_ABS || op == EV_OP_SQUARE || op == EV_OP_CUBE || op == EV_OP_FOURTH ||
           op == EV_OP_SQRT;
}

static tree rewrite_unary(pool *p, uint32_t op, tree a, freedom rounding) {
    uint32_t inner = op_of(p, a);
    tree below = at(p, a).left;
    if (op == EV_OP_NEG && inner == EV_OP_NEG) {
        return below;
    }
    if (ignores_sign(op) && (inner == EV_OP_NEG || inner == EV_OP_ABS)) {
        return rewrite_unary(p, op, below, rounding);
    }
    if ((op == EV_OP_ABS && never_negative(p, a)) || (multiplicative(op) && is_indicator(p, a))) {
        return a;
    }
    if (op == EV_OP_SQUARE && inner == EV_OP_SQUARE) {
        return unary(p, EV_OP_FOURTH, below);
    }
    tree plain = unary(p, op, a);
    if (rounding == KEEP_BITS) {
        return plain;
    }
    if ((op == EV_OP_SQUARE && inner == EV_OP_SQRT) ||
        (op == EV_OP_SQRT && inner == EV_OP_SQUARE)) {
        return rewrite_unary(p, EV_OP_ABS, below, rounding);
    }
    term part = split_scale(p, a);
    double factor = ev_op_apply(op, part.scale, 0);
    if (multiplicative(op) && part.core != a && isnormal(factor)) {
        return smaller(p, scaled(p, factor, rewrite_unary(p, op, part.core, rounding)), plain);
    }
    if ((op == EV_OP_SIN || op == EV_OP_TANH) && inner == EV_OP_NEG) {
        return unary(p, EV_OP_NEG, unary(p, op, below));
    }
    return op == EV_OP_NEG ? smaller(p, plain, scaled(p, -1, a)) : plain;
}

static tree rewrite_sum(pool *p, uint32_t op, tree a, tree b) {
    if (equals_number(p, b, 0)) {
        return a;
    }
    if (equals_number(p, a, 0)) {
        return op == EV_OP_ADD ? b : rewrite_unary(p, EV_OP_NEG, b, KEEP_BITS);
    }
    if (op == EV_OP_SUB && same(p, a, b)) {
        return number(p, 0);
    }
    if (op_of(p, b) == EV_OP_NEG) {
        return rewrite_sum(p, op == EV_OP_ADD ? EV_OP_SUB : EV_OP_ADD, a, at(p, b).left);
    }
    return binary(p, op, a, b);
}

static tree rewrite_product(pool *p, tree a, tree b, freedom rounding) {
    if (equals_number(p, a, 0) || equals_number(p, b, 1)) {
        return a;
    }
    if (equals_number(p, b, 0) || equals_number(p, a, 1)) {
        return b;
    }
    if (same(p, a, b)) {
        return rewrite_unary(p, EV_OP_SQUARE, a, rounding);
    }
    tree plain = binary(p, EV_OP_MUL, a, b);
    if (rounding == KEEP_BITS) {
        return plain;
    }
    if (is_constant(p, a) || is_constant(p, b)) {
        return smaller(p, plain, scaled(p, 1, plain));
    }
    term x = split_scale(p, a);
    term y = split_scale(p, b);
    if (x.core != a || y.core != b) {
        tree cores = rewrite_product(p, x.core, y.core, rounding);
        return smaller(p, scaled(p, x.scale * y.scale, cores), plain);
    }
    if (op_of(p, a) == EV_OP_SQUARE && same(p, at(p, a).left, b)) {
        return unary(p, EV_OP_CUBE, b);
    }
    return op_of(p, b) == EV_OP_SQUARE && same(p, at(p, b).left, a) ? unary(p, EV_OP_CUBE, a)
                                                                    : plain;
}

/* A quotient by zero is 1, so a factor may cross the bar but not leave the quotient. */
static tree rewrite_quotient(pool *p, tree a, tree b, freedom rounding) {
    if (equals_number(p, b, 0) || same(p, a, b)) {
        return number(p, 1);
    }
    if (equals_number(p, b, 1)) {
        return a;
    }
    tree plain = binary(p, EV_OP_DIV, a, b);
    if (rounding == KEEP_BITS) {
        return plain;
    }
    if (is_constant(p, b)) {
        return smaller(p, plain, scaled(p, 1, plain));
    }
    term divisor = split_scale(p, b);
    if (!isnormal(divisor.scale)) {
        return plain;
    }
    return smaller(p, plain, binary(p, EV_OP_DIV, scaled(p, 1 / divisor.scale, a), divisor.core));
}

/* Sees `t` as scale * core + offset; false if it is not a scaled or shifted single term. */
static bool as_line(const pool *p, tree t, term *line, double *offset) {
    linear_sum sum = {0};
    gather(p, t, 1, &sum);
    *line = sum.terms[0];
    *offset = sum.offset;
    return sum.count == 1 && line->core != t && isnormal(line->scale);
}

/* Whether `t` is `operand`, or a nest of `op` with it inside. */
static bool nests(const pool *p, uint32_t op, tree t, tree operand) {
    tree_node n = at(p, t);
    return same(p, t, operand) ||
           (n.node.op == op && (nests(p, op, n.left, operand) || nests(p, op, n.right, operand)));
}

static tree rewrite_extreme(pool *p, uint32_t op, tree a, tree b, freedom rounding) {
    if (nests(p, op, a, b)) {
        return a;
    }
    if (nests(p, op, b, a)) {
        return b;
    }
    if (is_constant(p, a) && !is_constant(p, b) && rounding != KEEP_BITS) {
        return rewrite_extreme(p, op, b, a, rounding);
    }
    if (is_constant(p, b) && value_of(p, b) <= 0 && never_negative(p, a)) {
        return op == EV_OP_MAX ? a : b;
    }
    tree_node inner = at(p, a);
    if (is_constant(p, b) && inner.node.op == op && is_constant(p, inner.right)) {
        double bound = ev_op_apply(op, value_of(p, inner.right), value_of(p, b));
        return binary(p, op, inner.left, number(p, bound));
    }
    tree plain = binary(p, op, a, b);
    term line = {0};
    double offset = 0;
    if (rounding != ANY_ROUNDING || !as_line(p, a, &line, &offset)) {
        return plain;
    }
    /* min((age - 37) / 10, 0.3) becomes 0.1 * (min(age, 40) - 37), which folds into its parent. */
    uint32_t mirrored = op == EV_OP_MIN ? EV_OP_MAX : EV_OP_MIN;
    tree bound = affine(p, 1 / line.scale, b, -offset / line.scale);
    tree core = rewrite_extreme(p, line.scale > 0 ? op : mirrored, line.core, bound, KEEP_BITS);
    return at(p, bound).size < UINT32_MAX ? smaller(p, affine(p, line.scale, core, offset), plain)
                                          : plain;
}

static tree rewrite(pool *p, uint32_t op, tree a, tree b, freedom rounding) {
    bool is_unary = ev_op_arity(op) == 1;
    if (is_constant(p, a) && (is_unary || is_constant(p, b))) {
        tree folded = number(p, ev_op_apply(op, value_of(p, a), value_of(p, b)));
        return smaller(p, folded, is_unary ? unary(p, op, a) : binary(p, op, a, b));
    }
    switch (op) {
    case EV_OP_ADD:
    case EV_OP_SUB:
        return rewrite_sum(p, op, a, b);
    case EV_OP_MUL:
        return rewrite_product(p, a, b, rounding);
    case EV_OP_DIV:
        return rewrite_quotient(p, a, b, rounding);
    case EV_OP_MIN:
    case EV_OP_MAX:
        return rewrite_extreme(p, op, a, b, rounding);
    default:
        return rewrite_unary(p, op, a, rounding);
    }
}

static freedom operand_freedom(uint32_t op, bool last_operand, freedom own) {
    if (own == ANY_ROUNDING) {
        return op == EV_OP_LOG || (op == EV_OP_DIV && last_operand) ? KEEP_ZEROS : ANY_ROUNDING;
    }
    bool zero_only_at_zero = op == EV_OP_MUL || op == EV_OP_DIV || op == EV_OP_NEG;
    return zero_only_at_zero || multiplicative(op) ? own : KEEP_BITS;
}

static tree simplified(pool *p, size_t root, freedom rounding) {
    ev_node node = p->source->nodes[root];
    if (ev_op_arity(node.op) == 0) {
        return leaf(p, node);
    }
    tree b = simplified(p, root - 1, operand_freedom(node.op, true, rounding));
    tree a = b;
    if (ev_op_arity(node.op) == 2) {
        size_t left = ev_formula_subtree_start(p->source, root - 1) - 1;
        a = simplified(p, left, operand_freedom(node.op, false, rounding));
    }
    tree result = rewrite(p, node.op, a, b, rounding);
    return rounding == ANY_ROUNDING ? affine(p, 1, result, 0) : result;
}

static void write_out(const pool *p, tree t, ev_formula *out) {
    tree_node n = at(p, t);
    unsigned arity = ev_op_arity(n.node.op);
    if (arity > 0) {
        write_out(p, n.left, out);
    }
    if (arity == 2) {
        write_out(p, n.right, out);
    }
    ev_formula_push_node_of(out, p->source, n.node);
}

bool ev_formula_simplify(ev_formula *formula, ev_error *error) {
    pool p = {.source = formula};
    ev_formula result = {0};
    (void)number(&p, 0);
    bool ok = ev_formula_check(formula, error) && ev_buffer_check(&p.nodes, error);
    if (ok) {
        tree root = simplified(&p, formula->length - 1, ANY_ROUNDING);
        tree_node top = at(&p, root);
        if (top.size <= ev_formula_size(formula) && top.height <= EV_FORMULA_MAX_HEIGHT) {
            write_out(&p, root, &result);
        }
        ok = ev_buffer_check(&p.nodes, error) && ev_formula_check(&result, error);
    }
    if (ok && result.length > 0) {
        ev_formula_free(formula);
        *formula = result;
    } else {
        ev_formula_free(&result);
    }
    ev_buffer_free(&p.nodes);
    return ok;
}
