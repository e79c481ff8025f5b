#include "check.h"
#include "fixture.h"

#include "evolvd/json.h"
#include "learn/gp/learner.h"
#include "learn/params.h"

#include <stdio.h>
#include <string.h>

/* As at submission, when the levels are not yet known. */
static ev_field fields[] = {{.name = "age", .type = EV_NUMBER},
                            {.name = "job", .type = EV_CATEGORY}};
static char *classes[] = {"a", "b", "c"};
static const ev_signature signature = {EV_CLASSIFICATION, fields, 2, classes, 3, NULL};

static json_t *resolve(const char *text, const ev_signature *against, ev_error *error) {
    json_t *given = fixture_json(text);
    json_t *params = ev_params_resolve(&ev_gp_learner, given, against, error);
    json_decref(given);
    return params;
}

TEST(completed_parameters_can_be_sent_again) {
    ev_error error;
    json_t *params = resolve("{'strategy': 'ova', 'seed_formulas': ['age * is(job, \\\"vet\\\")']}",
                             &signature, &error);
    ASSERT_OK(params, error);
    assert_int_equal(json_integer_value(json_object_get(params, "population")), 1000);
    assert_string_equal(ev_member_text(params, "decoder"), "refit");
    assert_true(json_is_null(json_object_get(params, "min_auc")));
    json_t *again = ev_params_resolve(&ev_gp_learner, params, &signature, &error);
    assert_true(json_equal(params, again));
    json_decref(params);
    json_decref(again);
}

TEST(parameters_that_do_not_fit_together_are_refused_by_name) {
    static const char *const cases[][3] = {
        {"{'strategy': 'ecoc', 'min_auc': 0.6}", "params.min_auc", "does not apply"},
        {"{'strategy': 'ova', 'members': 5}", "params.members", "does not apply"},
        {"{'strategy': 'ecoc', 'members': 1}", "params.members", "at least 2 members"},
        {"{'strategy': 'ecoc', 'members': 2, 'code': [[1]]}", "params.members", "not both"},
        {"{'strategy': 'ecoc', 'code': [[1], [-1]]}", "params.code", "3 classes"},
        {"{'strategy': 'ova', 'mutation': 0.5}", "params.crossover", "more than 1"},
        {"{'seed_formulas': ['age', 'age + pay']}", "params.seed_formulas[1]", "'pay'"},
    };
    ev_error error;
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        assert_null(resolve(cases[i][0], &signature, &error));
        assert_int_equal(error.code, EV_ERR_INVALID);
        assert_string_equal(error.field, cases[i][1]);
        REQUIRE(strstr(error.message, cases[i][2]), "%s", error.message);
    }
    ev_signature regression = {EV_REGRESSION, fields, 2, NULL, 0, NULL};
    assert_null(resolve("{'strategy': 'ecoc'}", &regression, &error));
    assert_non_null(strstr(error.message, "cannot do regression"));
}

static void assert_row_has_default(const char *row, const char *name, const char *strategy) {
    ev_error error;
    json_t *given = json_pack("{ss}", "strategy", strategy);
    json_t *params = ev_params_resolve(&ev_gp_learner, given, &signature, &error);
    ASSERT_OK(params, error);
    char *value = json_dumps(ev_member(params, name), JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    char quoted[512];
    (void)snprintf(quoted, sizeof quoted, "`%s`", value ? value : "");
    REQUIRE(!value || strstr(row, quoted), "the row for %s lacks %s", name, quoted);
    free(value);
    json_decref(params);
    json_decref(given);
}

TEST(the_manual_lists_every_parameter_with_its_defaults) {
    FILE *page = fopen("docs/gp.md", "r");
    REQUIRE(page, "%s is not here; run this from the project's folder", "docs/gp.md");
    ev_param_table table = {ev_gp_learner.params, ev_gp_learner.param_count, ""};
    const char *const *strategies = ev_param_find(table, "strategy")->choices;
    size_t rows = 0;
    bool in_reference = false;
    char line[2048];
    while (fgets(line, sizeof line, page)) {
        char name[64];
        in_reference = line[0] == '#' ? strcmp(line, "## Parameters\n") == 0 : in_reference;
        if (!in_reference || sscanf(line, "| `%63[^`]", name) != 1) {
            continue;
        }
        const ev_param *param = ev_param_find(table, name);
        REQUIRE(param && strstr(line, param->description), "the row for %s is out of date", name);
        for (size_t i = 0; strategies[i]; i++) {
            assert_row_has_default(line, name, strategies[i]);
        }
        rows++;
    }
    (void)fclose(page);
    assert_int_equal(rows, table.count);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(completed_parameters_can_be_sent_again),
        cmocka_unit_test(parameters_that_do_not_fit_together_are_refused_by_name),
        cmocka_unit_test(the_manual_lists_every_parameter_with_its_defaults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
