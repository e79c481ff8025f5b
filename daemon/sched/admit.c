/* Which queued job opens next, and which open job goes back to the queue.
 *
 * Nobody knows how long a job is until it has run. So beside a device's regular places there is an
 * express lane, in which the jobs that are kept waiting each get one trial. A short job ends there,
 * and a long one is checkpointed and keeps its place in the queue. */
#include "evolvd/log.h"
#include "evolvd/parallel.h"
#include "sched/internal.h"

/* A fit resumes at most one interval short of the fault, so ten are ample to meet it again. */
enum { CHECKPOINTS_IN_ISOLATION = 10 };

static bool must_be_apart(const ev_job *job, const ev_job *other) {
    return job->suspect || other->suspect ||
           ((job->isolated || other->isolated) && !job->cpu_only && !other->cpu_only);
}

static bool may_join(const ev_sched *sched, const ev_job *job) {
    for (const ev_job *other = sched->open; other; other = other->next) {
        if (must_be_apart(job, other)) {
            return false;
        }
    }
    /* A job that waits to run by itself on another device would otherwise wait for this one too. */
    const ev_job *first = ev_waiting_first(&sched->queued, EV_EVERY_DEVICE, false);
    return first->suspect ? job->suspect : !first->isolated || job->isolated || job->cpu_only;
}

static bool has_regular_place(const ev_sched *sched, const ev_job *job, ev_device_set devices) {
    size_t running = 0;
    size_t rivals = 0;
    for (const ev_job *other = sched->open; other; other = other->next) {
        bool here = !other->express && (other->devices & devices);
        running += here;
        rivals += here && other->priority >= job->priority;
    }
    if (devices == ev_device_bit(EV_CLUSTER)) {
        return running == 0;
    }
    /* Jobs of lower priority do not keep a job out, up to twice the limit. */
    size_t limit = sched->settings.max_running_jobs;
    return rivals < limit && running < 2 * limit;
}

static ev_job *next_for_express_lane(const ev_sched *sched, ev_device_set devices, double now) {
    double seconds = sched->settings.express_seconds;
    bool has_lane = seconds > 0 && devices != ev_device_bit(EV_CLUSTER);
    ev_job *job = has_lane ? ev_waiting_first(&sched->queued, devices, true) : NULL;
    if (!job || now - job->queued_at < seconds) {
        return NULL;
    }
    bool outranked = true;
    for (const ev_job *other = sched->open; other; other = other->next) {
        if (other->devices & devices) {
            if (other->express) {
                return NULL;
            }
            outranked &= other->priority > job->priority;
        }
    }
    return outranked ? NULL : job;
}

void ev_hold_queue(ev_sched *sched, const ev_error *cause) {
    if (sched->queue_held_until == 0) {
        ev_log("error", "the queue waits until jobs can be stored: %s", cause->message);
    }
    sched->queue_held_until = ev_clock_seconds() + EV_HOLD_SECONDS;
}

ev_action ev_choose_opening(const ev_sched *sched, size_t device, double now) {
    ev_device_set here = ev_device_bit(device);
    ev_action opening = {.kind = EV_ACTION_OPEN};
    bool held = sched->stopping || now < sched->queue_held_until;
    opening.job = held ? NULL : ev_waiting_first(&sched->queued, here, false);
    if (opening.job && !has_regular_place(sched, opening.job, here)) {
        opening.kind = EV_ACTION_TRY;
        opening.job = next_for_express_lane(sched, here, now);
    }
    return opening.job && may_join(sched, opening.job) ? opening : (ev_action){0};
}

static bool waits_for_memory(const ev_sched *sched, const ev_job *job) {
    for (size_t i = 0; i < sched->device_count; i++) {
        if ((job->devices & ev_device_bit(i)) && ev_stage_has_room(sched, job, i)) {
            return false;
        }
    }
    return true;
}

static bool has_passed_isolation(const ev_sched *sched, const ev_job *job) {
    return job->method->fit_save && job->used_gpu &&
           ev_clock_seconds() - job->fit_started >=
               CHECKPOINTS_IN_ISOLATION * sched->settings.checkpoint_seconds;
}

/* Otherwise the whole queue would wait, behind that suspect, for this job to end. */
static bool keeps_a_suspect_out(const ev_sched *sched, const ev_job *job) {
    const ev_job *first = ev_waiting_first(&sched->queued, EV_EVERY_DEVICE, false);
    return !job->suspect && first && first->suspect;
}

static bool has_had_its_trial(const ev_sched *sched, const ev_job *job) {
    return job->served - job->served_before >= sched->settings.express_seconds ||
           waits_for_memory(sched, job);
}

void ev_review_stay(ev_sched *sched, ev_job *job) {
    /* A job with only its result left to store is not worth opening again. */
    if (job->fate != EV_FATE_CONTINUE || sched->stopping || job->round.plan.task_count == 0) {
        return;
    }
    job->express = job->express && !has_regular_place(sched, job, job->devices);
    if (job->isolated && has_passed_isolation(sched, job)) {
        job->fate = EV_FATE_CLEARED;
    } else if (keeps_a_suspect_out(sched, job) || (job->express && has_had_its_trial(sched, job))) {
        job->fate = EV_FATE_YIELD;
    }
}
