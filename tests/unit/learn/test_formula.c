#include "check.h"

#include "evolvd/random.h"
#include "learn/gp/formula.h"
#include "learn/gp/importance.h"

#include <string.h>

enum { ROWS = 300, NUMBERS = 4, JOB = NUMBERS, INPUTS, LEVELS = 3 };

static char *levels[LEVELS] = {"cook", "say \"hi\"", "a, b: c)"};
static ev_field fields[INPUTS] = {
    {.name = "x", .type = EV_NUMBER},
    {.name = "y", .type = EV_NUMBER},
    {.name = "log", .type = EV_NUMBER},
    {.name = "net `pay` (€)", .type = EV_NUMBER},
    {.name = "job", .type = EV_CATEGORY, .levels = levels, .level_count = LEVELS},
};
static const ev_signature signature = {.inputs = fields, .input_count = INPUTS};
static const double fills[INPUTS] = {0.5, -1, 2, 7};

static double numbers[NUMBERS][ROWS];
static int32_t codes[ROWS];
static ev_column columns[INPUTS];
static const ev_table table = {ROWS, INPUTS, columns};
static const ev_formula_inputs inputs = {&table, fills};

/* Two columns of small whole numbers, so that guards are often met; some cells missing or unseen.
 */
static int make_table(void **state) {
    (void)state;
    ev_random random = ev_random_stream(1, 0);
    for (size_t row = 0; row < ROWS; row++) {
        for (size_t i = 0; i < NUMBERS; i++) {
            double value = 2 * ev_random_normal(&random);
            numbers[i][row] = row % 17 == i ? NAN : value;
            numbers[i][row] = i < 2 ? round(numbers[i][row]) : numbers[i][row];
            columns[i] = (ev_column){.field = fields[i], .numbers = numbers[i]};
        }
        codes[row] = (int32_t)ev_random_below(&random, LEVELS + 2) - 1;
    }
    columns[JOB] = (ev_column){.field = fields[JOB], .codes = codes};
    return 0;
}

static void push_random_leaf(ev_formula *formula, ev_random *random) {
    static const double constants[] = {0, -0.0, 1, -1, 2, 3, -3, 0.1, 0.5, -2.5, 1.0 / 3, 10};
    double constant = constants[ev_random_below(random, EV_COUNT_OF(constants))];
    uint32_t column = (uint32_t)ev_random_below(random, NUMBERS);
    ev_lookup_entry entries[] = {{2, constant}, {0, 1.5}, {1, -4}};
    size_t kind = ev_random_below(random, 16);
    if (kind == 0) {
        ev_formula_push_lookup(formula, JOB, entries, ev_random_below(random, LEVELS + 1));
    } else if (kind == 1) {
        ev_formula_push(formula, (ev_node){EV_LEAF_LEVEL, JOB, .level = (int32_t)column % LEVELS});
    } else if (kind == 2) {
        ev_formula_push(formula, (ev_node){EV_LEAF_MISSING, .column = column + 1});
    } else if (kind == 3) {
        ev_formula_push(formula, (ev_node){EV_LEAF_FILLED, column, .value = constant});
    } else if (kind < 10) {
        ev_formula_push_constant(formula, constant);
    } else {
        ev_formula_push(formula, (ev_node){EV_LEAF_NUMBER, .column = column});
    }
}

static void push_random(ev_formula *formula, ev_random *random, int depth, bool with_exp) {
    if (depth == 0 || ev_random_below(random, 6) == 0) {
        push_random_leaf(formula, random);
        return;
    }
    size_t choices = ev_random_below(random, 2) ? EV_OP_NEG : EV_OPERATOR_COUNT;
    ev_op op = (ev_op)ev_random_below(random, choices);
    op = op == EV_OP_EXP && !with_exp ? EV_OP_NEG : op;
    for (unsigned i = 0; i < ev_op_arity(op); i++) {
        push_random(formula, random, depth - 1, with_exp);
    }
    ev_formula_push_op(formula, op);
}

