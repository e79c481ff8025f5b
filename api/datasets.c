#include "call.h"
#include "evolvd/parallel.h"
#include "evolvd/suspects.h"

static json_t *describe_table(ev_bytes bytes, bool mapped, const json_t *overrides,
                              size_t max_expanded_bytes, ev_error *error) {
    ev_read_options options = {.overrides = overrides,
                               .warnings = ev_json_checked(json_array(), error),
                               .mapped = mapped,
                               .max_expanded_bytes = max_expanded_bytes,
                               .dialect = ev_json_checked(json_object(), error)};
    ev_table *table =
        options.warnings && options.dialect ? ev_table_read(bytes, &options, error) : NULL;
    json_t *columns = table && ev_warn_of_columns(table, options.warnings, error)
                          ? ev_table_describe(table, error)
                          : NULL;
    json_t *record = NULL;
    if (columns) {
        record = ev_json_checked(json_pack("{sI sI sO sO so sO}", "rows", (json_int_t)table->rows,
                                           "bytes", (json_int_t)bytes.size, "overrides", overrides,
                                           "dialect", options.dialect, "columns", columns,
                                           "warnings", options.warnings),
                                 error);
    }
    ev_table_free(table);
    json_decref(options.warnings);
    json_decref(options.dialect);
    return record;
}

/* Hashing and syncing each keep only one thread busy, so the table is read meanwhile. */
enum { IDENTIFY, DESCRIBE, SAVE, STEP_COUNT };

typedef struct intake {
    ev_store *store;
    ev_upload *upload;
    const json_t *overrides;
    bool mapped;
    size_t max_expanded_bytes;
    atomic_bool known;
    json_t *described;
    ev_error refusal;
} intake;

static bool identify(intake *job, ev_error *error) {
    ev_upload *upload = job->upload;
    if (!ev_upload_identify(upload, job->overrides, error)) {
        return false;
    }
    upload->record = ev_store_get(job->store, EV_DATASETS, upload->id.text, error);
    job->known = upload->record != NULL;
    return job->known || error->code == EV_ERR_NOT_FOUND;
}

static bool take_step(void *context, size_t step, ev_error *error) {
    intake *job = context;
    if (step != DESCRIBE) {
        return step == IDENTIFY ? identify(job, error)
                                : ev_upload_save(job->store, job->upload, error);
    }
    /* A table that has been here before keeps its record. */
    if (!job->known) {
        job->described = describe_table(job->upload->bytes, job->mapped, job->overrides,
                                        job->max_expanded_bytes, &job->refusal);
    }
    return true;
}

bool ev_upload_take(ev_call *call, ev_upload *upload, const json_t *overrides, ev_error *error) {
    ev_bytes spool = call->mapped_spool;
    bool mapped = (uintptr_t)upload->bytes.data - (uintptr_t)spool.data < spool.size;
    if (mapped && upload->bytes.size == spool.size) {
        upload->file = call->spool;
        call->spool = NULL;
    }
    intake job = {.store = call->api->store,
                  .upload = upload,
                  .overrides = overrides,
                  .mapped = mapped,
                  .max_expanded_bytes = call->api->settings.max_expanded_bytes};
    bool ok = ev_parallel_for(STEP_COUNT, take_step, &job, error);
    if (ok && !upload->record) {
        upload->record = json_incref(job.described);
    }
    if (ok && !upload->record) {
        *error = job.refusal;
    }
    json_decref(job.described);
    return ok && upload->record;
}

bool ev_post_dataset(ev_call *call, ev_error *error) {
    ev_store *store = call->api->store;
    ev_form form;
    json_t *overrides = ev_form_read_table(call, &form, error)
                            ? ev_table_parse_overrides(form.fields, error)
                            : NULL;
    ev_upload upload = {.bytes = form.tables[0]};
    bool created = false;
    bool ok = overrides && ev_upload_take(call, &upload, overrides, error) &&
              ev_store_add_dataset(store, &upload, &created, error) &&
              ev_reply_item(call, created ? MHD_HTTP_CREATED : MHD_HTTP_OK,
                            ev_store_get(store, EV_DATASETS, upload.id.text, error), "/datasets",
                            upload.id.text, error);
    ev_upload_free(&upload);
    json_decref(overrides);
    json_decref(form.fields);
    return ok;
}
