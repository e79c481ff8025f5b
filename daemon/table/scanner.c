#include "scanner.h"

#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

static bool is_line_end(char byte) {
    return byte == '\n' || byte == '\r';
}

static bool is_padding(char byte, char delimiter) {
    return byte == ' ' || (byte == '\t' && delimiter != '\t');
}

static const char *skip_padding(const char *at, const char *end, char delimiter) {
    while (at < end && is_padding(*at, delimiter)) {
        at++;
    }
    return at;
}

/* The first line end, `delimiter` or `other`. */
static inline const char *find_stop(const char *at, const char *end, char delimiter, char other) {
#ifdef __SSE2__
    /* A byte loop would mispredict its exit in every cell. */
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        __m128i stops = _mm_or_si128(_mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(delimiter)),
                                                  _mm_cmpeq_epi8(bytes, _mm_set1_epi8(other))),
                                     _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')),
                                                  _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r'))));
        unsigned found = (unsigned)_mm_movemask_epi8(stops);
        if (found) {
            return at + __builtin_ctz(found);
        }
    }
#endif
    while (at < end && *at != delimiter && *at != other && !is_line_end(*at)) {
        at++;
    }
    return at;
}

/* From an opening quote to just past its partner; NULL if it has none. */
static const char *scan_quoted(const char *at, const char *end, ev_cell *cell) {
    cell->text = ++at;
    while ((at = memchr(at, '"', (size_t)(end - at))) != NULL) {
        if (at + 1 == end || at[1] != '"') {
            cell->size = (size_t)(at - cell->text);
            return at + 1;
        }
        cell->escaped = true;
        at += 2;
    }
    return NULL;
}

static const char *scan_plain(const char *at, const char *end, char delimiter, ev_cell *cell) {
    const char *stop = find_stop(at, end, delimiter, (char)(delimiter == ' ' ? '\t' : delimiter));
    const char *last = stop;
    while (last > at && is_padding(last[-1], delimiter)) {
        last--;
    }
    cell->text = at;
    cell->size = (size_t)(last - at);
    return stop;
}

/* From the start of a record. */
static ev_scan_result scan_cells(ev_scanner *scanner, const char *at, ev_cell *cells,
                                 size_t capacity, size_t *count) {
    const char *end = scanner->end;
    const char delimiter = scanner->delimiter;
    for (size_t index = 0;; index++) {
        ev_cell spare;
        ev_cell *cell = index < capacity ? &cells[index] : &spare;
        *cell = (ev_cell){0};
        const char *stop = at < end && *at == '"' ? scan_quoted(at, end, cell)
                                                  : scan_plain(at, end, delimiter, cell);
        if (!stop) {
            *count = index;
            return EV_SCAN_UNCLOSED_QUOTE;
        }
        at = skip_padding(stop, end, delimiter);
        if (at == end || is_line_end(*at)) {
            scanner->at = at;
            *count = index + 1;
            return EV_SCAN_RECORD;
        }
        if (*at == delimiter) {
            at = skip_padding(at + 1, end, delimiter);
        } else if (delimiter != ' ' || at == stop) {
            *count = index;
            return EV_SCAN_TEXT_AFTER_QUOTE;
        }
    }
}

/* Where a line of separators and empty cells ends; NULL for any other line. */
static const char *skip_empty_row(const ev_scanner *scanner, const char *at) {
    const char *end = scanner->end;
    const char delimiter = scanner->delimiter;
    size_t separators = 0;
    bool in_cell = false;
    for (; at < end && !is_line_end(*at); at++) {
        if (*at == delimiter) {
            separators++;
            in_cell = false;
        } else if (!in_cell && *at == '"' && at + 1 < end && at[1] == '"') {
            in_cell = true;
            at++;
        } else if (!is_padding(*at, delimiter)) {
            return NULL;
        }
    }
    bool kept = scanner->skips.keep_empty_rows && separators + 1 == scanner->skips.width;
    return separators > 0 && !kept ? at : NULL;
}

bool ev_is_comment_like(ev_cell line, char mark) {
    return mark && line.size > 0 && line.text[0] == mark &&
           (line.size == 1 || line.text[1] == mark || line.text[1] == ' ');
}

static bool is_comment(const ev_scanner *scanner, ev_cell line) {
    const ev_skips *skips = &scanner->skips;
    ev_scanner alone = {
        .record = line.text, .end = line.text + line.size, .delimiter = scanner->delimiter};
    size_t count = 0;
    if (skips->any_comment || skips->width < 2) {
        return skips->any_comment;
    }
    ev_scan_result result = scan_cells(&alone, line.text, NULL, 0, &count);
    if (result != EV_SCAN_RECORD || !ev_is_comment_like(line, skips->comment)) {
        return result == EV_SCAN_RECORD && count == 1;
    }
    /* A spreadsheet pads comments to the table's width. */
    return count != skips->width || scanner->delimiter == ' ' ||
           (line.size > skips->width && ev_trailing_separators(&alone) + 1 == count);
}

