#include "evolvd/catalog.h"

#include <string.h>

bool ev_dataset_open(ev_store *store, const char *id, ev_dataset *dataset, ev_error *error) {
    ev_bytes bytes;
    dataset->record = ev_store_get(store, EV_DATASETS, id, error);
    if (!dataset->record || !ev_store_map(store, EV_DATASETS, id, &bytes, error)) {
        return false;
    }
    dataset->source = ev_source_of(bytes, dataset->record);
    dataset->source.mapped = true;
    return true;
}

void ev_dataset_close(ev_dataset *dataset) {
    ev_unmap(&dataset->source.bytes);
    json_decref(dataset->record);
    *dataset = (ev_dataset){0};
}

static const ev_upload *find_upload(const ev_upload *uploads, size_t count, const char *id) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(uploads[i].id.text, id) == 0) {
            return &uploads[i];
        }
    }
    return NULL;
}

bool ev_request_tables_open(ev_store *store, const json_t *request, const ev_upload *uploads,
                            size_t upload_count, ev_request_tables *tables, ev_error *error) {
    const ev_source *found[EV_TABLE_ROLES] = {0};
    for (size_t role = 0; role < EV_TABLE_ROLES; role++) {
        const char *id = ev_member_text(request, ev_table_roles[role]);
        if (!id) {
            continue;
        }
        const ev_upload *upload = find_upload(uploads, upload_count, id);
        if (upload) {
            tables->uploaded[role] = ev_source_of(upload->bytes, upload->record);
            found[role] = &tables->uploaded[role];
        } else if (ev_dataset_open(store, id, &tables->stored[role], error)) {
            found[role] = &tables->stored[role].source;
        } else {
            ev_error_field(error, "%s", ev_table_roles[role]);
            return false;
        }
    }
    tables->sources = (ev_sources){found[0], found[1], found[2]};
    return true;
}

void ev_request_tables_close(ev_request_tables *tables) {
    for (size_t role = 0; role < EV_TABLE_ROLES; role++) {
        ev_dataset_close(&tables->stored[role]);
    }
}
