#include "rows.h"

ev_table *ev_table_read(ev_bytes bytes, const ev_read_options *options, ev_error *error) {
    static const ev_read_options defaults = {0};
    options = options ? options : &defaults;
    ev_text text;
    ev_table *table = NULL;
    if (ev_text_decode(bytes, ev_override_text(options, "encoding"), ev_piece_bytes(options), &text,
                       error)) {
        bool json = !ev_override_text(options, "delimiter") && ev_text_is_json(&text);
        table = json ? ev_read_json_rows(&text, options, error)
                     : ev_read_delimited(&text, options, error);
    }
    ev_buffer_free(&text.owned);
    return table;
}
