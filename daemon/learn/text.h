/* Answers too long to build as trees. */
#ifndef EVOLVD_LEARN_TEXT_H
#define EVOLVD_LEARN_TEXT_H

#include "evolvd/text.h"

/* One cell holding `prefix`, which needs no quoting, and then `text`. */
void ev_write_csv_cell(ev_buffer *out, const char *prefix, const char *text);

/* Appends `count` pieces in order, which `write` makes on all spare cores. */
typedef bool ev_piece_writer(const void *context, size_t index, ev_buffer *out, ev_error *error);
bool ev_write_pieces(ev_buffer *out, size_t count, ev_piece_writer *write, const void *context,
                     ev_error *error);

#endif
