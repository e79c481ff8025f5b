/* What must hold for the reading of any bytes as a table. */
#ifndef EVOLVD_TESTS_TABLE_LAWS_H
#define EVOLVD_TESTS_TABLE_LAWS_H

#include "evolvd/table.h"

/* An input may start with a line such as ?{"header":"no"}. Takes it off, and gives the overrides:
 * none if there is no such line, and NULL if they are refused. */
json_t *take_overrides(ev_bytes *input);

/* The table, or the error, does not depend on the size of the pieces. A table is the same when it
 * is read again as a stored one, and when it is printed as JSON Lines and read back. */
void check_table_laws(ev_bytes bytes, const json_t *overrides);

#endif
