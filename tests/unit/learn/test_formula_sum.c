/* The same cases on the CPU and on the first GPU, against the plain reference. */
#include "check.h"
#include "sum_fixture.h"

#include <stdio.h>

static bool on_gpu;
static ev_stream gpu_stream;

static void skip_absent_gpu(void) {
    if (on_gpu && !gpu_stream.cuda) {
        skip();
    }
}

static bool predict(const drawn_sum *drawn, size_t first, size_t count, double *outputs,
                    ev_error *error) {
    return on_gpu
               ? ev_formula_sum_predict_on_gpu(&gpu_stream, &drawn->sum, &drawn->table, first,
                                               count, outputs, error)
               : ev_formula_sum_predict(&drawn->sum, &drawn->table, first, count, outputs, error);
}

/* The CPU must always give the reference's very numbers. Frees the sum. */
static void check_rows(drawn_sum drawn, size_t first, size_t count, double gpu_tolerance) {
    ev_error error;
    size_t width = drawn.sum.width;
    double *outputs = sum_poisoned_outputs(&drawn);
    double *expected = sum_poisoned_outputs(&drawn);
    ASSERT_OK(predict(&drawn, first, count, outputs, &error), error);
    for (size_t row = 0; row < count; row++) {
        sum_reference(&drawn, first + row, expected + row * width);
    }
    for (size_t at = 0; at < count * width; at++) {
        double tolerance = on_gpu ? gpu_tolerance * fmax(1, fabs(expected[at])) : 0;
        ASSERT_NEAR(outputs[at], expected[at], tolerance);
    }
    for (size_t at = count * width; at < drawn.table.rows * width; at++) {
        assert_true(isnan(outputs[at]));
    }
    free(outputs);
    free(expected);
    sum_free(&drawn);
}

static void check_shape(sum_shape shape) {
    check_rows(sum_draw(shape), 0, shape.rows, 1e-11);
}

TEST(every_leaf_and_operator_gives_the_reference) {
    skip_absent_gpu();
    for (size_t nodes = 1; nodes < 40; nodes *= 3) {
        check_shape((sum_shape){SUM_EVERYTHING, 300, 9, 150, nodes, 1, false});
        check_shape((sum_shape){SUM_EVERYTHING, 300, 9, 30, nodes, 3, false});
        check_shape((sum_shape){SUM_EVERYTHING, 300, 9, 31, nodes, 7, true});
    }
}

TEST(only_the_rows_asked_for_are_written) {
    skip_absent_gpu();
    static const size_t counts[] = {0, 1, 31, 129, 257, 600};
    for (size_t index = 0; index < EV_COUNT_OF(counts); index++) {
        check_rows(sum_draw((sum_shape){SUM_EVERYTHING, 700, 6, 5, 12, 2, true}), 77, counts[index],
                   1e-11);
    }
}

TEST(a_sum_without_formulas_gives_its_intercepts) {
    skip_absent_gpu();
    check_shape((sum_shape){SUM_SMOOTH, 40, 2, 0, 0, 1, false});
    check_shape((sum_shape){SUM_SMOOTH, 40, 2, 0, 0, 4, false});
}

/* The GPU takes these in several chunks, the second with columns that are copied in pieces. */
TEST(long_tables_and_wide_outputs_give_the_reference) {
    skip_absent_gpu();
    check_rows(sum_draw((sum_shape){SUM_EVERYTHING, 3400, 4, 2, 9, 1000, false}), 3, 3333, 1e-11);
    if (on_gpu) {
        check_shape((sum_shape){SUM_EVERYTHING, 400000, 6, 3, 14, 2, true});
    }
}

static ev_formula *only_formula(drawn_sum *drawn) {
    *drawn = sum_draw((sum_shape){SUM_SMOOTH, 200, 3, 1, 1, 1, false});
    ev_formula_free(&drawn->formulas[0]);
    return &drawn->formulas[0];
}

static void push_column(ev_formula *formula, uint32_t column) {
    ev_formula_push(formula, (ev_node){.op = EV_LEAF_NUMBER, .column = column});
}

/* x0 - (x1 / (x2 + (x0 * ...: any fused or reordered operation would change some last digit. */
TEST(arithmetic_is_exact_in_the_tallest_formula) {
    skip_absent_gpu();
    drawn_sum drawn;
    ev_formula *formula = only_formula(&drawn);
    for (uint32_t leaf = 0; leaf < EV_FORMULA_MAX_HEIGHT; leaf++) {
        push_column(formula, leaf % 3);
    }
    for (uint32_t join = 1; join < EV_FORMULA_MAX_HEIGHT; join++) {
        ev_formula_push_op(formula, (ev_op)(join % (EV_OP_DIV + 1)));
    }
    check_rows(drawn, 0, drawn.table.rows, 0);
}

TEST(overflow_and_what_is_not_a_number_are_made_finite) {
    skip_absent_gpu();
    for (ev_op join = EV_OP_ADD; join <= EV_OP_MAX; join++) {
        drawn_sum drawn;
        ev_formula *formula = only_formula(&drawn);
        for (uint32_t side = 0; side < 2; side++) {
            push_column(formula, side);
            ev_formula_push_constant(formula, 1.7e308);
            ev_formula_push_op(formula, EV_OP_MUL);
        }
        ev_formula_push_op(formula, join);
        check_rows(drawn, 0, drawn.table.rows, 0);
    }
}

TEST(a_malformed_formula_is_refused) {
    skip_absent_gpu();
    drawn_sum drawn;
    ev_formula *formula = only_formula(&drawn);
    push_column(formula, 0);
    ev_formula_push_op(formula, EV_OP_ADD);
    ev_error error;
    double output = 0;
    assert_false(predict(&drawn, 0, 1, &output, &error));
    assert_int_equal(error.code, EV_ERR_INTERNAL);
    sum_free(&drawn);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_leaf_and_operator_gives_the_reference),
        cmocka_unit_test(only_the_rows_asked_for_are_written),
        cmocka_unit_test(a_sum_without_formulas_gives_its_intercepts),
        cmocka_unit_test(long_tables_and_wide_outputs_give_the_reference),
        cmocka_unit_test(arithmetic_is_exact_in_the_tallest_formula),
        cmocka_unit_test(overflow_and_what_is_not_a_number_are_made_finite),
        cmocka_unit_test(a_malformed_formula_is_refused),
    };
    int failures = cmocka_run_group_tests_name("CPU", tests, NULL, NULL);
    ev_device gpu;
    ev_error error;
    if (ev_cuda_list(&gpu, 1, &error) == 0) {
        printf("No GPU: %s\n", error.message);
    } else if (!ev_stream_open(&gpu, &gpu_stream, &error)) {
        printf("%s\n", error.message);
        return 1;
    }
    on_gpu = true;
    failures += cmocka_run_group_tests_name("CUDA", tests, NULL, NULL);
    ev_stream_close(&gpu_stream);
    return failures;
}
