#include "check.h"

#include "evolvd/memory.h"
#include "evolvd/suggest.h"

static const char *nearest(const char *given) {
    static const char *const names[] = {"population", "generations", "seed", "max_terms", "x"};
    return ev_nearest_name(given, names, EV_COUNT_OF(names));
}

TEST(slips_of_the_hand_are_recognised) {
    assert_string_equal(nearest("populaton"), "population");
    assert_string_equal(nearest("sede"), "seed");
    assert_string_equal(nearest("X"), "x");
    assert_string_equal(nearest("maxTerms"), "max_terms");
    assert_string_equal(nearest("pop"), "population");
    assert_string_equal(nearest("n_generations"), "generations");
}

TEST(unrelated_names_get_no_suggestion) {
    assert_null(nearest("colour"));
    assert_null(nearest("y"));
    assert_null(nearest(""));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(slips_of_the_hand_are_recognised),
                                       cmocka_unit_test(unrelated_names_get_no_suggestion)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
