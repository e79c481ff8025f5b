#include "check.h"
#include "coded_fixture.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"
#include "evolvd/random.h"

#include <string.h>

#define TINY(params) "'weight': 'w', 'params': {'population': 70, 'generations': 4, " params "}"

static const ev_device cpu = {.kind = EV_DEVICE_CPU, .name = "cpu"};

TEST(resuming_order_and_threads_leave_the_model_the_same) {
    static const char *const requests[] = {
        TINY("'strategy': 'ova', 'search': 'separate'"),
        TINY("'strategy': 'ecoc_filtered', 'prior': 0.3, 'search': 'shared'"),
        TINY("'strategy': 'ecoc'")};
    for (size_t i = 0; i < EV_COUNT_OF(requests); i++) {
        ev_parallel_set_threads(3);
        coded_run whole =
            coded_train(coded_prepare(CODED_MIXED, 600, requests[i]), (fixture_driver){0});
        ev_parallel_set_threads(1);
        coded_run broken = coded_train(coded_prepare(CODED_MIXED, 600, requests[i]),
                                       (fixture_driver){.reopen = true, .backwards = true});
        assert_true(broken.fit.steps > 2 * whole.fit.steps);
        fixture_assert_same_model(&whole.fit, &broken.fit);
        assert_true(json_equal(whole.fit.result.stats, broken.fit.result.stats));
        coded_run_free(&whole);
        coded_run_free(&broken);
    }
}

static coded_run train_tiny(bool shared) {
    const char *request = shared ? TINY("'strategy': 'ova', 'search': 'shared'")
                                 : TINY("'strategy': 'ova', 'search': 'separate'");
    return coded_train(coded_prepare(CODED_MIXED, 300, request), (fixture_driver){0});
}

TEST(a_loaded_model_predicts_the_same) {
    coded_run run = train_tiny(true);
    const ev_signature *signature = &run.prepared->signature;
    const ev_table *table = run.prepared->examples->inputs;
    ev_error error;
    ev_buffer saved = {0};
    run.fit.method->model_save(run.fit.model, &saved);
    fixture_fit loaded = {.method = run.fit.method};
    loaded.model = loaded.method->model_load(signature, ev_buffer_bytes(&saved), &error);
    ASSERT_OK(loaded.model, error);
    double *before = fixture_outputs(&run.fit, signature, table);
    double *after = fixture_outputs(&loaded, signature, table);
    assert_memory_equal(before, after, table->rows * signature->class_count * sizeof(double));
    assert_memory_equal(loaded.method->subproblem_sides(loaded.model, 1), "\xff\x01\xff\xff", 4);
    assert_null(loaded.method->subproblem_sides(loaded.model, 4));
    fixture_assert_same_model(&run.fit, &loaded);
    free(before);
    free(after);
    loaded.method->model_free(loaded.model);
    ev_buffer_free(&saved);
    coded_run_free(&run);
}

TEST(a_damaged_model_is_refused) {
    static const char *const damages[] = {
        "{'formula': 'height'}", "{'formula': 3}",      "{'scale': 0}",
        "{'centre': null}",      "{'weights': [1, 2]}", "{'weights': [1, 2, 3, 1e200]}",
        "{'positive': ['c9']}",  "{'subproblems': []}", "{'fills': {}}",
        "{'hardness': 2}",       "{'intercepts': 'x'}"};
    coded_run run = train_tiny(true);
    for (size_t i = 0; i < EV_COUNT_OF(damages); i++) {
        json_t *damage = fixture_json(damages[i]);
        json_t *model = json_deep_copy(run.summary);
        json_object_update_existing(json_array_get(json_object_get(model, "subproblems"), 1),
                                    damage);
        json_object_update_existing(model, damage);
        ev_buffer saved = {0};
        ev_json_write(model, &saved);
        ev_error error = {0};
        assert_null(
            run.fit.method->model_load(&run.prepared->signature, ev_buffer_bytes(&saved), &error));
        assert_int_equal(error.code, EV_ERR_DAMAGED);
        ev_buffer_free(&saved);
        json_decref(model);
        json_decref(damage);
    }
    coded_run_free(&run);
}

/* Takes a few steps, and returns whether the task could be opened. */
static bool advance_task(const ev_method *method, void *fit, ev_bytes saved, ev_buffer *out) {
    ev_error error = {0};
    void *task = method->task_open(fit, 0, saved, &error);
    if (!task) {
        assert_int_equal(error.code, EV_ERR_DAMAGED);
        return false;
    }
    ev_stream stream = {.device = &cpu};
    ev_step step = {.stream = &stream};
    for (int i = 0; i < 5 && !step.done; i++) {
        ASSERT_OK(method->task_step(task, &step, &error), error);
    }
    out->size = 0;
    method->task_save(task, out);
    method->task_close(task);
    return true;
}

/* A changed number may well be a possible state; then the task must merely run safely. */
static void damage_first_task(const ev_method *method, void *fit) {
    ev_buffer saved = {0};
    ev_buffer scratch = {0};
    REQUIRE(advance_task(method, fit, (ev_bytes){0}, &saved) && saved.data, "nothing was saved");
    ev_random random = ev_random_stream(1, 0);
    for (size_t trial = 0; trial < 200; trial++) {
        size_t place = trial < 100 ? trial : ev_random_below(&random, saved.size);
        assert_false(place > 0 &&
                     advance_task(method, fit, (ev_bytes){saved.data, place}, &scratch));
        char original = saved.data[place];
        saved.data[place] = (char)ev_random_bits(&random);
        (void)advance_task(method, fit, ev_buffer_bytes(&saved), &scratch);
        saved.data[place] = original;
    }
    ev_buffer_free(&saved);
    ev_buffer_free(&scratch);
}

static void *open_fit(const coded_run *run, const json_t *state, ev_error *error) {
    ev_buffer saved = {0};
    ev_json_write(state, &saved);
    void *fit = run->fit.method->fit_open(&run->prepared->training, ev_buffer_bytes(&saved), error);
    ev_buffer_free(&saved);
    return fit;
}

static void damage_each_stage(bool shared) {
    coded_run run = train_tiny(shared);
    json_t *stages = json_pack("[{} {sO}]", "members", json_object_get(run.summary, "subproblems"));
    json_t *damaged = fixture_json("[[], {'members': [1]}, {'models': []}]");
    ev_error error = {0};
    for (size_t i = 0; i < json_array_size(stages); i++) {
        void *fit = open_fit(&run, json_array_get(stages, i), &error);
        ASSERT_OK(fit, error);
        damage_first_task(run.fit.method, fit);
        run.fit.method->fit_close(fit);
    }
    for (size_t i = 0; i < json_array_size(damaged); i++) {
        assert_null(open_fit(&run, json_array_get(damaged, i), &error));
        assert_int_equal(error.code, EV_ERR_DAMAGED);
    }
    json_decref(stages);
    json_decref(damaged);
    coded_run_free(&run);
}

TEST(damaged_checkpoints_of_either_stage_are_refused) {
    damage_each_stage(false);
    damage_each_stage(true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resuming_order_and_threads_leave_the_model_the_same),
        cmocka_unit_test(a_loaded_model_predicts_the_same),
        cmocka_unit_test(a_damaged_model_is_refused),
        cmocka_unit_test(damaged_checkpoints_of_either_stage_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
