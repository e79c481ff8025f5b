/* Suspended connections: slow handlers, and clients that wait for a job.
 *
 * A connection is suspended and listed in one turn at the lock, so whoever takes it off the list
 * may resume it. None is suspended once draining has begun, since the server cannot stop with any.
 */
#include "evolvd/parallel.h"
#include "guard.h"
#include "peers.h"

#include <math.h>
#include <poll.h>
#include <string.h>

static const double roll_call_seconds = 1;
static const double seconds_per_waiter = 2e-5;

void ev_call_handle(ev_call *call) {
    if (call->error.code) {
        return;
    }
    ev_error error = {.code = EV_ERR_INTERNAL};
    bool ok = call->api->draining
                  ? EV_FAIL(&error, EV_ERR_UNAVAILABLE, "the daemon is stopping")
                  : ev_body_complete(call, &error) && ev_call_run_handler(call, &error);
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
    call->api->pending_calls--;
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

typedef struct news {
    const char *job;
    bool ended;
} news;

static bool concerns(const news *heard, const ev_call *call) {
    return heard && (call->listens || heard->ended) &&
           strcmp(call->listens ? call->id : call->job.text, heard->job) == 0;
}

/* Resumes those that wait for what was `heard`, which may be NULL, or whose deadline is not after
 * `now`. Returns the earliest deadline of the others. */
static double resume_waiting(ev_api *api, const news *heard, double now) {
    double earliest = INFINITY;
    for (ev_call **link = &api->waiting; *link;) {
        ev_call *call = *link;
        if (call->deadline <= now || concerns(heard, call)) {
            *link = call->next;
            api->waiting_count--;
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
    double seconds = fmin(earliest, api->next_roll_call) - now;
    pthread_mutex_unlock(&api->lock);
    if (isfinite(earliest)) {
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
    bool full = api->pending_calls >= api->settings.max_pending_requests;
    bool accepted = !api->draining && !full;
    if (accepted) {
        api->pending_calls++;
        suspend_onto(&api->slow, call);
    } else if (full) {
        ev_error_set(&call->error, EV_ERR_BUSY, "%zu slow requests are already pending",
                     api->settings.max_pending_requests);
        ev_error_hint(&call->error, "try again, or raise the daemon's --max-pending-requests");
    }
    pthread_mutex_unlock(&api->lock);
    return accepted;
}

/* Under the lock. A quarter of the connections is kept for those who would end the jobs. */
static bool has_room_to_wait(ev_call *call) {
    ev_api *api = call->api;
    size_t most = api->settings.max_connections * 3 / 4;
    double now = ev_clock_seconds();
    /* Some may have left. Asking costs a system call each, so a crowd is not asked every time. */
    double last_roll_call = api->next_roll_call - roll_call_seconds;
    if (api->waiting_count >= most && now - last_roll_call >= (double)most * seconds_per_waiter) {
        call_roll(api, now);
        (void)resume_waiting(api, NULL, now);
    }
    /* What a POST did is done, so it gets the job as it stands. */
    if (api->waiting_count >= most && strcmp(call->route->method, "GET") == 0) {
        ev_error_set(&call->error, EV_ERR_BUSY, "%zu clients are already waiting for jobs", most);
        ev_error_hint(&call->error,
                      "poll without waiting, or raise the daemon's --max-connections");
    }
    return api->waiting_count < most;
}

void ev_call_sleep(ev_call *call) {
    const union MHD_ConnectionInfo *facts =
        MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    call->socket = facts ? facts->connect_fd : -1;
    call->api->waiting_count++;
    suspend_onto(&call->api->waiting, call);
}

bool ev_call_may_listen(ev_call *call, ev_error *error) {
    pthread_mutex_lock(&call->api->lock);
    call->listens = has_room_to_wait(call);
    pthread_mutex_unlock(&call->api->lock);
    if (!call->listens) {
        *error = call->error;
    }
    return call->listens;
}

bool ev_call_wait(ev_call *call) {
    ev_api *api = call->api;
    if (call->deadline <= ev_clock_seconds()) {
        return false;
    }
    /* Looked at under the lock, so that the job cannot end unnoticed before the call is listed. */
    pthread_mutex_lock(&api->lock);
    ev_error ignored; /* the reply will meet it again */
    json_t *job = ev_job_view(api, call->job.text, &ignored);
    bool waits =
        !api->draining && json_is_false(json_object_get(job, "done")) && has_room_to_wait(call);
    if (waits) {
        ev_call_sleep(call);
    }
    pthread_mutex_unlock(&api->lock);
    json_decref(job);
    return waits;
}

static void spread(ev_api *api, news heard) {
    pthread_mutex_lock(&api->lock);
    (void)resume_waiting(api, &heard, -INFINITY);
    pthread_mutex_unlock(&api->lock);
}

void ev_api_job_ended(void *context, const char *id) {
    spread(context, (news){id, true});
}

void ev_api_job_reported(void *context, const char *id) {
    spread(context, (news){id, false});
}

void ev_api_drain(ev_api *api) {
    pthread_mutex_lock(&api->lock);
    api->draining = true;
    send_to_pool(api);
    (void)resume_waiting(api, NULL, INFINITY);
    pthread_mutex_unlock(&api->lock);
    uv_close((uv_handle_t *)&api->doorbell, NULL);
    uv_close((uv_handle_t *)&api->alarm, NULL);
    ev_guard_stop(api);
    ev_peers_stop(api);
}
