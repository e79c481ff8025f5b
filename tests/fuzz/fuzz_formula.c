/* Any text as a formula. One that parses prints as text that parses to the same values and prints
 * the same again, and that holds too once it is simplified, which never makes it larger. */
#include "fuzz.h"
#include "learn/gp/formula.h"

#include <math.h>
#include <string.h>

enum { ROWS = 6, NUMBERS = 3, INPUTS };

static char *levels[] = {"cook", "say \"hi\"", "a, b: c)"};
static ev_field fields[INPUTS] = {
    {.name = "x", .type = EV_NUMBER},
    {.name = "log", .type = EV_NUMBER},
    {.name = "net `pay`", .type = EV_NUMBER},
    {.name = "job", .type = EV_CATEGORY, .levels = levels, .level_count = EV_COUNT_OF(levels)},
};
static const ev_signature signature = {.inputs = fields, .input_count = INPUTS};

static void evaluate(const ev_formula *formula, double values[ROWS]) {
    static double numbers[NUMBERS][ROWS] = {
        {0, 1, -2.5, NAN, 1e300, 3}, {0, -1, 0.1, 7, -1e-300, NAN}, {2, NAN, 80, -0.0, 5, 1e9}};
    static int32_t codes[ROWS] = {0, 1, 2, EV_MISSING_CODE, 3, 0};
    static const double fills[INPUTS] = {0.5, -1, 2};
    ev_column columns[INPUTS] = {[NUMBERS] = {.field = fields[NUMBERS], .codes = codes}};
    for (size_t i = 0; i < NUMBERS; i++) {
        columns[i] = (ev_column){.field = fields[i], .numbers = numbers[i]};
    }
    ev_table table = {.rows = ROWS, .column_count = INPUTS, .columns = columns};
    ev_error error;
    HOLDS(ev_formula_evaluate(formula, (ev_formula_inputs){&table, fills}, 0, ROWS, values, &error),
          "%s", error.message);
}

static void check_printing(const ev_formula *formula) {
    ev_buffer text = {0};
    ev_buffer text_again = {0};
    ev_formula again = {0};
    ev_error error;
    ev_formula_print(formula, &signature, &text);
    HOLDS(ev_formula_parse(text.data, &signature, &again, &error), "%s: %s", text.data,
          error.message);
    ev_formula_print(&again, &signature, &text_again);
    HOLDS(strcmp(text.data, text_again.data) == 0, "%s became %s", text.data, text_again.data);
    double values[ROWS];
    double values_again[ROWS];
    evaluate(formula, values);
    evaluate(&again, values_again);
    for (size_t row = 0; row < ROWS; row++) {
        HOLDS(isfinite(values[row]) && values[row] == values_again[row], "%s: %.17g, then %.17g",
              text.data, values[row], values_again[row]);
    }
    ev_formula_free(&again);
    ev_buffer_free(&text);
    ev_buffer_free(&text_again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    HOLDS(text, "no memory");
    ev_formula formula = {0};
    ev_error error;
    size_t seed_size = 0;
    HOLDS(ev_formula_check_seed(text, &signature, &seed_size, &error) ||
              error.code == EV_ERR_INVALID,
          "%s", error.message);
    if (ev_formula_parse(text, &signature, &formula, &error)) {
        size_t before = ev_formula_size(&formula);
        check_printing(&formula);
        HOLDS(ev_formula_simplify(&formula, &error), "%s", error.message);
        HOLDS(ev_formula_size(&formula) <= before, "%s grew from %zu nodes", text, before);
        check_printing(&formula);
    } else {
        HOLDS(error.code == EV_ERR_INVALID && error.message[0], "%s", error.message);
    }
    ev_formula_free(&formula);
    free(text);
    return 0;
}
