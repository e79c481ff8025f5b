#include "backend_suite.h"

#include "cpu/simd.h"

#include <stdio.h>
#include <string.h>

static backend *current;

backend *backend_or_skip(void) {
    if (!current) {
        skip();
        abort();
    }
    return current;
}

static int run_on(const char *name, const ev_device *device, const struct CMUnitTest *tests,
                  size_t count) {
    backend opened = {0};
    ev_error error;
    printf("Backend: %s%s\n", name, device ? "" : " (absent)");
    if (device) {
        opened.device = *device;
        opened.kernels = ev_gp_kernels_for(device);
        if (!ev_stream_open(&opened.device, &opened.stream, &error)) {
            printf("%s\n", error.message);
            return 1;
        }
        current = &opened;
    }
    int failures = _cmocka_run_group_tests(name, tests, count, NULL, NULL);
    current = NULL;
    ev_stream_close(&opened.stream);
    return failures;
}

int run_on_every_backend(const struct CMUnitTest *tests, size_t count) {
    int failures = 0;
    ev_device device;
    for (ev_simd_level level = EV_SIMD_PORTABLE; level <= EV_SIMD_AVX512; level++) {
        ev_simd_limit(level);
        ev_cpu_describe(&device);
        bool present = ev_simd_current() == level;
        failures += run_on(ev_simd_name(level), present ? &device : NULL, tests, count);
    }
    ev_error reason;
    bool present = ev_cuda_list(&device, 1, &reason) == 1;
    if (!present) {
        printf("No GPU: %s\n", reason.message);
    }
    return failures + run_on("CUDA", present ? &device : NULL, tests, count);
}

static void *poisoned(size_t count, size_t item_size) {
    return memset(must_allocate(count, item_size), 0xff, count * item_size);
}

double *aucs_of(backend *on, const labelled_rows *rows, const int8_t *sides, ev_auc_method method,
                const population *programs) {
    ev_error error;
    double *aucs = poisoned(programs->count, sizeof *aucs);
    ev_gp_rows *opened = on->kernels->rows_open(&on->stream, &rows->matrix, &error);
    ASSERT_OK(opened, error);
    ASSERT_OK(on->kernels->score_auc(&on->stream, opened, sides, method, programs->programs,
                                     programs->count, aucs, &error),
              error);
    on->kernels->rows_close(opened);
    return aucs;
}

ev_gradient_histogram *histograms_of(backend *on, const labelled_rows *rows,
                                     const drawn_sample *sample, const population *programs) {
    ev_error error;
    ev_gradient_histogram *histograms = poisoned(programs->count, sizeof *histograms);
    ev_gp_rows *opened = on->kernels->rows_open(&on->stream, &rows->matrix, &error);
    ASSERT_OK(opened, error);
    ev_gp_sample *picked = on->kernels->sample_open(&on->stream, opened, sample->picks,
                                                    sample->gradients, sample->count, &error);
    ASSERT_OK(picked, error);
    ASSERT_OK(on->kernels->score_gradients(&on->stream, picked, programs->programs, programs->count,
                                           histograms, &error),
              error);
    on->kernels->sample_close(picked);
    on->kernels->rows_close(opened);
    return histograms;
}

population mixed_population(size_t count, size_t features) {
    population programs = population_with_room(count + 16);
    ev_random random = ev_random_stream(3, count);
    for (size_t index = 0; index < count; index++) {
        size_t nodes = 1 + ev_random_below(&random, 40);
        population_add_random(&programs, STYLE_BOOSTED, nodes, features, &random);
    }
    return programs;
}
