/* Drawn forests on the CPU and on the first GPU, against a plain walk of their stored bytes. */
#include "check.h"
#include "evolvd/random.h"
#include "learn/forest/model.h"
#include "scoring/splits.h"

#include <stdio.h>
#include <string.h>

enum { LEVELS = 9, CATEGORY_EVERY = 3, MOST_CLASSES = 256 };

typedef struct shape {
    size_t rows, columns, cuts, classes, trees, depth;
    uint64_t device_bytes; /* 0 for all that it has */
} shape;

typedef struct drawn {
    shape shape;
    ev_random random;
    ev_signature signature;
    ev_table table;
    ev_forest *forest;
    size_t levels;
} drawn;

static bool on_gpu;
static ev_device gpu;
static ev_stream streams[2];
static ev_error error;

static void *zeros(size_t count, size_t size) {
    void *items = ev_allocate(count, size, &error);
    ASSERT_OK(items, error);
    return items;
}

static uint32_t below(drawn *all, size_t bound) {
    return (uint32_t)ev_random_below(&all->random, bound);
}

/* Cut i is the number i. Cells fall on cuts, between them and beyond them, or are missing or
 * unseen. */
static void draw_column(drawn *all, size_t index) {
    ev_column *column = &all->table.columns[index];
    bool is_category = index % CATEGORY_EVERY == 1;
    size_t cuts = is_category ? 0 : all->shape.cuts;
    all->signature.inputs[index] = column->field = (ev_field){
        .type = is_category ? EV_CATEGORY : EV_NUMBER, .level_count = is_category ? LEVELS : 0};
    all->levels += column->field.level_count;
    all->forest->cuts[index] = (ev_cuts){zeros(cuts, sizeof(double)), cuts};
    for (size_t i = 0; i < cuts; i++) {
        all->forest->cuts[index].values[i] = (double)i;
    }
    column->codes = is_category ? zeros(all->shape.rows, sizeof(int32_t)) : NULL;
    column->numbers = is_category ? NULL : zeros(all->shape.rows, sizeof(double));
    for (size_t row = 0; row < all->shape.rows; row++) {
        if (is_category) {
            column->codes[row] = (int32_t)below(all, LEVELS + 3) - 1;
        } else {
            column->numbers[row] = below(all, 10) ? below(all, 2 * cuts + 3) / 2.0 - 1 : NAN;
        }
    }
}

static size_t draw_leaf(drawn *all, uint8_t *out) {
    uint32_t classes = (uint32_t)all->shape.classes;
    if (classes == 0) {
        return ev_put_mean_leaf(out, ev_random_normal(&all->random));
    }
    uint32_t weights[MOST_CLASSES] = {0};
    uint32_t label = below(all, classes);
    uint32_t count = below(all, 4) ? 1 : 2 + below(all, 1 + (classes > 2));
    for (uint32_t i = 0; i < count; i++) {
        weights[(label + i) % classes] = 1 + below(all, 300);
    }
    return count == 1 ? ev_put_number(out, label) : ev_put_mixed_leaf(out, weights, classes, count);
}

static void draw_node(drawn *all, size_t depth, ev_buffer *out) {
    uint8_t bytes[EV_LONGEST_LEAF];
    if (depth == 0 || below(all, 8) == 0) {
        ev_buffer_append(out, bytes, draw_leaf(all, bytes));
        return;
    }
    size_t column = below(all, all->shape.columns);
    uint32_t cut = below(all, column % CATEGORY_EVERY == 1 ? LEVELS : all->shape.cuts + 1);
    uint32_t tag = ev_split_tag(all->shape.classes, column, below(all, 2));
    ev_buffer_append(out, bytes, ev_put_pair(bytes, tag, cut));
    draw_node(all, depth - 1, out);
    draw_node(all, depth - 1, out);
}

