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

/* Makes `operand` what the minimum or maximum `node` would be if `other` were constant. */
static void hinge_at(ev_term *operand, const ev_term *other, ev_term_node node,
                     const ev_boost_rows *rows) {
    float values[EV_BATCH_ROWS];
    evaluate(other, rows, 0, values);
    double level = 0;
    for (size_t row = 0; row < EV_BATCH_ROWS; row++) {
        level += values[row] / EV_BATCH_ROWS;
    }
    float side = node.op == EV_OP_MAX ? 1 : -1;
    ev_term_rescale(ev_term_root(operand), side, -side * level);
    operand->nodes[operand->length++] = (ev_term_node){EV_OP_HINGE, 0, side, (float)level};
    ev_term_rescale(ev_term_root(operand), node.scale, node.offset);
}

/* Tries each operand of the operator at `index` in its place, and then each one's hinge. */
static bool bypass(const ev_term *original, ev_term *term, size_t index, const ev_boost_rows *rows,
                   double tolerance) {
    ev_term part;
    float wanted[EV_BATCH_ROWS];
    ev_term_subtree(term, index, &part);
    evaluate(&part, rows, 0, wanted);
    ev_term_node node = term->nodes[index];
    size_t arity = ev_term_arity(node.op);
    const size_t operands[] = {index - 1, ev_term_subtree_start(term, index - 1) - 1};
    size_t tries = node.op == EV_OP_MIN || node.op == EV_OP_MAX ? 2 * arity : arity;
    for (size_t attempt = 0; attempt < tries; attempt++) {
        ev_term cut;
        ev_term_subtree(term, operands[attempt % 2], &part);
        if (attempt < arity) {
            imitate(&part, wanted, rows);
        } else {
            ev_term other;
            ev_term_subtree(term, operands[1 - attempt % 2], &other);
            hinge_at(&part, &other, node, rows);
        }
        if (ev_term_replace(term, index, &part, &cut) &&
            stays_close(original, &cut, rows, tolerance)) {
            *term = cut;
            return true;
        }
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
