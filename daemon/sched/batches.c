/* Tasks that a GPU takes several at a time (ev_batching). Any other task is a batch of one. */
#include "evolvd/parallel.h"
#include "sched/internal.h"

#include <math.h>

/* A task that reports nothing yet is taken to have done this much. */
static const double least_fraction = 0.05;

static bool takes_batches(const ev_sched *sched, const ev_job *job, size_t device) {
    return job->round.plan.batching.tasks > 0 &&
           sched->devices[device].device.kind == EV_DEVICE_CUDA;
}

static size_t most_tasks(const ev_stage *plan) {
    return ev_min_size(plan->batching.tasks * plan->batching.at_once, plan->task_count);
}

uint64_t ev_stage_bytes(const ev_sched *sched, const ev_job *job, size_t device) {
    const ev_stage *plan = &job->round.plan;
    return takes_batches(sched, job, device) ? ev_batched_bytes(plan, 1) : plan->device_bytes;
}

uint64_t ev_stage_reservation(const ev_sched *sched, const ev_job *job, size_t device) {
    const ev_stage *plan = &job->round.plan;
    const ev_device_state *state = &sched->devices[device];
    if (!takes_batches(sched, job, device)) {
        return plan->device_bytes;
    }
    /* Open batches are sized by it, so it must not change under them. */
    size_t tasks = job->round.batches[device] > 0 ? 1 : most_tasks(plan);
    uint64_t others = state->reserved - job->reserved[device];
    while (tasks > 1 &&
           !ev_device_has_room(&state->device, others, ev_batched_bytes(plan, tasks))) {
        tasks--;
    }
    return ev_batched_bytes(plan, tasks);
}

/* For how many tasks the job has reserved room. */
static size_t room_for_tasks(const ev_job *job, size_t device) {
    const ev_stage *plan = &job->round.plan;
    size_t tasks = most_tasks(plan);
    while (tasks > 1 && ev_batched_bytes(plan, tasks) > job->reserved[device]) {
        tasks--;
    }
    return tasks;
}

static size_t batches_at_once(const ev_job *job, size_t device) {
    return ev_min_size(job->round.plan.batching.at_once, room_for_tasks(job, device));
}

bool ev_may_open_batch(const ev_sched *sched, const ev_job *job, size_t device) {
    return takes_batches(sched, job, device)
               ? job->round.batches[device] < batches_at_once(job, device)
               : !job->round.left_to_gpus;
}

void ev_batch_begin(const ev_sched *sched, ev_job *job, size_t device) {
    ev_round *round = &job->round;
    size_t most = takes_batches(sched, job, device)
                      ? room_for_tasks(job, device) / batches_at_once(job, device)
                      : 1;
    ev_task *first = &round->tasks[round->next_unopened];
    most = ev_min_size(most, round->plan.task_count - round->next_unopened);
    size_t size = 0;
    for (; size < most && !first[size].taken && !first[size].done; size++) {
        first[size].taken = true;
    }
    double now = ev_clock_seconds();
    for (size_t i = 0; i < size; i++) {
        first[i].device = device;
        first[i].began = now;
        first[i].batch_size = size;
        first[i].followers = size - 1 - i;
    }
    round->batches[device]++;
    round->open_count += size;
    ev_round_skip_done(round);
}

ev_task *ev_batch_pass_on(const ev_sched *sched, ev_job *job, ev_task *task) {
    ev_round *round = &job->round;
    if (task->followers > 0) {
        task[1].running = task->running;
        task->running = NULL;
        return &task[1];
    }
    if (takes_batches(sched, job, task->device)) {
        round->batched_task_seconds =
            (ev_clock_seconds() - task->began) /
            (double)(task->batch_size * batches_at_once(job, task->device));
    }
    round->batches[task->device]--;
    return NULL;
}

bool ev_leave_to_gpus(const ev_sched *sched, ev_job *job, ev_task *task) {
    ev_round *round = &job->round;
    if (round->batched_task_seconds == 0 || takes_batches(sched, job, task->device)) {
        return false;
    }
    double seconds_left =
        (ev_clock_seconds() - task->began) * (1 / fmax(task->fraction, least_fraction) - 1);
    size_t unfinished = round->plan.task_count - round->done_count;
    if (seconds_left <= round->batched_task_seconds * (double)unfinished) {
        return false;
    }
    /* The worker that opens it reads its state without the lock, so no checkpoint may take that. */
    ev_buffer_free(&task->state);
    task->taken = task->unsaved = false;
    round->left_to_gpus = true;
    round->batches[task->device]--;
    round->open_count--;
    round->next_unopened = ev_min_size(round->next_unopened, (size_t)(task - round->tasks));
    return true;
}
