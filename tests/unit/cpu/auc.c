#include "backend_suite.h"
#include "conformance.h"

#include "evolvd/memory.h"

#include <string.h>

static const int8_t second_class[] = {-1, 1};

static void assert_aucs(backend *on, const labelled_rows *rows, const int8_t *sides,
                        ev_auc_method method, const population *programs, double tolerance) {
    double *aucs = aucs_of(on, rows, sides, method, programs);
    for (size_t index = 0; index < programs->count; index++) {
        double expected = reference_auc(programs->programs[index], &rows->matrix, sides, method);
        REQUIRE(fabs(aucs[index] - expected) <= tolerance,
                "on %zu rows, program %zu has AUC %.6f, not %.6f", rows->matrix.rows, index,
                aucs[index], expected);
    }
    free(aucs);
}

static double auc_of(backend *on, const labelled_rows *rows, ev_auc_method method,
                     const char *text) {
    population programs = population_with_room(1);
    population_add(&programs, "%s", text);
    double *aucs = aucs_of(on, rows, second_class, method, &programs);
    double auc = aucs[0];
    free(aucs);
    population_free(&programs);
    return auc;
}

static void assert_near_exact(backend *on, const labelled_rows *rows, const char *text,
                              double tolerance) {
    population programs = population_with_room(1);
    population_add(&programs, "%s", text);
    assert_aucs(on, rows, second_class, EV_AUC_FINE, &programs, tolerance);
    population_free(&programs);
}

TEST(known_answers_ties_and_constants) {
    backend *on = backend_or_skip();
    labelled_rows rows = rows_draw((size_t[]){2, 2}, 2, 2, 0);
    const float values[] = {0.1F, 0.4F, 0.35F, 0.8F, 0, 1, -0.0F, 2};
    memcpy(rows.values, values, sizeof values);
    for (ev_auc_method method = EV_AUC_FINE; method <= EV_AUC_PAPER; method++) {
        ASSERT_NEAR(auc_of(on, &rows, method, "x0"), 0.75, 0);
        ASSERT_NEAR(auc_of(on, &rows, method, "x0 neg"), 0.25, 0);
        ASSERT_NEAR(auc_of(on, &rows, method, "x1"), 0.625, 0);
        ASSERT_NEAR(auc_of(on, &rows, method, "7"), 0.5, 0);
        ASSERT_NEAR(auc_of(on, &rows, method, "x0 x0 sub"), 0.5, 0);
        ASSERT_NEAR(auc_of(on, &rows, method, "x0 x0 div"), 0.5, 0);
        ASSERT_NEAR(auc_of(on, &rows, method, "x0 0.38 sub 0 mul"), 0.5, 0);
    }
    rows_free(&rows);
}

TEST(what_is_not_a_number_is_lowest_and_infinity_highest) {
    backend *on = backend_or_skip();
    labelled_rows rows = rows_draw((size_t[]){2, 2}, 2, 2, 0);
    const float values[] = {1, 2, 3, 4, 0, 0, 0, 1e30F};
    memcpy(rows.values, values, sizeof values);
    ASSERT_NEAR(auc_of(on, &rows, EV_AUC_FINE, "x1 square 0 mul x0 add"), 0.5, 0);
    ASSERT_NEAR(auc_of(on, &rows, EV_AUC_PAPER, "x1 square 0 mul x0 add"), 0.625, 0);
    ASSERT_NEAR(auc_of(on, &rows, EV_AUC_FINE, "x1 square x0 sub"), 0.5, 0);
    ASSERT_NEAR(auc_of(on, &rows, EV_AUC_PAPER, "x1 square x0 sub"), 0.375, 0);
    for (ev_auc_method method = EV_AUC_FINE; method <= EV_AUC_PAPER; method++) {
        ASSERT_NEAR(auc_of(on, &rows, method, "x1 square x0 add"), 1, 0);
        ASSERT_NEAR(auc_of(on, &rows, method, "x0 1e30 mul square"), 0.5, 0);
        ASSERT_NEAR(auc_of(on, &rows, method, "x0 1e30 mul square 0 mul"), 0.5, 0);
    }
    rows_free(&rows);
}

/* Small whole numbers are exact in every backend and get a bin each, so a single row that is lost,
 * repeated or on the wrong side shows. */
TEST(every_row_counts_once_whatever_the_class_sizes) {
    backend *on = backend_or_skip();
    static const size_t sizes[][6] = {{1, 1, 0, 0, 0, 0},           {0, 3, 0, 1, 2, 0},
                                      {31, 33, 1, 64, 0, 127},      {511, 1, 512, 1, 1023, 2},
                                      {1024, 1024, 0, 512, 0, 512}, {5, 2600, 1, 1500, 700, 3},
                                      {8192, 9000, 2, 8000, 40, 1}};
    static const int8_t sides[][6] = {{1, -1, 1, -1, 1, -1}, {-1, -1, 1, -1, -1, -1},
                                      {0, 1, 0, 0, -1, 1},   {1, 0, -1, 0, 1, -1},
                                      {1, 1, 1, 1, 1, 1},    {0, 0, 0, 0, 0, 0}};
    population programs = population_with_room(2);
    population_add(&programs, "x0");
    population_add(&programs, "x1 x2 sub");
    for (size_t shape = 0; shape < EV_COUNT_OF(sizes); shape++) {
        labelled_rows rows = rows_draw(sizes[shape], 6, 3, 1);
        for (size_t index = 0; index < 3 * rows.matrix.rows; index++) {
            rows.values[index] = fminf(fmaxf(roundf(rows.values[index]), -2), 2);
        }
        for (size_t split = 0; split < EV_COUNT_OF(sides); split++) {
            assert_aucs(on, &rows, sides[split], EV_AUC_FINE, &programs, 1e-12);
            assert_aucs(on, &rows, sides[split], EV_AUC_PAPER, &programs, 1e-12);
        }
        rows_free(&rows);
    }
    population_free(&programs);
}

