/* One part of a row's outputs as text. */
#ifndef EVOLVD_LEARN_OUTPUT_TEXT_H
#define EVOLVD_LEARN_OUTPUT_TEXT_H

#include "learn/predicted.h"

/* Its columns' names, with commas between them. */
void ev_write_output_names(const ev_prediction *prediction, size_t part, ev_buffer *out);

/* Its cells with commas between them, or its one JSON value. */
void ev_write_output(const ev_prediction *prediction, size_t part, size_t row, ev_format format,
                     ev_buffer *out);

#endif
