#include "backend_suite.h"
#include "conformance.h"

#include "evolvd/memory.h"

enum { FEATURES = 12, ROWS = 3001 };

static void assert_histograms(backend *on, const labelled_rows *rows, size_t sample_rows,
                              const population *programs) {
    drawn_sample *sample = sample_draw(sample_rows, rows->matrix.rows);
    ev_gradient_histogram *found = histograms_of(on, rows, sample, programs);
    for (size_t index = 0; index < programs->count; index++) {
        REQUIRE(reference_accepts(&found[index], programs->programs[index], &rows->matrix,
                                  sample->picks, sample->gradients, sample->count),
                "on %zu rows, program %zu has a wrong histogram from %g to %g", sample_rows, index,
                found[index].low, found[index].high);
    }
    free(found);
    free(sample);
}

TEST(histograms_match_on_samples_of_any_size) {
    backend *on = backend_or_skip();
    static const size_t sizes[] = {1, 2, 63, 512, 513, 1025, 3000, EV_SAMPLE_MAX_ROWS};
    labelled_rows rows = rows_draw((size_t[]){ROWS}, 1, FEATURES, 0);
    for (size_t index = 0; index < EV_COUNT_OF(sizes); index++) {
        population programs = mixed_population(sizes[index] > 2000 ? 5 : 25, FEATURES);
        assert_histograms(on, &rows, sizes[index], &programs);
        population_free(&programs);
    }
    rows_free(&rows);
}

TEST(the_range_survives_offsets_outliers_and_huge_values) {
    backend *on = backend_or_skip();
    labelled_rows rows = rows_draw((size_t[]){ROWS}, 1, 2, 0);
    population programs = population_with_room(4);
    population_add(&programs, "x0 3000 add");
    population_add(&programs, "x0 x1 div");
    population_add(&programs, "x0 1e37 mul");
    population_add(&programs, "x0 2.5 max");
    assert_histograms(on, &rows, 2000, &programs);
    population_free(&programs);
    rows_free(&rows);
}

TEST(a_constant_or_anywhere_unbounded_output_gives_zeros) {
    backend *on = backend_or_skip();
    labelled_rows rows = rows_draw((size_t[]){ROWS}, 1, 2, 0);
    population programs = population_with_room(5);
    population_add(&programs, "3");
    population_add(&programs, "x0 x0 div");
    population_add(&programs, "x1 square x0 add");
    population_add(&programs, "x0 x1 square sub");
    population_add(&programs, "x1 square 0 mul x0 add");
    drawn_sample *sample = sample_draw(1100, ROWS - 1);
    rows.values[2 * ROWS - 1] = 1e30F;
    const ev_gradient_histogram zeros[5] = {0};
    for (size_t place = 0; place < sample->count; place += sample->count - 1) {
        sample->picks[0] = 0;
        sample->picks[place] = ROWS - 1;
        ev_gradient_histogram *found = histograms_of(on, &rows, sample, &programs);
        assert_memory_equal(found, zeros, sizeof zeros);
        free(found);
    }
    free(sample);
    population_free(&programs);
    rows_free(&rows);
}

int run_gradient_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(histograms_match_on_samples_of_any_size),
        cmocka_unit_test(the_range_survives_offsets_outliers_and_huge_values),
        cmocka_unit_test(a_constant_or_anywhere_unbounded_output_gives_zeros),
    };
    return run_on_every_backend(tests, EV_COUNT_OF(tests));
}
