/* Postfix programs over a matrix of features, and the one definition of their operators. */
#ifndef EVOLVD_PROGRAM_H
#define EVOLVD_PROGRAM_H

#include "evolvd/any_device.h"

#include <math.h>
#include <stddef.h>
#include <stdint.h>

/* The name that users write, the number of operands, and the value for operands a and b. Selection,
 * thresholds, curves and prediction use these expressions, in double; the search kernels
 * approximate them in float. */
#define EV_OPERATOR_LIST(X)                       \
    X(ADD, "add", 2, (a + b))                     \
    X(SUB, "sub", 2, (a - b))                     \
    X(MUL, "mul", 2, (a * b))                     \
    X(DIV, "div", 2, (b == 0 ? 1 : a / b))        \
    X(MIN, "min", 2, (a < b ? a : b))             \
    X(MAX, "max", 2, (a > b ? a : b))             \
    X(NEG, "neg", 1, (-a))                        \
    X(ABS, "abs", 1, fabs(a))                     \
    X(SQUARE, "square", 1, (a * a))               \
    X(CUBE, "cube", 1, (a * a * a))               \
    X(FOURTH, "fourth", 1, ((a * a) * (a * a)))   \
    X(SQRT, "sqrt", 1, sqrt(fabs(a)))             \
    X(LOG, "log", 1, (a == 0 ? 0 : log(fabs(a)))) \
    X(EXP, "exp", 1, exp(a < 80 ? a : 80))        \
    X(SIN, "sin", 1, sin(a))                      \
    X(COS, "cos", 1, cos(a))                      \
    X(TANH, "tanh", 1, tanh(a))

typedef enum ev_op {
#define EV_OPERATOR_ENUM(id, name, arity, value) EV_OP_##id,
    EV_OPERATOR_LIST(EV_OPERATOR_ENUM)
#undef EV_OPERATOR_ENUM
        EV_OP_CONSTANT,
    EV_OP_FEATURE,
} ev_op;

enum { EV_OPERATOR_COUNT = EV_OP_CONSTANT, EV_PROGRAM_MAX_NODES = 255 };

/* 0 for a leaf. */
static inline unsigned ev_op_arity(uint32_t op) {
#define EV_OPERATOR_ARITY(id, name, arity, value) arity,
    static const uint8_t arities[] = {EV_OPERATOR_LIST(EV_OPERATOR_ARITY)};
#undef EV_OPERATOR_ARITY
    return op < EV_OPERATOR_COUNT ? arities[op] : 0;
}

/* A unary operator ignores b. */
EV_ANY_DEVICE double ev_op_apply(uint32_t op, double a, double b) {
    switch (op) {
#define EV_OPERATOR_CASE(id, name, arity, value) \
    case EV_OP_##id:                             \
        return value;
        EV_OPERATOR_LIST(EV_OPERATOR_CASE)
#undef EV_OPERATOR_CASE
    default:
        return NAN;
    }
}

typedef struct ev_gene {
    uint32_t op; /* an ev_op */
    union {
        uint32_t feature; /* EV_OP_FEATURE */
        float constant;   /* EV_OP_CONSTANT; all bits are zero for an operator */
    };
} ev_gene;

/* A view of one well-formed program of 1 to EV_PROGRAM_MAX_NODES genes. */
typedef struct ev_program {
    const ev_gene *genes;
    size_t length;
} ev_program;

#endif
