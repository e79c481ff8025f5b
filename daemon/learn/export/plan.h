/* All that exported code does to a row, for the printers of each language: it reads the cells,
 * computes and weighs the terms or else walks the trees or grids, and decides. */
#ifndef EVOLVD_EXPORT_PLAN_H
#define EVOLVD_EXPORT_PLAN_H

#include "learn/export/formats.h"
#include "learn/export/grids.h"
#include "learn/export/trees.h"

typedef struct ev_operation {
    ev_primitive primitive;
    ev_value operands[EV_MOST_OPERANDS];
    double constant;
    size_t input;                    /* a cell's place among the plan's inputs */
    size_t first_entry, entry_count; /* a lookup's part of the plan's entries */
    bool named; /* it is used twice, or would nest too deeply, and so needs a variable */
} ev_operation;

/* The prediction is the first class of the highest merit. A class's merit is its probability, or
 * with `gains`, the sum over the true classes of their probability times its gain. But the positive
 * class has EV_MERIT_ACCEPTED if its probability reaches the threshold, or else EV_MERIT_REFUSED.
 */
typedef struct ev_decision {
    double *gains;    /* [true * classes + predicted], or NULL */
    int positive;     /* or -1 */
    double threshold; /* finite */
    /* A threshold is some held-out row's own probability. This one is lower by a little more than
     * rounding, so that such a row is still accepted where the last digits differ. */
    double lenient_threshold;
} ev_decision;

#define EV_MERIT_ACCEPTED 2.0
#define EV_MERIT_REFUSED (-1.0)

typedef struct ev_plan {
    const ev_export *export;
    const ev_signature *signature;
    ev_reading reading;
    ev_trees trees; /* a forest has these, and no terms */
    ev_grids grids; /* likewise, a sparse grid */

    ev_operation *operations; /* each after its operands */
    size_t operation_count;
    ev_lookup_entry *entries;
    ev_value *terms; /* each is the last of its operations, which follow the previous term */
    size_t term_count;

    size_t width;    /* outputs */
    double *weights; /* [term * width + output] */
    double *intercepts;
    bool softmax;
    ev_decision decision;
} ev_plan;

static inline ev_value ev_term_start(const ev_plan *plan, size_t term) {
    return term ? plan->terms[term - 1] + 1 : 0;
}

bool ev_term_reads_cells(const ev_plan *plan, size_t term);
unsigned ev_operand_count(ev_primitive primitive);

/* Refuses an export that would take over 2 GiB. */
bool ev_check_code_size(const char *kind, size_t bytes, ev_error *error);

/* Makes the plan and has `print` write it. A printer may report lack of memory through `out`. */
typedef bool ev_plan_printer(const ev_plan *plan, ev_buffer *out, ev_error *error);
bool ev_export_by_plan(const ev_export *export, ev_plan_printer *print, ev_buffer *out,
                       ev_error *error);

#endif
