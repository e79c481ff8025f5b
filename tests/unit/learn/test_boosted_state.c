/* A boosted fit gives the same model however it is run, and refuses state that is not its own. */
#include "boosted_fixture.h"
#include "check.h"
#include "evolvd/parallel.h"
#include "learn/gp/boosted/sum.h"

#include <string.h>

static void write_noisy(size_t row, ev_random *random, ev_buffer *csv) {
    double a = ev_random_normal(random);
    double b = ev_random_normal(random);
    double blurred = a + 0.5 * ev_random_normal(random);
    ev_buffer_printf(csv, "%.3f,%.3f,k%zu,%zu,1,%d", a, b, row % 3, row,
                     (blurred > 0) + (blurred > 0 && fabs(b) > 0.7));
}

static ev_prepared *prepare(size_t rows, const char *fields) {
    return boosted_prepare("a,b,kind,time,one,y", write_noisy, rows, fields);
}

#define SMALL(terms, more) \
    "'params': {'population': 16, 'generations': 2, 'max_terms': " #terms more "}"

static void assert_same_fit(const fixture_fit *a, const fixture_fit *b, size_t width) {
    fixture_assert_same_model(a, b);
    assert_string_equal(a->result.stop_reason, b->result.stop_reason);
    assert_true(json_equal(a->result.stats, b->result.stats));
    assert_int_equal(a->result.candidate_count, b->result.candidate_count);
    for (size_t i = 0; i < a->result.candidate_count; i++) {
        const double *outputs = a->result.candidates[i].held_out_outputs;
        assert_int_equal(a->result.candidates[i].nodes, b->result.candidates[i].nodes);
        if (outputs) {
            assert_memory_equal(outputs, b->result.candidates[i].held_out_outputs,
                                a->result.held_out->inputs->rows * width * sizeof *outputs);
        }
    }
}

/* The fixture reopens the fit after each of a tuning's hundreds of steps, which is slow; this keeps
 * the fit itself open until its stage changes, and reopens only the task. */
static const ev_method *method;
static void *open_fit;
static ev_buffer open_state;

static void *reopen_if_changed(const ev_training *training, ev_bytes saved, ev_error *error) {
    if (!open_fit || saved.size != open_state.size ||
        (saved.size > 0 && memcmp(saved.data, open_state.data, saved.size) != 0)) {
        method->fit_close(open_fit);
        open_fit = method->fit_open(training, saved, error);
        ev_buffer_free(&open_state);
        ev_buffer_append(&open_state, saved.data, saved.size);
    }
    return open_fit;
}

static void keep_open(void *fit) {
    (void)fit;
}

static void check_repeatable(size_t rows, const char *fields, ev_held_out_source source) {
    ev_prepared *prepared = prepare(rows, fields);
    const ev_training *training = &prepared->training;
    size_t width = ev_output_count(training->signature);
    method = prepared->method;
    ev_parallel_set_threads(1);
    fixture_fit plain = fixture_run(method, training, (fixture_driver){0});
    assert_int_equal(plain.result.held_out_source, source);

    ev_method reopening = *method;
    reopening.fit_open = reopen_if_changed;
    reopening.fit_close = keep_open;
    fixture_fit resumed = fixture_run(&reopening, training, (fixture_driver){.reopen = true});
    assert_true(resumed.steps > plain.steps);
    assert_same_fit(&plain, &resumed, width);
    fixture_fit_free(&resumed);
    method->fit_close(open_fit);
    open_fit = NULL;
    ev_buffer_free(&open_state);

    ev_parallel_set_threads(3);
    fixture_fit shuffled = fixture_run(method, training, (fixture_driver){.backwards = true});
    assert_same_fit(&plain, &shuffled, width);
    fixture_fit_free(&shuffled);
    fixture_fit_free(&plain);
    ev_prepared_free(prepared);
}

TEST(given_validation_rows_repeat) {
    check_repeatable(500, "'validation': 0.3, " SMALL(40, ""), EV_HELD_OUT_VALIDATION);
}

