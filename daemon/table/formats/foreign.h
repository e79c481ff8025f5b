/* Files that people mistake for tables, or that hold tables which evolvd cannot read. */
#ifndef EVOLVD_TABLE_FOREIGN_H
#define EVOLVD_TABLE_FOREIGN_H

#include "evolvd/memory.h"

/* Fails with the format's name if it is one of those. */
bool ev_check_not_foreign(ev_bytes bytes, ev_error *error);

#endif
