/* Every backend of mixture_kernels.h, against the plain pass and against itself. */
#include "backend_suite.h"
#include "mixture_reference.h"

#include "cpu/simd.h"
#include "evolvd/memory.h"
#include "evolvd/parallel.h"
#include "scoring/mixture_terms.h"

#include <string.h>

static ev_error error;

static const mixture_shape mixed = {.rows = 700,
                                    .classes = 5,
                                    .normals = 2,
                                    .gapped = 2,
                                    .discretes = 2,
                                    .levels = 4,
                                    .blocks = 1,
                                    .block_size = 3,
                                    .spread = 0.2,
                                    .weighted = true};

/* A made-up table on the current backend. It must not move. */
typedef struct opened {
    const ev_mixture_kernels *kernels;
    ev_stream *stream;
    ev_mixture mixture;
    ev_mixture_rows *rows;
} opened;

static void open_table(opened *it, mixture_shape shape) {
    backend *on = backend_or_skip();
    *it = (opened){ev_mixture_kernels_for(&on->device), &on->stream, made_mixture(shape), NULL};
    it->rows = it->kernels->rows_open(it->stream, &it->mixture, &error);
    ASSERT_OK(it->rows, error);
}

static void close_table(opened *it) {
    it->kernels->rows_close(it->rows);
    free_mixture(&it->mixture);
}

static void advance(const opened *it, ev_mixture_try **tries, size_t count, size_t cycles) {
    ASSERT_OK(it->kernels->advance(it->stream, it->rows, tries, count, cycles, &error), error);
}

static void assert_statistics(const ev_mixture *mixture, const ev_mixture_try *attempt,
                              const double *expected) {
    for (size_t index = 0; index < attempt->classes; index++) {
        const double *own = expected + index * mixture->statistics;
        for (size_t i = 0; i < mixture->statistics; i++) {
            ASSERT_NEAR(ev_mixture_class(mixture, attempt, index)[i], own[i], 2e-5 * own[0]);
        }
    }
}

static void assert_same(const ev_mixture *mixture, const ev_mixture_try *a,
                        const ev_mixture_try *b) {
    assert_memory_equal(a, b, ev_mixture_try_bytes(mixture, a->room));
}

static void check_against_the_reference(mixture_shape shape) {
    opened it;
    open_table(&it, shape);
    ev_mixture_try *attempt = made_try(&it.mixture, shape.classes, 1);
    for (int cycle = 0; cycle < 2; cycle++) {
        double *next = must_allocate(shape.classes * it.mixture.statistics, sizeof *next);
        double log_likelihood = reference_pass(&it.mixture, attempt, next);
        advance(&it, &attempt, 1, 1);
        assert_int_equal(attempt->classes, shape.classes);
        ASSERT_NEAR(attempt->log_likelihood, log_likelihood, 2e-7 * fabs(log_likelihood));
        assert_statistics(&it.mixture, attempt, next);
        free(next);
    }
    free(attempt);
    close_table(&it);
}

TEST(each_kind_of_term_matches_the_reference) {
    const mixture_shape shapes[] = {
        {.rows = 5, .classes = 1, .normals = 1, .spread = 0.1},
        {.rows = 128, .classes = 2, .normals = 7, .spread = 0.4},
        {.rows = 129, .classes = 3, .gapped = 5, .spread = 0.3},
        {.rows = 400, .classes = 4, .discretes = 4, .levels = 2},
        {.rows = 400, .classes = 3, .discretes = 3, .levels = 31, .weighted = true},
        {.rows = 300, .classes = 3, .blocks = 2, .block_size = 2, .spread = 0.3},
        mixed};
    for (size_t i = 0; i < EV_COUNT_OF(shapes); i++) {
        check_against_the_reference(shapes[i]);
    }
}

