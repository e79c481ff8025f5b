/* Files that people mistake for tables, or that hold tables which evolvd cannot read. Each check
 * fails with the format's name and a way to get a table out of it. */
#ifndef EVOLVD_TABLE_FOREIGN_H
#define EVOLVD_TABLE_FOREIGN_H

#include "archive.h"

/* A mark counts only among bytes that text does not have, so a column may be called PAR1 or ORC. */
bool ev_check_not_foreign_binary(ev_bytes bytes, ev_error *error);

/* For UTF-8 with no byte-order mark. */
bool ev_check_not_foreign_text(ev_bytes bytes, ev_error *error);

bool ev_check_not_foreign_archive(const ev_archive *archive, ev_error *error);

#endif
