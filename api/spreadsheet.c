/* A spreadsheet runs a cell that starts like a formula, even in quotes. An apostrophe before it
 * prevents that, but changes the text for every other reader, so it is added only when asked for.
 */
#include "call.h"
#include "evolvd/text.h"

#include <stdlib.h>
#include <string.h>

static bool is_number(const char *text, size_t size) {
    char copy[64] = "";
    if (size >= sizeof copy) {
        return false;
    }
    memcpy(copy, text, size);
    char *end = NULL;
    (void)strtod(copy, &end);
    return end == copy + size && strspn(copy, "0123456789+-.eE") == size;
}

static bool may_be_formula(const char *text, size_t size) {
    size_t at = 0;
    while (at < size && (unsigned char)text[at] <= ' ') {
        at++;
    }
    return at < size && strchr("=+-@", text[at]) && !is_number(text, size);
}

void ev_spreadsheet_take_cell(ev_bytes *csv, ev_buffer *out) {
    const char *text = csv->data;
    size_t size = 0;
    for (bool inside = false; size < csv->size; size++) {
        if (!inside && (text[size] == ',' || text[size] == '\n')) {
            break;
        }
        inside ^= text[size] == '"';
    }
    size_t quote = size > 0 && text[0] == '"';
    size_t taken = ev_min_size(size + 1, csv->size);
    ev_buffer_append(out, text, quote);
    ev_write_text(out, may_be_formula(text + quote, size - quote) ? "'" : "");
    ev_buffer_append(out, text + quote, taken - quote);
    *csv = (ev_bytes){text + taken, csv->size - taken};
}
