/* The kernels on a matrix of more than 2^32 cells. It is a mapping of which only the last feature
 * is written, so an index that wraps reads zeros or faults. */
#include "check.h"
#include "evolvd/gp_kernels.h"
#include "evolvd/tune_kernels.h"

#include <sys/mman.h>

enum { ROWS = 1 << 22, FEATURES = 1030, LAST = FEATURES - 1 };

static const size_t mapped_bytes = (size_t)ROWS * FEATURES * sizeof(float);
static const size_t class_starts[] = {0, ROWS / 2, ROWS};
static const ev_gene gene = {.op = EV_OP_FEATURE, .feature = LAST};
static const ev_program program = {&gene, 1};

static ev_feature_matrix matrix = {NULL, ROWS, FEATURES, class_starts, 2};
static ev_device cpu;
static ev_stream stream;
static ev_gp_rows *rows;

/* The last feature is 1 in the first class and 3 in the second. */
static int map_matrix(void **state) {
    (void)state;
    float *values =
        mmap(NULL, mapped_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(values != MAP_FAILED, "no address space for the matrix");
    float *last = values + (size_t)LAST * ROWS;
    assert_int_equal(mprotect(last, ROWS * sizeof(float), PROT_READ | PROT_WRITE), 0);
    for (size_t row = 0; row < ROWS; row++) {
        last[row] = row < ROWS / 2 ? 1 : 3;
    }
    matrix.values = values;
    ev_error error;
    ev_cpu_describe(&cpu);
    ASSERT_OK(ev_stream_open(&cpu, &stream, &error), error);
    rows = ev_gp_kernels_for(&cpu)->rows_open(&stream, &matrix, &error);
    ASSERT_OK(rows, error);
    return 0;
}

static int unmap_matrix(void **state) {
    (void)state;
    ev_gp_kernels_for(&cpu)->rows_close(rows);
    ev_stream_close(&stream);
    return munmap((void *)matrix.values, mapped_bytes);
}

TEST(aucs_come_from_the_last_feature) {
    const ev_gp_kernels *kernels = ev_gp_kernels_for(&cpu);
    ev_error error;
    double auc = 0;
    ASSERT_OK(kernels->score_auc(&stream, rows, (int8_t[]){1, -1}, EV_AUC_FINE, &program, 1, &auc,
                                 &error),
              error);
    ASSERT_NEAR(auc, 0, 0);
    ASSERT_OK(kernels->score_pairs(&stream, rows, EV_AUC_PAPER, &program, 1, &auc, &error), error);
    ASSERT_NEAR(auc, 1, 0);
}

TEST(a_sample_comes_from_the_last_feature) {
    const ev_gp_kernels *kernels = ev_gp_kernels_for(&cpu);
    ev_error error;
    ev_gp_sample *sample = kernels->sample_open(&stream, rows, (size_t[]){0, ROWS - 1},
                                                (ev_gradient[]){{5, 1}, {-7, 1}}, 2, &error);
    ASSERT_OK(sample, error);
    ev_gradient_histogram histogram;
    ASSERT_OK(kernels->score_gradients(&stream, sample, &program, 1, &histogram, &error), error);
    kernels->sample_close(sample);
    assert_int_equal(histogram.bins[0].gradient, 5);
    assert_int_equal(histogram.bins[EV_GRADIENT_BINS - 1].gradient, -7);
}

TEST(tuning_reads_the_last_feature) {
    ev_term term = {1, {{EV_OP_FEATURE, LAST, 2, 1}}};
    ev_batch batch = {.values = matrix.values, .stride = ROWS, .starts = {ROWS - EV_BLOCK_ROWS}};
    float values[EV_BATCH_ROWS];
    ev_tune_kernels_for_host()->evaluate(&term, &batch, values);
    ASSERT_NEAR(values[0], 7, 0);
    ASSERT_NEAR(values[EV_BLOCK_ROWS], 3, 0);
}

TEST(more_rows_than_the_kernels_count_are_refused) {
    ev_feature_matrix tall = matrix;
    tall.rows = (size_t)INT32_MAX + 1;
    ev_error error;
    assert_null(ev_gp_kernels_for(&cpu)->rows_open(&stream, &tall, &error));
    assert_int_equal(error.code, EV_ERR_TOO_LARGE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aucs_come_from_the_last_feature),
        cmocka_unit_test(a_sample_comes_from_the_last_feature),
        cmocka_unit_test(tuning_reads_the_last_feature),
        cmocka_unit_test(more_rows_than_the_kernels_count_are_refused),
    };
    return cmocka_run_group_tests(tests, map_matrix, unmap_matrix);
}
