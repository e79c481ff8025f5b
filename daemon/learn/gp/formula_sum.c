/* The CPU's side of formula_sum.h. */
#include "learn/gp/formula.h"
#include "learn/metrics.h"

#include <stdlib.h>

enum { BLOCK_ROWS = 256 };

typedef struct block {
    const ev_formula_sum *sum;
    size_t rows;
    size_t stride;
    double *scores; /* [output * stride + row] */
} block;

static void add_term(const block *on, size_t term, double *restrict values) {
    const ev_formula_sum *sum = on->sum;
    for (size_t row = 0; sum->links && row < on->rows; row++) {
        values[row] = ev_vote(sum->links[term], sum->hardness, values[row]);
    }
    for (size_t output = 0; output < sum->width; output++) {
        double weight = sum->weights[term * sum->width + output];
        double *restrict scores = on->scores + output * on->stride;
        for (size_t row = 0; weight != 0 && row < on->rows; row++) {
            scores[row] += weight * values[row];
        }
    }
}

static bool predict_block(const block *on, const ev_table *table, size_t first, double *outputs,
                          ev_error *error) {
    const ev_formula_sum *sum = on->sum;
    for (size_t output = 0; output < sum->width; output++) {
        for (size_t row = 0; row < on->rows; row++) {
            on->scores[output * on->stride + row] = sum->intercepts[output];
        }
    }
    ev_formula_inputs inputs = {table, sum->fills};
    for (size_t term = 0; term < sum->count; term++) {
        double values[BLOCK_ROWS];
        if (!ev_formula_evaluate(&sum->formulas[term], inputs, first, on->rows, values, error)) {
            return false;
        }
        add_term(on, term, values);
    }
    for (size_t row = 0; row < on->rows; row++, outputs += sum->width) {
        for (size_t output = 0; output < sum->width; output++) {
            outputs[output] = ev_made_finite(on->scores[output * on->stride + row]);
        }
        if (sum->softmax) {
            (void)ev_softmax(outputs, sum->width);
        }
    }
    return true;
}

bool ev_formula_sum_predict(const ev_formula_sum *sum, const ev_table *table, size_t first,
                            size_t count, double *outputs, ev_error *error) {
    size_t stride = ev_min_size(BLOCK_ROWS, count);
    block on = {sum, 0, stride, EV_NEW(double, (sum->width * stride), error)};
    bool ok = on.scores != NULL;
    for (size_t done = 0; ok && done < count; done += BLOCK_ROWS) {
        on.rows = ev_min_size(BLOCK_ROWS, count - done);
        ok = predict_block(&on, table, first + done, outputs + done * sum->width, error);
    }
    free(on.scores);
    return ok;
}
