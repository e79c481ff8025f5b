#include "evolvd/dense.h"
#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <dirent.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* Small whole numbers, so that sums of their products are exact in any order. */
static double entry(size_t matrix, size_t row, size_t column) {
    return (double)((row * 31 + column * 17 + row * column + matrix) % 11) - 5;
}

static size_t threads_alive(void) {
    DIR *tasks = opendir("/proc/self/task");
    assert_non_null(tasks);
    size_t count = 0;
    while (readdir(tasks)) {
        count++;
    }
    closedir(tasks);
    return count;
}

static void loading_starts_no_thread(void **state) {
    (void)state;
    ev_error error;
    size_t before = threads_alive();
    assert_true(ev_dense_load(&error));
    assert_int_equal(threads_alive(), before);
}

enum { ROWS = 259, COLUMNS = 270, DEPTH = 7, STRIDE = 275, ROOM = STRIDE * STRIDE };

static void check_product(ev_product shape) {
    static double doubles[3][ROOM];
    static float floats[3][ROOM];
    size_t left = shape.left_stride ? STRIDE : shape.left_transposed ? ROWS : DEPTH;
    size_t right = shape.right_stride ? STRIDE : shape.right_transposed ? DEPTH : COLUMNS;
    size_t out = shape.out_stride ? STRIDE : COLUMNS;
    for (size_t k = 0; k < DEPTH; k++) {
        for (size_t i = 0; i < ROWS; i++) {
            doubles[0][shape.left_transposed ? k * left + i : i * left + k] = entry(0, i, k);
        }
        for (size_t j = 0; j < COLUMNS; j++) {
            doubles[1][shape.right_transposed ? j * right + k : k * right + j] = entry(1, k, j);
        }
    }
    for (size_t i = 0; i < ROOM; i++) {
        floats[0][i] = (float)doubles[0][i];
        floats[1][i] = (float)doubles[1][i];
        doubles[2][i] = floats[2][i] = 3;
    }
    ev_error error;
    assert_true(ev_multiply_doubles(shape, doubles[0], doubles[1], doubles[2], &error));
    assert_true(ev_multiply_floats(shape, floats[0], floats[1], floats[2], &error));
    for (size_t at = 0; at < ROOM; at++) {
        bool inside = at / out < ROWS && at % out < COLUMNS;
        double expected = shape.add || !inside ? 3 : 0;
        for (size_t k = 0; inside && k < DEPTH; k++) {
            expected += entry(0, at / out, k) * entry(1, k, at % out);
        }
        assert_true(doubles[2][at] == expected && floats[2][at] == expected);
    }
}

static void products_are_right_in_every_layout(void **state) {
    (void)state;
    for (unsigned way = 0; way < 16; way++) {
        size_t stride = way & 8 ? STRIDE : 0;
        check_product(
            (ev_product){ROWS, COLUMNS, DEPTH, way & 1, way & 2, way & 4, stride, stride, stride});
    }
}

static void a_product_of_no_depth_is_zero(void **state) {
    (void)state;
    ev_error error;
    double none = 0;
    double out[] = {NAN, 1};
    assert_true(
        ev_multiply_doubles((ev_product){.rows = 1, .columns = 2}, &none, &none, out, &error));
    assert_true(out[0] == 0 && out[1] == 0);
}

enum { SIZE = 40, SIDES = 150, CALLERS = 24 };

static double definite_entry(size_t row, size_t column) {
    return exp(-fabs((double)row - (double)column) / 3);
}

static bool solve_planted(void *context, size_t index, ev_error *error) {
    double *sides = (double *)context + index * SIZE * SIDES;
    double matrix[SIZE * SIZE];
    for (size_t i = 0; i < SIZE; i++) {
        for (size_t k = 0; k < SIZE; k++) {
            matrix[i * SIZE + k] = k <= i ? definite_entry(i, k) : NAN;
            for (size_t j = 0; j < SIDES; j++) {
                sides[i * SIDES + j] += definite_entry(i, k) * entry(2, k, j);
            }
        }
    }
    bool definite = false;
    return ev_cholesky_factor(SIZE, matrix, &definite, error) && definite &&
           ev_cholesky_solve(SIZE, matrix, SIDES, sides, error);
}

static void solves_agree_to_the_bit_on_any_number_of_threads(void **state) {
    (void)state;
    static double alone[SIZE * SIDES];
    static double together[CALLERS][SIZE * SIDES];
    ev_error error;
    ev_parallel_set_threads(1);
    assert_true(solve_planted(alone, 0, &error));
    for (size_t i = 0; i < EV_COUNT_OF(alone); i++) {
        assert_true(fabs(alone[i] - entry(2, i / SIDES, i % SIDES)) < 1e-11);
    }
    ev_parallel_set_threads(CALLERS);
    assert_true(ev_parallel_for(CALLERS, solve_planted, together, &error));
    for (size_t i = 0; i < CALLERS; i++) {
        assert_memory_equal(together[i], alone, sizeof alone);
    }
}

static void a_matrix_that_is_not_definite_is_reported(void **state) {
    (void)state;
    double matrices[][4] = {{1, 2, 2, 1}, {1, 1, 1, 1}, {1, 0, 0, NAN}};
    for (size_t i = 0; i < EV_COUNT_OF(matrices); i++) {
        ev_error error;
        bool definite = true;
        assert_true(ev_cholesky_factor(2, matrices[i], &definite, &error));
        assert_false(definite);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loading_starts_no_thread),
        cmocka_unit_test(products_are_right_in_every_layout),
        cmocka_unit_test(a_product_of_no_depth_is_zero),
        cmocka_unit_test(solves_agree_to_the_bit_on_any_number_of_threads),
        cmocka_unit_test(a_matrix_that_is_not_definite_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
