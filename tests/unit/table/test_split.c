#include "check.h"

#include "evolvd/examples.h"
#include "evolvd/random.h"

#include <string.h>

enum { ROWS = 1003, CLASSES = 4, FOLDS = 5, SEEDS = 20 };

static const size_t class_sizes[CLASSES] = {800, 200, 2, 1};
static int32_t labels[ROWS];
static int32_t groups[ROWS];
static double order[ROWS];
static ev_table no_columns = {.rows = ROWS};

static ev_examples labelled(void) {
    size_t row = 0;
    for (size_t label = 0; label < CLASSES; label++) {
        for (size_t i = 0; i < class_sizes[label]; i++) {
            labels[row++] = (int32_t)label;
        }
    }
    return (ev_examples){.inputs = &no_columns, .labels = labels};
}

static ev_examples grouped(size_t group_count, uint64_t seed) {
    ev_random random = ev_random_stream(seed, 0);
    for (size_t row = 0; row < ROWS; row++) {
        groups[row] = (int32_t)ev_random_below(&random, group_count);
    }
    ev_examples examples = labelled();
    examples.groups = groups;
    return examples;
}

static uint8_t *hold_out(ev_examples examples, double share, uint64_t seed) {
    ev_error error;
    uint8_t *marks = ev_split_hold_out(&examples, share, seed, &error);
    ASSERT_OK(marks, error);
    return marks;
}

static uint8_t *folds(ev_examples examples, uint64_t seed) {
    ev_error error;
    uint8_t *marks = ev_split_folds(&examples, FOLDS, seed, &error);
    ASSERT_OK(marks, error);
    return marks;
}

static double marked(const uint8_t *marks, size_t part, int32_t label) {
    double count = 0;
    for (size_t row = 0; row < ROWS; row++) {
        count += marks[row] == part && labels[row] == label;
    }
    return count;
}

static void expect_whole_groups(const uint8_t *marks) {
    int seen[ROWS] = {0};
    for (size_t row = 0; row < ROWS; row++) {
        assert_true(seen[groups[row]] == 0 || seen[groups[row]] == marks[row] + 1);
        seen[groups[row]] = marks[row] + 1;
    }
}

TEST(held_out_rows_are_stratified_and_every_class_keeps_one) {
    uint8_t *marks = hold_out(labelled(), 0.9, 1);
    const double expected[CLASSES] = {720, 180, 1, 0};
    for (int32_t label = 0; label < CLASSES; label++) {
        ASSERT_NEAR(marked(marks, 1, label), expected[label], 0);
    }
    free(marks);
    marks = hold_out(labelled(), 0, 1);
    assert_null(memchr(marks, 1, ROWS));
    free(marks);
}

TEST(the_seed_alone_decides_and_every_row_has_its_chance) {
    size_t times_held[ROWS] = {0};
    for (uint64_t seed = 0; seed < 40; seed++) {
        uint8_t *marks = hold_out(labelled(), 0.5, seed);
        uint8_t *again = hold_out(labelled(), 0.5, seed);
        assert_memory_equal(marks, again, ROWS);
        for (size_t row = 0; row < ROWS; row++) {
            times_held[row] += marks[row];
        }
        free(marks);
        free(again);
    }
    for (size_t row = 0; row < ROWS - 1; row++) {
        assert_in_range(times_held[row], 5, 35);
    }
}

TEST(groups_stay_whole_and_near_their_share) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint8_t *marks = hold_out(grouped(200, seed), 0.25, seed);
        expect_whole_groups(marks);
        ASSERT_NEAR(marked(marks, 1, 0), 200, 4);
        ASSERT_NEAR(marked(marks, 1, 1), 50, 2);
        assert_true(marked(marks, 0, 2) > 0 && marked(marks, 0, 3) > 0);
        free(marks);
        marks = folds(grouped(200, seed), seed);
        expect_whole_groups(marks);
        for (size_t fold = 0; fold < FOLDS; fold++) {
            ASSERT_NEAR(marked(marks, fold, 0), 160, 8);
            ASSERT_NEAR(marked(marks, fold, 1), 40, 5);
        }
        free(marks);
    }
}

TEST(a_few_large_groups_still_give_held_out_rows) {
    ev_examples examples = grouped(3, 1);
    examples.labels = NULL;
    uint8_t *marks = hold_out(examples, 0.1, 1);
    expect_whole_groups(marks);
    assert_true(memchr(marks, 1, ROWS) && memchr(marks, 0, ROWS));
    free(marks);
}

TEST(an_order_holds_out_the_latest_rows) {
    ev_examples examples = {.inputs = &no_columns, .order = order};
    for (size_t row = 0; row < ROWS; row++) {
        order[row] = (double)(row * 10 % ROWS);
    }
    uint8_t *marks = hold_out(examples, 0.2, 1);
    for (size_t row = 0; row < ROWS; row++) {
        assert_int_equal(marks[row], order[row] >= ROWS - 201);
    }
    free(marks);
}

TEST(folds_share_each_class_evenly) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint8_t *marks = folds(labelled(), seed);
        for (size_t fold = 0; fold < FOLDS; fold++) {
            ASSERT_NEAR(marked(marks, fold, 0), 160, 0);
            ASSERT_NEAR(marked(marks, fold, 1), 40, 0);
            assert_true(marked(marks, fold, 2) + marked(marks, fold, 3) <= 1);
        }
        free(marks);
    }
}

TEST(dividing_keeps_each_row_with_its_answers) {
    double numbers[] = {10, 11, 12};
    ev_column column = {.field = {.name = "x"}, .numbers = numbers};
    ev_table inputs = {3, 1, &column};
    ev_examples all = {.inputs = &inputs, .labels = (int32_t[]){0, 1, 2}, .weights = numbers};
    ev_examples *inside = NULL;
    ev_examples *outside = NULL;
    ev_error error;
    ASSERT_OK(ev_examples_divide(&all, (uint8_t[]){0, 4, 1}, 4, &inside, &outside, &error), error);
    assert_true(inside->inputs->rows == 1 && inside->labels[0] == 1 && inside->weights[0] == 11);
    assert_true(outside->inputs->rows == 2 && outside->labels[1] == 2 && !outside->groups);
    assert_true(outside->inputs->columns[0].numbers[1] == 12);
    ev_examples_free(inside);
    ev_examples_free(outside);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(held_out_rows_are_stratified_and_every_class_keeps_one),
        cmocka_unit_test(the_seed_alone_decides_and_every_row_has_its_chance),
        cmocka_unit_test(groups_stay_whole_and_near_their_share),
        cmocka_unit_test(a_few_large_groups_still_give_held_out_rows),
        cmocka_unit_test(an_order_holds_out_the_latest_rows),
        cmocka_unit_test(folds_share_each_class_evenly),
        cmocka_unit_test(dividing_keeps_each_row_with_its_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
