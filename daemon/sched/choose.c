/* The policy: what a free worker does next. */
#include "evolvd/parallel.h"
#include "sched/internal.h"

#include <math.h>

bool ev_spreads_its_time(const ev_job *job) {
    return isfinite(job->time_limit) && !job->round.plan.in_turn;
}

bool ev_stage_has_room(const ev_sched *sched, const ev_job *job, size_t device) {
    ev_device_set used = ev_devices_of_task(job, device);
    /* A job that holds memory is not made to wait for more: two such jobs would wait for ever. */
    bool holds = false;
    for (size_t i = 0; i < sched->device_count; i++) {
        holds |= (used & ev_device_bit(i)) && job->reserved[i];
    }
    bool room = true;
    for (size_t i = 0; i < sched->device_count; i++) {
        const ev_device_state *state = &sched->devices[i];
        room &= !(used & ev_device_bit(i)) ||
                ev_device_has_room(&state->device, holds ? 0 : state->reserved,
                                   ev_stage_bytes(sched, job, i));
    }
    return room;
}

static ev_task *next_task(const ev_sched *sched, const ev_job *job, size_t device) {
    const ev_round *round = &job->round;
    ev_task *idle = round->idle;
    while (idle && idle->device != device) {
        idle = idle->next_idle;
    }
    bool spreading = ev_spreads_its_time(job) && round->open_count < EV_TASKS_TAKING_TURNS;
    if ((!idle || spreading) && round->next_unopened < round->plan.task_count &&
        ev_may_open_batch(sched, job, device) && ev_stage_has_room(sched, job, device)) {
        return &round->tasks[round->next_unopened];
    }
    return idle;
}

static ev_action action_for(const ev_sched *sched, ev_job *job, size_t device, double now) {
    ev_action none = {0};
    if (job->alone) {
        return none;
    }
    if (job->fate != EV_FATE_CONTINUE || sched->stopping) {
        return job->busy ? none : (ev_action){EV_ACTION_CLOSE, job, NULL};
    }
    if (!(job->devices & ev_device_bit(device))) {
        return none;
    }
    if (job->changed && !job->saving && job->method->fit_save &&
        now - job->saved_at >= sched->settings.checkpoint_seconds) {
        return (ev_action){EV_ACTION_SAVE, job, NULL};
    }
    if (job->round.done_count == job->round.plan.task_count) {
        return job->busy ? none : (ev_action){EV_ACTION_ADVANCE, job, NULL};
    }
    if (device == EV_CLUSTER) {
        return (ev_action){EV_ACTION_TURN, job, NULL};
    }
    ev_task *task = ev_may_step_on(job, device) ? next_task(sched, job, device) : NULL;
    return task ? (ev_action){EV_ACTION_STEP, job, task} : none;
}

static bool comes_before(const ev_job *job, const ev_job *other) {
    if (job->priority != other->priority) {
        return job->priority > other->priority;
    }
    return job->busy != other->busy ? job->busy < other->busy : job->served < other->served;
}

ev_action ev_choose_action(const ev_sched *sched, size_t device) {
    double now = ev_clock_seconds();
    ev_action best = {0};
    for (ev_job *job = sched->open; job; job = job->next) {
        ev_action action = action_for(sched, job, device, now);
        if (action.kind == EV_ACTION_CLOSE || action.kind == EV_ACTION_SAVE) {
            return action;
        }
        if (action.job && (!best.job || comes_before(job, best.job))) {
            best = action;
        }
    }
    ev_action opening = ev_choose_opening(sched, device, now);
    return opening.job && (!best.job || opening.job->priority >= best.job->priority) ? opening
                                                                                     : best;
}
