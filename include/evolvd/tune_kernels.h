/* Kernels that evaluate terms and their derivatives, for tuning a model's constants and weights.
 * They run on the host for every kind of device: a step is one small batch and depends on the step
 * before it, so there is too little work between synchronisations to fill a GPU. */
#ifndef EVOLVD_TUNE_KERNELS_H
#define EVOLVD_TUNE_KERNELS_H

#include "evolvd/program.h"

enum {
    EV_OP_HINGE = EV_OP_FEATURE + 1, /* max(a, 0) */
    EV_TERM_MAX_NODES = 32,
    EV_BLOCK_ROWS = 32,
    EV_BATCH_BLOCKS = 8,
    EV_BATCH_ROWS = EV_BLOCK_ROWS * EV_BATCH_BLOCKS,
};

/* Its value is scale * op(operands) + offset, so every node can be tuned and none is a constant. */
typedef struct ev_term_node {
    uint32_t op; /* an operator, EV_OP_HINGE or EV_OP_FEATURE */
    uint32_t feature;
    float scale;
    float offset;
} ev_term_node;

/* Postfix. */
typedef struct ev_term {
    uint32_t length;
    ev_term_node nodes[EV_TERM_MAX_NODES];
} ev_term;

static inline unsigned ev_term_arity(uint32_t op) {
    return op == EV_OP_HINGE ? 1 : ev_op_arity(op);
}

/* Blocks of consecutive rows of values[feature * stride + row]. */
typedef struct ev_batch {
    const float *values;
    size_t stride;
    size_t starts[EV_BATCH_BLOCKS];
    const float *factors; /* multiply the term on each of the rows; NULL for none */
} ev_batch;

/* Scores and slopes are [output * EV_BATCH_ROWS + row]; a term has one weight for each output. */
typedef struct ev_tune_kernels {
    void (*evaluate)(const ev_term *term, const ev_batch *batch, float *values);

    /* scores += weights * the term. */
    void (*add_scores)(const ev_term *term, const float *weights, size_t outputs,
                       const ev_batch *batch, float *scores);

    /* From the loss's slope by each score, writes its slope by each weight, and by each node's
     * scale and offset in turn. */
    void (*differentiate)(const ev_term *term, const float *weights, size_t outputs,
                          const ev_batch *batch, const float *slopes, float *by_weight,
                          float *by_constant);

    /* scores = the intercepts + each of `count` batches of partial scores, in order. */
    void (*total)(const float *intercepts, size_t outputs, const float *parts, size_t count,
                  float *scores);

    /* Scores to probabilities, in place. One output is the log-odds of the second of two classes.
     */
    void (*probabilities)(float *scores, size_t outputs);

    /* A miss is an output less its ideal: the answer itself if there is one output, otherwise 1 for
     * the answer's class and 0 for the rest. It is cut to 10 either way, which is what one that is
     * not a number counts as, so that a wild row cannot take over. This replaces the outputs with
     * their weighted misses, which are the loss's slopes, and writes each output's total. */
    void (*misses)(const float *answers, const float *weights, size_t outputs, float *values,
                   float *totals);

    /* The weighted sum of one output's squared misses. */
    float (*squared_error)(const float *answers, const float *weights, size_t outputs,
                           size_t output, const float *values);
} ev_tune_kernels;

const ev_tune_kernels *ev_tune_kernels_for_host(void);

#endif
