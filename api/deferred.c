/* Suspended connections: slow handlers, and clients that wait for a job.
 *
 * A connection is suspended and listed in one turn at the lock, so whoever takes it off the list
 * may resume it. None is suspended once draining has begun, since the server cannot stop with any.
 */
#include "call.h"
#include "evolvd/parallel.h"

#include <math.h>
#include <poll.h>
#include <string.h>

static const double roll_call_seconds = 1;

void ev_call_handle(ev_call *call) {
    if (call->error.code) {
        return;
    }
    ev_error error = {.code = EV_ERR_INTERNAL};
    bool ok = call->api->draining
                  ? EV_FAIL(&error, EV_ERR_UNAVAILABLE, "the daemon is stopping")
                  : ev_body_complete(call, &error) && call->route->handler(call, &error);
    if (!ok) {
        call->error = error;
    }
    ev_body_free(call);
}

static void handle_in_pool(uv_work_t *work) {
    ev_call_handle(work->data);
}

static void after_pool(uv_work_t *work, int status) {
    (void)status;
    const ev_call *call = work->data;
    MHD_resume_connection(call->connection);
}

static void send_to_pool(ev_api *api) {
    ev_call *oldest = NULL;
    while (api->slow) {
        ev_call *call = api->slow;
        api->slow = call->next;
        call->next = oldest;
        oldest = call;
    }
    while (oldest) {
        ev_call *call = oldest;
        oldest = call->next;
        call->work.data = call;
        /* It fails only for a NULL function. */
        (void)uv_queue_work(api->doorbell.loop, &call->work, handle_in_pool, after_pool);
    }
}

/* Resumes those that wait for `job`, which may be NULL, or whose deadline is not after `now`.
 * Returns the earliest deadline of the others. */
static double resume_waiting(ev_api *api, const char *job, double now) {
    double earliest = INFINITY;
    for (ev_call **link = &api->waiting; *link;) {
        ev_call *call = *link;
        if (call->deadline <= now || (job && strcmp(call->job.text, job) == 0)) {
            *link = call->next;
            MHD_resume_connection(call->connection);
        } else {
            earliest = fmin(earliest, call->deadline);
            link = &call->next;
        }
    }
    return earliest;
}

/* The library does not watch a suspended connection, so a client that gave up would hold its place
 * until its deadline. */
static void call_roll(ev_api *api, double now) {
    api->next_roll_call = now + roll_call_seconds;
    for (ev_call *call = api->waiting; call; call = call->next) {
        struct pollfd client = {.fd = call->socket, .events = POLLRDHUP};
        if (poll(&client, 1, 0) > 0) {
            call->deadline = now;
        }
    }
}

static void on_alarm(uv_timer_t *alarm) {
    ev_api *api = alarm->data;
    pthread_mutex_lock(&api->lock);
    send_to_pool(api);
    double now = ev_clock_seconds();
    if (now >= api->next_roll_call) {
        call_roll(api, now);
    }
    double earliest = resume_waiting(api, NULL, now);
    pthread_mutex_unlock(&api->lock);
    if (isfinite(earliest)) {
        double seconds = fmin(earliest, api->next_roll_call) - now;
        (void)uv_timer_start(alarm, on_alarm, (uint64_t)ceil(seconds * 1000), 0);
    }
}

static void on_doorbell(uv_async_t *doorbell) {
    ev_api *api = doorbell->data;
    on_alarm(&api->alarm);
}

bool ev_deferred_open(ev_api *api, uv_loop_t *loop, ev_error *error) {
    api->doorbell.data = api->alarm.data = api;
    int status = uv_async_init(loop, &api->doorbell, on_doorbell);
    status = status ? status : uv_timer_init(loop, &api->alarm);
    return status == 0 ||
           EV_FAIL(error, EV_ERR_INTERNAL, "cannot set up the loop: %s", uv_strerror(status));
}

static void suspend_onto(ev_call **list, ev_call *call) {
    MHD_suspend_connection(call->connection);
    call->next = *list;
    *list = call;
    (void)uv_async_send(&call->api->doorbell);
}

bool ev_call_offload(ev_call *call) {
    ev_api *api = call->api;
    pthread_mutex_lock(&api->lock);
    bool accepted = !api->draining;
    if (accepted) {
        suspend_onto(&api->slow, call);
    }
    pthread_mutex_unlock(&api->lock);
    return accepted;
}

bool ev_call_wait(ev_call *call) {
    ev_api *api = call->api;
    if (call->deadline <= ev_clock_seconds()) {
        return false;
    }
    const union MHD_ConnectionInfo *facts =
        MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    call->socket = facts ? facts->connect_fd : -1;
    /* Looked at under the lock, so that the job cannot end unnoticed before the call is listed. */
    pthread_mutex_lock(&api->lock);
    ev_error ignored; /* the reply will meet it again */
    json_t *job = ev_job_view(api, call->job.text, &ignored);
    bool waits = !api->draining && json_is_false(json_object_get(job, "done"));
    if (waits) {
        suspend_onto(&api->waiting, call);
    }
    pthread_mutex_unlock(&api->lock);
    json_decref(job);
    return waits;
}

void ev_api_job_ended(void *context, const char *id) {
    ev_api *api = context;
    pthread_mutex_lock(&api->lock);
    (void)resume_waiting(api, id, -INFINITY);
    pthread_mutex_unlock(&api->lock);
}

void ev_api_drain(ev_api *api) {
    pthread_mutex_lock(&api->lock);
    api->draining = true;
    send_to_pool(api);
    (void)resume_waiting(api, NULL, INFINITY);
    pthread_mutex_unlock(&api->lock);
    uv_close((uv_handle_t *)&api->doorbell, NULL);
    uv_close((uv_handle_t *)&api->alarm, NULL);
    if (api->hangup.data) {
        uv_close((uv_handle_t *)&api->hangup, NULL);
    }
}
