/* Dates in a file's own notation, rewritten in ISO 8601 for the builders to read. */
#ifndef EVOLVD_TABLE_MOMENT_H
#define EVOLVD_TABLE_MOMENT_H

#include "table/cell.h"

enum { EV_MILLISECONDS_A_DAY = 24 * 60 * 60 * 1000 };

/* Appends a time since 1970 in the years 1 to 9999. Midnight is left out, unless `with_time`. */
void ev_write_moment(ev_buffer *out, int64_t milliseconds, bool with_time);

/* Appends hours, minutes and seconds, and the milliseconds if there are any. */
void ev_write_clock(ev_buffer *out, int64_t milliseconds);

/* Reads a cell by a pattern of Java's SimpleDateFormat, such as yyyy-MM-dd'T'HH:mm. */
bool ev_parse_moment(ev_cell cell, const char *pattern, int64_t *milliseconds);

#endif
