/* A term must mean the same as a tree, as a program and as a printed model. */
#include "boosted_fixture.h"
#include "check.h"
#include "learn/gp/boosted/breed.h"
#include "learn/gp/boosted/compose.h"
#include "learn/gp/boosted/prune.h"

enum { ROWS = EV_BATCH_ROWS, TRIES = 400 };

/* Each column is its offset plus its scale times a standard normal. */
static const double offsets[] = {0, 40, 1.7e9, 1e9, 0, -3e15, 5e-7};
static const double scales[] = {1, 12, 3e6, 0.01, 1e-9, 1e14, 1e-9};
enum { PLAIN, AGE, STAMP, NARROW };

static void write_scaled(size_t row, ev_random *random, ev_buffer *csv) {
    for (size_t i = 0; i < EV_COUNT_OF(offsets); i++) {
        ev_buffer_printf(csv, "%.15g,", offsets[i] + scales[i] * ev_random_normal(random));
    }
    ev_buffer_printf(csv, "%s,%s,%d", row % 3 ? "u" : "v", row % 5 ? row % 4 ? "2" : "7" : "",
                     row % 2 ? 1 : -1);
}

/* A regression whose target has mean 0 and deviation 1, so that a prediction is a score. */
typedef struct bench {
    ev_prepared *prepared;
    ev_objective objective;
    ev_boost_settings settings;
    ev_path path;
    ev_breeder breeder;
    size_t rows[ROWS];
} bench;

static int open_bench(void **state) {
    ev_error error;
    bench *b = EV_NEW(bench, 1, &error);
    ASSERT_OK(b, error);
    b->prepared = boosted_prepare("plain,age,stamp,narrow,tiny,huge,slight,kind,gappy,y",
                                  write_scaled, ROWS, "'task': 'regression'");
    b->objective = ev_objective_for(&b->prepared->training);
    b->settings.max_nodes = 31;
    static const ev_op safe[] = {EV_OP_ADD, EV_OP_SUB,    EV_OP_MUL,  EV_OP_MIN, EV_OP_MAX,
                                 EV_OP_ABS, EV_OP_SQUARE, EV_OP_TANH, EV_OP_SIN, EV_OP_COS};
    for (size_t i = 0; i < EV_COUNT_OF(safe); i++) {
        b->settings.allowed[safe[i]] = true;
    }
    ASSERT_OK(ev_path_open(&b->path, &b->prepared->training, &b->objective, (ev_feature_options){0},
                           b->prepared->examples, NULL, &error),
              error);
    for (size_t row = 0; row < ROWS; row++) {
        b->rows[row] = row;
    }
    b->breeder = (ev_breeder){
        {&b->path.features, &b->settings}, {7}, &b->path.rows.search->matrix, b->rows, ROWS};
    *state = b;
    return 0;
}

static int close_bench(void **state) {
    bench *b = *state;
    ev_path_close(&b->path);
    ev_prepared_free(b->prepared);
    free(b);
    return 0;
}

static ev_term random_term(bench *b) {
    ev_random *random = &b->breeder.random;
    ev_term term = ev_breed_feature(ev_random_below(random, b->path.features.count));
    for (size_t step = ev_random_below(random, 12); step > 0; step--) {
        ev_term child;
        if (ev_breed(&b->breeder, &term, &term, &child)) {
            term = child;
        }
    }
    for (size_t i = 0; i < term.length; i++) {
        double sign = ev_random_below(random, 2) ? 1 : -1;
        term.nodes[i].scale = (float)(sign * (0.3 + 0.7 * ev_random_unit(random)));
        term.nodes[i].offset = (float)(ev_random_unit(random) - 0.5);
    }
    return term;
}

static void evaluate(const bench *b, const ev_term *term, float *values) {
    ev_batch batch = ev_boost_batch(&b->path.rows, 0);
    ev_tune_kernels_for_host()->evaluate(term, &batch, values);
}

