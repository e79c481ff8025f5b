#include "fixture.h"

#include "check.h"

#include <string.h>

json_t *fixture_json(const char *text) {
    char *quoted = strdup(text);
    REQUIRE(quoted, "out of memory");
    for (char *mark = strchr(quoted, '\''); mark; mark = strchr(mark, '\'')) {
        *mark = '"';
    }
    json_error_t fault;
    json_t *value = json_loads(quoted, JSON_DECODE_ANY, &fault);
    free(quoted);
    REQUIRE(value, "%s: %s", text, fault.text);
    return value;
}

ev_source fixture_source(const char *csv) {
    ev_error error;
    ev_source source = {.bytes = {csv, strlen(csv)}};
    ev_table *table = ev_table_read(source.bytes, &(ev_read_options){0}, &error);
    ASSERT_OK(table, error);
    source.columns = ev_table_describe(table, &error);
    ASSERT_OK(source.columns, error);
    ev_table_free(table);
    return source;
}

void fixture_source_free(ev_source *source) {
    json_decref((json_t *)source->columns);
}

json_t *fixture_request(const char *request, const ev_sources *sources, ev_error *error) {
    json_t *given = fixture_json(request);
    json_object_set_new(given, "dataset", json_string("fixture"));
    json_t *parsed = ev_request_parse(given, error);
    json_decref(given);
    if (parsed && !ev_request_check_training(parsed, sources, error)) {
        json_decref(parsed);
        return NULL;
    }
    return parsed;
}

ev_prepared *fixture_prepare(const char *csv, const char *request) {
    ev_error error;
    ev_source source = fixture_source(csv);
    ev_sources sources = {.dataset = &source};
    json_t *checked = fixture_request(request, &sources, &error);
    ASSERT_OK(checked, error);
    ev_prepared *prepared = ev_prepare(checked, &sources, NULL, &error);
    ASSERT_OK(prepared, error);
    json_decref(checked);
    fixture_source_free(&source);
    return prepared;
}

static void reopen_fit(fixture_fit *run, const ev_training *training) {
    ev_error error;
    ev_buffer saved = {0};
    if (run->fit) {
        run->method->fit_save(run->fit, &saved);
        run->method->fit_close(run->fit);
    }
    ASSERT_OK(ev_buffer_check(&saved, &error), error);
    run->fit = run->method->fit_open(training, ev_buffer_bytes(&saved), &error);
    ASSERT_OK(run->fit, error);
    ev_buffer_free(&saved);
}

/* Leaves the finished task's state in `saved`. */
static void run_task(fixture_fit *run, const ev_training *training, fixture_driver driver,
                     size_t index, ev_buffer *saved) {
    const ev_method *method = run->method;
    ev_error error;
    ev_step step = {
        .stream = driver.stream, .seconds = driver.reopen ? 0 : 1, .hurry = driver.hurry};
    while (!step.done) {
        void *task = method->task_open(run->fit, index, ev_buffer_bytes(saved), &error);
        ASSERT_OK(task, error);
        do {
            ASSERT_OK(method->task_step(task, &step, &error), error);
            run->steps++;
        } while (!step.done && !driver.reopen);
        ev_buffer_free(saved);
        method->task_save(task, saved);
        ASSERT_OK(ev_buffer_check(saved, &error), error);
        method->task_close(task);
        if (driver.reopen) {
            reopen_fit(run, training);
        }
    }
}

/* The first task stands for each of the `count` in turn. */
static void run_batch(fixture_fit *run, fixture_driver driver, size_t first, size_t count,
                      ev_buffer *saved) {
    ev_error error;
    void *task = run->method->task_open(run->fit, first, (ev_bytes){0}, &error);
    ASSERT_OK(task, error);
    for (size_t i = 0; i < count; i++) {
        ev_step step = {
            .stream = driver.stream, .hurry = driver.hurry, .tasks_to_follow = count - 1 - i};
        while (!step.done) {
            ASSERT_OK(run->method->task_step(task, &step, &error), error);
        }
        run->method->task_save(task, &saved[i]);
        ASSERT_OK(ev_buffer_check(&saved[i], &error), error);
    }
    run->method->task_close(task);
}

static void run_stage(fixture_fit *run, const ev_training *training, fixture_driver driver,
                      size_t task_count) {
    ev_error error;
    ev_buffer *saved = EV_NEW(ev_buffer, task_count, &error);
    ev_bytes *results = EV_NEW(ev_bytes, task_count, &error);
    ASSERT_OK(saved && results, error);
    for (size_t turn = 0; turn < task_count; turn++) {
        size_t index = driver.backwards ? task_count - 1 - turn : turn;
        if (driver.batch == 0) {
            run_task(run, training, driver, index, &saved[index]);
        } else if (index % driver.batch == 0) {
            run_batch(run, driver, index, ev_min_size(driver.batch, task_count - index),
                      &saved[index]);
        }
        results[index] = ev_buffer_bytes(&saved[index]);
    }
    ASSERT_OK(run->method->absorb(run->fit, results, driver.hurry, &error), error);
    for (size_t i = 0; i < task_count; i++) {
        ev_buffer_free(&saved[i]);
    }
    free(results);
    free(saved);
    if (driver.reopen) {
        reopen_fit(run, training);
    }
}

fixture_fit fixture_run(const ev_method *method, const ev_training *training,
                        fixture_driver driver) {
    static const ev_device cpu = {.kind = EV_DEVICE_CPU, .name = "cpu"};
    ev_stream cpu_stream = {.device = &cpu};
    driver.stream = driver.stream ? driver.stream : &cpu_stream;
    fixture_fit run = {.method = method};
    reopen_fit(&run, training);
    for (ev_stage stage = method->plan(run.fit); stage.task_count; stage = method->plan(run.fit)) {
        run_stage(&run, training, driver, stage.task_count);
    }
    ev_error error;
    ASSERT_OK(method->finish(run.fit, &run.result, &error), error);
    REQUIRE(run.result.candidate_count > 0, "the fit gave no model");
    run.model = run.result.candidates[run.result.candidate_count - 1].model;
    return run;
}

void fixture_fit_free(fixture_fit *fit) {
    ev_fit_result_free(fit->method, &fit->result);
    fit->method->fit_close(fit->fit);
}

double *fixture_outputs(const fixture_fit *fit, const ev_signature *signature,
                        const ev_table *table) {
    ev_error error;
    double *outputs = EV_NEW(double, table->rows *ev_output_count(signature), &error);
    ASSERT_OK(outputs, error);
    ASSERT_OK(fit->method->predict(fit->model, table, 0, table->rows, outputs, &error), error);
    return outputs;
}

void fixture_assert_same_model(const fixture_fit *a, const fixture_fit *b) {
    ev_buffer first = {0};
    ev_buffer second = {0};
    a->method->model_save(a->model, &first);
    b->method->model_save(b->model, &second);
    assert_true(first.size > 0);
    assert_int_equal(first.size, second.size);
    assert_memory_equal(first.data, second.data, first.size);
    ev_buffer_free(&first);
    ev_buffer_free(&second);
}