/* Files that were joined with cat each bring their header, and perhaps a byte-order mark. */
static const char *skip_header(const ev_scanner *scanner, const char *at) {
    static const char mark[] = "\ufeff";
    const ev_cell header = scanner->skips.header;
    const char *end = scanner->end;
    if (header.size == 0) {
        return NULL;
    }
    at += end - at >= 3 && memcmp(at, mark, 3) == 0 ? 3 : 0;
    if (header.size > (size_t)(end - at) || memcmp(at, header.text, header.size) != 0) {
        return NULL;
    }
    at += header.size;
    return at == end || is_line_end(*at) ? at : NULL;
}

/* Where the line ends, if it is one to skip; otherwise NULL. */
static const char *skip_line(ev_scanner *scanner, const char *at) {
    const ev_skips *skips = &scanner->skips;
    const char *end = scanner->end;
    const char *stop = skips->empty ? skip_empty_row(scanner, at) : NULL;
    if (stop) {
        scanner->skipped.empty++;
        return stop;
    }
    stop = skip_header(scanner, at);
    if (stop) {
        scanner->skipped.headers++;
        return stop;
    }
    if (skips->comment && *at == skips->comment) {
        stop = ev_find_line_end(at, end);
        if (is_comment(scanner, (ev_cell){.text = at, .size = (size_t)(stop - at)})) {
            scanner->skipped.comments++;
            return stop;
        }
    }
    return NULL;
}

static const char *find_record(ev_scanner *scanner) {
    for (const char *at = scanner->at;;) {
        while (at < scanner->end && (is_line_end(*at) || is_padding(*at, scanner->delimiter))) {
            at++;
        }
        const char *next = at < scanner->end ? skip_line(scanner, at) : NULL;
        if (!next) {
            return scanner->at = scanner->record = at;
        }
        at = next;
    }
}

ev_scan_result ev_scan_record(ev_scanner *scanner, ev_cell *cells, size_t capacity, size_t *count) {
    const char *at = find_record(scanner);
    *count = 0;
    return at == scanner->end ? EV_SCAN_END : scan_cells(scanner, at, cells, capacity, count);
}

/* Two stray quotes, such as ditto marks, make one cell of the rows between them. */
static bool is_joined(const ev_scanner *scanner) {
    const char *end = scanner->at;
    if (scanner->skips.width < 2 || ev_find_line_end(scanner->record, end) == end) {
        return false;
    }
    for (const char *at = scanner->record; at < end; at = ev_after_lines(at, end, 1)) {
        size_t cells = 1;
        for (; at < end && !is_line_end(*at); at++) {
            cells += *at == scanner->delimiter;
        }
        if (cells != scanner->skips.width) {
            return false;
        }
    }
    return true;
}

ev_scan_result ev_skip_record(ev_scanner *scanner) {
    const char *start = find_record(scanner);
    const char *stop = find_stop(start, scanner->end, '"', '"');
    if (stop == scanner->end || *stop == '"') {
        size_t count = 0;
        ev_scan_result result = ev_scan_record(scanner, NULL, 0, &count);
        if (result == EV_SCAN_RECORD && !scanner->skipped.joined && is_joined(scanner)) {
            scanner->skipped.joined = scanner->record;
        }
        return result;
    }
    scanner->at = stop;
    return EV_SCAN_RECORD;
}

const char *ev_find_line_end(const char *at, const char *end) {
    return find_stop(at, end, '\n', '\n');
}

size_t ev_trailing_separators(const ev_scanner *scanner) {
    size_t count = 0;
    for (const char *at = scanner->at; scanner->delimiter != ' ' && at > scanner->record; at--) {
        if (at[-1] != scanner->delimiter && !is_padding(at[-1], scanner->delimiter)) {
            break;
        }
        count += at[-1] == scanner->delimiter;
    }
    return count;
}

const char *ev_after_lines(const char *at, const char *end, size_t count) {
    for (; count > 0 && at < end; count--) {
        at = ev_find_line_end(at, end);
        at += end - at > 1 && at[0] == '\r' && at[1] == '\n';
        at += at < end;
    }
    return at;
}

const char *ev_after_last_text(const char *start, const char *end) {
    while (end > start && (is_line_end(end[-1]) || end[-1] == ' ')) {
        end--;
    }
    return end;
}

const char *ev_before_line(const char *start, const char *end) {
    while (end > start && !is_line_end(end[-1])) {
        end--;
    }
    end -= end - start > 1 && end[-1] == '\n' && end[-2] == '\r';
    return end - (end > start);
}

const char *ev_before_last_lines(const char *start, const char *end, size_t count) {
    end = count > 0 ? ev_after_last_text(start, end) : end;
    for (; count > 0 && end > start; count--) {
        end = ev_before_line(start, end);
    }
    return end;
}
