/* Uploaded bytes as UTF-8 text. */
#ifndef EVOLVD_TABLE_TEXT_H
#define EVOLVD_TABLE_TEXT_H

#include "evolvd/table.h"

typedef struct ev_text {
    const char *start, *end;
    const char *flaw; /* the first NUL or byte that is not UTF-8, or NULL */
    ev_buffer owned;  /* empty when the uploaded bytes are used where they lie */
} ev_text;

/* Converts from the encoding that the options name, or else guesses one and reports it. Drops any
 * byte-order mark. The caller frees `text->owned`, even on failure. */
bool ev_text_decode(ev_bytes bytes, const ev_read_options *options, ev_text *text, ev_error *error);

bool ev_encoding_exists(const char *encoding);

/* The line, from 1, that `position` is on. */
size_t ev_text_line(const ev_text *text, const char *position);

/* Sets the error that describes `text->flaw`. */
void ev_text_report_flaw(const ev_text *text, ev_error *error);

#endif