static void draw(drawn *all) {
    shape size = all->shape;
    all->signature = (ev_signature){.task = size.classes ? EV_CLASSIFICATION : EV_REGRESSION,
                                    .inputs = zeros(size.columns, sizeof(ev_field)),
                                    .input_count = size.columns,
                                    .class_count = size.classes};
    all->table = (ev_table){size.rows, size.columns, zeros(size.columns, sizeof(ev_column))};
    all->forest = ev_forest_new(&all->signature, size.trees, &error);
    ASSERT_OK(all->forest, error);
    for (size_t i = 0; i < size.columns; i++) {
        draw_column(all, i);
    }
    for (ev_tree *tree = all->forest->trees; tree < all->forest->trees + size.trees; tree++) {
        ev_buffer out = {0};
        for (size_t level = 0; level < all->levels; level++) {
            uint8_t rank = below(all, 6) ? (uint8_t)below(all, LEVELS) : EV_UNRANKED;
            EV_BUFFER_PUT(&out, rank);
        }
        draw_node(all, size.depth, &out);
        tree->stored = (uint8_t *)out.data;
        tree->stored_size = out.size;
    }
    ASSERT_OK(ev_forest_read_trees(all->forest, &error), error);
}

static size_t take_number(const uint8_t **at) {
    size_t low = *(*at)++;
    return low < 128 ? low : low - 128 + 128 * take_number(at);
}

static bool goes_left(const drawn *all, const ev_tree *tree, size_t row, size_t test, size_t cut) {
    const ev_column *column = &all->table.columns[test / 2];
    if (column->numbers) {
        double number = column->numbers[row];
        return isnan(number) ? test % 2 : cut == all->shape.cuts || number <= (double)cut;
    }
    int32_t code = column->codes[row];
    const uint8_t *ranks = tree->stored + test / 2 / CATEGORY_EVERY * LEVELS;
    return code < 0 || code >= LEVELS || ranks[code] == EV_UNRANKED ? test % 2 : ranks[code] <= cut;
}

static void take_shares(const uint8_t **at, double *sums) {
    size_t count = take_number(at);
    const uint8_t *again = *at;
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        (void)take_number(at);
        total += (double)take_number(at);
    }
    for (size_t i = 0; sums && i < count; i++) {
        size_t label = take_number(&again);
        sums[label] += (double)take_number(&again) / total;
    }
}

/* Steps past a subtree, and adds the row's leaf unless `sums` is NULL. */
static void take_node(const drawn *all, const ev_tree *tree, size_t row, const uint8_t **at,
                      double *sums) {
    size_t classes = all->shape.classes;
    size_t tag = take_number(at);
    if (tag > classes) {
        size_t cut = take_number(at);
        bool left = sums && goes_left(all, tree, row, tag - classes - 1, cut);
        take_node(all, tree, row, at, left ? sums : NULL);
        take_node(all, tree, row, at, left ? NULL : sums);
    } else if (tag == classes && classes > 0) {
        take_shares(at, sums);
    } else {
        double value = 1;
        if (classes == 0) {
            memcpy(&value, *at, sizeof value);
            *at += sizeof value;
        }
        if (sums) {
            sums[tag] += value;
        }
    }
}

/* Returns the number of calls. */
static size_t predict_on_gpu(const drawn *all, double *outputs) {
    ev_device device = gpu;
    device.memory_bytes = all->shape.device_bytes ? all->shape.device_bytes : gpu.memory_bytes;
    ev_gpu_prediction work = {.table = &all->table};
    work.outputs = outputs;
    size_t calls = 0;
    for (; work.rows_done < all->table.rows; calls++) {
        ev_stream stream = {&device, streams[calls % 2].cuda};
        work.stream = &stream;
        ASSERT_OK(ev_forest_gpu_predictor.advance(all->forest, &work, &error), error);
    }
    ev_forest_gpu_predictor.release(work.kept);
    return calls;
}

static void check_row(const drawn *all, size_t row, const double *outputs) {
    double sums[MOST_CLASSES] = {0};
    for (size_t i = 0; i < all->shape.trees; i++) {
        const uint8_t *at = all->forest->trees[i].stored + all->levels;
        take_node(all, &all->forest->trees[i], row, &at, sums);
    }
    for (size_t i = 0; i < ev_output_count(&all->signature); i++) {
        ASSERT_NEAR(outputs[i], sums[i] / (double)all->shape.trees, 0);
    }
}

