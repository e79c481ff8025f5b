/* A turn: the daemon deals out a stage's tasks, every rank works through its own for about as long,
 * and the answer says how far each got. A task stays with the rank that opened it. One that a rank
 * did not reach is dealt afresh, so a slow rank ends up with fewer. */
#include "sched/ranks.h"

#include "evolvd/parallel.h"

#include <math.h>
#include <stdlib.h>

/* Long enough that a step's overrun costs the other ranks little. */
static const double longest_turn = 0.5;
static const double shortest_turn = 0.05;

typedef struct turn {
    ev_command command;
    ev_assignment *assignments;
    ev_bytes *parts; /* the assignments, then each one's state */
    size_t count;
    double *loads; /* by rank: what is left of its open tasks, and the runs that it was dealt */
} turn;

static void assign(turn *next, const ev_round *round, size_t index, size_t rank) {
    const ev_task *task = &round->tasks[index];
    next->assignments[next->count++] = (ev_assignment){index, rank};
    next->parts[next->count] = task->taken ? (ev_bytes){0} : ev_buffer_bytes(&task->state);
}

static size_t least_loaded(const ev_job *job, const double *loads) {
    const ev_rank_device *devices = job->ranks->devices;
    size_t best = 0;
    for (size_t rank = 1; rank < job->rank_count; rank++) {
        if (loads[rank] / (double)devices[rank].lanes < loads[best] / (double)devices[best].lanes) {
            best = rank;
        }
    }
    return best;
}

/* A GPU gets runs of neighbours, which it can take as a batch. */
static size_t run_length(const ev_job *job, size_t rank) {
    const ev_round *round = &job->round;
    size_t share = (round->plan.task_count - round->done_count) / job->rank_count;
    size_t batch = job->ranks->devices[rank].gpu < 0 ? 0 : round->plan.batching.tasks;
    return ev_max_size(ev_min_size(batch, share), 1);
}

static void deal(const ev_job *job, turn *next) {
    const ev_round *round = &job->round;
    for (size_t i = 0; i < round->plan.task_count; i++) {
        if (round->tasks[i].taken && !round->tasks[i].done) {
            assign(next, round, i, round->tasks[i].device);
            next->loads[round->tasks[i].device] += 1 - round->tasks[i].fraction;
        }
    }
    size_t most = next->command.spread ? EV_TASKS_TAKING_TURNS * job->rank_count : SIZE_MAX;
    for (size_t i = 0, rank = 0, left = 0; i < round->plan.task_count && next->count < most; i++) {
        if (round->tasks[i].taken || round->tasks[i].done) {
            continue;
        }
        if (left == 0) {
            rank = least_loaded(job, next->loads);
            left = run_length(job, rank);
            next->loads[rank]++;
        }
        assign(next, round, i, rank);
        left--;
    }
    next->parts[0] = (ev_bytes){next->assignments, next->count * sizeof *next->assignments};
}

/* The round is this worker's alone, since the cluster has no other. */
static bool play(const ev_job *job, ev_command command, ev_buffer *answer, ev_error *error) {
    size_t tasks = job->round.plan.task_count;
    turn next = {.command = command,
                 .assignments = EV_NEW(ev_assignment, tasks, error),
                 .parts = EV_NEW(ev_bytes, tasks + 1, error),
                 .loads = EV_NEW(double, job->rank_count, error)};
    bool ok = next.assignments && next.parts && next.loads;
    if (ok) {
        deal(job, &next);
        ok = ev_launcher_send(job->ranks->launcher, command, next.parts, next.count + 1, error) &&
             ev_launcher_receive(job->ranks->launcher, answer, error);
    }
    free(next.assignments);
    free(next.parts);
    free(next.loads);
    return ok;
}

static bool record_task(ev_job *job, const ev_rank_report *report, const ev_bytes *state,
                        ev_error *error) {
    ev_round *round = &job->round;
    if (report->task >= round->plan.task_count || round->tasks[report->task].done) {
        return EV_FAIL(error, EV_ERR_INTERNAL, "a rank reports a task that it was not dealt");
    }
    ev_task *task = &round->tasks[report->task];
    if (state) {
        ev_buffer copy = {0};
        ev_buffer_append(&copy, state->data, state->size);
        if (!ev_buffer_check(&copy, error)) {
            return false;
        }
        ev_round_keep_state(job, task, copy);
        job->rank_losses = 0;
    }
    task->taken = true;
    task->device = report->rank;
    ev_round_note_step(round, task, report->fraction, report->done);
    return true;
}

static bool record(ev_sched *sched, ev_job *job, bool saved, ev_bytes answer, ev_error *error) {
    while (answer.size > 0) {
        ev_rank_report report;
        ev_bytes bytes;
        if (!ev_ranks_take_report(job, &answer, &report, &bytes, error)) {
            return false;
        }
        if (report.kind == EV_REPORT_POINT) {
            ev_store_post_curve_point(sched->store, job->id.text,
                                      json_loadb(bytes.data, bytes.size, 0, NULL));
        } else if (!record_task(job, &report, saved || report.done ? &bytes : NULL, error)) {
            return false;
        }
    }
    for (size_t rank = 0; rank < job->rank_count; rank++) {
        int64_t gpu = job->ranks->devices[rank].gpu;
        job->history.hardware |= ev_hardware_bit(
            &(ev_device){.kind = gpu < 0 ? EV_DEVICE_CPU : EV_DEVICE_CUDA, .ordinal = (int)gpu});
    }
    ev_progress_update(sched, job);
    return true;
}

/* Turns shorten as a stage nears its end, so that no rank idles long while another has a queue. */
static double seconds_of_turn(const ev_round *round) {
    double tasks_left = (double)round->plan.task_count - round->fraction_sum;
    bool timed = round->tasks_per_second > 0 && !round->plan.sharded;
    return timed ? fmin(fmax(tasks_left / round->tasks_per_second / 2, shortest_turn), longest_turn)
                 : longest_turn;
}

bool ev_ranks_take_turn(ev_sched *sched, ev_job *job, ev_error *error) {
    double interval = sched->settings.checkpoint_seconds;
    double seconds_left = ev_seconds_allowed(job);
    ev_command command = {.kind = EV_COMMAND_TAKE_TURN,
                          .seconds = fmin(seconds_of_turn(&job->round), interval),
                          .hurry = seconds_left <= 0,
                          .spread = ev_spreads_its_time(job)};
    command.seconds = command.hurry ? command.seconds : fmin(command.seconds, seconds_left);
    command.save = ev_clock_seconds() + command.seconds - job->saved_at >= interval;
    job->history.hurried |= command.hurry;
    double began = ev_clock_seconds();
    double done_before = job->round.fraction_sum;
    ev_buffer answer = {0};
    pthread_mutex_unlock(&sched->lock);
    bool ok = play(job, command, &answer, error);
    pthread_mutex_lock(&sched->lock);
    ok = ok && record(sched, job, command.save, ev_buffer_bytes(&answer), error);
    job->round.tasks_per_second =
        (job->round.fraction_sum - done_before) / (ev_clock_seconds() - began);
    ev_buffer_free(&answer);
    return ok;
}
