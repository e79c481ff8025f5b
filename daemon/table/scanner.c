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

static const char *skip_blank_lines(const ev_scanner *scanner) {
    const char *at = scanner->at;
    while (at < scanner->end && (is_line_end(*at) || is_padding(*at, scanner->delimiter))) {
        at++;
    }
    return at;
}

ev_scan_result ev_scan_record(ev_scanner *scanner, ev_cell *cells, size_t capacity, size_t *count) {
    const char *at = skip_blank_lines(scanner);
    const char *end = scanner->end;
    const char delimiter = scanner->delimiter;
    scanner->record = at;
    *count = 0;
    if (at == end) {
        return EV_SCAN_END;
    }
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

ev_scan_result ev_skip_record(ev_scanner *scanner) {
    const char *start = skip_blank_lines(scanner);
    const char *stop = find_stop(start, scanner->end, '"', '"');
    if (stop == scanner->end || *stop == '"') {
        size_t count = 0;
        return ev_scan_record(scanner, NULL, 0, &count);
    }
    scanner->record = start;
    scanner->at = stop;
    return EV_SCAN_RECORD;
}

const char *ev_find_line_end(const char *at, const char *end) {
    return find_stop(at, end, '\n', '\n');
}
