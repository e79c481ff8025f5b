/* How batches are sized and handed out, on devices that exist only as their descriptions. */
#include "check.h"
#include "sched/internal.h"

enum { GPU, CPU, TASKS = 40, SHARED_BYTES = 100, TASK_BYTES = 10 };

static ev_sched *sched;
static ev_job job;
static ev_task tasks[TASKS];

static int set_up(void **state) {
    (void)state;
    static ev_sched two_devices;
    sched = &two_devices;
    sched->device_count = 2;
    sched->devices[GPU] = (ev_device_state){.device = {EV_DEVICE_CUDA, .memory_bytes = 1000}};
    sched->devices[CPU] = (ev_device_state){.device = {EV_DEVICE_CPU, .memory_bytes = 1000}};
    for (size_t i = 0; i < TASKS; i++) {
        tasks[i] = (ev_task){0};
    }
    ev_stage plan = {.task_count = TASKS, .batching = {5, 2, SHARED_BYTES, TASK_BYTES}};
    job = (ev_job){.round = {.plan = plan, .tasks = tasks}};
    return 0;
}

/* As a worker does it. */
static ev_task *open_batch(size_t device) {
    REQUIRE(ev_may_open_batch(sched, &job, device), "the device takes no batch");
    uint64_t bytes = ev_stage_reservation(sched, &job, device);
    if (bytes > job.reserved[device]) {
        sched->devices[device].reserved += bytes - job.reserved[device];
        job.reserved[device] = bytes;
    }
    ev_task *first = &tasks[job.round.next_unopened];
    ev_batch_begin(sched, &job, device);
    return first;
}

static void finish_batch(ev_task *task) {
    for (; task; task = ev_batch_pass_on(sched, &job, task)) {
        task->done = true;
        job.round.done_count++;
        job.round.open_count--;
    }
}

TEST(batches_shrink_beside_another_job_and_grow_only_once_none_is_open) {
    const uint64_t others = 900 - SHARED_BYTES - 4 * TASK_BYTES;
    sched->devices[GPU].reserved = others;
    ev_task *first = open_batch(GPU);
    sched->devices[GPU].reserved -= others;
    ev_task *second = open_batch(GPU);
    assert_true(first->batch_size == 2 && second->batch_size == 2);
    assert_false(ev_may_open_batch(sched, &job, GPU));
    finish_batch(first);
    finish_batch(second);
    assert_int_equal(open_batch(GPU)->batch_size, 5);
    assert_int_equal(job.reserved[GPU], SHARED_BYTES + 10 * TASK_BYTES);
}

TEST(a_batch_stops_at_a_task_that_is_done_or_taken) {
    tasks[2].done = tasks[3].done = tasks[5].taken = true;
    assert_int_equal(open_batch(GPU)->batch_size, 2);
    assert_int_equal(open_batch(GPU)->batch_size, 1);
    assert_ptr_equal(open_batch(CPU), &tasks[6]);
    assert_int_equal(job.round.open_count, 4);
}

TEST(a_slow_task_goes_back_to_the_gpu_with_nothing_left_for_a_checkpoint_to_take) {
    ev_task *slow = open_batch(CPU);
    slow->began -= 100;
    slow->unsaved = true;
    ev_buffer_printf(&slow->state, "half done");
    assert_false(ev_leave_to_gpus(sched, &job, slow));
    finish_batch(open_batch(GPU));
    job.round.batched_task_seconds = 1000;
    assert_false(ev_leave_to_gpus(sched, &job, slow));
    job.round.batched_task_seconds = 1;
    assert_true(ev_leave_to_gpus(sched, &job, slow));
    assert_true(!slow->unsaved && !slow->state.data);
    assert_false(ev_may_open_batch(sched, &job, CPU));
    assert_ptr_equal(open_batch(GPU), slow);
    assert_true(slow->batch_size == 1 && job.round.next_unopened == 6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(batches_shrink_beside_another_job_and_grow_only_once_none_is_open,
                               set_up),
        cmocka_unit_test_setup(a_batch_stops_at_a_task_that_is_done_or_taken, set_up),
        cmocka_unit_test_setup(
            a_slow_task_goes_back_to_the_gpu_with_nothing_left_for_a_checkpoint_to_take, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