static double reference_leaf(const ev_formula *formula, const ev_node *node, size_t row) {
    double cell = node->column == JOB ? 0 : numbers[node->column][row];
    double found = 0;
    switch (node->op) {
    case EV_LEAF_NUMBER:
        return isnan(cell) ? fills[node->column] : cell;
    case EV_LEAF_FILLED:
        return isnan(cell) ? node->value : cell;
    case EV_LEAF_MISSING:
        return isnan(cell) || (node->column == JOB && codes[row] < 0);
    case EV_LEAF_LEVEL:
        return codes[row] == node->level;
    case EV_LEAF_LOOKUP:
        for (size_t i = node->first_entry; i < node->first_entry + node->entry_count; i++) {
            found = formula->entries[i].level == codes[row] ? formula->entries[i].value : found;
        }
        return found;
    default:
        return node->value;
    }
}

/* One row at a time, reading the nodes backwards from `*end`. */
static double reference(const ev_formula *formula, size_t *end, size_t row) {
    const ev_node *node = &formula->nodes[--*end];
    if (ev_op_arity(node->op) == 0) {
        return reference_leaf(formula, node, row);
    }
    double last = reference(formula, end, row);
    return ev_op_arity(node->op) == 1 ? ev_op_apply(node->op, last, 0)
                                      : ev_op_apply(node->op, reference(formula, end, row), last);
}

static void evaluate(const ev_formula *formula, double *values) {
    ev_error error;
    ASSERT_OK(ev_formula_evaluate(formula, inputs, 0, ROWS, values, &error), error);
}

static ev_formula parsed(const char *text) {
    ev_error error;
    ev_formula formula;
    REQUIRE(ev_formula_parse(text, &signature, &formula, &error), "%s: %s", text, error.message);
    return formula;
}

static ev_buffer printed(const ev_formula *formula) {
    ev_buffer text = {0};
    ev_formula_print(formula, &signature, &text);
    REQUIRE(!text.failed && text.data, "could not print");
    return text;
}

static void assert_prints_and_free(ev_formula *formula, const char *expected) {
    ev_buffer text = printed(formula);
    assert_string_equal(text.data, expected);
    ev_buffer_free(&text);
    ev_formula_free(formula);
}

TEST(random_formulas_evaluate_as_defined_and_survive_printing) {
    ev_random random = ev_random_stream(2, 0);
    for (int trial = 0; trial < 1500; trial++) {
        ev_formula formula = {0};
        push_random(&formula, &random, trial % 7, true);
        ev_buffer text = printed(&formula);
        ev_formula again = parsed(text.data);
        double values[2][ROWS];
        evaluate(&formula, values[0]);
        evaluate(&again, values[1]);
        for (size_t row = 0; row < ROWS; row++) {
            size_t end = formula.length;
            double raw = reference(&formula, &end, row);
            double expected = isnan(raw) ? 0 : fmax(-1e300, fmin(raw, 1e300));
            REQUIRE(values[0][row] == expected && values[1][row] == expected, "%s", text.data);
        }
        assert_int_equal(ev_formula_size(&again), ev_formula_size(&formula));
        assert_prints_and_free(&again, text.data);
        ev_buffer_free(&text);
        ev_formula_free(&formula);
    }
}

TEST(text_is_as_a_person_would_write_it) {
    static const char *const cases[][2] = {
        {"x + -3", "x - 3"},
        {"x - -3*y", "x + 3 * y"},
        {"x + -3/y", "x + -3 / y"},
        {"((x+y)) + (x*y)", "x + y + x * y"},
        {"x - (y - 1)", "x - (y - 1)"},
        {"square(neg(x)) - neg(cube(y))", "(-x)^2 - -y^3"},
        {"-3^2 * (-3)^4", "-3^2 * (-3)^4"},
        {"0.1 + .30000000000000004 * 12e2", "0.1 + 0.30000000000000004 * 1200"},
        {"log(log) / `net ``pay`` (€)`", "log(`log`) / `net ``pay`` (€)`"},
        {"is(job,\"say \"\"hi\"\"\")", "is(job, \"say \"\"hi\"\"\")"},
        {"lookup(job,\"a, b: c)\":-2,\"cook\":1)", "lookup(job, \"cook\": 1, \"a, b: c)\": -2)"},
    };
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        ev_formula formula = parsed(cases[i][0]);
        assert_prints_and_free(&formula, cases[i][1]);
    }
}

TEST(sizes_count_what_a_reader_sees) {
    ev_formula formula =
        parsed("fill(x, 1) + missing(y) * is(job, \"cook\") - lookup(job, \"cook\": 2)");
    assert_int_equal(ev_formula_size(&formula), 3 + 2 + 2 + 2 + 3);
    ev_formula_free(&formula);
}

