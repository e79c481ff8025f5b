/* A result depends on its program and rows alone, and a bad call harms no later one. */
#include "backend_suite.h"
#include "conformance.h"

#include "cpu/simd.h"
#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <pthread.h>
#include <string.h>

enum { FEATURES = 8 };
static const int8_t sides[] = {-1, 1, -1};

typedef struct scored {
    labelled_rows rows;
    drawn_sample *sample;
    population programs;
    double *aucs;
    ev_gradient_histogram *histograms;
} scored;

static scored score(backend *on, size_t class_rows, size_t programs) {
    scored all = {.rows = rows_draw((size_t[]){class_rows, 40, class_rows}, 3, FEATURES, 1),
                  .sample = sample_draw(class_rows, 2 * class_rows),
                  .programs = mixed_population(programs, FEATURES)};
    population_add(&all.programs, "x0 x1 div sin x2 log x3 exp mul add x4 cos x5 sqrt sub mul");
    all.aucs = aucs_of(on, &all.rows, sides, EV_AUC_FINE, &all.programs);
    all.histograms = histograms_of(on, &all.rows, all.sample, &all.programs);
    return all;
}

static void scored_free(scored *all) {
    rows_free(&all->rows);
    free(all->sample);
    population_free(&all->programs);
    free(all->aucs);
    free(all->histograms);
}

static void assert_same_again(backend *on, const scored *all, size_t first, size_t count) {
    population part = {.programs = all->programs.programs + first, .count = count};
    double *aucs = aucs_of(on, &all->rows, sides, EV_AUC_FINE, &part);
    ev_gradient_histogram *histograms = histograms_of(on, &all->rows, all->sample, &part);
    assert_memory_equal(aucs, all->aucs + first, count * sizeof *aucs);
    assert_memory_equal(histograms, all->histograms + first, count * sizeof *histograms);
    free(aucs);
    free(histograms);
}

TEST(the_batch_does_not_matter) {
    backend *on = backend_or_skip();
    scored all = score(on, 20, 2100);
    assert_same_again(on, &all, 0, 0);
    assert_same_again(on, &all, 7, 1);
    assert_same_again(on, &all, 2030, 71);
    scored_free(&all);
}

/* On a GPU, the number of programs decides how rows are shared among blocks. */
TEST(the_division_of_many_rows_does_not_matter) {
    backend *on = backend_or_skip();
    scored all = score(on, EV_SAMPLE_MAX_ROWS, 0);
    population copies = {must_allocate(700, sizeof(ev_program)), 700, NULL, 0};
    copies.count = on->device.kind == EV_DEVICE_CUDA ? copies.count : 9;
    for (size_t index = 0; index < copies.count; index++) {
        copies.programs[index] = all.programs.programs[0];
    }
    double *aucs = aucs_of(on, &all.rows, sides, EV_AUC_FINE, &copies);
    for (size_t index = 0; index < copies.count; index++) {
        ASSERT_NEAR(aucs[index], all.aucs[0], 0);
    }
    free(aucs);
    population_free(&copies);
    scored_free(&all);
}

TEST(neither_threads_nor_vector_width_matter) {
    backend *on = backend_or_skip();
    scored all = score(on, 700, 70);
    size_t threads = ev_parallel_threads();
    ev_simd_level level = ev_simd_current();
    ev_parallel_set_threads(5);
    assert_same_again(on, &all, 0, all.programs.count);
    ev_parallel_set_threads(1);
    ev_simd_limit(EV_SIMD_PORTABLE);
    assert_same_again(on, &all, 0, all.programs.count);
    ev_simd_limit(level);
    ev_parallel_set_threads(threads);
    scored_free(&all);
}

enum { WORKERS = 6, SHARED_PROGRAMS = 12 };

typedef struct worker {
    const backend *on;
    const ev_gp_rows *rows;
    const scored *all;
    ev_gp_sample *sample;
    ev_error error;
    bool ok;
    double aucs[SHARED_PROGRAMS];
    ev_gradient_histogram histograms[SHARED_PROGRAMS];
} worker;

static void *work(void *context) {
    worker *self = context;
    const ev_gp_kernels *kernels = self->on->kernels;
    const drawn_sample *drawn = self->all->sample;
    const ev_program *programs = self->all->programs.programs;
    ev_stream stream;
    self->ok = ev_stream_open(&self->on->device, &stream, &self->error);
    for (int round = 0; self->ok && round < 3; round++) {
        kernels->sample_close(self->sample);
        self->sample = kernels->sample_open(&stream, self->rows, drawn->picks, drawn->gradients,
                                            drawn->count, &self->error);
        self->ok = self->sample &&
                   kernels->score_auc(&stream, self->rows, sides, EV_AUC_FINE, programs,
                                      SHARED_PROGRAMS, self->aucs, &self->error) &&
                   kernels->score_gradients(&stream, self->sample, programs, SHARED_PROGRAMS,
                                            self->histograms, &self->error);
    }
    ev_stream_close(&stream);
    return NULL;
}

