/* The accumulator machine that the CPU and CUDA kernels both run. Leaves are operands, not
 * instructions, and adding or multiplying by a constant rides on the instruction before, so a
 * program has about half as many instructions as nodes. */
#ifndef EVOLVD_SCORING_MACHINE_H
#define EVOLVD_SCORING_MACHINE_H

#include "evolvd/error.h"
#include "evolvd/program.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each has three opcodes, for an operand that is a feature, a constant or a saved value. The
 * accumulator is on the left, but for SUB_FROM and DIV_INTO. MIN and MAX may take their operands
 * in either order, which matters only if one is not a number. */
#define EV_BINARY_STEPS(X) X(ADD) X(SUB) X(SUB_FROM) X(MUL) X(DIV) X(DIV_INTO) X(MIN) X(MAX)

/* KEEP changes nothing; it carries a scale and shift for which there was no room before it. */
#define EV_UNARY_STEPS(X) \
    X(KEEP) X(ABS) X(SQUARE) X(CUBE) X(FOURTH) X(SQRT) X(LOG) X(EXP) X(SIN) X(COS) X(TANH)

typedef enum ev_opcode {
    EV_STEP_LOAD_FEATURE,
    EV_STEP_LOAD_CONSTANT,
    EV_STEP_PUSH_FEATURE, /* saves the accumulator in `slot`, then loads */
    EV_STEP_PUSH_CONSTANT,
#define EV_BINARY_OPCODES(id) EV_STEP_##id##_FEATURE, EV_STEP_##id##_CONSTANT, EV_STEP_##id##_SAVED,
#define EV_UNARY_OPCODE(id) EV_STEP_##id,
    EV_BINARY_STEPS(EV_BINARY_OPCODES) EV_UNARY_STEPS(EV_UNARY_OPCODE)
#undef EV_BINARY_OPCODES
#undef EV_UNARY_OPCODE
} ev_opcode;

/* The deeper operand goes first, so n slots are not needed below 3 * 2^n - 1 nodes. Values are
 * saved and used in stack order. The innermost takes slot 0, so low slots are the busy ones, and
 * when a value is used, every slot below its own is free. */
enum { EV_MACHINE_SLOTS = 6 };

typedef struct ev_instruction {
    uint8_t opcode;
    uint8_t slot; /* 0 unless a value is saved or used */
    bool affine;  /* false if scale is 1 and shift is 0 */
    union {
        uint32_t feature;
        float constant;
    };
    float scale; /* every instruction ends with accumulator * scale + shift */
    float shift;
} ev_instruction;

/* Writes at most program.length instructions and returns their number; 0 with EV_ERR_INTERNAL if
 * the program is malformed or reads beyond `features`. */
size_t ev_machine_compile(ev_program program, size_t features, ev_instruction *code,
                          ev_error *error);

#ifdef __cplusplus
}
#endif
#endif
