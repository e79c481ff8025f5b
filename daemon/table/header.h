/* The names of a delimited table's columns. */
#ifndef EVOLVD_TABLE_HEADER_H
#define EVOLVD_TABLE_HEADER_H

#include "dialect.h"

/* Lets the wanted columns settle a doubt about the first record, which `cells` holds, and warns if
 * one remains. */
bool ev_header_confirm(ev_dialect *dialect, const ev_cell *cells, const ev_read_options *options,
                       ev_error *error);

/* Adds distinct names for the cells. Those of a table with no header are all empty. */
bool ev_header_name(const ev_cell *cells, size_t width, bool first_rules, ev_names *names,
                    ev_error *error);

/* Warns if two of the cells name a wanted column, and only the first is read. */
bool ev_header_check_wanted(const ev_cell *cells, const ev_names *names,
                            const ev_read_options *options, ev_error *error);

/* Whether a name is one that a column with no name is given. */
bool ev_is_made_up_name(const char *name);

/* Drops the columns that have neither a name nor a value, and warns of those that were renamed. */
bool ev_header_tidy(const ev_cell *cells, bool header, ev_table *table, json_t *warnings,
                    ev_error *error);

#endif
