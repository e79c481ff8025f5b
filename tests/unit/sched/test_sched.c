/* The scheduler with a learner that only keeps count, for what HTTP cannot see. Defining
 * ev_learners here keeps the real registry out of the program. */
#include "check.h"
#include "evolvd/sched.h"

#include <ftw.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { WORKERS = 4 };

static atomic_long open_tasks, most_open_tasks, fits_on_device, most_fits_on_device, absorbed;

static atomic_long streams_seen;

static ev_device cpu;
static const char *devices = "cpu";

typedef struct counting_fit {
    const json_t *params;
    size_t stage;
    atomic_bool on_device;
} counting_fit;

typedef struct counting_task {
    counting_fit *fit;
    uint64_t result;
    size_t steps;
} counting_task;

static size_t param(const counting_fit *fit, const char *name) {
    return (size_t)json_integer_value(json_object_get(fit->params, name));
}

static void count_up(atomic_long *count, atomic_long *most) {
    long now = ++*count;
    for (long seen = *most; seen < now && !atomic_compare_exchange_weak(most, &seen, now);) {
    }
}

static void *fit_open(const ev_training *training, ev_bytes saved, ev_error *error) {
    (void)saved;
    counting_fit *fit = EV_NEW(counting_fit, 1, error);
    if (fit) {
        fit->params = training->params;
    }
    return fit;
}

static ev_stage plan(const void *opaque) {
    const counting_fit *fit = opaque;
    return (ev_stage){.task_count = fit->stage < param(fit, "stages") ? param(fit, "tasks") : 0,
                      .device_bytes = cpu.memory_bytes / 100 * param(fit, "memory_percent"),
                      .sharded = param(fit, "sharded") > 0};
}

static uint64_t result_of(const counting_fit *fit, size_t index) {
    return fit->stage * 1000 + index;
}

static bool absorb(void *opaque, const ev_bytes *results, bool hurry, ev_error *error) {
    (void)hurry;
    counting_fit *fit = opaque;
    for (size_t i = 0; i < param(fit, "tasks"); i++) {
        uint64_t expected = result_of(fit, i);
        if (results[i].size != sizeof expected ||
            memcmp(results[i].data, &expected, sizeof expected) != 0) {
            return EV_FAIL(error, EV_ERR_INTERNAL, "result %zu is another task's", i);
        }
        absorbed++;
    }
    fit->stage++;
    return true;
}

static bool finish(void *fit, ev_fit_result *result, ev_error *error) {
    (void)fit, (void)result;
    return EV_FAIL(error, EV_ERR_BAD_TARGET, "counted");
}

static void fit_close(void *opaque) {
    counting_fit *fit = opaque;
    fits_on_device -= fit->on_device;
    free(fit);
}

static void *task_open(void *opaque, size_t index, ev_bytes saved, ev_error *error) {
    (void)saved;
    counting_fit *fit = opaque;
    counting_task task = {fit, result_of(fit, index), 0};
    count_up(&open_tasks, &most_open_tasks);
    if (!atomic_exchange(&fit->on_device, true)) {
        count_up(&fits_on_device, &most_fits_on_device);
    }
    return ev_duplicate(&task, 1, sizeof task, error);
}

static bool task_step(void *opaque, ev_step *step, ev_error *error) {
    counting_task *task = opaque;
    if (param(task->fit, "sleep_ms")) {
        uv_sleep((unsigned)param(task->fit, "sleep_ms"));
    }
    for (size_t i = 0; i < step->team->stream_count; i++) {
        streams_seen += i == 0 ? step->team->streams[0].device == step->stream->device
                               : step->team->streams[i].device > step->team->streams[i - 1].device;
    }
    step->done = ++task->steps == param(task->fit, "steps");
    return task->result + 1 != param(task->fit, "failing_task") ||
           EV_FAIL(error, EV_ERR_DEVICE, "broken");
}

static void task_save(const void *opaque, ev_buffer *out) {
    const counting_task *task = opaque;
    EV_BUFFER_PUT(out, task->result);
}

static void task_close(void *task) {
    open_tasks--;
    free(task);
}

static const ev_method method = {.fit_open = fit_open,
                                 .plan = plan,
                                 .absorb = absorb,
                                 .finish = finish,
                                 .fit_close = fit_close,
                                 .task_open = task_open,
                                 .task_step = task_step,
                                 .task_save = task_save,
                                 .task_close = task_close};

static bool complete_params(json_t *params, const ev_signature *signature, ev_error *error) {
    (void)params, (void)signature, (void)error;
    return true;
}

#define COUNT(name, fallback) \
    { name, EV_PARAM_INTEGER, fallback, 0, 1000, NULL, "" }

static const ev_param params[] = {COUNT("stages", "1"),         COUNT("tasks", "1"),
                                  COUNT("steps", "1"),          COUNT("sleep_ms", "0"),
                                  COUNT("memory_percent", "0"), COUNT("failing_task", "0"),
                                  COUNT("sharded", "0")};
static const ev_learner counting = {.name = "counting",
                                    .description = "",
                                    .params = params,
                                    .param_count = EV_COUNT_OF(params),
                                    .complete_params = complete_params,
                                    .method = &method};
const ev_learner *const ev_learners[] = {&counting, NULL};

