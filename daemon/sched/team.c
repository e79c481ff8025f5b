/* A sharded task is stepped by a worker of its job's first device, which keeps a stream of its own
 * on each of the others. */
#include "sched/internal.h"

ev_device_set ev_devices_of_task(const ev_job *job, size_t device) {
    return job->round.plan.sharded ? job->devices : ev_device_bit(device);
}

bool ev_may_step_on(const ev_job *job, size_t device) {
    return !job->round.plan.sharded || job->devices % ev_device_bit(device) == 0;
}

bool ev_team_gather(ev_worker *worker, ev_device_set devices, ev_stream *streams, ev_team *team,
                    ev_error *error) {
    *team = (ev_team){.streams = streams, .ranks = 1};
    for (size_t i = 0; i < worker->sched->device_count; i++) {
        ev_stream *stream = &worker->streams[i];
        if (!(devices & ev_device_bit(i))) {
            continue;
        }
        if (!stream->device && !ev_stream_open(&worker->sched->devices[i].device, stream, error)) {
            stream->device = NULL;
            return false;
        }
        streams[team->stream_count++] = *stream;
    }
    return true;
}

bool ev_team_is_lost(const ev_team *team) {
    bool lost = false;
    for (size_t i = 0; i < team->stream_count; i++) {
        lost |= ev_stream_is_lost(&team->streams[i]);
    }
    return lost;
}
