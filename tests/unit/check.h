/* cmocka with the headers it needs first, and the assertions that every suite uses. */
#ifndef EVOLVD_TESTS_CHECK_H
#define EVOLVD_TESTS_CHECK_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

/* cmocka's failures do not return, but only abort() tells the static analyser so. */
#define REQUIRE(condition, ...)    \
    do {                           \
        if (!(condition)) {        \
            fail_msg(__VA_ARGS__); \
            abort();               \
        }                          \
    } while (0)

/* For a call that returns false or NULL after filling `error`. */
#define ASSERT_OK(call, error) REQUIRE(call, "%s: %s", #call, (error).message)

/* Written so that a NaN fails. */
#define ASSERT_NEAR(actual, expected, tolerance)                                              \
    do {                                                                                      \
        double actual_value = (actual);                                                       \
        double expected_value = (expected);                                                   \
        REQUIRE(fabs(actual_value - expected_value) <= (tolerance), "%s is %.17g, not %.17g", \
                #actual, actual_value, expected_value);                                       \
    } while (0)

#define TEST(name) static void name(void **state __attribute__((unused)))

#endif
