#include "learn/gp/boosted/term.h"

#include <string.h>

/* A printed constant moves the score that it feeds by no more than about this. */
static const double constant_tolerance = 0.002;
enum { MULTIPLIER_DIGITS = 4 };

size_t ev_term_subtree_start(const ev_term *term, size_t root) {
    size_t start = root;
    for (size_t owed = ev_term_arity(term->nodes[root].op); owed > 0; owed--) {
        owed += ev_term_arity(term->nodes[--start].op);
    }
    return start;
}

void ev_term_subtree(const ev_term *term, size_t root, ev_term *copy) {
    size_t start = ev_term_subtree_start(term, root);
    copy->length = (uint32_t)(root + 1 - start);
    memcpy(copy->nodes, term->nodes + start, copy->length * sizeof *copy->nodes);
}

bool ev_term_replace(const ev_term *parent, size_t root, const ev_term *part, ev_term *child) {
    size_t start = ev_term_subtree_start(parent, root);
    size_t after = parent->length - root - 1;
    if (start + part->length + after >= EV_TERM_MAX_NODES) {
        return false;
    }
    child->length = (uint32_t)(start + part->length + after);
    memcpy(child->nodes, parent->nodes, start * sizeof *child->nodes);
    memcpy(child->nodes + start, part->nodes, part->length * sizeof *child->nodes);
    memcpy(child->nodes + start + part->length, parent->nodes + root + 1,
           after * sizeof *child->nodes);
    return true;
}

/* Taking a negative scale out of a minimum makes it a maximum, if the user allows both. */
static bool extremes_swap(ev_vocabulary vocabulary) {
    return vocabulary.settings->allowed[EV_OP_MIN] && vocabulary.settings->allowed[EV_OP_MAX];
}

size_t ev_term_op_size(uint32_t op, ev_vocabulary vocabulary) {
    size_t negation = !extremes_swap(vocabulary);
    switch (op) {
    case EV_OP_HINGE:
        return 2 + negation;
    case EV_OP_MIN:
    case EV_OP_MAX:
        return 5 + negation;
    case EV_OP_ADD:
    case EV_OP_ABS:
    case EV_OP_SQUARE:
    case EV_OP_CUBE:
    case EV_OP_FOURTH:
    case EV_OP_SQRT:
        return 3;
    default:
        return 5;
    }
}

size_t ev_term_size(const ev_term *term, ev_vocabulary vocabulary) {
    size_t size = 0;
    for (size_t i = 0; i < term->length; i++) {
        const ev_term_node *node = &term->nodes[i];
        size += node->op == EV_OP_FEATURE
                    ? ev_formula_size(&vocabulary.features->items[node->feature].formula)
                    : ev_term_op_size(node->op, vocabulary);
    }
    return size;
}

/* Writes to `genes` if there are any, otherwise to `formula`. */
typedef struct folder {
    const ev_term *term;
    ev_vocabulary vocabulary;
    ev_formula *formula;
    ev_gene *genes;
    size_t length;
    bool out_of_range; /* a scale overflowed, or underflowed and lost an operand */
} folder;

static void emit_op(folder *out, uint32_t op) {
    if (!out->genes) {
        ev_formula_push_op(out->formula, (ev_op)op);
    } else {
        out->genes[out->length++] = (ev_gene){.op = op};
    }
}

/* Applies `op` to what was last written, whose typical value is `*typical`, and a constant. */
static void emit_with_constant(folder *out, uint32_t op, double constant, double *typical) {
    if (!out->genes) {
        ev_formula_push_constant(out->formula, constant);
    } else {
        out->genes[out->length++] = (ev_gene){.op = EV_OP_CONSTANT, .constant = (float)constant};
    }
    emit_op(out, op);
    *typical = ev_op_apply(op, *typical, constant);
}

/* `gain` is how far the score moves when the constant moves by 1. */
static double short_offset(const folder *out, double offset, double gain) {
    if (out->genes) {
        return offset;
    }
    double digits = floor(log10(fabs(offset))) - floor(log10(constant_tolerance / fabs(gain))) + 1;
    return digits >= 1 ? ev_round_digits(offset, (int)fmin(digits, 17)) : 0;
}

/* Multiplies what was last written by about `factor`. Returns what rounding took from its typical
 * value, which is much for a column far from zero, so that an offset can put it back. */
static double emit_multiplier(folder *out, double factor, double *typical) {
    double written = out->genes ? factor : ev_round_digits(factor, MULTIPLIER_DIGITS);
    double lost = (factor - written) * *typical;
    out->out_of_range |= !isnormal(factor);
    emit_with_constant(out, EV_OP_MUL, written, typical);
    if (out->formula && !out->formula->failed) {
        /* People write the factor first. */
        ev_node *nodes = out->formula->nodes;
        size_t last = out->formula->length - 2;
        size_t first = ev_formula_subtree_start(out->formula, last - 1);
        ev_node constant = nodes[last];
        memmove(nodes + first + 1, nodes + first, (last - first) * sizeof *nodes);
        nodes[first] = constant;
    }
    return lost;
}

/* Writes the operand's offset, leaving only its scale to be applied. */
static void emit_offset(folder *out, ev_folded *operand, double gain) {
    double offset = short_offset(out, operand->offset / operand->scale, gain * operand->scale);
    emit_with_constant(out, EV_OP_ADD, offset, &operand->typical);
    operand->offset = 0;
}

