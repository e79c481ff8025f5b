/* Takes the wrapping off a table's bytes, and hands them to the reader of their format. */
#include "formats/expand.h"
#include "formats/foreign.h"
#include "rows.h"

static ev_table *read_text(ev_bytes bytes, const ev_read_options *options, ev_error *error) {
    ev_text text;
    ev_table *table = NULL;
    if (ev_text_decode(bytes, options, &text, error)) {
        bool json = !ev_override_text(options, "delimiter") && ev_text_is_json(&text);
        table = json ? ev_read_json_rows(&text, options, error)
                     : ev_read_delimited(&text, options, error);
    }
    ev_buffer_free(&text.owned);
    return table;
}

ev_table *ev_table_read(ev_bytes bytes, const ev_read_options *options, ev_error *error) {
    ev_read_options inner = options ? *options : (ev_read_options){0};
    ev_buffer expanded = {0};
    bool ok = true;
    if (ev_compression_of(bytes)) {
        ok = ev_expand(bytes, &expanded, error);
        bytes = ev_buffer_bytes(&expanded);
        inner.mapped = false;
    }
    ev_table *table =
        ok && ev_check_not_foreign(bytes, error) ? read_text(bytes, &inner, error) : NULL;
    ev_buffer_free(&expanded);
    return table;
}
