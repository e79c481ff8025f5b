/* What a worker does. Every action begins and ends under the lock, and releases it in between. */
#include "evolvd/log.h"
#include "evolvd/parallel.h"
#include "sched/ranks.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const double step_seconds = 0.1;

/* Whether the job is to go on from where it is, now or once it is opened again. */
static bool goes_on(ev_fate fate) {
    return fate == EV_FATE_CONTINUE || fate == EV_FATE_YIELD || fate == EV_FATE_CLEARED;
}

static void give_up(const ev_sched *sched, ev_job *job, ev_error *error) {
    if (goes_on(job->fate) && job->ranks && ev_ranks_may_retry(sched, job, error)) {
        job->fate = EV_FATE_YIELD;
    } else if (goes_on(job->fate)) {
        bool blame_checkpoint = error->code == EV_ERR_DAMAGED && job->resumed;
        job->fate = blame_checkpoint ? EV_FATE_RESTART : EV_FATE_FAILED;
        job->error = *error;
    }
}

static bool stage_fits(const ev_sched *sched, const ev_job *job, ev_error *error) {
    uint64_t bytes = 0;
    ev_device_set roomy = 0;
    for (size_t i = 0; i < sched->device_count; i++) {
        uint64_t needed = ev_stage_bytes(sched, job, i);
        bytes = needed > bytes ? needed : bytes;
        roomy |= ev_device_has_room(&sched->devices[i].device, 0, needed) ? ev_device_bit(i) : 0;
    }
    roomy &= job->devices;
    return (job->round.plan.sharded ? roomy == job->devices : roomy != 0) ||
           EV_FAIL(error, EV_ERR_NO_MEMORY, "the job needs %" PRIu64 " MiB on %s", bytes >> 20U,
                   roomy ? "each of its devices, and one lacks that"
                         : "a device, and none of its devices has that");
}

/* The CPU does a batched stage's tasks one at a time, with no memory to reserve. */
static bool moves_to_cpu(const ev_sched *sched, ev_job *job) {
    const char *wanted = ev_member_text(job->request, "device");
    ev_device_set cpus = 0;
    ev_error no_cpu;
    bool moves = job->round.plan.batching.tasks > 0 && (!wanted || strcmp(wanted, "auto") == 0) &&
                 ev_devices_select(sched, "cpu", &cpus, &no_cpu);
    job->devices = moves ? cpus : job->devices;
    return moves;
}

/* Ends a worker's time alone with a job that has a new stage, unless `ok` is false. */
static void share_stage(ev_sched *sched, ev_job *job, bool ok, ev_error *error) {
    job->alone = false;
    if (ok && (job->ranks || stage_fits(sched, job, error) ||
               (moves_to_cpu(sched, job) && stage_fits(sched, job, error)))) {
        ev_progress_update(sched, job);
    } else {
        give_up(sched, job, error);
    }
    if (job->round.plan.task_count > 1) {
        ev_wake_workers(sched, job->devices);
    }
}

/* A newcomer starts level with the least served job, so that it owes and is owed nothing. */
static void move_to_open(ev_sched *sched, ev_job *job, bool express) {
    ev_waiting_remove(&sched->queued, job);
    job->express = express;
    job->tried |= express;
    job->served = sched->open ? sched->open->served : 0;
    for (const ev_job *other = sched->open; other; other = other->next) {
        job->served = fmin(job->served, other->served);
    }
    job->served_before = job->served;
    job->next = sched->open;
    sched->open = job;
}

static bool load_job(ev_sched *sched, ev_job *job, ev_error *error) {
    job->warnings = ev_json_checked(json_array(), error);
    job->request = job->warnings ? ev_store_start_job(sched->store, job->id.text, error) : NULL;
    if (job->request) {
        ev_report_state(sched, job->id.text, "running");
    }
    if (job->request && job->isolated) {
        ev_log("info", "job %s is tried with the GPUs to itself", job->id.text);
    }
    return job->request && job->kind->open(sched, job, error);
}