static double run_program(const bench *b, const ev_gene *genes, size_t length, size_t row) {
    double stack[EV_PROGRAM_MAX_NODES] = {0};
    size_t top = 1;
    for (size_t i = 0; i < length; i++) {
        uint32_t op = genes[i].op;
        top = top + 1 - ev_op_arity(op);
        stack[top] = op == EV_OP_FEATURE ? b->breeder.matrix->values[genes[i].feature * ROWS + row]
                     : op == EV_OP_CONSTANT ? genes[i].constant
                                            : ev_op_apply(op, stack[top], stack[top + 1]);
    }
    assert_int_equal(top, 2);
    return stack[2];
}

static void check_program(const bench *b, const ev_term *term) {
    float values[ROWS];
    ev_gene genes[EV_PROGRAM_MAX_NODES];
    size_t length = 0;
    evaluate(b, term, values);
    ev_folded folded = ev_term_to_program(term, b->breeder.vocabulary, genes, &length);
    assert_in_range(length, 1, ev_term_size(term, b->breeder.vocabulary));
    for (size_t i = 0; i < length; i++) {
        bool extreme = genes[i].op == EV_OP_MIN || genes[i].op == EV_OP_MAX;
        assert_true(!extreme || b->settings.allowed[genes[i].op]);
    }
    for (size_t row = 0; row < ROWS; row += 8) {
        ASSERT_NEAR(folded.scale * run_program(b, genes, length, row) + folded.offset, values[row],
                    1e-3 * (1 + fabsf(values[row])));
    }
}

/* Through folding, simplifying and the shortening of constants, weights and intercepts. */
static void check_model(const bench *b, const ev_term *term) {
    ev_error error;
    float weight = 1.234567F;
    float intercept = 0;
    ev_term copy = *term;
    ev_sum sum = {1, 1, 1, &copy, &weight, &intercept};
    const ev_table *table = b->prepared->examples->inputs;
    ev_boosted_model *model =
        ev_compose_model(&sum, &b->path, &b->settings, &b->prepared->signature, table, &error);
    ASSERT_OK(model, error);
    assert_in_range(ev_boosted_model_nodes(model), 1, ev_term_size(term, b->breeder.vocabulary));
    float values[ROWS];
    double predictions[ROWS];
    evaluate(b, term, values);
    ASSERT_OK(ev_boosted_model_predict(model, table, 0, ROWS, predictions, &error), error);
    for (size_t row = 0; row < ROWS; row++) {
        ASSERT_NEAR(predictions[b->path.rows.search->source_rows[row]], weight * values[row],
                    0.03 * (1 + fabsf(values[row])));
    }
    ev_boosted_model_free(model);
}

static void check_random_terms(bench *b) {
    for (size_t i = 0; i < TRIES; i++) {
        ev_term term = random_term(b);
        assert_true(ev_term_size(&term, b->breeder.vocabulary) <= b->settings.max_nodes);
        check_program(b, &term);
        check_model(b, &term);
    }
}

TEST(random_terms_fold_to_the_same_values_at_any_scale) {
    check_random_terms(*state);
}

TEST(one_extreme_does_the_work_of_both) {
    bench *b = *state;
    b->settings.allowed[EV_OP_MIN] = false;
    check_random_terms(b);
    b->settings.allowed[EV_OP_MIN] = true;
    b->settings.allowed[EV_OP_MAX] = false;
    check_random_terms(b);
}

static ev_term_node leaf(uint32_t feature, float scale, float offset) {
    return (ev_term_node){EV_OP_FEATURE, feature, scale, offset};
}

TEST(steep_operators_fold_too) {
    static const ev_op ops[] = {EV_OP_DIV,  EV_OP_CUBE, EV_OP_FOURTH,
                                EV_OP_SQRT, EV_OP_EXP,  EV_OP_LOG};
    for (size_t i = 0; i < EV_COUNT_OF(ops); i++) {
        for (uint32_t feature = 0; feature < EV_COUNT_OF(offsets); feature++) {
            ev_term term = {0};
            if (ops[i] == EV_OP_DIV) {
                term.nodes[term.length++] = leaf(AGE, 0.8F, 0.3F);
            }
            term.nodes[term.length++] = leaf(feature, -0.2F, -1.1F);
            term.nodes[term.length++] = (ev_term_node){ops[i], 0, -0.7F, 0.4F};
            check_program(*state, &term);
            check_model(*state, &term);
        }
    }
}