TEST(large_shapes_match_the_reference) {
    const mixture_shape shapes[] = {
        {.rows = 1000,
         .classes = 100,
         .normals = 3,
         .gapped = 1,
         .discretes = 1,
         .levels = 3,
         .spread = 0.05},
        {.rows = 300, .classes = 17, .normals = 40, .gapped = 40, .spread = 0.5},
        {.rows = 200, .classes = 2, .normals = 1, .discretes = 1, .levels = 1024, .spread = 0.5},
        {.rows = 150, .classes = 2, .blocks = 1, .block_size = 32, .spread = 0.2},
        {.rows = 9001, .classes = 2, .normals = 1, .spread = 0.3, .weighted = true}};
    for (size_t i = 0; i < EV_COUNT_OF(shapes); i++) {
        check_against_the_reference(shapes[i]);
    }
}

/* Float sums of x^2 about the origin would have nothing left of these variances. */
TEST(tight_classes_keep_their_variances) {
    opened it;
    open_table(&it, (mixture_shape){.rows = 900, .classes = 3, .normals = 4, .spread = 1e-4});
    ev_mixture_try *attempt = made_try(&it.mixture, 3, 1);
    advance(&it, &attempt, 1, 12);
    assert_true(attempt->done);
    for (size_t index = 0; index < 3; index++) {
        const double *own = ev_mixture_class(&it.mixture, attempt, index);
        ASSERT_NEAR(own[0], 300, 1e-3);
        ASSERT_NEAR(sqrt(ev_block_covariance(own + 2, 1, own[0], 0, 0)), 1e-4, 1.5e-5);
    }
    free(attempt);
    close_table(&it);
}

TEST(a_try_depends_on_neither_its_batch_nor_its_pauses) {
    enum { TRIES = 4, CYCLES = 9 };
    const size_t classes[TRIES] = {1, 19, 5, 2};
    opened it;
    open_table(&it, mixed);
    ev_mixture_try *together[TRIES];
    for (size_t i = 0; i < TRIES; i++) {
        together[i] = made_try(&it.mixture, classes[i], i);
    }
    advance(&it, together, TRIES, CYCLES);
    assert_true(together[0]->done && together[0]->cycles == 5);
    for (size_t i = 0; i < TRIES; i++) {
        ev_mixture_try *alone = made_try(&it.mixture, classes[i], i);
        for (int pause = 0; pause < 3; pause++) {
            advance(&it, &alone, 1, CYCLES / 3);
        }
        assert_same(&it.mixture, alone, together[i]);
        free(alone);
        free(together[i]);
    }
    close_table(&it);
}

TEST(shares_of_the_rows_add_up_to_a_cycle) {
    const size_t cuts[] = {0, EV_MIXTURE_TILE_ROWS, 700};
    opened it;
    open_table(&it, mixed);
    ev_mixture_try *shared[] = {made_try(&it.mixture, 17, 1), made_try(&it.mixture, 5, 2)};
    ev_mixture_try *whole[] = {made_try(&it.mixture, 17, 1), made_try(&it.mixture, 5, 2)};
    size_t first_count = ev_mixture_sum_count(&it.mixture, shared[0]);
    size_t count = first_count + ev_mixture_sum_count(&it.mixture, shared[1]);
    double *sums = must_allocate(2 * count, sizeof *sums);
    for (size_t part = 0; part < 2; part++) {
        ASSERT_OK(it.kernels->pass(it.stream, it.rows, cuts[part], cuts[part + 1] - cuts[part],
                                   shared, 2, sums + part * count, &error),
                  error);
    }
    for (size_t i = 0; i < count; i++) {
        sums[i] += sums[count + i];
    }
    advance(&it, whole, 2, 1);
    for (size_t i = 0; i < 2; i++) {
        ASSERT_OK(ev_mixture_end_cycle(&it.mixture, shared[i], sums + i * first_count, &error),
                  error);
        ASSERT_NEAR(shared[i]->score, whole[i]->score, 1e-4);
        assert_statistics(&it.mixture, shared[i], ev_mixture_class(&it.mixture, whole[i], 0));
        free(shared[i]);
        free(whole[i]);
    }
    free(sums);
    close_table(&it);
}

