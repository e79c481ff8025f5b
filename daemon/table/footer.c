/* A short last line may also be a row that was cut off, which must be refused, not dropped. So a
 * note has to read like one, or lie under a blank line. */
#include "footer.h"

#include "numerals.h"
#include "shape.h"

#include <string.h>
#include <strings.h>

enum { MOST_LINES = 50 };

typedef enum line_kind { ROW, GAP, COMMENT, PERHAPS_NOTE, NOTE } line_kind;

static bool opens_a_note(ev_cell lead) {
    static const char *const openings[] = {
        "source:",   "sources:", "note:",  "notes:",     "quelle:", "generated ",
        "exported ", "* ",       "\u00a9", "copyright ", "```",     "\x1a"};
    for (size_t i = 0; i < EV_COUNT_OF(openings); i++) {
        size_t size = strlen(openings[i]);
        if (lead.size >= size && strncasecmp(lead.text, openings[i], size) == 0) {
            return true;
        }
    }
    return false;
}

/* The last line of a quoted cell has an odd number of them. */
static bool has_odd_quotes(ev_cell line) {
    bool odd = false;
    for (size_t i = 0; i < line.size; i++) {
        odd ^= line.text[i] == '"';
    }
    return odd;
}

static line_kind classify(ev_scanner line, const ev_layout *layout, bool ended) {
    ev_shape shape;
    if (!ev_next_shape(&line, &shape)) {
        return line.skipped.comments ? COMMENT : GAP;
    }
    ev_cell lead = ev_shape_lead(&shape);
    if (shape.count == 0 || has_odd_quotes(shape.line) || ev_cell_is_value(lead)) {
        return ROW;
    }
    if (ev_shape_is_total(&shape) && !layout->totals_inside) {
        return NOTE;
    }
    bool full = shape.count >= layout->width && shape.used <= layout->width;
    if (full && (shape.used > 1 || layout->width == 1)) {
        return ROW;
    }
    ev_cell text = line.delimiter == ' ' ? shape.line : lead;
    if (opens_a_note(text)) {
        return NOTE;
    }
    bool prose = memchr(text.text, ' ', text.size) || memchr(text.text, ':', text.size);
    if (prose && (layout->first_column_of_values || (shape.count == 1 && ended))) {
        return NOTE;
    }
    return prose || !full ? PERHAPS_NOTE : ROW;
}

size_t ev_guess_footer(ev_scanner table, const ev_layout *layout) {
    /* The first two records are the least that makes a table. */
    for (int i = 0; i < 2; i++) {
        if (layout->width < 2 || ev_skip_record(&table) != EV_SCAN_RECORD) {
            return 0;
        }
    }
    size_t footer = 0;
    bool text_seen = false;
    const char *end = ev_after_last_text(table.at, table.end);
    for (size_t count = 1; count <= MOST_LINES && end > table.at; count++) {
        ev_scanner line = table;
        line.skipped = (ev_skipped){0};
        line.at = ev_before_line(table.at, end);
        line.end = end;
        line_kind kind = classify(line, layout, end < table.end);
        if (kind == ROW) {
            break;
        }
        text_seen = text_seen || kind >= PERHAPS_NOTE;
        footer = kind == NOTE || (kind == GAP && text_seen) ? count : footer;
        end = line.at;
    }
    return footer;
}
