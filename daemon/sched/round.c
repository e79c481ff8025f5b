/* The tasks of a job's current stage, and the progress that they add up to. */
#include "evolvd/parallel.h"
#include "sched/ranks.h"

#include <math.h>
#include <stdlib.h>

bool ev_round_begin(ev_job *job, ev_error *error) {
    ev_stage plan = job->method->plan(job->fit);
    ev_task *tasks = EV_NEW(ev_task, plan.task_count, error);
    if (tasks) {
        job->round = (ev_round){.plan = plan, .tasks = tasks};
    }
    return tasks != NULL;
}

void ev_round_clear(ev_job *job) {
    for (size_t i = 0; i < job->round.plan.task_count; i++) {
        ev_task *task = &job->round.tasks[i];
        if (task->running) {
            job->method->task_close(task->running);
        }
        ev_buffer_free(&task->state);
    }
    free(job->round.tasks);
    job->round = (ev_round){0};
}

void ev_round_skip_done(ev_round *round) {
    while (round->next_unopened < round->plan.task_count &&
           (round->tasks[round->next_unopened].done || round->tasks[round->next_unopened].taken)) {
        round->next_unopened++;
    }
}

bool ev_round_absorb(ev_job *job, bool hurry, ev_error *error) {
    size_t count = job->round.plan.task_count;
    ev_bytes *results = EV_NEW(ev_bytes, count, error);
    for (size_t i = 0; results && i < count; i++) {
        results[i] = ev_buffer_bytes(&job->round.tasks[i].state);
    }
    bool ok = results && (job->ranks ? ev_ranks_absorb(job, results, hurry, error)
                                     : job->method->absorb(job->fit, results, hurry, error));
    free(results);
    ev_round_clear(job);
    job->history.earlier_tasks += count;
    job->history.hurried |= hurry;
    job->fit_saved = false;
    job->changed = true;
    return ok && ev_round_begin(job, error);
}

void ev_round_keep_state(ev_job *job, ev_task *task, ev_buffer state) {
    ev_buffer_free(&task->state);
    task->state = state;
    task->unsaved = job->changed = true;
}

void ev_round_note_step(ev_round *round, ev_task *task, double fraction, bool done) {
    fraction = done ? 1 : fmin(fmax(fraction, task->fraction), 1);
    round->fraction_sum += fraction - task->fraction;
    round->done_count += done;
    task->fraction = fraction;
    task->done = done;
}

double ev_seconds_allowed(const ev_job *job) {
    double share = job->method->time_share ? job->method->time_share(job->fit) : 1;
    return job->time_limit * share - ev_fit_seconds(job);
}

double ev_fit_seconds(const ev_job *job) {
    return job->history.earlier_fit_seconds + ev_clock_seconds() - job->fit_started;
}

static int64_t thousandths(double fraction) {
    return (int64_t)(fraction * 1000);
}

void ev_progress_post(ev_sched *sched, const ev_job *job, ev_progress progress,
                      double eta_seconds) {
    ev_store_post_progress(sched->store, job->id.text, thousandths(progress.fraction),
                           ev_progress_to_json(progress, eta_seconds));
}

void ev_progress_update(ev_sched *sched, ev_job *job) {
    if (job->progress_frozen) {
        return;
    }
    const ev_round *round = &job->round;
    const ev_stage *plan = &round->plan;
    double share = plan->task_count ? round->fraction_sum / (double)plan->task_count : 0;
    double fraction = plan->fraction_start + share * (plan->fraction_end - plan->fraction_start);
    double seconds = ev_fit_seconds(job);
    fraction = fmax(fraction, seconds / job->time_limit);

    ev_progress *progress = &job->progress;
    size_t earlier = job->history.earlier_tasks;
    int64_t before = progress->tasks_total > 0 ? thousandths(progress->fraction) : -1;
    /* Only success makes it 1. */
    progress->fraction = fmax(progress->fraction, fmin(fraction, 0.99));
    progress->tasks_done = ev_max_size(progress->tasks_done, earlier + round->done_count);
    progress->tasks_total = ev_max_size(progress->tasks_total, earlier + plan->task_count);
    job->eta_seconds = progress->fraction > 0 ? seconds * (1 / progress->fraction - 1) : NAN;
    if (thousandths(progress->fraction) > before) {
        ev_progress_post(sched, job, *progress, job->eta_seconds);
    }
}

json_t *ev_progress_to_json(ev_progress progress, double eta_seconds) {
    return json_pack("{sf sI sI so}", "fraction", progress.fraction, "tasks_done",
                     (json_int_t)progress.tasks_done, "tasks_total",
                     (json_int_t)progress.tasks_total, "eta_seconds", ev_json_number(eta_seconds));
}