/* Writes the operand as (operand - origin) / unit. */
static double emit_whole(folder *out, ev_folded operand, double origin, double unit, double gain) {
    double lost = emit_multiplier(out, operand.scale / unit, &operand.typical);
    double offset = short_offset(out, (operand.offset - origin) / unit + lost, gain * unit);
    emit_with_constant(out, EV_OP_ADD, offset, &operand.typical);
    return operand.typical;
}

/* Gives the operator to write for `op` once the left operand's scale has been taken out of it. */
static uint32_t orient_extreme(folder *out, uint32_t op, ev_folded *left) {
    uint32_t opposite = op == EV_OP_MIN ? EV_OP_MAX : EV_OP_MIN;
    uint32_t written = left->scale > 0 ? op : opposite;
    if (out->vocabulary.settings->allowed[written]) {
        return written;
    }
    emit_op(out, EV_OP_NEG);
    left->scale = -left->scale;
    left->typical = -left->typical;
    return written == op ? opposite : op;
}

static ev_folded fold(folder *out, size_t index, double gain);

static ev_folded fold_feature(folder *out, uint32_t index) {
    if (out->genes) {
        out->genes[out->length++] = (ev_gene){.op = EV_OP_FEATURE, .feature = index};
        return (ev_folded){1, 0, 0};
    }
    const ev_feature *feature = &out->vocabulary.features->items[index];
    ev_formula_push_formula(out->formula, &feature->formula);
    return (ev_folded){1 / feature->spread, -feature->centre / feature->spread, feature->centre};
}

static ev_folded fold_unary(folder *out, uint32_t op, ev_folded operand, double gain) {
    if (op == EV_OP_HINGE) {
        uint32_t written = orient_extreme(out, EV_OP_MAX, &operand);
        double kink = short_offset(out, -operand.offset / operand.scale, gain * operand.scale);
        emit_with_constant(out, written, kink, &operand.typical);
        return operand;
    }
    /* The cheap operators are those with op(s * x) = op(s) * op(x). */
    bool scale_passes = ev_term_op_size(op, out->vocabulary) == 3;
    if (scale_passes) {
        emit_offset(out, &operand, gain);
    } else {
        operand.typical = emit_whole(out, operand, 0, 1, gain);
    }
    emit_op(out, op);
    return (ev_folded){scale_passes ? ev_op_apply(op, operand.scale, 0) : 1, 0,
                       ev_op_apply(op, operand.typical, 0)};
}

static ev_folded fold_binary(folder *out, size_t index, double gain) {
    uint32_t op = out->term->nodes[index].op;
    ev_folded left = fold(out, ev_term_subtree_start(out->term, index - 1) - 1, gain);
    ev_folded right;
    if (op == EV_OP_ADD) {
        right = fold(out, index - 1, gain);
        double ratio = right.scale / left.scale;
        op = ratio < 0 ? EV_OP_SUB : EV_OP_ADD;
        double lost = emit_multiplier(out, fabs(ratio), &right.typical);
        left.offset += right.offset + left.scale * (ratio < 0 ? -lost : lost);
    } else if (op == EV_OP_MIN || op == EV_OP_MAX) {
        op = orient_extreme(out, op, &left);
        right = fold(out, index - 1, gain);
        right.typical = emit_whole(out, right, left.offset, left.scale, gain);
    } else {
        emit_offset(out, &left, gain);
        right = fold(out, index - 1, gain);
        emit_offset(out, &right, gain);
        left.scale = ev_op_apply(op, left.scale, right.scale);
    }
    emit_op(out, op);
    left.typical = ev_op_apply(op, left.typical, right.typical);
    return left;
}

static ev_folded fold(folder *out, size_t index, double gain) {
    const ev_term_node *node = &out->term->nodes[index];
    /* Folding divides by scales. */
    double scale = fabsf(node->scale) < 1e-6F ? 1e-6 : node->scale;
    double inner_gain = fmax(gain * fabs(scale), 1);
    ev_folded inner;
    if (node->op == EV_OP_FEATURE) {
        inner = fold_feature(out, node->feature);
    } else if (ev_term_arity(node->op) == 1) {
        inner = fold_unary(out, node->op, fold(out, index - 1, inner_gain), inner_gain);
    } else {
        inner = fold_binary(out, index, inner_gain);
    }
    out->out_of_range |= !isnormal(scale * inner.scale) || !isfinite(inner.typical);
    return (ev_folded){scale * inner.scale, scale * inner.offset + node->offset, inner.typical};
}

ev_folded ev_term_to_program(const ev_term *term, ev_vocabulary vocabulary, ev_gene *genes,
                             size_t *length) {
    folder out = {term, vocabulary, NULL, genes, 0, false};
    ev_folded folded = fold(&out, term->length - 1, 1);
    *length = out.length;
    return folded;
}

ev_folded ev_term_to_formula(const ev_term *term, ev_vocabulary vocabulary, ev_formula *formula) {
    folder out = {term, vocabulary, formula, NULL, 0, false};
    ev_folded folded = fold(&out, term->length - 1, 1);
    folded.offset = out.out_of_range ? NAN : folded.offset;
    return folded;
}
