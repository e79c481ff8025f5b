/* The routes under /jobs/ID. */
#include "call.h"
#include "evolvd/parallel.h"

#include <stdio.h>
#include <string.h>

static const double max_wait_seconds = 86400;

json_t *ev_job_view(ev_api *api, const char *id, ev_error *error) {
    json_t *job = ev_store_get(api->store, EV_JOBS, id, error);
    if (job && !ev_sched_annotate(api->sched, job, error)) {
        json_decref(job);
        return NULL;
    }
    return job;
}

bool ev_reply_job(ev_call *call, ev_error *error) {
    ev_error cause;
    json_t *job = ev_job_view(call->api, call->job.text, &cause);
    bool ok = call->status == MHD_HTTP_ACCEPTED
                  ? ev_reply_item(call, call->status, job, "/jobs", call->job.text, &cause)
                  : ev_reply_json(call, MHD_HTTP_OK, job, &cause);
    if (!ok) {
        *error = cause;
    }
    return ok;
}

bool ev_call_read_wait(ev_call *call, ev_error *error) {
    double seconds = 0;
    bool ok = ev_query_number(call, "wait", max_wait_seconds, &seconds, error);
    call->deadline = ev_clock_seconds() + seconds;
    return ok;
}

bool ev_get_job(ev_call *call, ev_error *error) {
    (void)snprintf(call->job.text, sizeof call->job.text, "%s", call->id);
    return ev_call_read_wait(call, error) &&
           ev_store_has(call->api->store, EV_JOBS, call->id, error);
}

bool ev_cancel_job(ev_call *call, ev_error *error) {
    return ev_get_job(call, error) && ev_sched_cancel(call->api->sched, call->id, error);
}

static bool has_predictions(ev_store *store, const char *id, ev_error *error) {
    json_t *job = ev_store_get(store, EV_JOBS, id, error);
    const char *kind = ev_member_text(job, "kind");
    const char *state = ev_member_text(job, "state");
    bool ok = kind && state;
    if (ok && strcmp(kind, "predict") != 0) {
        ok = EV_FAIL(error, EV_ERR_CONFLICT, "job %s trains, so it has no predictions", id);
        ev_error_hint(error, "POST a table to /models/ID/predict");
    } else if (ok && strcmp(state, "succeeded") != 0) {
        ok = EV_FAIL(error, EV_ERR_CONFLICT, "job %s has no predictions: its state is %s", id,
                     state);
    }
    json_decref(job);
    return ok;
}

bool ev_get_predictions(ev_call *call, ev_error *error) {
    ev_store *store = call->api->store;
    ev_format format = EV_FORMAT_JSON;
    ev_bytes file;
    ev_bytes text;
    if (!ev_reply_format(call, &format, error) || !has_predictions(store, call->id, error) ||
        !ev_store_map(store, EV_JOBS, call->id, &file, error)) {
        return false;
    }
    if (!ev_stored_predictions(file, format, &text, error)) {
        ev_unmap(&file);
        return false;
    }
    return ev_reply_mapped(call, format, file, text, error);
}
