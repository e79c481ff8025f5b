/* Reading a cell's text from left to right. */
#ifndef EVOLVD_TABLE_CURSOR_H
#define EVOLVD_TABLE_CURSOR_H

#include "cell.h"

#include <string.h>

typedef struct ev_cursor {
    const char *at, *end;
} ev_cursor;

static inline ev_cursor ev_cursor_of(ev_cell cell) {
    return (ev_cursor){cell.text, cell.text + cell.size};
}

/* Steps past `text`, if that comes next. */
static inline bool ev_take(ev_cursor *in, const char *text) {
    const char *at = in->at;
    for (; *text; text++, at++) {
        if (at == in->end || *at != *text) {
            return false;
        }
    }
    in->at = at;
    return true;
}

/* Steps past the first of `texts` that comes next, and returns it; NULL if none does. */
static inline const char *ev_take_any(ev_cursor *in, const char *const *texts, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (ev_take(in, texts[i])) {
            return texts[i];
        }
    }
    return NULL;
}
#define EV_TAKE_ANY(in, texts) ev_take_any(in, texts, EV_COUNT_OF(texts))

/* An ordinary, no-break, thin or narrow no-break space. */
static inline bool ev_take_space(ev_cursor *in) {
    static const char *const spaces[] = {" ", "\u00a0", "\u2009", "\u202f"};
    return EV_TAKE_ANY(in, spaces) != NULL;
}

static inline size_t ev_digits_ahead(ev_cursor in) {
    const char *at = in.at;
    while (at < in.end && *at >= '0' && *at <= '9') {
        at++;
    }
    return (size_t)(at - in.at);
}

#endif