static void open_job(ev_sched *sched, ev_job *job) {
    ev_error error;
    job->opened_at = ev_clock_seconds();
    pthread_mutex_unlock(&sched->lock);
    bool ok = load_job(sched, job, &error);
    job->saved_at = ev_clock_seconds();
    pthread_mutex_lock(&sched->lock);
    if (job->request) {
        sched->queue_held_until = 0;
    } else if (error.code == EV_ERR_STORAGE && job->fate == EV_FATE_CONTINUE) {
        ev_hold_queue(sched, &error);
        job->fate = EV_FATE_YIELD;
        job->alone = false;
        return;
    }
    share_stage(sched, job, ok, &error);
}

static void advance_job(ev_sched *sched, ev_job *job) {
    ev_error error;
    bool last = job->round.plan.task_count == 0;
    pthread_mutex_unlock(&sched->lock);
    bool ok = last ? job->kind->conclude(sched, job, &error)
                   : ev_round_absorb(job, ev_seconds_allowed(job) <= 0, &error);
    pthread_mutex_lock(&sched->lock);
    if (ok && last) {
        job->fate = EV_FATE_ENDED;
        sched->gpu_has_worked |= job->used_gpu;
    }
    share_stage(sched, job, ok, &error);
}

static void reserve(ev_sched *sched, ev_job *job, size_t device, uint64_t bytes) {
    sched->devices[device].reserved += bytes - job->reserved[device];
    job->reserved[device] = bytes;
}

static void occupy(ev_sched *sched, ev_job *job, size_t device) {
    job->used_gpu |= sched->devices[device].device.kind == EV_DEVICE_CUDA;
    job->history.hardware |= ev_hardware_bit(&sched->devices[device].device);
    uint64_t bytes = ev_stage_reservation(sched, job, device);
    if (bytes > job->reserved[device]) {
        reserve(sched, job, device, bytes);
    }
}

static void claim_task(ev_sched *sched, ev_job *job, ev_task *task, size_t device) {
    ev_round *round = &job->round;
    if (task->running) {
        ev_task **link = &round->idle;
        while (*link != task) {
            link = &(*link)->next_idle;
        }
        *link = task->next_idle;
        return;
    }
    for (size_t i = 0; i < sched->device_count; i++) {
        if (ev_devices_of_task(job, device) & ev_device_bit(i)) {
            occupy(sched, job, i);
        }
    }
    ev_batch_begin(sched, job, device);
}

/* Saving after every step costs little beside the step, and lets a checkpoint be written without
 * waiting for any task. */
static bool take_step(const ev_job *job, ev_task *task, ev_step *step, ev_buffer *state,
                      ev_error *error) {
    const ev_method *method = job->method;
    if (!task->running) {
        task->running = method->task_open(job->fit, (size_t)(task - job->round.tasks),
                                          ev_buffer_bytes(&task->state), error);
    }
    if (!task->running || !method->task_step(task->running, step, error)) {
        return false;
    }
    method->task_save(task->running, state);
    if (step->done && task->followers == 0) {
        method->task_close(task->running);
        task->running = NULL;
    }
    return ev_buffer_check(state, error);
}

static void make_idle(ev_round *round, ev_task *task) {
    ev_task **link = &round->idle;
    while (*link) {
        link = &(*link)->next_idle;
    }
    *link = task;
    task->next_idle = NULL;
}

static void record_step(ev_sched *sched, ev_job *job, ev_task *task, const ev_step *step,
                        ev_buffer state) {
    ev_round *round = &job->round;
    ev_round_keep_state(job, task, state);
    ev_round_note_step(round, task, step->fraction, step->done);
    if (step->done) {
        round->open_count--;
        task = ev_batch_pass_on(sched, job, task);
    } else if (ev_leave_to_gpus(sched, job, task)) {
        job->method->task_close(task->running);
        task->running = NULL;
        return;
    }
    if (task) {
        make_idle(round, task);
    }
}

