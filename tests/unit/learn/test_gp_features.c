/* What the search sees of awkward columns. */
#include "boosted_fixture.h"
#include "check.h"
#include "learn/gp/features.h"

#include <string.h>

enum { ROWS = 2000, SHOPS = 100, LOOKUP_ENTRIES = 12 };

static void write_awkward(size_t row, ev_random *random, ev_buffer *csv) {
    double x = ev_random_normal(random);
    size_t shop = ev_random_below(random, SHOPS);
    ev_buffer_printf(csv, "%.4f,%.4f,%.4f,", x, 40 + 12 * x, exp(1.5 * x));
    ev_buffer_printf(csv, "%.4f,%.4f,", row == 7 ? 1e12 : x, row % 3 ? x : -9999);
    if (row % 4) {
        ev_buffer_printf(csv, "%.4f", 5 + x);
    }
    ev_buffer_printf(csv, ",3,,%d,%zu,", row == 9 ? 500 : 0, row % 2);
    ev_buffer_printf(csv, "id%zu,t%zu,s%zu,%s,%s,%d", row, ev_random_below(random, 300), shop,
                     row % 5 ? "on" : "off", row % 7 ? "seen" : "",
                     ev_random_unit(random) < (shop % 2 ? 0.9 : 0.1));
}

static ev_prepared *prepared;
static ev_features features;
static float *encoded;

static int derive(void **state) {
    (void)state;
    ev_error error;
    prepared = boosted_prepare(
        "plain,age,skewed,wild,coded,gappy,constant,empty,rare,flag,id,tag,shop,switch,note,y",
        write_awkward, ROWS, "'task': 'classification'");
    ev_feature_options options = {.logarithms = true, .lookup_entries = LOOKUP_ENTRIES};
    ASSERT_OK(
        ev_features_derive(&prepared->signature, prepared->examples, options, &features, &error),
        error);
    encoded = EV_NEW(float, features.count *ROWS, &error);
    ASSERT_OK(encoded && ev_features_encode(&features, prepared->examples->inputs, NULL, ROWS,
                                            encoded, &error),
              error);
    return 0;
}

static int release(void **state) {
    (void)state;
    free(encoded);
    ev_features_free(&features);
    ev_prepared_free(prepared);
    return 0;
}

/* How many features have `part` in their text; `*last` is the last of them. */
static size_t find(const char *part, size_t *last) {
    size_t count = 0;
    for (size_t i = 0; i < features.count; i++) {
        ev_buffer text = {0};
        ev_formula_print(&features.items[i].formula, &prepared->signature, &text);
        REQUIRE(text.data, "out of memory");
        if (strstr(text.data, part)) {
            count++;
            *last = i;
        }
        ev_buffer_free(&text);
    }
    return count;
}

static size_t count_of(const char *part) {
    size_t last = 0;
    return find(part, &last);
}

static size_t only(const char *part) {
    size_t last = 0;
    REQUIRE(find(part, &last) == 1, "%zu features have %s", count_of(part), part);
    return last;
}

/* Of an encoded feature against the standard normal that the number columns come from. */
static double slope_on_plain(size_t feature) {
    const float *plain = encoded + only("plain") * ROWS;
    const float *values = encoded + feature * ROWS;
    double moment = 0;
    double square = 0;
    for (size_t row = 13; row + 3 < ROWS; row += 3) {
        double step = plain[row] - plain[row + 3];
        moment += step * (values[row] - values[row + 3]);
        square += step * step;
    }
    return moment / square;
}

TEST(columns_are_put_on_one_scale_with_short_constants) {
    const ev_feature *plain = &features.items[only("plain")];
    const ev_feature *age = &features.items[only("age")];
    assert_true(plain->centre == 0 && plain->spread == 1);
    ASSERT_NEAR(age->centre, 40, 1);
    ASSERT_NEAR(age->spread, 12, 0);
    ASSERT_NEAR(slope_on_plain(only("age")), 1, 0.01);
    assert_true(features.items[only("flag")].indicator && !age->indicator);
}

TEST(a_skewed_column_also_has_its_logarithm) {
    assert_int_equal(only("log("), only("log(skewed)"));
    ASSERT_NEAR(slope_on_plain(only("log(skewed)")), 1, 0.1);
}

TEST(an_outlier_is_cut_and_does_not_set_the_scale) {
    size_t wild = only("wild");
    assert_int_equal(wild, only("min(wild, "));
    ASSERT_NEAR(slope_on_plain(wild), 1, 0.1);
    ASSERT_NEAR(encoded[wild * ROWS + 7], 20, 17);
}

TEST(a_common_far_value_does_not_hide_the_rest) {
    assert_true(slope_on_plain(only("max(coded, ")) > 0.2);
}

TEST(a_lone_value_among_zeros_is_kept) {
    const float *rare = encoded + only("rare") * ROWS;
    assert_true(rare[9] > rare[8] + 1);
}

TEST(missing_cells_are_filled_and_marked) {
    const float *missing = encoded + only("missing(gappy)") * ROWS;
    const float *filled = encoded + only("fill(gappy, ") * ROWS;
    for (size_t row = 0; row < ROWS; row++) {
        ASSERT_NEAR(missing[row], row % 4 == 0, 0);
        ASSERT_NEAR(filled[row], 0, row % 4 ? 6 : 0.3);
    }
    assert_true(features.items[only("missing(note)")].indicator);
}

TEST(columns_that_say_nothing_have_no_features) {
    assert_int_equal(count_of("constant") + count_of("empty") + count_of("(id"), 0);
    assert_int_equal(count_of("lookup(tag"), 0);
    assert_int_equal(count_of("is(switch"), 1);
}

TEST(short_lookups_together_cover_a_telling_category) {
    const int32_t *codes = NULL;
    const ev_field *field = NULL;
    double totals[ROWS] = {0};
    for (size_t i = 0; i < features.count; i++) {
        const ev_feature *feature = &features.items[i];
        if (feature->formula.nodes[0].op != EV_LEAF_LOOKUP) {
            continue;
        }
        assert_in_range(ev_formula_size(&feature->formula), 3, 1 + LOOKUP_ENTRIES);
        field = &prepared->signature.inputs[feature->formula.nodes[0].column];
        codes = prepared->examples->inputs->columns[feature->formula.nodes[0].column].codes;
        assert_string_equal(field->name, "shop");
        for (size_t row = 0; row < ROWS; row++) {
            totals[row] += encoded[i * ROWS + row] * feature->spread + feature->centre;
        }
    }
    REQUIRE(codes && field, "there is no lookup");
    for (size_t row = 0; row < ROWS; row++) {
        long shop = strtol(field->levels[codes[row]] + 1, NULL, 10);
        ASSERT_NEAR(totals[row], shop % 2 ? 2.2 : -2.2, 2.15);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_are_put_on_one_scale_with_short_constants),
        cmocka_unit_test(a_skewed_column_also_has_its_logarithm),
        cmocka_unit_test(an_outlier_is_cut_and_does_not_set_the_scale),
        cmocka_unit_test(a_common_far_value_does_not_hide_the_rest),
        cmocka_unit_test(a_lone_value_among_zeros_is_kept),
        cmocka_unit_test(missing_cells_are_filled_and_marked),
        cmocka_unit_test(columns_that_say_nothing_have_no_features),
        cmocka_unit_test(short_lookups_together_cover_a_telling_category),
    };
    return cmocka_run_group_tests(tests, derive, release);
}
