/* Values as JSON or CSV text, for answers too long to build as trees. */
#ifndef EVOLVD_LEARN_TEXT_H
#define EVOLVD_LEARN_TEXT_H

#include "evolvd/memory.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The shortest digits that read back as the same double, or null if it is not finite. */
void ev_write_number(ev_buffer *out, double value);

void ev_write_text(ev_buffer *out, const char *text);
void ev_write_json_string(ev_buffer *out, const char *text);

/* One cell holding `prefix`, which needs no quoting, and then `text`. */
void ev_write_csv_cell(ev_buffer *out, const char *prefix, const char *text);

/* Appends `count` pieces in order, which `write` makes on all spare cores. */
typedef bool ev_piece_writer(const void *context, size_t index, ev_buffer *out, ev_error *error);
bool ev_write_pieces(ev_buffer *out, size_t count, ev_piece_writer *write, const void *context,
                     ev_error *error);

#ifdef __cplusplus
}
#endif
#endif