static void step_task(ev_worker *worker, ev_job *job, ev_task *task) {
    ev_error error;
    ev_buffer state = {0};
    double seconds_left = ev_seconds_allowed(job);
    ev_device_set devices = ev_devices_of_task(job, worker->device);
    ev_stream streams[EV_MAX_DEVICES];
    ev_team team;
    ev_step step = {.stream = &worker->streams[worker->device],
                    .team = &team,
                    .seconds = seconds_left > 0 ? fmin(step_seconds, seconds_left) : step_seconds,
                    .hurry = seconds_left <= 0,
                    .tasks_to_follow = task->followers};
    job->history.hurried |= step.hurry;
    pthread_mutex_unlock(&worker->sched->lock);
    bool ok = ev_team_gather(worker, devices, streams, &team, &error) &&
              take_step(job, task, &step, &state, &error);
    bool lost = !ok && ev_team_is_lost(&team);
    pthread_mutex_lock(&worker->sched->lock);
    for (size_t i = 0; i < worker->sched->device_count; i++) {
        worker->sched->devices[i].steps += (devices & ev_device_bit(i)) != 0;
    }
    if (ok) {
        record_step(worker->sched, job, task, &step, state);
        ev_progress_update(worker->sched, job);
        return;
    }
    ev_buffer_free(&state);
    if (lost) {
        ev_device_lost(worker->sched, job, worker->device, &error);
    } else {
        give_up(worker->sched, job, &error);
    }
}

static void take_turn(ev_sched *sched, ev_job *job) {
    ev_error error;
    if (!ev_ranks_take_turn(sched, job, &error)) {
        give_up(sched, job, &error);
    }
}

/* False if the store still has the job as unfinished when it should not. EV_ERR_CONFLICT means that
 * the job was cancelled meanwhile, which is no news. */
static bool store_fate(ev_sched *sched, ev_job *job, ev_fate fate, bool cleared) {
    ev_error error;
    bool ok = true;
    if (fate == EV_FATE_FAILED) {
        json_t *cause = ev_error_to_json(&job->error);
        ev_job_end end = {.state = "failed", .warnings = job->warnings, .error = cause};
        ok = ev_job_end_with(sched, job, end, &error);
        json_decref(cause);
    } else if (fate != EV_FATE_ENDED) {
        ok = ev_store_pause_job(sched->store, job->id.text, &error) &&
             (!cleared ||
              ev_store_isolate_job(sched->store, job->id.text, false, job->faults, &error));
        if (ok) {
            ev_report_state(sched, job->id.text, "queued");
        }
    }
    if (ok || error.code == EV_ERR_CONFLICT) {
        return true;
    }
    ev_log("error", "the state of job %s was not stored: %s", job->id.text, error.message);
    return false;
}

static void queue_again(ev_sched *sched, ev_job *job) {
    if (job->fate == EV_FATE_RESTART) {
        ev_log("warning", "job %s starts again: %s", job->id.text, job->error.message);
        job->checkpoint_unusable = job->checkpoint_discarded = true;
    }
    job->isolated &= job->fate != EV_FATE_CLEARED;
    job->fate = EV_FATE_CONTINUE;
    job->alone = job->changed = job->resumed = false;
    job->busy = 0;
    ev_waiting_add(&sched->queued, job);
}

static void release_fit(ev_sched *sched, ev_job *job) {
    ev_round_clear(job);
    job->kind->close(sched, job);
    job->fit = job->context = NULL;
}

