/* On small tables, compiling a program costs more than scoring it on the GPU, and mostly in
 * branches that cannot be predicted. So the genes are visited once: each becomes at most one
 * instruction, and subtrees are lists of those, joined in whichever order is to run. */
#include "scoring/machine.h"

/* The distance from an operation's first opcode to the one for each kind of operand. */
enum { WITH_FEATURE, WITH_CONSTANT, WITH_SAVED };

/* Of two operands, the one of higher rank goes first. A tree's is TREE plus the slots it needs. */
enum { CONSTANT, FEATURE, TREE };

typedef struct subtree {
    unsigned first;
    unsigned last;
    unsigned rank;
    unsigned length;
} subtree;

typedef struct compiler {
    ev_instruction steps[EV_PROGRAM_MAX_NODES]; /* by gene */
    unsigned after[EV_PROGRAM_MAX_NODES];
    unsigned at; /* the gene in hand */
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

static inline ev_instruction step_of(unsigned opcode, unsigned slot, uint32_t operand) {
    return (ev_instruction){
        .opcode = (uint8_t)opcode, .slot = (uint8_t)slot, .feature = operand, .scale = 1};
}

static inline void append(compiler *state, subtree *tree, ev_instruction step) {
    state->steps[state->at] = step;
    state->after[tree->last] = state->at;
    tree->last = state->at;
    tree->length++;
}

/* Constants are never combined with each other, which could round differently from the formula. */
static inline void multiply_by(compiler *state, subtree *tree, float factor) {
    if (state->steps[tree->last].affine && factor != -1) {
        append(state, tree, step_of(EV_STEP_KEEP, 0, 0));
    }
    ev_instruction *last = &state->steps[tree->last];
    last->affine = true;
    last->scale *= factor;
    last->shift = -last->shift;
}

static inline void add(compiler *state, subtree *tree, float term) {
    if (state->steps[tree->last].shift != 0) {
        append(state, tree, step_of(EV_STEP_KEEP, 0, 0));
    }
    state->steps[tree->last].affine = true;
    state->steps[tree->last].shift = term;
}

static inline void fold_constant(compiler *state, subtree *tree, unsigned opcode, float constant) {
    if (opcode == EV_STEP_MUL_FEATURE) {
        multiply_by(state, tree, constant);
        return;
    }
    if (opcode == EV_STEP_SUB_FROM_FEATURE) {
        multiply_by(state, tree, -1);
    }
    add(state, tree, opcode == EV_STEP_SUB_FEATURE ? -constant : constant);
}

static inline subtree combine(compiler *state, uint32_t op, const subtree operands[2]) {
    bool right_first = operands[1].rank > operands[0].rank;
    subtree tree = operands[right_first];
    subtree second = operands[!right_first];
    ev_instruction *start = &state->steps[second.first];
    unsigned opcode = opcodes[op][right_first];
    if (second.rank >= TREE) {
        unsigned slot = second.rank - TREE;
        start->opcode += EV_STEP_PUSH_FEATURE - EV_STEP_LOAD_FEATURE;
        start->slot = (uint8_t)slot;
        state->after[tree.last] = second.first;
        tree = (subtree){tree.first, second.last, tree.rank + (tree.rank == second.rank),
                         tree.length + second.length};
        append(state, &tree, step_of(opcodes[op][!right_first] + WITH_SAVED, slot, 0));
    } else if ((second.rank == FEATURE) | (opcode > EV_STEP_MUL_FEATURE)) {
        unsigned kind = second.rank == FEATURE ? WITH_FEATURE : WITH_CONSTANT;
        append(state, &tree, step_of(opcode + kind, 0, start->feature));
    } else {
        fold_constant(state, &tree, opcode, start->constant);
    }
    return tree;
}

/* False if the program is malformed. */
static bool link_steps(compiler *state, ev_program program, size_t features, subtree *whole) {
    subtree pending[EV_PROGRAM_MAX_NODES];
    size_t count = 0;
    for (size_t at = 0; at < program.length; at++) {
        ev_gene gene = program.genes[at];
        unsigned arity = ev_op_arity(gene.op);
        bool is_feature = gene.op == EV_OP_FEATURE;
        if (arity > count || gene.op > EV_OP_FEATURE || (is_feature & (gene.feature >= features))) {
            return false;
        }
        state->at = (unsigned)at;
        count -= arity;
        subtree *top = &pending[count++];
        if (arity == 0) {
            state->steps[at] = step_of(EV_STEP_LOAD_CONSTANT - is_feature, 0, gene.feature);
            *top = (subtree){state->at, state->at, CONSTANT + is_feature, 1};
            continue;
        }
        if (arity == 2) {
            *top = combine(state, gene.op, top);
        } else if (gene.op == EV_OP_NEG) {
            multiply_by(state, top, -1);
        } else {
            append(state, top, step_of(opcodes[gene.op][0], 0, 0));
        }
        top->rank = top->rank > TREE ? top->rank : TREE;
    }
    if (count == 1) {
        *whole = pending[0];
        state->after[whole->last] = 0;
    }
    return count == 1;
}

size_t ev_machine_compile(ev_program program, size_t features, ev_instruction *code,
                          ev_error *error) {
    compiler state;
    subtree whole;
    if (program.length > EV_PROGRAM_MAX_NODES || !link_steps(&state, program, features, &whole)) {
        ev_error_set(error, EV_ERR_INTERNAL, "a malformed program reached the kernels");
        return 0;
    }
    for (size_t index = 0, at = whole.first; index < whole.length; index++, at = state.after[at]) {
        code[index] = state.steps[at];
    }
    return whole.length;
}
