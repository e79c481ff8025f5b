/* Programs' outputs against the definitions in program.h. No kernel returns outputs, but on a
 * sample of two rows the range of the gradient histogram is the two of them. */
#include "backend_suite.h"
#include "conformance.h"

#include "evolvd/memory.h"

enum { FEATURES = 6, ROWS = 700 };

static void assert_outputs(backend *on, const labelled_rows *rows, const population *programs,
                           size_t first_row, size_t second_row, double tolerance) {
    drawn_sample *pair = sample_draw(2, 1);
    pair->picks[0] = first_row;
    pair->picks[1] = second_row;
    ev_gradient_histogram *found = histograms_of(on, rows, pair, programs);
    for (size_t index = 0; index < programs->count; index++) {
        double first = reference_output(programs->programs[index], &rows->matrix, first_row);
        double second = reference_output(programs->programs[index], &rows->matrix, second_row);
        double low = fmin(first, second);
        double high = fmax(first, second);
        bool right = fabs(found[index].low - low) <= tolerance * (1 + fabs(low)) &&
                     fabs(found[index].high - high) <= tolerance * (1 + fabs(high));
        bool may_be_empty = high - low <= tolerance * (1 + fabs(high));
        REQUIRE(right || (may_be_empty && found[index].low == 0 && found[index].high == 0),
                "program %zu gave %.9g and %.9g, not %.9g and %.9g", index, found[index].low,
                found[index].high, low, high);
    }
    free(found);
    free(pair);
}

/* The AUC kernels have their own copies of the interpreter. */
static void assert_both_kernels(backend *on, const population *programs, double tolerance) {
    labelled_rows rows = rows_draw((size_t[]){ROWS / 2, ROWS / 2}, 2, FEATURES, 1);
    for (size_t row = 0; row < ROWS / 2; row += 70) {
        assert_outputs(on, &rows, programs, row, ROWS - 1 - row, tolerance);
    }
    const int8_t sides[] = {1, -1};
    double *aucs = aucs_of(on, &rows, sides, EV_AUC_FINE, programs);
    for (size_t index = 0; index < programs->count; index++) {
        double exact = reference_auc(programs->programs[index], &rows.matrix, sides, EV_AUC_FINE);
        REQUIRE(fabs(aucs[index] - exact) <= 0.005, "program %zu has AUC %f, not %f", index,
                aucs[index], exact);
    }
    free(aucs);
    rows_free(&rows);
}

TEST(every_operator_takes_every_form_of_operand) {
    backend *on = backend_or_skip();
#define OPERATOR_NAME(id, name, arity, value) name,
    static const char *const names[] = {EV_OPERATOR_LIST(OPERATOR_NAME)};
    static const char *const lefts[] = {"x0", "0.75", "x1 x2 sub", "0.5 abs", "x1 abs x2 abs sub"};
    static const char *const rights[] = {"x3", "-0.5", "x4 x5 mul", "2 abs", "x4 abs x5 abs sub"};
    size_t forms = EV_COUNT_OF(lefts);
    population programs = population_with_room(EV_OPERATOR_COUNT * forms * forms);
    for (uint32_t op = 0; op < EV_OPERATOR_COUNT; op++) {
        bool binary = ev_op_arity(op) == 2;
        for (size_t pair = 0; pair < (binary ? forms * forms : forms); pair++) {
            /* The last term makes a constant result visible. */
            population_add(&programs, "%s %s %s x2 add", lefts[pair % forms],
                           binary ? rights[pair / forms] : "", names[op]);
        }
    }
    assert_both_kernels(on, &programs, 2e-5);
    population_free(&programs);
}

TEST(constants_in_a_row_keep_their_order) {
    backend *on = backend_or_skip();
    static const char *const before[] = {"", "", "", "3", "", ""};
    static const char *const after[] = {"2 mul", "1.5 add", "0.25 sub", "sub", "neg", "-1 mul"};
    size_t steps = EV_COUNT_OF(after);
    population programs = population_with_room(steps * steps * steps);
    for (size_t code = 0; code < steps * steps * steps; code++) {
        size_t first = code % steps;
        size_t second = code / steps % steps;
        size_t third = code / steps / steps;
        population_add(&programs, "%s %s %s x0 %s %s %s", before[third], before[second],
                       before[first], after[first], after[second], after[third]);
    }
    assert_both_kernels(on, &programs, 2e-6);
    population_free(&programs);
}

TEST(deep_and_long_programs) {
    backend *on = backend_or_skip();
    population programs = population_with_room(32);
    ev_random random = ev_random_stream(4, 0);
    for (unsigned slots = 0; slots <= 6; slots++) {
        population_add_deep(&programs, slots, FEATURES, &random);
        population_add_deep(&programs, slots, FEATURES, &random);
        population_add_random(&programs, STYLE_BOOSTED, EV_PROGRAM_MAX_NODES - slots, FEATURES,
                              &random);
    }
    /* The most instructions that a program can have. */
    ev_gene chain[EV_PROGRAM_MAX_NODES] = {{.op = EV_OP_FEATURE}};
    for (size_t at = 1; at < EV_PROGRAM_MAX_NODES; at++) {
        chain[at].op = at == EV_PROGRAM_MAX_NODES - 1 ? EV_OP_SQRT : EV_OP_ABS;
    }
    programs.programs[programs.count++] = (ev_program){chain, EV_PROGRAM_MAX_NODES};
    assert_both_kernels(on, &programs, 1e-4);
    population_free(&programs);
}

TEST(functions_hold_from_tiny_to_huge_and_guards_apply) {
    backend *on = backend_or_skip();
    static const float values[] = {1.25F, 0,     -0.0F, 1e-30F, -1e-6F, 0.03F, -0.7F, 1,
                                   -2.4F, 3.14F, 5.5F,  -9,     30,     79.5F, 85,    -200};
    labelled_rows rows = rows_draw((size_t[]){EV_COUNT_OF(values)}, 1, 2, 0);
    for (size_t row = 0; row < EV_COUNT_OF(values); row++) {
        rows.values[row] = values[row];
    }
    static const char *const texts[] = {"x0 log",           "x0 1e30 mul log",
                                        "x0 exp",           "x0 sqrt",
                                        "x0 tanh",          "x0 sin",
                                        "x0 cos",           "x1 x0 div",
                                        "3 x0 div",         "x0 0 div x1 add",
                                        "x0 x0 div x1 add", "x1 abs x0 abs div",
                                        "x0 1e30 mul tanh", "x1 x1 x1 div log div x0 add"};
    population programs = population_with_room(EV_COUNT_OF(texts));
    for (size_t index = 0; index < EV_COUNT_OF(texts); index++) {
        population_add(&programs, "%s", texts[index]);
    }
    for (size_t row = 1; row < EV_COUNT_OF(values); row++) {
        assert_outputs(on, &rows, &programs, 0, row, 3e-5);
    }
    population_free(&programs);
    rows_free(&rows);
}

int run_operator_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operator_takes_every_form_of_operand),
        cmocka_unit_test(constants_in_a_row_keep_their_order),
        cmocka_unit_test(deep_and_long_programs),
        cmocka_unit_test(functions_hold_from_tiny_to_huge_and_guards_apply),
    };
    return run_on_every_backend(tests, EV_COUNT_OF(tests));
}
