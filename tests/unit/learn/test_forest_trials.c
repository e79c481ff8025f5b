/* What the hybrid schedule asks of a GPU while it looks for its switch point. The linker gives this
 * program kernels that only keep count. */
#include "check.h"
#include "fixture.h"
#include "learn/forest/fit.h"
#include "learn/forest/learner.h"
#include "made_table.h"

static size_t batches, most_trees;

static ev_gpu_table *table_open(ev_stream *stream, const ev_forest_table *table, ev_error *error) {
    (void)table, (void)error;
    return (ev_gpu_table *)stream;
}

static void table_close(ev_gpu_table *table) {
    (void)table;
}

static ev_tree_batch *batch_open(ev_stream *stream, ev_gpu_table *table,
                                 const ev_batch_start *start, ev_error *error) {
    (void)table, (void)error;
    batches++;
    most_trees = ev_max_size(most_trees, start->tree_count);
    return (ev_tree_batch *)stream;
}

static bool advance(ev_stream *stream, ev_tree_batch *batch, size_t max_depth, bool *grown,
                    ev_error *error) {
    (void)stream, (void)batch, (void)max_depth, (void)error;
    *grown = true;
    return true;
}

static void batch_close(ev_tree_batch *batch) {
    (void)batch;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name. */
__typeof__(ev_cuda_forest_kernels) __wrap_ev_cuda_forest_kernels;

const ev_forest_kernels *__wrap_ev_cuda_forest_kernels(void) {
    static const ev_forest_kernels counting = {.table_open = table_open,
                                               .table_close = table_close,
                                               .batch_open = batch_open,
                                               .advance = advance,
                                               .batch_close = batch_close};
    return &counting;
}

static void open_and_close(ev_forest_fit *fit, ev_stream *stream, size_t first, size_t count) {
    ev_error error;
    ev_gpu_grower *grower = ev_gpu_grower_open(&fit->on_gpus, stream, first, count, &error);
    ASSERT_OK(grower, error);
    ev_gpu_grower_close(grower);
}

TEST(trials_come_once_and_are_no_larger_than_the_batch_that_has_room) {
    ev_error error;
    made_table *table = make_table((table_recipe){.rows = 2000, .columns = 2, .classes = 2});
    json_t *given = fixture_json("{'schedule': 'hybrid'}");
    json_t *params = ev_params_resolve(&ev_forest_learner, given, &table->signature, &error);
    ASSERT_OK(params, error);
    table->training.params = params;
    table->training.validation = &table->examples;
    ev_forest_fit *fit = ev_forest_method.fit_open(&table->training, (ev_bytes){0}, &error);
    ASSERT_OK(fit, error);
    ev_device gpu = {EV_DEVICE_CUDA, .memory_bytes = (uint64_t)8 << 30U};
    ev_stream stream = {.device = &gpu};

    open_and_close(fit, &stream, 0, 3);
    assert_int_equal(batches, 2);
    open_and_close(fit, &stream, 3, 3);
    assert_int_equal(batches, 3);
    assert_int_equal(most_trees, 3);

    ev_forest_method.fit_close(fit);
    json_decref(params);
    json_decref(given);
    made_table_free(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trials_come_once_and_are_no_larger_than_the_batch_that_has_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