static void assert_refused(const char *text, const char *cause) {
    ev_error error;
    ev_formula formula;
    assert_false(ev_formula_parse(text, &signature, &formula, &error));
    assert_int_equal(error.code, EV_ERR_INVALID);
    REQUIRE(strstr(error.message, cause), "%.40s: %s", text, error.message);
}

TEST(bad_text_is_refused_with_its_cause_and_place) {
    assert_refused("", "expected a column");
    assert_refused("x + z", "'z' is not an input column at character 5");
    assert_refused("x y", "expected an operator");
    assert_refused("min(x)", "expected ','");
    assert_refused("floor(x)", "'floor' is not a function");
    assert_refused("job + 1", "not a column of numbers");
    assert_refused("is(x, \"cook\")", "not a column of categories");
    assert_refused("is(job, \"pilot\")", "has no level 'pilot'");
    assert_refused("lookup(job, \"cook\": 1, \"cook\": 2)", "comes twice");
    assert_refused("`x", "unclosed");
    assert_refused("x^5", "power of 2, 3 or 4");
    assert_refused("1e999", "too large");
    assert_refused("0x10", "expected a number");
    assert_refused("fill(x, nan)", "expected a number");
}

TEST(depth_is_limited_however_it_is_written) {
    static const char *const cases[][2] = {
        {"(", "nesting"}, {"-", "nesting"}, {"abs(", "nesting"}, {"x+", "deep"}};
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        ev_buffer text = {0};
        for (int repeat = 0; repeat < 50000; repeat++) {
            ev_buffer_printf(&text, "%s", cases[i][0]);
        }
        ev_buffer_printf(&text, "x");
        assert_refused(text.data, cases[i][1]);
        ev_buffer_free(&text);
    }
}

TEST(the_tallest_formula_works_throughout) {
    ev_formula formula = {0};
    for (int i = 0; i < 2 * EV_FORMULA_MAX_HEIGHT - 1; i++) {
        bool is_leaf = i < EV_FORMULA_MAX_HEIGHT;
        ev_formula_push(&formula, (ev_node){.op = is_leaf ? EV_LEAF_NUMBER : EV_OP_ADD});
    }
    ev_buffer text = printed(&formula);
    ev_formula again = parsed(text.data);
    double values[ROWS];
    evaluate(&again, values);
    ASSERT_NEAR(values[0], 1000 * fills[0], 0);
    ev_error error;
    ASSERT_OK(ev_formula_simplify(&again, &error), error);
    assert_prints_and_free(&again, "1000 * x");
    ev_buffer_free(&text);
    ev_formula_free(&formula);
}

TEST(garbled_text_is_refused_or_is_a_formula) {
    static const char marks[] = "()`\",:^-+*/.e0 x\xff";
    ev_random random = ev_random_stream(3, 0);
    size_t refused = 0;
    for (int trial = 0; trial < 3000; trial++) {
        ev_formula formula = {0};
        push_random(&formula, &random, 3, true);
        ev_buffer text = printed(&formula);
        ev_formula_free(&formula);
        text.data[ev_random_below(&random, text.size)] =
            marks[ev_random_below(&random, sizeof marks)];
        ev_error error;
        double values[ROWS];
        if (ev_formula_parse(text.data, &signature, &formula, &error)) {
            evaluate(&formula, values);
        } else {
            refused += error.code == EV_ERR_INVALID;
        }
        ev_formula_free(&formula);
        ev_buffer_free(&text);
    }
    assert_in_range(refused, 1500, 2999);
}

TEST(the_simplifier_does_algebra_but_honours_guards) {
    static const char *const cases[][2] = {
        {"(2 + 3) * sqrt(-4) + log(0)", "10"},
        {"1 * x + 0 * y - 0", "x"},
        {"x + y + x - y * 3", "2 * (x - y)"},
        {"((x - 8) / 4 - 0.5) / 0.5", "0.5 * (x - 10)"},
        {"(x / 2) * (x / 4)", "0.125 * x^2"},
        {"-(x - y)", "y - x"},
        {"abs(-abs(x))^2", "x^2"},
        {"sqrt(x)^2", "abs(x)"},
        {"4 * min((x - 8) / 4, 0.5) + 8", "min(x, 10)"},
        {"max(max(x, y), x)", "max(x, y)"},
        {"sin(y) / sin(y) + x / 0", "2"},
        {"0 / x", "0 / x"},
        {"x * y / y", "x * y / y"},
        {"2 * (3 * x / y)", "2 * (3 * x / y)"},
        {"exp(log(x))", "exp(log(x))"},
        {"1e+200 * 1e+200 * x", "1e+200 * 1e+200 * x"},
        {"1 / ((x - 3) / 10 + (y - 5) / 10)", "1 / ((x - 3) / 10 + (y - 5) / 10)"},
    };
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        ev_error error;
        ev_formula formula = parsed(cases[i][0]);
        ASSERT_OK(ev_formula_simplify(&formula, &error), error);
        assert_prints_and_free(&formula, cases[i][1]);
    }
}

