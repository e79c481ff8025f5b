/* A checkpoint is the job's history, its fit as the current stage began, and that stage's tasks.
 * The fit is written once for each stage that gets a checkpoint, and a task when it has moved. */
#include "evolvd/log.h"
#include "evolvd/parallel.h"
#include "sched/ranks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A task's part has its index for a number. */
enum { PART_VERSION = -3, PART_HISTORY = -2, PART_FIT = -1, PARTS_BEFORE_TASKS = 3 };

static const char version[] = EVOLVD_VERSION;

typedef struct saved_task {
    size_t index;
    bool done;
    ev_buffer state;
} saved_task;

typedef struct saved_job {
    size_t parts;
    ev_history history;
    ev_buffer fit;
    ev_buffer tasks; /* of saved_task */
} saved_job;

static bool unusable(const char *reason, ev_error *error) {
    return EV_FAIL(error, EV_ERR_DAMAGED, "the checkpoint %s", reason);
}

static bool read_task(saved_job *saved, const ev_checkpoint_part *part, ev_error *error) {
    saved_task task = {.index = (size_t)part->number, .done = part->done};
    ev_buffer_append(&task.state, part->state.data, part->state.size);
    if (ev_buffer_check(&task.state, error)) {
        EV_BUFFER_PUT(&saved->tasks, task);
        if (ev_buffer_check(&saved->tasks, error)) {
            return true;
        }
    }
    ev_buffer_free(&task.state);
    return false;
}

static bool read_part(void *context, const ev_checkpoint_part *part, ev_error *error) {
    saved_job *saved = context;
    ev_bytes state = part->state;
    size_t place = saved->parts++;
    if (place < PARTS_BEFORE_TASKS && part->number != PART_VERSION + (int64_t)place) {
        return unusable("is incomplete", error);
    }
    switch (part->number) {
    case PART_VERSION:
        return (state.size == sizeof version && memcmp(state.data, version, sizeof version) == 0) ||
               unusable("is from another version", error);
    case PART_HISTORY:
        return EV_BYTES_TAKE(&state, saved->history, error);
    case PART_FIT:
        ev_buffer_append(&saved->fit, state.data, state.size);
        return ev_buffer_check(&saved->fit, error);
    default:
        return read_task(saved, part, error);
    }
}

static bool restore_task(ev_round *round, saved_task *saved, ev_error *error) {
    if (saved->index >= round->plan.task_count) {
        return unusable("has a task that the stage lacks", error);
    }
    round->tasks[saved->index] =
        (ev_task){.state = saved->state, .done = saved->done, .fraction = saved->done};
    saved->state = (ev_buffer){0};
    round->done_count += saved->done;
    round->fraction_sum += saved->done;
    return true;
}

bool ev_checkpoint_resume(ev_sched *sched, ev_job *job, const ev_training *training,
                          ev_error *error) {
    saved_job saved = {0};
    bool ok = job->checkpoint_unusable ||
              ev_store_read_checkpoint(sched->store, job->id.text, read_part, &saved, error);
    job->resumed = !ok || saved.parts > 0;
    ok = ok &&
         (!job->resumed || saved.parts >= PARTS_BEFORE_TASKS || unusable("is incomplete", error));
    if (ok && job->ranks) {
        ev_ranks_open_fit(job, ev_buffer_bytes(&saved.fit));
    }
    if (ok) {
        job->history = saved.history;
        job->fit_saved = job->resumed;
        job->fit = job->method->fit_open(training, ev_buffer_bytes(&saved.fit), error);
        ok = job->fit && ev_round_begin(job, error);
    }
    saved_task *tasks = (saved_task *)saved.tasks.data;
    for (size_t i = 0; i < saved.tasks.size / sizeof *tasks; i++) {
        ok = ok && restore_task(&job->round, &tasks[i], error);
        ev_buffer_free(&tasks[i].state);
    }
    ev_round_skip_done(&job->round);
    ev_buffer_free(&saved.tasks);
    ev_buffer_free(&saved.fit);
    return ok;
}

/* Under the lock. A finished task's result is borrowed, as it cannot change until the stage is
 * absorbed, which waits for us. A running task's state is taken over: its next step makes another.
 */
static size_t gather_tasks(ev_round *round, bool all, ev_checkpoint_part *parts) {
    size_t count = 0;
    for (size_t i = 0; i < round->plan.task_count; i++) {
        ev_task *task = &round->tasks[i];
        if (task->unsaved || (all && task->done)) {
            parts[count++] =
                (ev_checkpoint_part){(int64_t)i, task->done, ev_buffer_bytes(&task->state)};
            task->unsaved = false;
            if (!task->done) {
                task->state = (ev_buffer){0};
            }
        }
    }
    return count;
}

/* `parts` has room for three more. */
static bool write_checkpoint(ev_sched *sched, const ev_job *job, const ev_history *history,
                             ev_checkpoint_part *parts, ev_checkpoint checkpoint, ev_error *error) {
    ev_buffer fit = {0};
    parts[checkpoint.part_count++] =
        (ev_checkpoint_part){PART_HISTORY, false, {history, sizeof *history}};
    if (checkpoint.replace) {
        job->method->fit_save(job->fit, &fit);
        parts[checkpoint.part_count++] =
            (ev_checkpoint_part){PART_FIT, false, ev_buffer_bytes(&fit)};
        parts[checkpoint.part_count++] =
            (ev_checkpoint_part){PART_VERSION, false, {version, sizeof version}};
    }
    checkpoint.parts = parts;
    bool ok = ev_buffer_check(&fit, error) &&
              ev_store_save_checkpoint(sched->store, job->id.text, &checkpoint, error);
    ev_buffer_free(&fit);
    return ok;
}

static bool save(ev_sched *sched, ev_job *job, ev_error *error) {
    ev_checkpoint_part *parts =
        EV_NEW(ev_checkpoint_part, job->round.plan.task_count + PARTS_BEFORE_TASKS, error);
    if (!parts) {
        return false;
    }
    ev_history history = job->history;
    history.earlier_fit_seconds = ev_fit_seconds(job);
    json_t *progress = ev_progress_to_json(job->progress, NAN);
    ev_checkpoint checkpoint = {.replace = !job->fit_saved,
                                .part_count = gather_tasks(&job->round, !job->fit_saved, parts),
                                .progress = progress};
    job->changed = false;

    pthread_mutex_unlock(&sched->lock);
    bool ok = write_checkpoint(sched, job, &history, parts, checkpoint, error);
    for (size_t i = 0; i < checkpoint.part_count; i++) {
        if (!parts[i].done) {
            free((void *)parts[i].state.data);
        }
    }
    json_decref(progress);
    free(parts);
    pthread_mutex_lock(&sched->lock);
    return ok;
}

void ev_checkpoint_save(ev_sched *sched, ev_job *job) {
    ev_error error;
    job->saving = true;
    job->fit_saved = save(sched, job, &error);
    job->saving = false;
    job->saved_at = ev_clock_seconds();
    if (job->fit_saved) {
        job->suspect = false;
        job->checkpoint_unusable = false;
    } else if (error.code != EV_ERR_CONFLICT) {
        job->changed = true;
        sched->failed_checkpoints++;
        ev_log("warning", "job %s goes on without a new checkpoint: %s", job->id.text,
               error.message);
    }
}
