/* What to tell the user about cells that are not plainly numbers or dates. Each text names the
 * cause, the place and the override, and serves as an error or as a warning. */
#ifndef EVOLVD_TABLE_DOUBTS_H
#define EVOLVD_TABLE_DOUBTS_H

#include "numerals.h"

/* `row` counts from 1. */
void ev_error_place(ev_error *error, const char *column, size_t row);

/* Adds a doubt to the warnings. If it `stops_training`, no job may use its column as it is. */
bool ev_warn_of(json_t *warnings, const char *code, const ev_error *doubt, bool stops_training,
                ev_error *error);

/* For a cell that does not fit its column's settled type. `row` counts from 0. Returns false. */
bool ev_refuse_cell(const ev_numerals *column, const char *name, size_t row, ev_cell cell,
                    ev_error *error);

/* For the cell that made a column categories. `row` counts from 1. */
void ev_describe_stray(const ev_numerals *column, const char *name, size_t row, ev_cell cell,
                       ev_error *doubt);

void ev_describe_undecided(const ev_numerals *column, const char *name, ev_error *doubt);

/* For a column that was read as numbers or dates. */
bool ev_warn_of_numerals(const ev_numerals *column, const ev_notation *table, const char *name,
                         json_t *warnings, ev_error *error);

#endif