TEST(folds_repeat) {
    check_repeatable(150, SMALL(5, ""), EV_HELD_OUT_OUT_OF_FOLD);
}

TEST(one_share_repeats) {
    check_repeatable(400, "'order_by': 'time', 'task': 'regression', " SMALL(9, ""),
                     EV_HELD_OUT_BEFORE_REFIT);
}

TEST(a_fit_without_a_refit_repeats) {
    check_repeatable(300, SMALL(6, ", 'refit': false"), EV_HELD_OUT_VALIDATION);
}

TEST(a_fit_with_nothing_to_hold_out_repeats) {
    check_repeatable(60, "'group': 'one', " SMALL(6, ""), EV_HELD_OUT_TRAINING);
}

/* The time limit passes once `patience` more task steps have been taken. */
static size_t patience;

static bool step_until_late(void *task, ev_step *step, ev_error *error) {
    step->seconds = 1e9;
    step->hurry = patience == 0;
    patience -= patience > 0;
    return method->task_step(task, step, error);
}

static bool absorb_when_late(void *fit, const ev_bytes *results, bool hurry, ev_error *error) {
    return method->absorb(fit, results, hurry || patience == 0, error);
}

static double training_accuracy(const fixture_fit *fit, const ev_prepared *prepared) {
    const ev_examples *examples = prepared->examples;
    double *outputs = fixture_outputs(fit, &prepared->signature, examples->inputs);
    double right = 0;
    for (size_t row = 0; row < examples->inputs->rows; row++) {
        const double *p = outputs + 3 * row;
        ASSERT_NEAR(p[0] + p[1] + p[2], 1, 1e-9);
        right += p[examples->labels[row]] == fmax(p[0], fmax(p[1], p[2]));
    }
    free(outputs);
    return right / (double)examples->inputs->rows;
}

static void check_hurrying(const char *fields, size_t stride) {
    ev_prepared *prepared = prepare(300, fields);
    method = prepared->method;
    ev_parallel_set_threads(1);
    ev_method late = *method;
    late.task_step = step_until_late;
    late.absorb = absorb_when_late;
    patience = SIZE_MAX;
    fixture_fit whole = fixture_run(&late, &prepared->training, (fixture_driver){0});
    assert_string_not_equal(whole.result.stop_reason, "time_limit");
    for (size_t steps = 0; steps < whole.steps; steps += stride) {
        patience = steps;
        fixture_fit cut = fixture_run(&late, &prepared->training, (fixture_driver){0});
        assert_string_equal(cut.result.stop_reason, "time_limit");
        assert_true(training_accuracy(&cut, prepared) > (2 * steps > whole.steps ? 0.6 : 0.45));
        fixture_fit_free(&cut);
    }
    fixture_fit_free(&whole);
    ev_prepared_free(prepared);
}

TEST(a_time_limit_at_any_step_leaves_a_usable_model) {
    check_hurrying("'order_by': 'time', " SMALL(9, ""), 1);
    check_hurrying(SMALL(4, ""), 4);
}

static void assert_damaged(const void *opened, const ev_error *error) {
    assert_null(opened);
    assert_int_equal(error->code, EV_ERR_DAMAGED);
}

