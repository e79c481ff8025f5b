#include "call.h"
#include "evolvd/table.h"

static json_t *describe_table(ev_bytes bytes, const json_t *overrides, ev_error *error) {
    ev_read_options options = {.overrides = overrides,
                               .warnings = ev_json_checked(json_array(), error)};
    ev_table *table = options.warnings ? ev_table_read(bytes, &options, error) : NULL;
    json_t *columns = table ? ev_table_describe(table, error) : NULL;
    json_t *record = NULL;
    if (columns) {
        record = ev_json_checked(json_pack("{sI sI sO so sO}", "rows", (json_int_t)table->rows,
                                           "bytes", (json_int_t)bytes.size, "overrides", overrides,
                                           "columns", columns, "warnings", options.warnings),
                                 error);
    }
    ev_table_free(table);
    json_decref(options.warnings);
    return record;
}

bool ev_upload_describe(ev_store *store, ev_upload *upload, const json_t *overrides,
                        ev_error *error) {
    if (!ev_upload_identify(upload, overrides, error)) {
        return false;
    }
    /* A table that has been here before need not be read again. */
    upload->record = ev_store_get(store, EV_DATASETS, upload->id.text, error);
    if (!upload->record && error->code == EV_ERR_NOT_FOUND) {
        upload->record = describe_table(upload->bytes, overrides, error);
    }
    return upload->record != NULL;
}

bool ev_post_dataset(ev_call *call, ev_error *error) {
    ev_store *store = call->api->store;
    ev_form form;
    json_t *overrides = ev_form_read_table(call, &form, error)
                            ? ev_table_parse_overrides(form.fields, error)
                            : NULL;
    ev_upload upload = {.bytes = form.tables[0]};
    bool created = false;
    bool ok = overrides && ev_upload_describe(store, &upload, overrides, error) &&
              ev_store_add_dataset(store, &upload, &created, error) &&
              ev_reply_item(call, created ? MHD_HTTP_CREATED : MHD_HTTP_OK,
                            ev_store_get(store, EV_DATASETS, upload.id.text, error), "/datasets",
                            upload.id.text, error);
    json_decref(upload.record);
    json_decref(overrides);
    json_decref(form.fields);
    return ok;
}
