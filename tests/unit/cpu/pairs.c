#include "backend_suite.h"
#include "conformance.h"

#include "evolvd/memory.h"

#include <string.h>

/* Starts poisoned; NULL if the call fails. */
static double *pairs_of(backend *on, const labelled_rows *rows, ev_auc_method method,
                        const ev_program *programs, size_t count) {
    ev_error error;
    size_t bytes = count * ev_pair_count(rows->matrix.class_count) * sizeof(double);
    double *aucs = memset(must_allocate(bytes, 1), 0xff, bytes);
    ev_gp_rows *opened = on->kernels->rows_open(&on->stream, &rows->matrix, &error);
    ASSERT_OK(opened, error);
    bool ok = on->kernels->score_pairs(&on->stream, opened, method, programs, count, aucs, &error);
    on->kernels->rows_close(opened);
    if (!ok) {
        free(aucs);
        assert_int_equal(error.code, EV_ERR_INTERNAL);
    }
    return ok ? aucs : NULL;
}

static void assert_pairs(backend *on, const labelled_rows *rows, ev_auc_method method,
                         const population *programs, double tolerance) {
    double *aucs = pairs_of(on, rows, method, programs->programs, programs->count);
    REQUIRE(aucs, "the call failed");
    const double *next = aucs;
    for (size_t index = 0; index < programs->count; index++) {
        for (size_t high = 1; high < rows->matrix.class_count; high++) {
            for (size_t low = 0; low < high; low++, next++) {
                double expected =
                    reference_pair_auc(programs->programs[index], &rows->matrix, high, low, method);
                REQUIRE(fabs(*next - expected) <= tolerance,
                        "program %zu has AUC %.6f for classes %zu and %zu, not %.6f", index, *next,
                        high, low, expected);
            }
        }
    }
    free(aucs);
}

/* Small whole numbers get a bin each, so a single row that is lost or in the wrong class shows. */
TEST(every_pair_of_classes_is_exact_on_whole_numbers) {
    backend *on = backend_or_skip();
    static const size_t sizes[][5] = {{1, 1, 0, 0, 0},      {0, 0, 7, 0, 0},
                                      {31, 33, 0, 1, 127},  {511, 1, 512, 1023, 2},
                                      {5, 2600, 1, 0, 700}, {8190, 3, 0, 17000, 900}};
    population programs = population_with_room(3);
    population_add(&programs, "x0");
    population_add(&programs, "x1 x2 sub");
    population_add(&programs, "7");
    for (size_t shape = 0; shape < EV_COUNT_OF(sizes); shape++) {
        labelled_rows rows = rows_draw(sizes[shape], 5, 3, 1);
        for (size_t index = 0; index < 3 * rows.matrix.rows; index++) {
            rows.values[index] = fminf(fmaxf(roundf(rows.values[index]), -2), 2);
        }
        assert_pairs(on, &rows, EV_AUC_FINE, &programs, 1e-12);
        assert_pairs(on, &rows, EV_AUC_PAPER, &programs, 1e-12);
        rows_free(&rows);
    }
    population_free(&programs);
}

TEST(random_programs_are_near_exact_for_every_pair) {
    backend *on = backend_or_skip();
    enum { FEATURES = 12, PROGRAMS = 35 };
    labelled_rows rows = rows_draw((size_t[]){300, 700, 150, 400}, 4, FEATURES, 0.5);
    population programs = population_with_room(PROGRAMS);
    ev_random random = ev_random_stream(5, 0);
    while (programs.count < PROGRAMS) {
        population_add_random(&programs, STYLE_REFERENCE, 13 + programs.count, FEATURES, &random);
    }
    assert_pairs(on, &rows, EV_AUC_FINE, &programs, 0.005);
    assert_pairs(on, &rows, EV_AUC_PAPER, &programs, 0.005);
    population_free(&programs);
    rows_free(&rows);
}

TEST(the_most_classes_are_scored_alike_alone_and_together_and_more_are_refused) {
    backend *on = backend_or_skip();
    enum { PROGRAMS = 165 }; /* more than the GPU takes at once */
    size_t sizes[EV_PAIRS_MAX_CLASSES + 1];
    for (size_t label = 0; label < EV_COUNT_OF(sizes); label++) {
        sizes[label] = 1 + label % 5;
    }
    labelled_rows rows = rows_draw(sizes, EV_PAIRS_MAX_CLASSES, 4, 1);
    population programs = mixed_population(PROGRAMS, 4);
    size_t pairs = ev_pair_count(EV_PAIRS_MAX_CLASSES);
    double *together = pairs_of(on, &rows, EV_AUC_FINE, programs.programs, PROGRAMS);
    for (size_t index = 0; index < PROGRAMS; index += 41) {
        double *alone = pairs_of(on, &rows, EV_AUC_FINE, programs.programs + index, 1);
        REQUIRE(together && alone, "a call failed");
        assert_memory_equal(alone, together + index * pairs, pairs * sizeof *alone);
        free(alone);
    }
    free(together);
    rows_free(&rows);

    rows = rows_draw(sizes, EV_COUNT_OF(sizes), 4, 1);
    double *refused = pairs_of(on, &rows, EV_AUC_FINE, programs.programs, 1);
    assert_null(refused);
    free(refused);
    rows_free(&rows);
    population_free(&programs);
}

int run_pair_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_of_classes_is_exact_on_whole_numbers),
        cmocka_unit_test(random_programs_are_near_exact_for_every_pair),
        cmocka_unit_test(the_most_classes_are_scored_alike_alone_and_together_and_more_are_refused),
    };
    return run_on_every_backend(tests, EV_COUNT_OF(tests));
}