TEST(damaged_checkpoints_and_models_are_refused) {
    ev_prepared *prepared = prepare(60, "'validation': 0.3, " SMALL(4, ""));
    method = prepared->method;
    fixture_fit fit = fixture_run(method, &prepared->training, (fixture_driver){0});
    ev_error error;
    ev_buffer saved = {0};
    method->fit_save(fit.fit, &saved);
    for (size_t size = 1; size <= saved.size + 1; size += size + 1 == saved.size ? 2 : 1) {
        assert_damaged(method->fit_open(&prepared->training, (ev_bytes){saved.data, size}, &error),
                       &error);
    }
    saved.data[0]++;
    assert_damaged(method->fit_open(&prepared->training, ev_buffer_bytes(&saved), &error), &error);
    ev_buffer_free(&saved);

    method->model_save(fit.model, &saved);
    for (size_t size = 0; size < saved.size; size++) {
        assert_damaged(
            method->model_load(&prepared->signature, (ev_bytes){saved.data, size}, &error), &error);
    }
    static const char *const keys[] = {"intercepts", "terms", "formula",
                                       "\"weights",  "fills", "importances"};
    for (size_t i = 0; i < EV_COUNT_OF(keys); i++) {
        char *key = strstr(saved.data, keys[i]);
        REQUIRE(key, "the model has no %s", keys[i]);
        key[1]++;
        assert_damaged(method->model_load(&prepared->signature, ev_buffer_bytes(&saved), &error),
                       &error);
        key[1]--;
    }
    ev_buffer_free(&saved);
    fixture_fit_free(&fit);
    ev_prepared_free(prepared);
}

static void check_cut_task(void *fit, ev_stream *stream, ev_buffer *result) {
    ev_error error;
    ev_step step = {.stream = stream};
    void *task = method->task_open(fit, 0, (ev_bytes){0}, &error);
    ASSERT_OK(task && method->task_step(task, &step, &error), error);
    assert_false(step.done);
    method->task_save(task, result);
    for (size_t size = 1; size < result->size; size += 7) {
        assert_damaged(method->task_open(fit, 0, (ev_bytes){result->data, size}, &error), &error);
    }
    ev_buffer_free(result);
    step.hurry = true;
    ASSERT_OK(method->task_step(task, &step, &error), error);
    method->task_save(task, result);
    method->task_close(task);
}

TEST(cut_searches_and_tunings_are_refused) {
    static const ev_device cpu = {.kind = EV_DEVICE_CPU, .name = "cpu"};
    ev_stream stream = {.device = &cpu};
    ev_prepared *prepared = prepare(60, "'validation': 0.3, " SMALL(1, ""));
    method = prepared->method;
    ev_error error;
    void *fit = method->fit_open(&prepared->training, (ev_bytes){0}, &error);
    ASSERT_OK(fit, error);
    for (size_t stage = 0; stage < 2; stage++) {
        assert_int_equal(method->plan(fit).task_count, 1);
        ev_buffer result = {0};
        check_cut_task(fit, &stream, &result);
        ASSERT_OK(method->absorb(fit, &(ev_bytes){result.data, result.size}, false, &error), error);
        ev_buffer_free(&result);
    }
    method->fit_close(fit);
    ev_prepared_free(prepared);
}

TEST(malformed_terms_are_refused) {
    const ev_term_node x = {EV_OP_FEATURE, 0, 1, 0};
    const ev_term terms[] = {{0, {x}},
                             {2, {x, x}},
                             {2, {x, {EV_OP_ADD, 0, 1, 0}}},
                             {1, {{EV_OP_FEATURE, 2, 1, 0}}},
                             {1, {{EV_OP_CONSTANT, 0, 1, 0}}},
                             {2, {x, {99, 0, 1, 0}}}};
    for (size_t i = 0; i < EV_COUNT_OF(terms); i++) {
        ev_buffer saved = {0};
        ev_term_save(&terms[i], &saved);
        ev_bytes bytes = ev_buffer_bytes(&saved);
        ev_term loaded;
        ev_error error;
        assert_false(ev_term_load(&bytes, 2, &loaded, &error));
        assert_int_equal(error.code, EV_ERR_DAMAGED);
        ev_buffer_free(&saved);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(given_validation_rows_repeat),
        cmocka_unit_test(folds_repeat),
        cmocka_unit_test(one_share_repeats),
        cmocka_unit_test(a_fit_without_a_refit_repeats),
        cmocka_unit_test(a_fit_with_nothing_to_hold_out_repeats),
        cmocka_unit_test(a_time_limit_at_any_step_leaves_a_usable_model),
        cmocka_unit_test(damaged_checkpoints_and_models_are_refused),
        cmocka_unit_test(cut_searches_and_tunings_are_refused),
        cmocka_unit_test(malformed_terms_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