static ev_id submit(ev_store *store, ev_sched *sched, const char *text) {
    static const char csv[] = "x,y\n1,a\n2,b\n3,a\n4,b\n";
    ev_error error;
    ev_upload upload = {.bytes = {csv, sizeof csv - 1}};
    ev_table *table = ev_table_read(upload.bytes, &(ev_read_options){0}, &error);
    ASSERT_OK(table, error);
    upload.record = json_pack("{so s{}}", "columns", ev_table_describe(table, &error), "overrides");
    ASSERT_OK(ev_upload_identify(&upload, json_null(), &error), error);
    ASSERT_OK(ev_upload_save(store, &upload, &error), error);

    json_t *given = json_loads(text, 0, NULL);
    json_object_update_new(given, json_pack("{ss ss}", "dataset", upload.id.text, "target", "y"));
    json_t *request = ev_request_parse(given, &error);
    ev_source source = ev_source_of(upload.bytes, upload.record);
    ASSERT_OK(request &&
                  ev_request_check_training(request, &(ev_sources){.dataset = &source}, &error),
              error);
    ev_new_job job = {.kind = "train", .request = request, .uploads = &upload, .upload_count = 1};
    ev_id id;
    ASSERT_OK(ev_sched_submit(sched, &job, &id, &error), error);
    json_decref(request);
    json_decref(given);
    ev_upload_free(&upload);
    ev_table_free(table);
    return id;
}

typedef struct countdown {
    ev_sched *sched;
    atomic_size_t jobs_left;
} countdown;

static void on_job_ended(void *context, const char *id) {
    (void)id;
    countdown *run = context;
    if (--run->jobs_left == 0) {
        ev_sched_stop(run->sched);
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

/* Runs copies of a request to their ends. A fit that gets as far as `finish` ends as "counted". */
static void run_jobs(size_t copies, const char *request, const char *ending) {
    open_tasks = most_open_tasks = fits_on_device = most_fits_on_device = absorbed = streams_seen =
        0;
    ev_error error;
    char folder[] = "/tmp/evolvd-sched-XXXXXX";
    REQUIRE(mkdtemp(folder), "no folder");
    ev_store *store = ev_store_open(folder, &error);
    ASSERT_OK(store, error);
    ev_sched_settings settings = {.devices = devices,
                                  .workers = WORKERS,
                                  .max_running_jobs = 8,
                                  .max_attempts = 10,
                                  .checkpoint_seconds = 3};
    countdown run = {ev_sched_open(&settings, store, NULL, &error), copies};
    ASSERT_OK(run.sched, error);
    ev_id last = {{0}};
    for (size_t i = 0; i < copies; i++) {
        last = submit(store, run.sched, request);
    }
    ev_sched_start(run.sched, uv_default_loop(), on_job_ended, &run);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);

    json_t *job = ev_store_get(store, EV_JOBS, last.text, &error);
    const char *message =
        json_string_value(json_object_get(json_object_get(job, "error"), "message"));
    REQUIRE(message && strstr(message, ending), "the job ended with: %s", message ? message : "");
    assert_int_equal(open_tasks, 0);
    assert_int_equal(fits_on_device, 0);
    json_decref(job);
    ev_sched_close(run.sched);
    ev_store_close(store);
    assert_int_equal(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

TEST(every_result_reaches_its_stage_in_order) {
    run_jobs(3, "{\"params\": {\"stages\": 100, \"tasks\": 200}}", "counted");
    assert_int_equal(absorbed, 3 * 100 * 200);
}

TEST(a_job_has_no_more_tasks_open_than_there_are_workers) {
    run_jobs(1, "{\"params\": {\"tasks\": 60, \"steps\": 3, \"sleep_ms\": 1}}", "counted");
    assert_in_range(most_open_tasks, 2, WORKERS);
}

TEST(under_a_time_limit_a_bounded_number_take_turns) {
    run_jobs(1, "{\"time_limit\": 1000, \"params\": {\"tasks\": 511, \"steps\": 3}}", "counted");
    assert_in_range(most_open_tasks, 64 - WORKERS, 64);
}

TEST(jobs_wait_for_memory_on_their_device) {
    run_jobs(5, "{\"params\": {\"stages\": 20, \"sleep_ms\": 2, \"memory_percent\": 40}}",
             "counted");
    assert_in_range(most_fits_on_device, 1, 2);
    assert_int_equal(absorbed, 5 * 20);
}

TEST(a_stage_that_can_never_fit_fails_its_job) {
    run_jobs(1, "{\"params\": {\"memory_percent\": 101}}", "MiB on a device");
    assert_int_equal(most_open_tasks, 0);
}

TEST(a_failing_task_fails_its_job_and_closes_the_others) {
    run_jobs(2, "{\"params\": {\"tasks\": 50, \"steps\": 5, \"failing_task\": 20}}", "broken");
    assert_int_equal(absorbed, 0);
}

TEST(a_sharded_task_has_every_device_and_is_admitted_to_all_at_once) {
    devices = "cpu,cpu,cpu";
    run_jobs(4,
             "{\"params\": {\"sharded\": 1, \"stages\": 5, \"tasks\": 6, \"steps\": 2, "
             "\"memory_percent\": 20}}",
             "counted");
    assert_int_equal(streams_seen, 3 * 4 * 5 * 6 * 2);
    assert_int_equal(most_fits_on_device, 1);
    run_jobs(1, "{\"params\": {\"tasks\": 6}}", "counted");
    assert_int_equal(streams_seen, 6);
    devices = "cpu";
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_result_reaches_its_stage_in_order),
        cmocka_unit_test(a_job_has_no_more_tasks_open_than_there_are_workers),
        cmocka_unit_test(under_a_time_limit_a_bounded_number_take_turns),
        cmocka_unit_test(jobs_wait_for_memory_on_their_device),
        cmocka_unit_test(a_stage_that_can_never_fit_fails_its_job),
        cmocka_unit_test(a_failing_task_fails_its_job_and_closes_the_others),
        cmocka_unit_test(a_sharded_task_has_every_device_and_is_admitted_to_all_at_once),
    };
    ev_cpu_describe(&cpu);
    setenv("UV_THREADPOOL_SIZE", "12", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
