/* The tuning kernels, at every vector level, against plain loops in double. */
#include "check.h"
#include "cpu/simd.h"
#include "evolvd/memory.h"
#include "evolvd/random.h"
#include "evolvd/tune_kernels.h"

#include <string.h>

enum {
    FEATURES = 3,
    STRIDE = 700,
    OUTPUTS = 3,
    SCORES = OUTPUTS * EV_BATCH_ROWS,
    CONSTANTS = 2 * EV_TERM_MAX_NODES
};

static float matrix[FEATURES * STRIDE];
static float factors[EV_BATCH_ROWS];
static float slopes[SCORES];
static const float weights[OUTPUTS] = {0.7F, 0, -1.3F};

static void fill_normal(float *values, size_t count, double spread, uint64_t seed) {
    ev_random random = {seed};
    for (size_t i = 0; i < count; i++) {
        values[i] = (float)(spread * ev_random_normal(&random));
    }
}

static int make_rows(void **state) {
    (void)state;
    ev_random random = {1};
    for (size_t i = 0; i < EV_COUNT_OF(matrix); i++) {
        /* Of both signs, and away from the poles that the terms below have near zero. */
        double size = 0.5 + ev_random_unit(&random);
        matrix[i] = (float)(ev_random_below(&random, 2) ? size : -size);
    }
    for (size_t row = 0; row < EV_BATCH_ROWS; row++) {
        factors[row] = ev_random_below(&random, 4) ? 1.25F : 0;
    }
    fill_normal(slopes, SCORES, 1, 2);
    return 0;
}

static ev_batch scattered_batch(bool dropout) {
    return (ev_batch){
        matrix, STRIDE, {600, 3, 64, 129, 668, 200, 64, 411}, dropout ? factors : NULL};
}

static const ev_tune_kernels *kernels_at(unsigned level) {
    ev_simd_limit((ev_simd_level)level);
    return ev_tune_kernels_for_host();
}

/* `nudge` is added to one constant, counted as `differentiate` counts them. */
static double reference(const ev_term *term, const ev_batch *batch, size_t row, size_t constant,
                        double nudge) {
    double stack[EV_TERM_MAX_NODES + 2] = {0};
    size_t top = 1;
    size_t source = batch->starts[row / EV_BLOCK_ROWS] + row % EV_BLOCK_ROWS;
    for (size_t i = 0; i < term->length; i++) {
        const ev_term_node *node = &term->nodes[i];
        top = top + 1 - ev_term_arity(node->op);
        double value = node->op == EV_OP_FEATURE ? matrix[node->feature * STRIDE + source]
                       : node->op == EV_OP_HINGE
                           ? fmax(stack[top], 0)
                           : ev_op_apply(node->op, stack[top], stack[top + 1]);
        stack[top] = (node->scale + (constant == 2 * i ? nudge : 0)) * value + node->offset +
                     (constant == 2 * i + 1 ? nudge : 0);
    }
    return stack[2] * (batch->factors ? batch->factors[row] : 1);
}

static void push(ev_term *term, uint32_t op, uint32_t feature, float scale, float offset) {
    term->nodes[term->length++] = (ev_term_node){op, feature, scale, offset};
}

/* One term for each operator and the hinge, then the deepest stack and the longest chain. */
enum { HINGED = EV_OPERATOR_COUNT, DEEP, LONG, TERMS };

static ev_term sample_term(uint32_t kind) {
    static const uint32_t joins[] = {EV_OP_ADD, EV_OP_MIN, EV_OP_SUB, EV_OP_MAX, EV_OP_MUL};
    ev_term term = {0};
    push(&term, EV_OP_FEATURE, 2, -1.1F, 0.2F);
    if (kind <= HINGED) {
        uint32_t op = kind == HINGED ? EV_OP_HINGE : kind;
        if (ev_term_arity(op) == 2) {
            push(&term, EV_OP_FEATURE, 0, 0.9F, -0.1F);
        }
        push(&term, op, 0, -0.6F, 0.3F);
        return term;
    }
    enum { JOINS = EV_TERM_MAX_NODES / 2 - 1 };
    for (uint32_t i = 0; i < JOINS; i++) {
        push(&term, EV_OP_FEATURE, i % FEATURES, 1 - 0.03F * (float)i, 0.1F);
        if (kind == LONG) {
            push(&term, joins[i % EV_COUNT_OF(joins)], 0, 0.8F, -0.05F);
        }
    }
    for (uint32_t i = 0; kind == DEEP && i < JOINS; i++) {
        push(&term, joins[i % EV_COUNT_OF(joins)], 0, 0.8F, -0.05F);
    }
    push(&term, EV_OP_TANH, 0, 2, 1);
    return term;
}

