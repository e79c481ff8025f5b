#include "learn/export/number_list.h"

#include "evolvd/text.h"

enum { ITEMS_PER_LINE = 12 };

static void end_item(ev_number_list *items) {
    ev_write_text(items->out, ++items->count % ITEMS_PER_LINE ? "," : ",\n");
    ev_buffer_spill(items->out);
}

/* There may be a hundred million, and printf would take most of the time. */
void ev_list_integer(ev_number_list *items, int64_t value) {
    char text[sizeof "-9223372036854775807"];
    char *start = text + sizeof text;
    int64_t rest = value < 0 ? -value : value;
    do {
        *--start = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (value < 0) {
        *--start = '-';
    }
    ev_buffer_append(items->out, start, (size_t)(text + sizeof text - start));
    end_item(items);
}

void ev_list_real(ev_number_list *items, double value) {
    ev_write_real(items->out, value);
    end_item(items);
}
