/* The models that a boosted fit hands over, and the held-out rows that measure them. */
#include "boosted_fixture.h"
#include "check.h"

enum { ROWS = 450, CLASSES = 3 };

static int band(double x, double z) {
    return (x > -0.4) + (x > -0.4 && fabs(z) > 0.7);
}

/* Each row's class and weight follow from its cells, so a row that is out of line shows. */
static void write_bands(size_t row, ev_random *random, ev_buffer *csv) {
    double x = round(100 * ev_random_normal(random)) / 100 + 0.005;
    double z = round(100 * ev_random_normal(random)) / 100 + 0.005;
    ev_buffer_printf(csv, "%.3f,%.3f,k%zu,%zu,%d,%d", x, z, row % 4, row, z > 0 ? 3 : 1,
                     band(x, z));
}

typedef struct trained {
    ev_prepared *prepared;
    fixture_fit fit;
} trained;

static trained train(const char *fields) {
    ev_prepared *prepared = boosted_prepare("x,z,kind,time,w,y", write_bands, ROWS, fields);
    return (trained){prepared,
                     fixture_run(prepared->method, &prepared->training, (fixture_driver){0})};
}

static void trained_free(trained *run) {
    fixture_fit_free(&run->fit);
    ev_prepared_free(run->prepared);
}

static void check_held_out(const char *fields, ev_held_out_source source, size_t rows) {
    trained run = train(fields);
    const ev_fit_result *result = &run.fit.result;
    const ev_examples *held_out = result->held_out;
    const double *outputs = result->candidates[result->candidate_count - 1].held_out_outputs;
    assert_int_equal(result->held_out_source, source);
    assert_in_range(held_out->inputs->rows, rows, ROWS);
    REQUIRE(outputs, "the refitted model would score its own rows");
    double likelihood = 0;
    for (size_t row = 0; row < held_out->inputs->rows; row++) {
        double z = held_out->inputs->columns[1].numbers[row];
        assert_int_equal(held_out->labels[row], band(held_out->inputs->columns[0].numbers[row], z));
        ASSERT_NEAR(held_out->weights[row] / held_out->weights[0],
                    (z > 0 ? 3.0 : 1) / (held_out->inputs->columns[1].numbers[0] > 0 ? 3 : 1),
                    1e-9);
        const double *p = outputs + row * CLASSES;
        ASSERT_NEAR(p[0] + p[1] + p[2], 1, 1e-9);
        likelihood += p[held_out->labels[row]] / (double)held_out->inputs->rows;
    }
    assert_true(likelihood > 0.8);
    trained_free(&run);
}

TEST(out_of_fold_outputs_line_up_with_their_rows) {
    check_held_out("'weight': 'w', 'params': {'max_terms': 8}", EV_HELD_OUT_OUT_OF_FOLD, ROWS);
}

TEST(outputs_from_before_the_refit_line_up_with_their_rows) {
    check_held_out("'weight': 'w', 'order_by': 'time', 'params': {'max_terms': 8}",
                   EV_HELD_OUT_BEFORE_REFIT, 20);
}

static void check_candidate(const trained *run, const ev_candidate *candidate, size_t max_nodes) {
    ev_error error;
    const ev_method *method = run->fit.method;
    json_t *summary = method->summarise(candidate->model, &error);
    ASSERT_OK(summary, error);
    const json_t *terms = json_object_get(summary, "terms");
    assert_int_equal(json_array_size(terms), candidate->terms);
    size_t nodes = 0;
    for (size_t i = 0; i < candidate->terms; i++) {
        const json_t *term = json_array_get(terms, i);
        size_t size = (size_t)json_integer_value(json_object_get(term, "nodes"));
        assert_in_range(size, 1, max_nodes);
        nodes += size;
        for (size_t other = 0; other < i; other++) {
            assert_false(json_equal(json_object_get(term, "formula"),
                                    json_object_get(json_array_get(terms, other), "formula")));
        }
    }
    assert_int_equal(nodes, candidate->nodes);
    json_decref(summary);

    ev_buffer saved = {0};
    method->model_save(candidate->model, &saved);
    const ev_signature *signature = &run->prepared->signature;
    fixture_fit kept = {.method = method, .model = candidate->model};
    fixture_fit loaded = {.method = method,
                          .model = method->model_load(signature, ev_buffer_bytes(&saved), &error)};
    ASSERT_OK(loaded.model, error);
    const ev_table *table = run->prepared->examples->inputs;
    double *before = fixture_outputs(&kept, signature, table);
    double *after = fixture_outputs(&loaded, signature, table);
    assert_memory_equal(before, after, table->rows * CLASSES * sizeof *after);
    free(before);
    free(after);
    method->model_free(loaded.model);
    ev_buffer_free(&saved);
}

TEST(every_candidate_keeps_the_limits_and_survives_storage) {
    static const size_t limits[][2] = {{1, 31}, {2, 1}, {7, 3}, {12, 8}, {60, 15}, {6, 255}};
    for (size_t i = 0; i < EV_COUNT_OF(limits); i++) {
        ev_buffer fields = {0};
        ev_buffer_printf(&fields,
                         "'order_by': 'time', 'params': {'max_terms': %zu, 'max_nodes': %zu}",
                         limits[i][0], limits[i][1]);
        trained run = train(fields.data);
        size_t smaller = 1;
        for (size_t index = 0; index < run.fit.result.candidate_count; index++) {
            const ev_candidate *candidate = &run.fit.result.candidates[index];
            assert_in_range(candidate->terms, smaller, limits[i][0]);
            smaller = candidate->terms + 1;
            check_candidate(&run, candidate, limits[i][1]);
        }
        trained_free(&run);
        ev_buffer_free(&fields);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(out_of_fold_outputs_line_up_with_their_rows),
        cmocka_unit_test(outputs_from_before_the_refit_line_up_with_their_rows),
        cmocka_unit_test(every_candidate_keeps_the_limits_and_survives_storage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