static void close_job(ev_sched *sched, ev_job *job) {
    if (goes_on(job->fate) && job->changed && job->method->fit_save) {
        ev_checkpoint_save(sched, job);
    }
    ev_fate fate = job->fate;
    /* From here on it launches nothing, so it is no suspect. */
    job->used_gpu = false;
    bool cleared = fate == EV_FATE_CLEARED && !sched->lost;
    sched->gpu_has_worked |= cleared;
    pthread_mutex_unlock(&sched->lock);
    /* Its unfinished file may be what fills the disk, and must be gone when its client hears. */
    if (fate == EV_FATE_FAILED && job->error.code == EV_ERR_STORAGE) {
        release_fit(sched, job);
    }
    bool stranded = !store_fate(sched, job, fate, cleared) && fate == EV_FATE_FAILED;
    release_fit(sched, job);
    json_decref(job->warnings);
    json_decref(job->request);
    job->request = job->warnings = NULL;
    pthread_mutex_lock(&sched->lock);

    /* A job whose failure cannot be stored, as on a full disk, would never end for its client. */
    if (stranded) {
        ev_hold_queue(sched, &job->error);
    }
    for (size_t device = 0; device < sched->device_count; device++) {
        reserve(sched, job, device, 0);
    }
    ev_unlink_job(&sched->open, job);
    if (job->fate != EV_FATE_ENDED && (job->fate != EV_FATE_FAILED || stranded)) {
        queue_again(sched, job);
    } else {
        free(job);
    }
    ev_wake_workers(sched, EV_EVERY_DEVICE);
}

static void claim(ev_sched *sched, ev_action action, size_t device) {
    ev_job *job = action.job;
    job->busy++;
    job->saving |= action.kind == EV_ACTION_SAVE;
    job->alone = action.kind != EV_ACTION_STEP && action.kind != EV_ACTION_TURN &&
                 action.kind != EV_ACTION_SAVE;
    if (action.kind == EV_ACTION_OPEN || action.kind == EV_ACTION_TRY) {
        move_to_open(sched, job, action.kind == EV_ACTION_TRY);
    } else if (action.kind == EV_ACTION_STEP) {
        claim_task(sched, job, action.task, device);
    }
}

/* The last action may have left work that this worker has just passed over. */
static void hand_on(ev_sched *sched) {
    for (size_t i = 0; i < sched->device_count; i++) {
        if (sched->devices[i].idle_workers > 0 && ev_choose_action(sched, i).job) {
            pthread_cond_signal(&sched->devices[i].work_arrived);
        }
    }
}

static void perform(ev_worker *worker, ev_action action) {
    ev_sched *sched = worker->sched;
    ev_job *job = action.job;
    double began = ev_clock_seconds();
    switch (action.kind) {
    case EV_ACTION_OPEN:
    case EV_ACTION_TRY:
        open_job(sched, job);
        break;
    case EV_ACTION_STEP:
        step_task(worker, job, action.task);
        break;
    case EV_ACTION_TURN:
        take_turn(sched, job);
        break;
    case EV_ACTION_SAVE:
        ev_checkpoint_save(sched, job);
        break;
    case EV_ACTION_ADVANCE:
        advance_job(sched, job);
        break;
    default:
        close_job(sched, job);
        return;
    }
    double seconds = ev_clock_seconds() - began;
    job->served += seconds;
    sched->devices[worker->device].busy_seconds += seconds;
    job->busy--;
    ev_review_stay(sched, job);
}

/* Nobody announces that a disk has room again. */
static void await_work(ev_sched *sched, ev_device_state *device) {
    struct timespec due;
    device->idle_workers++;
    if (sched->queue_held_until > 0 && clock_gettime(CLOCK_REALTIME, &due) == 0) {
        due.tv_sec += EV_HOLD_SECONDS;
        (void)pthread_cond_timedwait(&device->work_arrived, &sched->lock, &due);
    } else {
        pthread_cond_wait(&device->work_arrived, &sched->lock);
    }
    device->idle_workers--;
}

void ev_worker_run(uv_work_t *request) {
    ev_worker *worker = request->data;
    ev_sched *sched = worker->sched;
    ev_device_state *device = &sched->devices[worker->device];
    pthread_mutex_lock(&sched->lock);
    while (!sched->stopping || sched->open) {
        ev_action action = ev_choose_action(sched, worker->device);
        if (action.job) {
            claim(sched, action, worker->device);
            hand_on(sched);
            perform(worker, action);
        } else {
            hand_on(sched);
            await_work(sched, device);
        }
    }
    pthread_mutex_unlock(&sched->lock);
}