/* The reference is slow, so it takes a sample of the rows. The GPU must match the CPU in all. */
static void check(shape size, size_t least_gpu_calls) {
    if (on_gpu && !streams[0].cuda) {
        skip();
    }
    drawn all = {.shape = size, .random = ev_random_stream(size.rows, size.trees)};
    draw(&all);
    size_t width = ev_output_count(&all.signature);
    double *outputs = zeros(size.rows * width, sizeof(double));
    ASSERT_OK(ev_forest_predict(all.forest, &all.table, 0, size.rows, outputs, &error), error);
    for (size_t row = 0; !on_gpu && row < size.rows; row += 1 + size.rows / 100) {
        check_row(&all, row, outputs + row * width);
    }
    if (on_gpu) {
        double *others = zeros(size.rows * width, sizeof(double));
        assert_true(predict_on_gpu(&all, others) >= least_gpu_calls);
        assert_true(memcmp((void *)others, (void *)outputs, size.rows * width * sizeof(double)) ==
                    0);
        free(others);
    }
    free(outputs);
    ev_forest_free(all.forest);
    for (size_t i = 0; i < size.columns; i++) {
        free(all.table.columns[i].numbers);
        free(all.table.columns[i].codes);
    }
    free(all.table.columns);
    free(all.signature.inputs);
}

TEST(classes_and_means_give_the_reference) {
    check((shape){777, 7, 200, 5, 20, 8, 0}, 1);
    check((shape){300, 4, 12, 0, 20, 8, 0}, 1);
}

TEST(so_do_lone_rows_leaves_and_columns_without_cuts) {
    check((shape){1, 1, 3, 2, 1, 4, 0}, 1);
    check((shape){33, 2, 3, 2, 3, 0, 0}, 1);
    check((shape){33, 1, 0, 0, 9, 2, 0}, 1);
}

TEST(so_do_many_classes_cuts_and_trees) {
    check((shape){100, 5, 9, 256, 9, 6, 0}, 1);
    check((shape){100, 3, 40000, 3, 9, 7, 0}, 1);
    check((shape){100, 3, 9, 0, 300, 3, 0}, 1);
}

TEST(so_do_wide_and_long_tables) {
    check((shape){1200, 3000, 3, 100, 4, 7, 0}, 1);
    check((shape){270001, 2, 5, 2, 3, 4, 0}, 1);
}

TEST(a_forest_larger_than_the_device_goes_in_batches) {
    check((shape){500, 4, 20, 0, 30, 6, 40000}, 6);
    check((shape){140000, 2, 20, 3, 3, 4, 1}, 6);
}

TEST(a_forest_larger_than_the_staging_memory_arrives_whole) {
    check((shape){300, 4, 20, 0, 120, 16, 0}, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(classes_and_means_give_the_reference),
        cmocka_unit_test(so_do_lone_rows_leaves_and_columns_without_cuts),
        cmocka_unit_test(so_do_many_classes_cuts_and_trees),
        cmocka_unit_test(so_do_wide_and_long_tables),
        cmocka_unit_test(a_forest_larger_than_the_device_goes_in_batches),
    };
    const struct CMUnitTest gpu_tests[] = {
        cmocka_unit_test(a_forest_larger_than_the_staging_memory_arrives_whole),
    };
    int failures = cmocka_run_group_tests_name("CPU", tests, NULL, NULL);
    if (ev_cuda_list(&gpu, 1, &error) == 0) {
        printf("No GPU: %s\n", error.message);
    } else if (!ev_stream_open(&gpu, &streams[0], &error) ||
               !ev_stream_open(&gpu, &streams[1], &error)) {
        printf("%s\n", error.message);
        return 1;
    }
    on_gpu = true;
    failures += cmocka_run_group_tests_name("CUDA", tests, NULL, NULL);
    failures += cmocka_run_group_tests_name("CUDA only", gpu_tests, NULL, NULL);
    ev_stream_close(&streams[0]);
    ev_stream_close(&streams[1]);
    return failures;
}