/* Without exp, whose huge values under a sine turn rounding into anything. */
TEST(simplifying_keeps_values_and_never_grows) {
    ev_random random = ev_random_stream(4, 0);
    size_t sizes[2] = {0};
    for (int trial = 0; trial < 4000; trial++) {
        ev_formula formula = {0};
        push_random(&formula, &random, 1 + trial % 4, false);
        ev_buffer text = printed(&formula);
        size_t size = ev_formula_size(&formula);
        double values[2][ROWS];
        ev_error error;
        evaluate(&formula, values[0]);
        ASSERT_OK(ev_formula_simplify(&formula, &error), error);
        evaluate(&formula, values[1]);
        for (size_t row = 0; row < ROWS; row++) {
            REQUIRE(fabs(values[0][row] - values[1][row]) <= 1e-6 * (1 + fabs(values[0][row])),
                    "%s: %g became %g", text.data, values[0][row], values[1][row]);
        }
        assert_in_range(ev_formula_size(&formula), 1, size);
        sizes[0] += size;
        sizes[1] += ev_formula_size(&formula);
        ev_buffer_free(&text);
        ev_formula_free(&formula);
    }
    assert_true(sizes[1] < sizes[0] * 9 / 10);
}

TEST(constants_keep_only_the_digits_that_matter) {
    ev_formula formula = parsed("tanh(2.00001 * (x + 1000 - 1000.24999)) + min(y, 123456.7)");
    ev_error error;
    ASSERT_OK(ev_formula_shorten(&formula, inputs, 1e-3, &error), error);
    assert_prints_and_free(&formula, "tanh(2 * (x + 1000 - 1000.25)) + min(y, 123500)");
}

TEST(importance_follows_strength_and_effect) {
    ev_formula first = parsed("100 * x + y");
    ev_formula second = parsed("is(job, \"cook\") + 0 * `log`");
    ev_weighted_formula formulas[] = {{&first, 3}, {&second, 1}};
    ev_error error;
    json_t *shares = ev_column_importances(formulas, 2, &signature, inputs, &error);
    ASSERT_OK(shares, error);
    double x = json_real_value(json_object_get(shares, "x"));
    ASSERT_NEAR(x, 0.75 * 100 / 101, 0.005);
    ASSERT_NEAR(json_real_value(json_object_get(shares, "y")), 0.75 - x, 1e-12);
    ASSERT_NEAR(json_real_value(json_object_get(shares, "job")), 0.25, 1e-12);
    ASSERT_NEAR(json_real_value(json_object_get(shares, "log")), 0, 0);
    assert_int_equal(json_object_size(shares), INPUTS);
    json_decref(shares);
    ev_formula_free(&first);
    ev_formula_free(&second);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_formulas_evaluate_as_defined_and_survive_printing),
        cmocka_unit_test(text_is_as_a_person_would_write_it),
        cmocka_unit_test(sizes_count_what_a_reader_sees),
        cmocka_unit_test(bad_text_is_refused_with_its_cause_and_place),
        cmocka_unit_test(depth_is_limited_however_it_is_written),
        cmocka_unit_test(the_tallest_formula_works_throughout),
        cmocka_unit_test(garbled_text_is_refused_or_is_a_formula),
        cmocka_unit_test(the_simplifier_does_algebra_but_honours_guards),
        cmocka_unit_test(simplifying_keeps_values_and_never_grows),
        cmocka_unit_test(constants_keep_only_the_digits_that_matter),
        cmocka_unit_test(importance_follows_strength_and_effect),
    };
    return cmocka_run_group_tests(tests, make_table, NULL);
}
