/* Passes the rows to the columns' builders. */
#ifndef EVOLVD_TABLE_FEED_H
#define EVOLVD_TABLE_FEED_H

#include "builder.h"
#include "rows.h"

/* Reads the rows as often as the builders need. Of several errors, it reports the first by
 * row, and then by column. */
bool ev_feed_builders(const ev_rows *rows, ev_builder *builders, size_t builder_count,
                      ev_error *error);

#endif
