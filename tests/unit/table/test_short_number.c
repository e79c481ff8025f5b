/* The quick path for short numbers, against the general one. */
#include "check.h"

#include "evolvd/random.h"
#include "table/short_number.h"

static bool agrees_if_read(ev_cell cell, char decimal) {
    double quick = 0;
    double general = 0;
    if (!ev_read_short_number(cell, decimal, &quick)) {
        return false;
    }
    ev_cell_kind kind = ev_cell_number(cell, &(ev_notation){.decimal = decimal}, &general);
    REQUIRE(kind == EV_CELL_NUMBER && quick == general && !signbit(quick) == !signbit(general),
            "%.*s was read as %.17g", EV_EXCERPT(cell), quick);
    return true;
}

TEST(usual_numbers_take_the_quick_path) {
    static const char *const numbers[] = {"0",  "-0", "7",    "-49.2",    "0.000001",
                                          ".5", "5.", "-007", "99999999", "-1234.56"};
    for (size_t i = 0; i < EV_COUNT_OF(numbers); i++) {
        REQUIRE(agrees_if_read(ev_cell_of(numbers[i]), '.'), "%s was left", numbers[i]);
    }
}

TEST(random_cells_are_read_alike_or_left) {
    static const char bytes[] = "001234567890123456789..,,--+e /:\xb0\xff";
    ev_random random = ev_random_stream(1, 0);
    size_t read = 0;
    for (size_t i = 0; i < 300000; i++) {
        char text[9];
        size_t size = 1 + ev_random_below(&random, sizeof text);
        char *start = text + sizeof text - size; /* so that the sanitizer sees a read past it */
        for (size_t at = 0; at < size; at++) {
            start[at] = bytes[ev_random_below(&random, sizeof bytes - 1)];
        }
        read += agrees_if_read((ev_cell){.text = start, .size = size}, i % 2 ? '.' : ',');
    }
    assert_true(read > 50000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(usual_numbers_take_the_quick_path),
        cmocka_unit_test(random_cells_are_read_alike_or_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