typedef struct term_results {
    float values[EV_BATCH_ROWS];
    float scores[SCORES];
    float by_weight[OUTPUTS];
    float by_constant[CONSTANTS];
} term_results;

static void assert_same_bits(const void *a, const void *b, size_t size) {
    assert_memory_equal(a, b, size);
}

/* Also fails unless every level gives the same bits. The scores start as `slopes`. */
static term_results run_term(const ev_term *term, const ev_batch *batch) {
    term_results results[EV_SIMD_AVX512 + 1] = {0};
    for (unsigned level = 0; level <= EV_SIMD_AVX512; level++) {
        const ev_tune_kernels *kernels = kernels_at(level);
        term_results *out = &results[level];
        memcpy(out->scores, slopes, sizeof slopes);
        kernels->evaluate(term, batch, out->values);
        kernels->add_scores(term, weights, OUTPUTS, batch, out->scores);
        kernels->differentiate(term, weights, OUTPUTS, batch, slopes, out->by_weight,
                               out->by_constant);
        assert_same_bits(out, results, sizeof *out);
    }
    return results[0];
}

TEST(values_and_scores_match_for_every_operator) {
    for (uint32_t kind = 0; kind < 2 * TERMS; kind++) {
        ev_term term = sample_term(kind / 2);
        ev_batch batch = scattered_batch(kind % 2);
        term_results got = run_term(&term, &batch);
        for (size_t i = 0; i < SCORES; i++) {
            double value = reference(&term, &batch, i % EV_BATCH_ROWS, 0, 0);
            double tolerance = 2e-5 * (1 + fabs(value));
            ASSERT_NEAR(got.values[i % EV_BATCH_ROWS], value, tolerance);
            ASSERT_NEAR(got.scores[i], slopes[i] + weights[i / EV_BATCH_ROWS] * value, tolerance);
        }
    }
}

static double slope_by_constant(const ev_term *term, const ev_batch *batch, size_t constant) {
    const double nudge = 1e-7;
    double total = 0;
    for (size_t i = 0; i < SCORES; i++) {
        double rise = reference(term, batch, i % EV_BATCH_ROWS, constant, nudge) -
                      reference(term, batch, i % EV_BATCH_ROWS, constant, -nudge);
        total += slopes[i] * weights[i / EV_BATCH_ROWS] * rise / (2 * nudge);
    }
    return total;
}

TEST(derivatives_match_finite_differences) {
    for (uint32_t kind = 0; kind < 2 * TERMS; kind++) {
        ev_term term = sample_term(kind / 2);
        ev_batch batch = scattered_batch(kind % 2);
        term_results got = run_term(&term, &batch);
        for (size_t constant = 0; constant < (size_t)2 * term.length; constant++) {
            double expected = slope_by_constant(&term, &batch, constant);
            ASSERT_NEAR(got.by_constant[constant], expected, 1e-3 + 1e-4 * fabs(expected));
        }
        double by_weight[OUTPUTS] = {0};
        for (size_t i = 0; i < SCORES; i++) {
            by_weight[i / EV_BATCH_ROWS] +=
                slopes[i] * reference(&term, &batch, i % EV_BATCH_ROWS, 0, 0);
        }
        for (size_t output = 0; output < OUTPUTS; output++) {
            ASSERT_NEAR(got.by_weight[output], by_weight[output], 1e-3);
        }
    }
}

TEST(guards_hold_at_zero_and_pass_no_slope) {
    static const uint32_t guarded[] = {EV_OP_DIV, EV_OP_LOG, EV_OP_SQRT};
    for (size_t i = 0; i < EV_COUNT_OF(guarded); i++) {
        ev_term term = sample_term(guarded[i]);
        size_t operand = term.length - 2;
        term.nodes[operand].scale = term.nodes[operand].offset = 0;
        ev_batch batch = scattered_batch(false);
        term_results got = run_term(&term, &batch);
        ASSERT_NEAR(got.values[5], reference(&term, &batch, 5, 0, 0), 1e-6);
        for (size_t constant = 0; constant < 2 * (operand + 1); constant++) {
            ASSERT_NEAR(got.by_constant[constant], 0, 0);
        }
    }
}

