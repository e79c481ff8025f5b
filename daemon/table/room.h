/* Memory for a column's cells. */
#ifndef EVOLVD_TABLE_ROOM_H
#define EVOLVD_TABLE_ROOM_H

#include "evolvd/memory.h"

/* Like ev_allocate, but the caller must write every item. */
void *ev_column_room(size_t count, size_t item_size, ev_error *error);

#endif
