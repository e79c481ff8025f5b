/* Models that are weighted sums of formulas, as both kinds of device evaluate them: in double, by
 * the operators of program.h, with no operation fused or reordered. The devices differ only where
 * their libraries round exp, log, sin, cos and tanh differently. */
#ifndef EVOLVD_FORMULA_SUM_H
#define EVOLVD_FORMULA_SUM_H

#include "evolvd/any_device.h"
#include "evolvd/device.h"
#include "evolvd/program.h"
#include "evolvd/table.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Leaves beyond EV_OP_CONSTANT, each with its text and with the nodes it counts as. */
enum {
    EV_LEAF_NUMBER = EV_OP_FEATURE + 1, /* age                   1; a missing cell takes its fill */
    EV_LEAF_FILLED,                     /* fill(age, 37)         3; `value` where missing */
    EV_LEAF_MISSING,                    /* missing(age)          2; 1 or 0, for either type */
    EV_LEAF_LEVEL,                      /* is(job, "cook")       2; 1 or 0 */
    EV_LEAF_LOOKUP, /* lookup(job, "cook": 1.5, "pilot": -2)     1 + entries; otherwise 0 */
};

typedef struct ev_node {
    uint32_t op;          /* an operator, EV_OP_CONSTANT or one of the leaves above */
    uint32_t column;      /* an index into the signature's inputs */
    int32_t level;        /* EV_LEAF_LEVEL */
    uint32_t first_entry; /* EV_LEAF_LOOKUP: its part of the formula's entries, by rising level */
    uint32_t entry_count;
    double value; /* EV_OP_CONSTANT and EV_LEAF_FILLED; finite */
} ev_node;

typedef struct ev_lookup_entry {
    int32_t level;
    double value;
} ev_lookup_entry;

/* Postfix. Starts as {0} and owns its arrays. As with ev_buffer, a failed push makes later ones do
 * nothing, so that a builder checks once, with ev_formula_check (learn/gp/formula.h). */
typedef struct ev_formula {
    ev_node *nodes;
    size_t length;
    size_t capacity;
    ev_lookup_entry *entries;
    size_t entry_count;
    bool failed;
} ev_formula;

/* The most values that wait on the stack at once; 0 unless the nodes make exactly one tree. */
static inline size_t ev_formula_depth(const ev_formula *formula) {
    size_t depth = 0;
    size_t deepest = 0;
    for (size_t i = 0; i < formula->length; i++) {
        unsigned arity = ev_op_arity(formula->nodes[i].op);
        if (depth < arity) {
            return 0;
        }
        depth = depth + 1 - arity;
        deepest = ev_max_size(deepest, depth);
    }
    return depth == 1 ? deepest : 0;
}

/* `count` is at least 1. */
EV_ANY_DEVICE double ev_look_up(const ev_lookup_entry *entries, size_t count, int32_t level) {
    while (count > 1) {
        size_t half = count / 2;
        entries += entries[half].level <= level ? half : 0;
        count -= half;
    }
    return entries->level == level ? entries->value : 0;
}

#define EV_LARGEST_VALUE 1e300

EV_ANY_DEVICE double ev_made_finite(double value) {
    value = isnan(value) ? 0 : value;
    value = value < EV_LARGEST_VALUE ? value : EV_LARGEST_VALUE;
    return value > -EV_LARGEST_VALUE ? value : -EV_LARGEST_VALUE;
}

typedef struct ev_link {
    double centre;
    double scale; /* positive */
} ev_link;

/* `hardness` is the share of the vote that depends only on the side of the centre. */
EV_ANY_DEVICE double ev_vote(ev_link link, double hardness, double output) {
    double side = output >= link.centre ? 1 : -1;
    return hardness * side + (1 - hardness) * tanh((output - link.centre) / link.scale);
}

/* A view of a model. An output's score is its intercept plus, in order, each formula's value, or
 * its vote if there are links, times its weight. Values and scores are made finite. */
typedef struct ev_formula_sum {
    size_t count;
    const ev_formula *formulas;
    const double *fills;  /* for each input, what stands in for a missing cell of a bare column */
    const ev_link *links; /* one for each formula, or NULL */
    double hardness;
    size_t width;          /* outputs per row */
    const double *weights; /* [formula * width + output] */
    const double *intercepts;
    bool softmax; /* whether the outputs are the scores' softmax, or the scores themselves */
} ev_formula_sum;

/* Each writes count x width outputs for the rows from `first` on: the first on the calling thread,
 * and the second on a GPU's stream. A row's outputs do not depend on the other rows. */
bool ev_formula_sum_predict(const ev_formula_sum *sum, const ev_table *table, size_t first,
                            size_t count, double *outputs, ev_error *error);
bool ev_formula_sum_predict_on_gpu(ev_stream *stream, const ev_formula_sum *sum,
                                   const ev_table *table, size_t first, size_t count,
                                   double *outputs, ev_error *error);

#ifdef __cplusplus
}
#endif
#endif
