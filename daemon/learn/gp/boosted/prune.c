#include "learn/gp/boosted/prune.h"

#include "learn/gp/boosted/term.h"

enum { MOST_BATCHES = 256 };

/* How far one row may move, in tolerances. A term may exist for a rare class's few rows. */
static const double row_allowance = 25;

static void evaluate(const ev_term *term, const ev_boost_rows *rows, size_t index, float *values) {
    ev_batch batch = ev_boost_batch(rows, index);
    ev_tune_kernels_for_host()->evaluate(term, &batch, values);
}

/* Rescales `operand` to the straight line that best gives `wanted` on the first batch. */
static void imitate(ev_term *operand, const float *wanted, const ev_boost_rows *rows) {
    float given[EV_BATCH_ROWS];
    evaluate(operand, rows, 0, given);
    double x = 0;
    double y = 0;
    double xx = 0;
    double xy = 0;
    for (size_t row = 0; row < EV_BATCH_ROWS; row++) {
        double step = (double)given[row] - given[0];
        x += step;
        y += wanted[row];
        xx += step * step;
        xy += step * wanted[row];
    }
    double variation = xx - x * x / EV_BATCH_ROWS;
    double slope = variation > 1e-9 ? (xy - x * y / EV_BATCH_ROWS) / variation : 1;
    ev_term_rescale(ev_term_root(operand), slope,
                    (y - slope * x) / EV_BATCH_ROWS - slope * given[0]);
}

static bool stays_close(const ev_term *original, const ev_term *cut, const ev_boost_rows *rows,
                        double tolerance) {
    size_t batches = ev_min_size(rows->batches, MOST_BATCHES);
    float farthest = (float)(row_allowance * tolerance);
    double squares = 0;
    for (size_t index = 0; index < batches; index++) {
        float before[EV_BATCH_ROWS];
        float after[EV_BATCH_ROWS];
        evaluate(original, rows, index, before);
        evaluate(cut, rows, index, after);
        float lanes[EV_BLOCK_ROWS] = {0};
        int near = 1;
        for (size_t block = 0; block < EV_BATCH_ROWS; block += EV_BLOCK_ROWS) {
            for (size_t row = 0; row < EV_BLOCK_ROWS; row++) {
                float move = after[block + row] - before[block + row];
                lanes[row] += move * move;
                near &= fabsf(move) <= farthest;
            }
        }
        for (size_t row = 0; row < EV_BLOCK_ROWS; row++) {
            squares += lanes[row];
        }
        /* Most cuts fail at once, so the mean is tested as it goes, leniently at first. */
        size_t counted = ev_min_size(batches, index + 3) * EV_BATCH_ROWS;
        if (!near || squares > tolerance * tolerance * (double)counted) {
            return false;
        }
    }
    return true;
}

/* Tries each operand of the operator at `index` in its place. */
static bool bypass(const ev_term *original, ev_term *term, size_t index, const ev_boost_rows *rows,
                   double tolerance) {
    ev_term part;
    float wanted[EV_BATCH_ROWS];
    ev_term_subtree(term, index, &part);
    evaluate(&part, rows, 0, wanted);
    size_t operand = index - 1;
    for (unsigned left = ev_term_arity(term->nodes[index].op); left > 0; left--) {
        ev_term cut;
        ev_term_subtree(term, operand, &part);
        imitate(&part, wanted, rows);
        if (ev_term_replace(term, index, &part, &cut) &&
            stays_close(original, &cut, rows, tolerance)) {
            *term = cut;
            return true;
        }
        operand -= part.length;
    }
    return false;
}

bool ev_prune_term(ev_term *term, const ev_boost_rows *rows, double tolerance) {
    const ev_term original = *term;
    for (size_t index = 1; index < term->length; index++) {
        size_t length = term->length;
        if (term->nodes[index].op != EV_OP_FEATURE &&
            bypass(&original, term, index, rows, tolerance)) {
            index -= length - term->length;
        }
    }
    return term->length < original.length;
}
