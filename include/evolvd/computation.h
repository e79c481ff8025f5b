/* What a model computes, in terms that any language can print. A method that describes its model so
 * (`compute` in learner.h) is exported as C, Python, SQL and ONNX with no more work.
 *
 * An output is its intercept plus, in order, each term times its weight, made finite, and perhaps
 * passed through a softmax. A term is a graph of operations on doubles, which have no guards of
 * their own: a guard, a link or a tree's split is a choice between two values. */
#ifndef EVOLVD_COMPUTATION_H
#define EVOLVD_COMPUTATION_H

#include "evolvd/formula_sum.h"

/* With the number of operands. */
#define EV_PRIMITIVE_LIST(X)                                                                     \
    X(CONSTANT, 0)                                                                               \
    X(CELL, 0)    /* a number, which is NaN if missing; or a level's code, or EV_MISSING_CODE */ \
    X(LOOKUP, 1)  /* the number listed for a code, or else 0 */                                  \
    X(FILL, 2)    /* a number cell, or the second operand if it is missing */                    \
    X(MISSING, 1) /* 1 if a number cell is missing, or else 0 */                                 \
    X(ADD, 2)                                                                                    \
    X(SUB, 2)                                                                                    \
    X(MUL, 2)                                                                                    \
    X(DIV, 2) /* by zero only in the branch of a choice that is not taken */                     \
    X(NEG, 1)                                                                                    \
    X(ABS, 1)                                                                                    \
    X(SQRT, 1)                                                                                   \
    X(LOG, 1) /* likewise, of zero */                                                            \
    X(EXP, 1)                                                                                    \
    X(SIN, 1)                                                                                    \
    X(COS, 1)                                                                                    \
    X(TANH, 1)                                                                                   \
    X(FINITE, 1)   /* ev_made_finite */                                                          \
    X(IF_LESS, 4)  /* a < b ? c : d */                                                           \
    X(IF_EQUAL, 4) /* a == b ? c : d */

typedef enum ev_primitive {
#define EV_PRIMITIVE_ENUM(name, operands) EV_DO_##name,
    EV_PRIMITIVE_LIST(EV_PRIMITIVE_ENUM)
#undef EV_PRIMITIVE_ENUM
        EV_PRIMITIVE_COUNT,
} ev_primitive;

enum { EV_MOST_OPERANDS = 4 };

/* An operation's place in its computation. Only the same term may use it, any number of times. */
typedef size_t ev_value;

/* As with ev_buffer, a failure is kept for the owner to check, so nothing below reports one. */
typedef struct ev_computation ev_computation;

ev_value ev_compute_constant(ev_computation *computation, double value);

/* `column` is an index into the signature's inputs. */
ev_value ev_compute_cell(ev_computation *computation, size_t column);

/* 1 if a category has this code, which may be EV_MISSING_CODE, or else 0. Exports know only the
 * levels that this and the next function are given; any other is read as unseen. */
ev_value ev_compute_is_level(ev_computation *computation, size_t column, int32_t code);
ev_value ev_compute_lookup(ev_computation *computation, size_t column,
                           const ev_lookup_entry *entries, size_t count);

/* Any other primitive. */
ev_value ev_compute(ev_computation *computation, ev_primitive primitive,
                    const ev_value operands[EV_MOST_OPERANDS]);
#define EV_COMPUTE(computation, name, ...) \
    ev_compute(computation, EV_DO_##name, (ev_value[EV_MOST_OPERANDS]){__VA_ARGS__})

/* Makes a term of the latest operation, which must be finite. It copies a weight for each output.
 */
void ev_compute_end_term(ev_computation *computation, const double *weights);

/* Call it once. It copies an intercept for each output. */
void ev_compute_outputs(ev_computation *computation, const double *intercepts, bool softmax);

/* All of the above for a model that is a sum of formulas over the signature's inputs. */
void ev_compute_formula_sum(ev_computation *computation, const ev_formula_sum *sum,
                            const ev_field *inputs);

#endif