TEST(streams_share_rows_and_samples_outlive_their_streams) {
    backend *on = backend_or_skip();
    scored all = score(on, 700, SHARED_PROGRAMS);
    ev_error error;
    ev_gp_rows *rows = on->kernels->rows_open(&on->stream, &all.rows.matrix, &error);
    ASSERT_OK(rows, error);
    worker workers[WORKERS];
    pthread_t threads[WORKERS];
    for (size_t index = 0; index < WORKERS; index++) {
        workers[index] = (worker){.on = on, .rows = rows, .all = &all};
        assert_int_equal(pthread_create(&threads[index], NULL, work, &workers[index]), 0);
    }
    for (size_t index = 0; index < WORKERS; index++) {
        assert_int_equal(pthread_join(threads[index], NULL), 0);
    }
    for (worker *done = workers; done < workers + WORKERS; done++) {
        ASSERT_OK(done->ok, done->error);
        assert_memory_equal(done->aucs, all.aucs, sizeof done->aucs);
        assert_memory_equal(done->histograms, all.histograms, sizeof done->histograms);
        ASSERT_OK(on->kernels->score_gradients(&on->stream, done->sample, all.programs.programs, 1,
                                               done->histograms, &error),
                  error);
        assert_memory_equal(done->histograms, all.histograms, sizeof done->histograms[0]);
        on->kernels->sample_close(done->sample);
    }
    on->kernels->rows_close(rows);
    scored_free(&all);
}

TEST(malformed_programs_and_samples_are_refused) {
    backend *on = backend_or_skip();
    const ev_gp_kernels *kernels = on->kernels;
    scored all = score(on, 20, 0);
    ev_error error;
    ev_gp_rows *rows = kernels->rows_open(&on->stream, &all.rows.matrix, &error);
    ASSERT_OK(rows, error);
    static const char *const texts[] = {"x0 add", "x0 x1", "x8", " "};
    for (size_t index = 0; index < EV_COUNT_OF(texts); index++) {
        population bad = population_with_room(1);
        population_add(&bad, "%s", texts[index]);
        double auc = 0;
        assert_false(kernels->score_auc(&on->stream, rows, sides, EV_AUC_FINE, bad.programs, 1,
                                        &auc, &error));
        assert_int_equal(error.code, EV_ERR_INTERNAL);
        population_free(&bad);
    }
    const size_t *beyond = &all.rows.matrix.rows;
    assert_null(kernels->sample_open(&on->stream, rows, beyond, all.sample->gradients, 1, &error));
    assert_null(kernels->sample_open(&on->stream, rows, beyond, all.sample->gradients, 0, &error));
    kernels->rows_close(rows);
    kernels->rows_close(NULL);
    assert_same_again(on, &all, 0, 1);
    scored_free(&all);
}

TEST(a_matrix_may_have_no_features) {
    backend *on = backend_or_skip();
    scored all = {.rows = rows_draw((size_t[]){5, 5, 5}, 3, 0, 0),
                  .sample = sample_draw(4, 15),
                  .programs = population_with_room(1),
                  .aucs = must_allocate(1, sizeof(double)),
                  .histograms = must_allocate(1, sizeof(ev_gradient_histogram))};
    population_add(&all.programs, "2 sin");
    all.aucs[0] = 0.5;
    assert_same_again(on, &all, 0, 1);
    scored_free(&all);
}

TEST(rows_too_large_for_the_device_are_out_of_memory) {
    backend *on = backend_or_skip();
    if (on->device.kind == EV_DEVICE_CPU) {
        skip(); /* it borrows the rows */
    }
    /* The values are not read until there is room for them. */
    const size_t starts[] = {0, 1U << 30U};
    ev_feature_matrix huge = {NULL, starts[1], 1000, starts, 1};
    ev_error error;
    assert_null(on->kernels->rows_open(&on->stream, &huge, &error));
    assert_int_equal(error.code, EV_ERR_NO_MEMORY);
    scored all = score(on, 20, 0);
    scored_free(&all);
}

int run_independence_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_batch_does_not_matter),
        cmocka_unit_test(the_division_of_many_rows_does_not_matter),
        cmocka_unit_test(neither_threads_nor_vector_width_matter),
        cmocka_unit_test(streams_share_rows_and_samples_outlive_their_streams),
        cmocka_unit_test(malformed_programs_and_samples_are_refused),
        cmocka_unit_test(a_matrix_may_have_no_features),
        cmocka_unit_test(rows_too_large_for_the_device_are_out_of_memory),
    };
    return run_on_every_backend(tests, EV_COUNT_OF(tests));
}
