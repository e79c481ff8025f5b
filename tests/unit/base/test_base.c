#include "check.h"
#include "must_allocate.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "evolvd/random.h"

#include <stdlib.h>
#include <string.h>

TEST(an_error_quoting_bad_bytes_is_still_json) {
    ev_error error;
    ev_error_set(&error, EV_ERR_BAD_TABLE, "cell \"%s\"", "caf\xe9");
    ev_error_set(&error, error.code, "in the test table, %s", error.message);
    error.row = 7;
    json_t *shown = ev_error_to_json(&error);
    ev_buffer text = {0};
    ev_json_write(shown, &text);
    assert_string_equal(text.data, "{\"code\":\"bad_table\",\"message\":\"in the test table, "
                                   "cell \\\"caf?\\\"\",\"row\":7}");
    ev_buffer_free(&text);
    json_decref(shown);
}

TEST(reading_past_the_end_is_damage) {
    ev_error error;
    uint32_t written = 42;
    uint32_t read = 0;
    ev_bytes source = {&written, sizeof written};
    assert_null(ev_bytes_take_array(&source, SIZE_MAX / 2, 4, &error));
    assert_int_equal(error.code, EV_ERR_DAMAGED);
    ASSERT_OK(EV_BYTES_TAKE(&source, read, &error), error);
    assert_int_equal(read, 42);
    assert_false(EV_BYTES_TAKE(&source, read, &error));
}

TEST(the_generator_gives_the_published_splitmix_sequence) {
    ev_random random = {1234567};
    assert_true(ev_random_bits(&random) == 6457827717110365317U);
    assert_true(ev_random_bits(&random) == 3203168211198807973U);
}

TEST(json_is_written_with_the_fewest_digits_and_keeps_its_types) {
    static const char text[] =
        "{\"a\\\"\\u0001\":[0.2,1.0,-0.0,1e+30,5e-324,123456789012345683968.0,"
        "-9223372036854775808,true,false,null,\"\\\\\",[],{}],\"b\":1}";
    json_t *value = json_loads(text, 0, NULL);
    ev_buffer written = {0};
    ev_json_write(value, &written);
    assert_string_equal(written.data, text);
    ev_buffer_free(&written);
    json_decref(value);
}

TEST(a_typed_list_loses_its_blanks_and_empty_items) {
    json_t *list = ev_json_list_from_text(" a b ,, c,");
    json_t *expected = json_pack("[ss]", "a b", "c");
    assert_true(json_equal(list, expected));
    json_decref(list);
    json_decref(expected);
}

enum { SIDE = 50 };

static bool count_visit(void *context, size_t index, ev_error *error) {
    (void)error;
    ((int *)context)[index]++;
    return true;
}

static bool visit_row(void *context, size_t index, ev_error *error) {
    return ev_parallel_for(SIDE, count_visit, (int *)context + index * SIDE, error);
}

TEST(nested_loops_visit_each_index_once) {
    ev_error error;
    int visits[SIDE * SIDE] = {0};
    ev_parallel_set_threads(4);
    ASSERT_OK(ev_parallel_for(SIDE, visit_row, visits, &error), error);
    for (size_t i = 0; i < EV_COUNT_OF(visits); i++) {
        assert_int_equal(visits[i], 1);
    }
}

static bool fail_at_nine(void *context, size_t index, ev_error *error) {
    (void)context;
    return index != 9 || EV_FAIL(error, EV_ERR_INTERNAL, "nine");
}

TEST(a_loop_reports_its_failure) {
    ev_error error;
    assert_false(ev_parallel_for(100, fail_at_nine, NULL, &error));
    assert_string_equal(error.message, "nine");
}

TEST(a_copy_on_threads_takes_every_byte_and_no_more) {
    const size_t sizes[] = {0, 1, (128 << 10) - 1, 128 << 10, (128 << 10) + 1, 1000003};
    ev_parallel_set_threads(4);
    for (size_t at = 0; at < EV_COUNT_OF(sizes); at++) {
        unsigned char *from = must_allocate(sizes[at] + 1, 1);
        unsigned char *to = must_allocate(sizes[at] + 1, 1);
        for (size_t i = 0; i <= sizes[at]; i++) {
            from[i] = (unsigned char)(1 + i % 251);
        }
        ev_parallel_copy(to, from, sizes[at]);
        assert_memory_equal(to, from, sizes[at]);
        assert_int_equal(to[sizes[at]], 0);
        free(from);
        free(to);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_quoting_bad_bytes_is_still_json),
        cmocka_unit_test(reading_past_the_end_is_damage),
        cmocka_unit_test(the_generator_gives_the_published_splitmix_sequence),
        cmocka_unit_test(json_is_written_with_the_fewest_digits_and_keeps_its_types),
        cmocka_unit_test(a_typed_list_loses_its_blanks_and_empty_items),
        cmocka_unit_test(nested_loops_visit_each_index_once),
        cmocka_unit_test(a_loop_reports_its_failure),
        cmocka_unit_test(a_copy_on_threads_takes_every_byte_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
