#include "check.h"
#include "toy.h"

const ev_learner *const ev_learners[] = {&toy_learner, NULL};

static void assert_classes(const char *csv, const char *expected) {
    ev_prepared *prepared = fixture_prepare(csv, "{'target': 'y'}");
    ev_buffer joined = {0};
    for (size_t i = 0; i < prepared->signature.class_count; i++) {
        ev_buffer_printf(&joined, "%s ", prepared->signature.classes[i]);
    }
    assert_string_equal(joined.data, expected);
    assert_null(prepared->training.validation);
    ev_buffer_free(&joined);
    ev_prepared_free(prepared);
}

TEST(classes_are_as_written_in_natural_order) {
    assert_classes("x,y\n1,10\n2,2.0\n3,-1\n4,10\n", "-1 2.0 10 ");
    assert_classes("x,y\n1,c10\n2,c9\n3,None\n4,c09\n5,c\n", "None c c09 c9 c10 ");
    assert_classes("x,y\n1,1\n2,-\n3,0\n4,\n", "0 1 ");
}

TEST(rows_without_a_target_or_weight_are_dropped) {
    ev_prepared *prepared = fixture_prepare(
        "x,w,y\n1,1,a\n,1,\n3,0,c\n,3,b\n5,,\n6,2,a\n",
        "{'target': 'y', 'weight': 'w', 'class_weight': {'b': 4}, 'validation': 0}");
    const ev_examples *examples = prepared->training.examples;
    assert_int_equal(prepared->signature.class_count, 2);
    assert_int_equal(prepared->signature.input_count, 1);
    assert_int_equal(examples->inputs->rows, 3);
    assert_int_equal(examples->inputs->columns[0].missing, 1);
    assert_memory_equal(examples->labels, ((int32_t[]){0, 1, 0}), 3 * sizeof(int32_t));
    ASSERT_NEAR(examples->weights[1], 3, 0);
    ASSERT_NEAR(examples->inputs->columns[0].numbers[2], 6, 0);
    ASSERT_NEAR(prepared->training.class_weights[0], 1, 0);
    ASSERT_NEAR(prepared->training.class_weights[1], 4, 0);
    assert_int_equal(prepared->training.validation->inputs->rows, 0);
    ev_prepared_free(prepared);
}

enum { ROWS = 400, ROWS_PER_GROUP = 4 };

static ev_prepared *prepare_numbered(const char *request) {
    ev_buffer csv = {0};
    ev_buffer_printf(&csv, "id,colour,g,day,y\n");
    for (int row = 0; row < ROWS; row++) {
        ev_buffer_printf(&csv, "%d,c%d,g%d,day %d,%d\n", row, row % 7, row / ROWS_PER_GROUP,
                         ROWS - row, row % 4 == 0);
    }
    ev_prepared *prepared = fixture_prepare(csv.data, request);
    ev_buffer_free(&csv);
    return prepared;
}

static size_t id_of(const ev_examples *examples, size_t row) {
    return (size_t)examples->inputs->columns[0].numbers[row];
}

TEST(shares_divide_the_rows_and_keep_groups_whole) {
    ev_prepared *prepared = prepare_numbered("{'target': 'y', 'group': 'g', 'test': 0.2, "
                                             "'validation': 0.125, 'class_weight': 'balanced'}");
    const ev_examples *parts[] = {prepared->examples, prepared->validation, prepared->test};
    const size_t sizes[] = {280, 40, 80};
    size_t part_of[ROWS] = {0};
    for (size_t part = 0; part < 3; part++) {
        assert_int_equal(parts[part]->inputs->rows, sizes[part]);
        for (size_t row = 0; row < sizes[part]; row++) {
            size_t id = id_of(parts[part], row);
            assert_int_equal(part_of[id], 0);
            part_of[id] = part + 1;
            assert_int_equal(parts[part]->labels[row], id % 4 == 0);
            int32_t code = parts[part]->inputs->columns[1].codes[row];
            assert_int_equal(prepared->signature.inputs[1].levels[code][1], '0' + id % 7);
        }
    }
    for (size_t id = 0; id < ROWS; id++) {
        assert_int_equal(part_of[id], part_of[id - id % ROWS_PER_GROUP]);
    }
    ASSERT_NEAR(prepared->class_weights[0], 2.0 / 3, 1e-12);
    ASSERT_NEAR(prepared->class_weights[1], 2, 1e-12);
    ev_prepared_free(prepared);
}

TEST(order_by_holds_out_the_last_rows) {
    ev_prepared *prepared = prepare_numbered("{'target': 'y', 'order_by': 'day', 'test': 0.1}");
    assert_int_equal(prepared->test->inputs->rows, 40);
    for (size_t row = 0; row < 40; row++) {
        assert_true(id_of(prepared->test, row) < 40);
    }
    ev_prepared_free(prepared);
}

TEST(other_tables_are_read_by_name_with_the_training_codes) {
    ev_error error;
    ev_source training = fixture_source("c,w,y\nred,1,1\nblue,1,2\nred,1,\n");
    ev_source other = fixture_source("y,extra,c\n2.0,0,blue\n3,0,red\n1,0,pink\n");
    ev_sources sources = {&training, &other, &other};
    json_t *request = fixture_request(
        "{'target': 'y', 'weight': 'w', 'validation': 'a', 'test': 'a'}", &sources, &error);
    ASSERT_OK(request, error);
    json_t *warnings = json_array();
    ev_prepared *prepared = ev_prepare(request, &sources, warnings, &error);
    ASSERT_OK(prepared, error);
    assert_memory_equal(prepared->test->labels, ((int32_t[]){1, -1, 0}), 3 * sizeof(int32_t));
    assert_null(prepared->test->weights);
    assert_int_equal(prepared->validation->inputs->rows, 2);
    assert_memory_equal(prepared->validation->inputs->columns[0].codes, ((int32_t[]){1, 2}),
                        2 * sizeof(int32_t));
    assert_int_equal(prepared->signature.inputs[0].level_count, 2);
    assert_at(warnings, "0.code", "'missing_target'");
    assert_at(warnings, "1.code", "'rare_classes'");
    assert_at(warnings, "2.column", "'c'");
    assert_at(warnings, "3.code", "'unknown_class'");
    assert_int_equal(json_array_size(warnings), 6);
    ev_prepared_free(prepared);
    json_decref(warnings);
    json_decref(request);
    fixture_source_free(&training);
    fixture_source_free(&other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(classes_are_as_written_in_natural_order),
        cmocka_unit_test(rows_without_a_target_or_weight_are_dropped),
        cmocka_unit_test(shares_divide_the_rows_and_keep_groups_whole),
        cmocka_unit_test(order_by_holds_out_the_last_rows),
        cmocka_unit_test(other_tables_are_read_by_name_with_the_training_codes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