TEST(a_class_without_rows_is_dropped) {
    opened it;
    open_table(&it, (mixture_shape){.rows = 300, .classes = 2, .normals = 2, .spread = 0.01});
    ev_mixture_try *attempt = made_try(&it.mixture, 3, 1);
    const double far_off[] = {3, 3, 30, 300, 3, 30, 300};
    memcpy(ev_mixture_class(&it.mixture, attempt, 0), far_off, sizeof far_off);
    double next[3][EV_COUNT_OF(far_off)] = {0};
    reference_pass(&it.mixture, attempt, (double *)next);
    advance(&it, &attempt, 1, 1);
    assert_int_equal(attempt->classes, 2);
    assert_statistics(&it.mixture, attempt, (double *)next + EV_COUNT_OF(far_off));
    free(attempt);
    close_table(&it);
}

TEST(a_try_gives_up_on_a_score_out_of_reach) {
    opened it;
    open_table(&it, (mixture_shape){.rows = 500, .classes = 1, .normals = 8, .spread = 0.1});
    ev_mixture_try *tries[] = {made_try(&it.mixture, 6, 1), made_try(&it.mixture, 6, 1)};
    tries[1]->bar = 0;
    advance(&it, tries, 2, 8);
    assert_false(tries[0]->done);
    assert_true(tries[1]->done && tries[1]->cycles == 6);
    free(tries[0]);
    free(tries[1]);
    close_table(&it);
}

TEST(the_cpus_levels_and_threads_give_the_same_bits) {
    mixture_shape shape = mixed;
    shape.rows = 9000;
    ev_device cpu;
    ev_cpu_describe(&cpu);
    opened it = {ev_mixture_kernels_for(&cpu), &(ev_stream){&cpu, NULL}, made_mixture(shape), NULL};
    it.rows = it.kernels->rows_open(it.stream, &it.mixture, &error);
    ASSERT_OK(it.rows, error);
    ev_mixture_try *tries[EV_SIMD_AVX512 + 1];
    for (ev_simd_level level = EV_SIMD_PORTABLE; level <= EV_SIMD_AVX512; level++) {
        ev_simd_limit(level);
        ev_parallel_set_threads(1 + level);
        tries[level] = made_try(&it.mixture, 19, 1);
        advance(&it, &tries[level], 1, 2);
        assert_same(&it.mixture, tries[level], tries[0]);
    }
    for (size_t i = 0; i < EV_COUNT_OF(tries); i++) {
        free(tries[i]);
    }
    close_table(&it);
}

TEST(log_gamma_is_the_c_librarys) {
    for (int step = -20; step < 120; step++) {
        double x = pow(1.25, step);
        ASSERT_NEAR(ev_log_gamma(x), lgamma(x), 1e-11 + 1e-14 * fabs(lgamma(x)));
    }
}

int main(void) {
    const struct CMUnitTest on_each[] = {
        cmocka_unit_test(each_kind_of_term_matches_the_reference),
        cmocka_unit_test(large_shapes_match_the_reference),
        cmocka_unit_test(tight_classes_keep_their_variances),
        cmocka_unit_test(a_try_depends_on_neither_its_batch_nor_its_pauses),
        cmocka_unit_test(shares_of_the_rows_add_up_to_a_cycle),
        cmocka_unit_test(a_class_without_rows_is_dropped),
        cmocka_unit_test(a_try_gives_up_on_a_score_out_of_reach),
    };
    const struct CMUnitTest once[] = {
        cmocka_unit_test(the_cpus_levels_and_threads_give_the_same_bits),
        cmocka_unit_test(log_gamma_is_the_c_librarys),
    };
    return run_on_every_backend(on_each, EV_COUNT_OF(on_each)) +
               cmocka_run_group_tests(once, NULL, NULL) >
           0;
}
