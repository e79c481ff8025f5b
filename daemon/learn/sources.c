#include "evolvd/request.h"

const char *const ev_table_roles[EV_TABLE_ROLES] = {"dataset", "validation", "test"};

ev_source ev_source_of(ev_bytes bytes, const json_t *record) {
    const json_t *dialect = json_object_get(record, "dialect");
    return (ev_source){.bytes = bytes,
                       .overrides = json_object_get(record, "overrides"),
                       .columns = json_object_get(record, "columns"),
                       .dialect = dialect ? dialect : json_null(),
                       .warnings = json_object_get(record, "warnings")};
}
