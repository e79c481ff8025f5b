/* POST /jobs. Tables that come with a request are checked where they lie in its body, and are
 * stored in the same transaction as the job, so a request that is refused leaves nothing behind. */
#include "call.h"

#include <stdio.h>
#include <string.h>

enum { MAX_KEY_LENGTH = 255, MAX_REQUEST_BYTES = 2 * 1024 * 1024 };

typedef struct submission {
    ev_form form;
    json_t *overrides;
    json_t *given;
    ev_buffer rows; /* JSON rows, as a table's bytes */
    ev_upload uploads[EV_TABLE_ROLES];
    size_t upload_count;
    json_t *request;
    ev_digest fingerprint;
    json_t *earlier; /* the job that has its key, or JSON's null */
} submission;

static bool take_rows(json_t *body, submission *job, ev_error *error) {
    const json_t *rows = ev_member(body, "rows");
    if (rows && !json_is_array(rows)) {
        return EV_FAIL_FIELD(error, "rows", "rows must be a list of objects");
    }
    if (rows) {
        ev_json_write(rows, &job->rows);
        job->form.tables[0] = ev_buffer_bytes(&job->rows);
    }
    json_object_del(body, "rows");
    return ev_buffer_check(&job->rows, error);
}

static bool may_be_table(const ev_call *call) {
    ev_error ignored;
    return !ev_body_looks_like_object(call) &&
           ev_check_json_is_bare(call->body, EV_ERR_MALFORMED, &ignored);
}

static bool read_json(const ev_call *call, submission *job, ev_error *error) {
    json_t *body = ev_body_json(call, error);
    if (!body && may_be_table(call)) {
        ev_error_hint(error,
                      "if the body is a table, add ?target=COLUMN to the URL, or send it as a "
                      "form with -F data=@table.csv -F target=COLUMN");
    }
    bool ok = body && take_rows(body, job, error) && ev_fields_merge(job->given, body, error);
    json_decref(body);
    return ok;
}

static bool read_given(ev_call *call, submission *job, ev_error *error) {
    if (!ev_form_read(call, &job->form, error)) {
        return false;
    }
    /* It belongs in the query, but is easily sent with the form's other fields. */
    json_t *wait = json_object_get(job->form.fields, "wait");
    if (wait && !(ev_json_set(call->query, "wait", json_incref(wait), error) &&
                  ev_call_read_wait(call, error))) {
        return false;
    }
    json_object_del(job->form.fields, "wait");
    job->overrides = ev_fields_take_overrides(job->form.fields, error);
    job->given = job->overrides ? ev_request_from_form(job->form.fields, error) : NULL;
    if (!job->given || ev_call_is_multipart(call)) {
        return job->given != NULL;
    }
    bool all_in_query = ev_member(job->given, "target") || ev_member(job->given, "model") ||
                        ev_member(job->given, "learner");
    if (!all_in_query || ev_body_looks_like_object(call)) {
        return read_json(call, job, error);
    }
    job->form.tables[0] = call->body.size > 0 ? call->body : (ev_bytes){0};
    return true;
}

static bool take_upload(ev_call *call, submission *job, size_t role, ev_error *error) {
    const char *field = ev_table_roles[role];
    const json_t *named = json_object_get(job->given, field);
    if (named && !json_is_null(named)) {
        return EV_FAIL_FIELD(error, field, "%s is given, and a table is sent for it too", field);
    }
    ev_upload *upload = &job->uploads[job->upload_count++];
    upload->bytes = job->form.tables[role];
    if (!ev_upload_take(call, upload, job->overrides, error)) {
        if (role > 0 && !error->field[0]) {
            ev_error_field(error, "%s", field);
        }
        return false;
    }
    return ev_json_set(job->given, field, json_string(upload->id.text), error);
}

static bool take_uploads(ev_call *call, submission *job, ev_error *error) {
    for (size_t role = 0; role < EV_TABLE_ROLES; role++) {
        if (job->form.tables[role].data && !take_upload(call, job, role, error)) {
            return false;
        }
    }
    if (job->upload_count == 0 && json_object_size(job->overrides) > 0) {
        const char *name = json_object_iter_key(json_object_iter(job->overrides));
        ev_error_set(error, EV_ERR_INVALID, "%s applies only to a table that is sent", name);
        ev_error_field(error, "%s", name);
        ev_error_hint(error, "POST the table to /datasets again with it");
        return false;
    }
    return true;
}

/* A job keeps the model that its alias stood for when it was accepted. */
static bool settle_model(ev_call *call, json_t *request, ev_error *error) {
    const char *id = ev_member_text(request, "model");
    if (!ev_call_follow_alias(call, &id, error)) {
        ev_error_field(error, "model");
        return false;
    }
    return ev_json_set(request, "model", json_string(id), error) &&
           ev_call_default_point(call, request, error);
}