TEST(totals_add_parts_to_the_intercepts) {
    enum { PARTS = 4 };
    static float parts[PARTS * SCORES];
    fill_normal(parts, EV_COUNT_OF(parts), 3, 3);
    for (unsigned level = 0; level <= EV_SIMD_AVX512; level++) {
        for (size_t count = 0; count <= PARTS; count++) {
            float scores[SCORES];
            kernels_at(level)->total(weights, OUTPUTS, parts, count, scores);
            for (size_t i = 0; i < SCORES; i++) {
                float expected = 0;
                for (size_t part = 0; part < count; part++) {
                    expected += parts[part * SCORES + i];
                }
                ASSERT_NEAR(scores[i], expected + weights[i / EV_BATCH_ROWS], 0);
            }
        }
    }
}

static double probability(const float *scores, size_t outputs, size_t at) {
    double total = outputs == 1 ? exp(-(double)scores[at]) : 0;
    for (size_t output = 0; output < outputs; output++) {
        total += exp((double)scores[output * EV_BATCH_ROWS + at % EV_BATCH_ROWS] - scores[at]);
    }
    return 1 / total;
}

TEST(probabilities_are_a_softmax_even_of_huge_scores) {
    float scores[SCORES];
    fill_normal(scores, SCORES, 5, 4);
    scores[0] = 1e30F;
    scores[1] = -1e30F;
    for (size_t outputs = 1; outputs <= OUTPUTS; outputs++) {
        float got[EV_SIMD_AVX512 + 1][SCORES];
        for (unsigned level = 0; level <= EV_SIMD_AVX512; level++) {
            memcpy(got[level], scores, sizeof scores);
            kernels_at(level)->probabilities(got[level], outputs);
            assert_same_bits(got[level], got[0], sizeof scores);
        }
        for (size_t i = 0; i < outputs * EV_BATCH_ROWS; i++) {
            double expected = probability(scores, outputs, i);
            ASSERT_NEAR(got[0][i], expected, 1e-12 + 2e-5 * expected);
        }
    }
}

typedef struct miss_results {
    float misses[SCORES];
    float totals[OUTPUTS];
    float errors[OUTPUTS];
} miss_results;

static miss_results run_misses(const float *answers, size_t outputs, const float *values) {
    miss_results results[EV_SIMD_AVX512 + 1] = {0};
    for (unsigned level = 0; level <= EV_SIMD_AVX512; level++) {
        miss_results *out = &results[level];
        memcpy(out->misses, values, outputs * EV_BATCH_ROWS * sizeof *values);
        kernels_at(level)->misses(answers, factors, outputs, out->misses, out->totals);
        for (size_t output = 0; output < outputs; output++) {
            out->errors[output] =
                kernels_at(level)->squared_error(answers, factors, outputs, output, values);
        }
        assert_same_bits(out, results, sizeof *out);
    }
    return results[0];
}

TEST(misses_are_weighted_and_cut_and_a_nan_is_the_worst) {
    float answers[EV_BATCH_ROWS];
    float values[SCORES];
    fill_normal(values, SCORES, 6, 5);
    for (size_t row = 0; row < EV_BATCH_ROWS; row++) {
        answers[row] = (float)(row % OUTPUTS);
        values[row] = row % 16 == 0 ? NAN : row % 16 == 1 ? -INFINITY : values[row];
    }
    for (size_t outputs = 1; outputs <= OUTPUTS; outputs += OUTPUTS - 1) {
        miss_results got = run_misses(answers, outputs, values);
        for (size_t output = 0; output < outputs; output++) {
            double total = 0;
            double squares = 0;
            for (size_t row = 0; row < EV_BATCH_ROWS; row++) {
                size_t at = output * EV_BATCH_ROWS + row;
                double ideal = outputs == 1 ? answers[row] : (double)(row % OUTPUTS == output);
                double miss = fmax(-10, fmin(10, values[at] - ideal));
                ASSERT_NEAR(got.misses[at], factors[row] * miss, 1e-5);
                total += factors[row] * miss;
                squares += factors[row] * miss * miss;
            }
            ASSERT_NEAR(got.totals[output], total, 1e-3);
            ASSERT_NEAR(got.errors[output], squares, 1e-5 * squares);
        }
    }
}

int main(void) {
    print_message("Up to %s\n", ev_simd_name(ev_simd_current()));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_and_scores_match_for_every_operator),
        cmocka_unit_test(derivatives_match_finite_differences),
        cmocka_unit_test(guards_hold_at_zero_and_pass_no_slope),
        cmocka_unit_test(totals_add_parts_to_the_intercepts),
        cmocka_unit_test(probabilities_are_a_softmax_even_of_huge_scores),
        cmocka_unit_test(misses_are_weighted_and_cut_and_a_nan_is_the_worst),
    };
    return cmocka_run_group_tests(tests, make_rows, NULL);
}
