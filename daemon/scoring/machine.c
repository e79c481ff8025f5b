#include "scoring/machine.h"

/* The distance from an operation's first opcode to the one for each kind of operand. */
enum { WITH_FEATURE, WITH_CONSTANT, WITH_SAVED };
enum { NO_SLOT = EV_MACHINE_SLOTS };

typedef struct subtree {
    uint8_t size;
    uint8_t slots;
} subtree;

typedef struct compiler {
    const ev_gene *genes;
    subtree subtrees[EV_PROGRAM_MAX_NODES];
    ev_instruction *next;
} compiler;

/* For the accumulator as the left operand, then as the right. */
static const uint8_t opcodes[EV_OPERATOR_COUNT][2] = {
    [EV_OP_ADD] = {EV_STEP_ADD_FEATURE, EV_STEP_ADD_FEATURE},
    [EV_OP_SUB] = {EV_STEP_SUB_FEATURE, EV_STEP_SUB_FROM_FEATURE},
    [EV_OP_MUL] = {EV_STEP_MUL_FEATURE, EV_STEP_MUL_FEATURE},
    [EV_OP_DIV] = {EV_STEP_DIV_FEATURE, EV_STEP_DIV_INTO_FEATURE},
    [EV_OP_MIN] = {EV_STEP_MIN_FEATURE, EV_STEP_MIN_FEATURE},
    [EV_OP_MAX] = {EV_STEP_MAX_FEATURE, EV_STEP_MAX_FEATURE},
    [EV_OP_ABS] = {EV_STEP_ABS},
    [EV_OP_SQUARE] = {EV_STEP_SQUARE},
    [EV_OP_CUBE] = {EV_STEP_CUBE},
    [EV_OP_FOURTH] = {EV_STEP_FOURTH},
    [EV_OP_SQRT] = {EV_STEP_SQRT},
    [EV_OP_LOG] = {EV_STEP_LOG},
    [EV_OP_EXP] = {EV_STEP_EXP},
    [EV_OP_SIN] = {EV_STEP_SIN},
    [EV_OP_COS] = {EV_STEP_COS},
    [EV_OP_TANH] = {EV_STEP_TANH},
};

static subtree join(subtree left, subtree right) {
    bool saves = left.size > 1 && right.size > 1 && left.slots == right.slots;
    int deeper = left.slots > right.slots ? left.slots : right.slots;
    return (subtree){(uint8_t)(left.size + right.size + 1), (uint8_t)(deeper + saves)};
}

static bool measure(compiler *state, size_t length, size_t features) {
    subtree *subtrees = state->subtrees;
    size_t pending = 0;
    for (size_t at = 0; at < length; at++) {
        ev_gene gene = state->genes[at];
        unsigned arity = ev_op_arity(gene.op);
        if (arity > pending || gene.op > EV_OP_FEATURE ||
            ((gene.op == EV_OP_FEATURE) & (gene.feature >= features))) {
            return false;
        }
        pending = pending + 1 - arity;
        if (arity == 0) {
            subtrees[at] = (subtree){1, 0};
        } else if (arity == 1) {
            subtrees[at] = (subtree){(uint8_t)(subtrees[at - 1].size + 1), subtrees[at - 1].slots};
        } else {
            subtrees[at] = join(subtrees[at - 1 - subtrees[at - 1].size], subtrees[at - 1]);
        }
    }
    return pending == 1;
}

static ev_instruction *emit(compiler *state, unsigned opcode, unsigned slot) {
    *state->next = (ev_instruction){.opcode = (uint8_t)opcode, .slot = (uint8_t)slot, .scale = 1};
    return state->next++;
}

static void emit_with_leaf(compiler *state, unsigned first_opcode, unsigned slot, ev_gene leaf) {
    unsigned kind = leaf.op == EV_OP_FEATURE ? WITH_FEATURE : WITH_CONSTANT;
    emit(state, first_opcode + kind, slot)->feature = leaf.feature;
}

/* Constants are never combined with each other, which could round differently from the formula. */
static void multiply_by(compiler *state, float factor) {
    ev_instruction *last = state->next - 1;
    if (last->affine && factor != -1) {
        last = emit(state, EV_STEP_KEEP, 0);
    }
    last->affine = true;
    last->scale *= factor;
    last->shift = -last->shift;
}

static void add(compiler *state, float term) {
    ev_instruction *last = state->next - 1;
    if (last->shift != 0) {
        last = emit(state, EV_STEP_KEEP, 0);
    }
    last->affine = true;
    last->shift = term;
}

static void combine_with_leaf(compiler *state, unsigned first_opcode, ev_gene leaf) {
    if (leaf.op == EV_OP_FEATURE || first_opcode > EV_STEP_MUL_FEATURE) {
        emit_with_leaf(state, first_opcode, 0, leaf);
    } else if (first_opcode == EV_STEP_MUL_FEATURE) {
        multiply_by(state, leaf.constant);
    } else if (first_opcode == EV_STEP_SUB_FROM_FEATURE) {
        multiply_by(state, -1);
        add(state, leaf.constant);
    } else {
        add(state, first_opcode == EV_STEP_SUB_FEATURE ? -leaf.constant : leaf.constant);
    }
}

/* Orders operands: the deeper first, and a feature before a constant. */
static unsigned urgency(const compiler *state, size_t at) {
    subtree tree = state->subtrees[at];
    return 2U * tree.slots + 2U * (tree.size > 1) + (state->genes[at].op == EV_OP_FEATURE);
}

/* Leaves the subtree's value in the accumulator, whose old value goes to `save_in`. */
static void emit_subtree(compiler *state, size_t at, unsigned save_in) {
    ev_gene gene = state->genes[at];
    if (gene.op >= EV_OPERATOR_COUNT) {
        bool saves = save_in != NO_SLOT;
        emit_with_leaf(state, saves ? EV_STEP_PUSH_FEATURE : EV_STEP_LOAD_FEATURE,
                       saves ? save_in : 0, gene);
        return;
    }
    size_t right = at - 1;
    if (ev_op_arity(gene.op) == 1) {
        emit_subtree(state, right, save_in);
        if (gene.op == EV_OP_NEG) {
            multiply_by(state, -1);
        } else {
            emit(state, opcodes[gene.op][0], 0);
        }
        return;
    }
    size_t left = right - state->subtrees[right].size;
    bool right_first = urgency(state, right) > urgency(state, left);
    size_t second = right_first ? left : right;
    emit_subtree(state, right_first ? right : left, save_in);
    if (state->subtrees[second].size == 1) {
        combine_with_leaf(state, opcodes[gene.op][right_first], state->genes[second]);
    } else {
        unsigned slot = state->subtrees[second].slots;
        emit_subtree(state, second, slot);
        emit(state, opcodes[gene.op][!right_first] + WITH_SAVED, slot);
    }
}

size_t ev_machine_compile(ev_program program, size_t features, ev_instruction *code,
                          ev_error *error) {
    compiler state = {.genes = program.genes, .next = code};
    if (program.length > EV_PROGRAM_MAX_NODES || !measure(&state, program.length, features)) {
        ev_error_set(error, EV_ERR_INTERNAL, "a malformed program reached the kernels");
        return 0;
    }
    emit_subtree(&state, program.length - 1, NO_SLOT);
    return (size_t)(state.next - code);
}