static bool check_prediction(ev_api *api, const json_t *request, const ev_source *table,
                             ev_error *error) {
    const char *id = ev_member_text(request, "model");
    const ev_stored_model *stored = ev_model_acquire(api->models, id, error);
    if (!stored) {
        ev_error_field(error, "model");
        return false;
    }
    json_t *point = ev_chosen_point(api->store, id, request, error);
    bool ok = point && ev_prediction_check(stored->model, table, request, error);
    json_decref(point);
    ev_model_release(api->models, stored);
    return ok;
}

/* Every view of a job repeats its request. */
static bool check_size(const json_t *given, ev_error *error) {
    return json_dumpb(given, NULL, 0, JSON_COMPACT) <= MAX_REQUEST_BYTES ||
           EV_FAIL(error, EV_ERR_TOO_LARGE, "the request is over %d bytes, not counting its tables",
                   MAX_REQUEST_BYTES);
}

static bool check_request(ev_call *call, submission *job, ev_error *error) {
    ev_api *api = call->api;
    ev_request_tables tables = {0};
    bool ok = ev_request_tables_open(api->store, job->request, job->uploads, job->upload_count,
                                     &tables, error);
    if (ok && json_object_get(job->request, "model")) {
        ok = settle_model(call, job->request, error) &&
             check_prediction(api, job->request, tables.sources.dataset, error);
    } else if (ok) {
        ok = ev_request_check_training(job->request, &tables.sources, error);
    }
    ev_request_tables_close(&tables);
    return ok;
}

static bool enqueue(ev_call *call, const submission *job, ev_error *error) {
    json_t *datasets = ev_json_checked(json_array(), error);
    bool ok = datasets != NULL;
    for (size_t role = 0; ok && role < EV_TABLE_ROLES; role++) {
        json_t *id = json_object_get(job->request, ev_table_roles[role]);
        ok = !json_is_string(id) || ev_json_push(datasets, json_incref(id), error);
    }
    ev_new_job stored = {.kind = ev_member_text(job->request, "kind"),
                         .request = job->request,
                         .idempotency_key = call->idempotency_key,
                         .fingerprint = job->fingerprint.text,
                         .uploads = job->uploads,
                         .upload_count = job->upload_count,
                         .datasets = datasets,
                         .model = ev_member_text(job->request, "model"),
                         .max_queued = call->api->settings.max_queued_jobs};
    ok = ok && ev_sched_submit(call->api->sched, &stored, &call->job, error);
    json_decref(datasets);
    return ok;
}

/* Sets the call's job if the request, as it stands, is the one that its key came with before. */
static bool find_repeat(ev_call *call, const submission *job, ev_error *error) {
    if (json_is_null(job->earlier)) {
        return true;
    }
    const json_t *stored = ev_member(job->earlier, "request");
    const char *fingerprint = ev_member_text(job->earlier, "fingerprint");
    json_t *request = ev_request_as_of(job->request, job->given, stored, error);
    ev_digest digest;
    bool ok = request && ev_digest_json(request, &digest, error);
    if (ok && (json_equal(request, stored) || (fingerprint && !strcmp(digest.text, fingerprint)))) {
        (void)snprintf(call->job.text, sizeof call->job.text, "%s",
                       ev_member_text(job->earlier, "id"));
    }
    json_decref(request);
    return ok;
}

/* An exact repeat gets its job unchecked: the table, model or GPU that it names may be gone by now.
 * One that spells its defaults differently, or was first sent to 0.1.0, shows only once checked. */
static bool submit(ev_call *call, submission *job, ev_error *error) {
    const char *key = call->idempotency_key;
    job->request = ev_request_parse(job->given, error);
    job->earlier =
        job->request && key ? ev_store_job_with_key(call->api->store, key, error) : json_null();
    /* The fingerprint has an alias's name, so that a retry is one even after a move. */
    return job->request && job->earlier && ev_digest_json(job->request, &job->fingerprint, error) &&
           find_repeat(call, job, error) &&
           (call->job.text[0] ||
            (check_request(call, job, error) && find_repeat(call, job, error))) &&
           (call->job.text[0] || enqueue(call, job, error));
}

static bool check_key(const char *key, ev_error *error) {
    return !key || (key[0] && strlen(key) <= MAX_KEY_LENGTH) ||
           EV_FAIL(error, EV_ERR_MALFORMED, "Idempotency-Key must have 1 to %d bytes",
                   MAX_KEY_LENGTH);
}

bool ev_post_job(ev_call *call, ev_error *error) {
    submission job = {0};
    call->status = MHD_HTTP_ACCEPTED;
    /* If this is a second try, after an alias moved, the first may have drawn an id. */
    call->job = (ev_id){0};
    bool ok = ev_call_read_wait(call, error) && check_key(call->idempotency_key, error) &&
              read_given(call, &job, error) && check_size(job.given, error) &&
              take_uploads(call, &job, error) && submit(call, &job, error);
    for (size_t i = 0; i < job.upload_count; i++) {
        ev_upload_free(&job.uploads[i]);
    }
    json_decref(job.earlier);
    json_decref(job.request);
    json_decref(job.given);
    json_decref(job.overrides);
    json_decref(job.form.fields);
    ev_buffer_free(&job.rows);
    return ok;
}