/* The GPU uses larger blocks for such a call, and the CPU several groups, each with many spans. */
TEST(a_large_call_gives_what_small_ones_do) {
    backend *on = backend_or_skip();
    bool on_gpu = on->device.kind == EV_DEVICE_CUDA;
    size_t class_rows = on_gpu ? 110001 : 17001;
    labelled_rows rows = rows_draw((size_t[]){class_rows, class_rows}, 2, 5, 0.5);
    population programs = mixed_population(on_gpu ? 1000 : 140, 5);
    double *together = aucs_of(on, &rows, second_class, EV_AUC_FINE, &programs);
    population few = programs;
    few.count = 3;
    for (size_t first = 0; first + few.count <= programs.count; first += programs.count / 4 - 1) {
        few.programs = programs.programs + first;
        double *apart = aucs_of(on, &rows, second_class, EV_AUC_FINE, &few);
        assert_memory_equal(apart, together + first, few.count * sizeof *apart);
        free(apart);
    }
    free(together);
    population_free(&programs);
    rows_free(&rows);
}

TEST(random_programs_on_many_classes) {
    backend *on = backend_or_skip();
    enum { CLASSES = 40, FEATURES = 30, PROGRAMS = 70 };
    size_t sizes[CLASSES];
    int8_t sides[CLASSES];
    ev_random random = ev_random_stream(5, 0);
    for (size_t label = 0; label < CLASSES; label++) {
        sizes[label] = label % 4 == 0 ? label % 3 : ev_random_below(&random, 200);
        sides[label] = (int8_t)((int)ev_random_below(&random, 3) - 1);
    }
    labelled_rows rows = rows_draw(sizes, CLASSES, FEATURES, 1);
    population programs = population_with_room(PROGRAMS);
    while (programs.count < PROGRAMS) {
        population_add_random(&programs, STYLE_REFERENCE, 15 + programs.count % 33, FEATURES,
                              &random);
    }
    assert_aucs(on, &rows, sides, EV_AUC_FINE, &programs, 0.003);
    assert_aucs(on, &rows, sides, EV_AUC_PAPER, &programs, 0.003);
    population_free(&programs);
    rows_free(&rows);
}

TEST(a_ratio_is_within_half_a_percent_at_any_scale) {
    backend *on = backend_or_skip();
    enum { HALF = 4000, ROWS = 2 * HALF };
    labelled_rows rows = rows_draw((size_t[]){HALF, HALF}, 2, 2, 0);
    ev_random random = ev_random_stream(6, 0);
    /* The class is the sign of the ratio plus noise; flipping x0 leaves it standard normal. */
    for (size_t row = 0; row < ROWS; row++) {
        double noisy = rows.values[row] / rows.values[ROWS + row] + 0.5 * ev_random_normal(&random);
        rows.values[row] *= (noisy > 0) == (row >= HALF) ? 1.0F : -1.0F;
    }
    assert_true(auc_of(on, &rows, EV_AUC_FINE, "x0 x1 div") > 0.9);
    assert_true(auc_of(on, &rows, EV_AUC_PAPER, "x0 x1 div") < 0.6);
    assert_near_exact(on, &rows, "x0 x1 div", 0.005);
    assert_near_exact(on, &rows, "x0 x1 div cube", 0.005);
    assert_near_exact(on, &rows, "x0 x1 div 1e-20 mul", 0.005);
    assert_near_exact(on, &rows, "x0 x1 div 1e25 mul", 0.005);
    assert_near_exact(on, &rows, "x0 x1 div 5000 add", 0.005);
    rows_free(&rows);
}

TEST(a_rare_class_and_a_mostly_constant_output_keep_their_detail) {
    backend *on = backend_or_skip();
    enum { COMMON = 9000, RARE = 4, ROWS = COMMON + RARE };
    labelled_rows rows = rows_draw((size_t[]){COMMON, RARE}, 2, 3, 0);
    float *far_out = rows.values;
    float *mostly_constant = far_out + ROWS;
    float *nearly_constant = mostly_constant + ROWS;
    for (size_t row = 0; row < ROWS; row++) {
        bool rare = row >= COMMON;
        /* The rare class lies far from the bulk, just above a tenth of the other class. */
        far_out[row] += rare ? 1010.0F : row % 10 == 3 ? 1000.0F : 0;
        mostly_constant[row] = rare ? -0.0499F : row % 500 == 1 ? 300 : -0.05F;
        nearly_constant[row] = row == COMMON ? 1e-4F : row % 1000 == 1 ? 50 : 0;
    }
    assert_near_exact(on, &rows, "x0", 1e-4);
    assert_near_exact(on, &rows, "x0 neg", 1e-4);
    assert_near_exact(on, &rows, "x1", 1e-12);
    assert_near_exact(on, &rows, "x2", 1e-12);
    assert_near_exact(on, &rows, "x2 neg", 1e-12);
    rows_free(&rows);
}

int run_auc_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_answers_ties_and_constants),
        cmocka_unit_test(what_is_not_a_number_is_lowest_and_infinity_highest),
        cmocka_unit_test(every_row_counts_once_whatever_the_class_sizes),
        cmocka_unit_test(a_large_call_gives_what_small_ones_do),
        cmocka_unit_test(random_programs_on_many_classes),
        cmocka_unit_test(a_ratio_is_within_half_a_percent_at_any_scale),
        cmocka_unit_test(a_rare_class_and_a_mostly_constant_output_keep_their_detail),
    };
    return run_on_every_backend(tests, EV_COUNT_OF(tests));
}