TEST(gathered_columns_far_from_zero_keep_their_digits) {
    for (uint32_t feature = STAMP; feature <= NARROW; feature++) {
        ev_term term = {3,
                        {leaf(feature, 1, 0), leaf(feature, 0.001234F, 0), {EV_OP_ADD, 0, 1, 0}}};
        check_model(*state, &term);
    }
}

TEST(tidying_merges_a_repeated_feature_and_keeps_the_scores) {
    const bench *b = *state;
    ev_term terms[] = {{1, {leaf(AGE, 2, 1)}}, {1, {leaf(PLAIN, 1, 0)}}, {1, {leaf(AGE, -3, 5)}}};
    float weights[] = {1, 0.5F, 0, 0, 2, 0};
    float intercepts[] = {0.1F, 0.2F};
    ev_sum sum = {2, 3, 3, terms, weights, intercepts};
    ev_batch batch = ev_boost_batch(&b->path.rows, 0);
    float before[2 * ROWS];
    float after[2 * ROWS];
    ev_sum_score_batch(&sum, &batch, 0, before);
    ev_sum_tidy(&sum);
    ev_sum_score_batch(&sum, &batch, 0, after);
    assert_int_equal(sum.count, 1);
    for (size_t i = 0; i < EV_COUNT_OF(after); i++) {
        ASSERT_NEAR(after[i], before[i], 1e-4);
    }
}

static size_t pruned_length(const bench *b, ev_term term, double tolerance) {
    float before[ROWS];
    float after[ROWS];
    size_t length = term.length;
    size_t size = ev_term_size(&term, b->breeder.vocabulary);
    evaluate(b, &term, before);
    bool cut = ev_prune_term(&term, &b->path.rows, tolerance);
    evaluate(b, &term, after);
    assert_int_equal(cut, term.length < length);
    assert_true(ev_term_size(&term, b->breeder.vocabulary) <= size);
    double squares = 0;
    for (size_t row = 0; row < ROWS; row++) {
        squares += (after[row] - before[row]) * (after[row] - before[row]);
    }
    ASSERT_NEAR(sqrt(squares / ROWS), 0, 1.001 * tolerance);
    return term.length;
}

TEST(pruning_cuts_only_idle_operators) {
    bench *b = *state;
    const ev_term_node x = leaf(PLAIN, 1, 0);
    const ev_term_node add = {EV_OP_ADD, 0, 1, 0};
    const ev_term_node min = {EV_OP_MIN, 0, 2, 1};
    const ev_term_node curve = {EV_OP_TANH, 0, 20, 0};
    assert_int_equal(pruned_length(b, (ev_term){3, {leaf(AGE, 1e-4F, 3), x, add}}, 0.02), 1);
    assert_int_equal(pruned_length(b, (ev_term){3, {x, leaf(AGE, 1, 50), min}}, 0.02), 1);
    assert_int_equal(pruned_length(b, (ev_term){2, {leaf(AGE, 0.02F, 0), curve}}, 0.02), 1);
    assert_int_equal(pruned_length(b, (ev_term){4, {x, leaf(AGE, 1, 0), min, curve}}, 0.02), 4);
    for (size_t i = 0; i < TRIES; i++) {
        (void)pruned_length(b, random_term(b), 0.05);
    }
}

int main(void) {
#define ON_BENCH(test) cmocka_unit_test_setup_teardown(test, open_bench, close_bench)
    const struct CMUnitTest tests[] = {
        ON_BENCH(random_terms_fold_to_the_same_values_at_any_scale),
        ON_BENCH(one_extreme_does_the_work_of_both),
        ON_BENCH(steep_operators_fold_too),
        ON_BENCH(gathered_columns_far_from_zero_keep_their_digits),
        ON_BENCH(tidying_merges_a_repeated_feature_and_keeps_the_scores),
        ON_BENCH(pruning_cuts_only_idle_operators),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
