/* What the parts of the SQL printer share. */
#ifndef EVOLVD_EXPORT_SQL_H
#define EVOLVD_EXPORT_SQL_H

#include "learn/export/source.h"
#include "learn/export/sql_layers.h"

typedef struct ev_select {
    ev_source_code code; /* writes to the layers' text */
    ev_layers layers;
    size_t *inputs;    /* the column of each input, once it is read */
    size_t *variables; /* and of each named operation */
} ev_select;

/* Writes a pattern in which $0 and $1 stand for two columns. */
void ev_select_write(ev_select *query, const char *pattern, size_t first, size_t second);

/* The same, as the end of a new column. */
size_t ev_select_column(ev_select *query, const char *pattern, size_t first, size_t second);

/* Writes a column of the table. */
void ev_select_write_input(ev_select *query, const char *name);

/* A new column with an input's numbers or codes. A cell that cannot be read stays text. */
size_t ev_select_read(ev_select *query, const ev_input *input);

/* Returns a column of days since 1970-01-01 in UTC, with NULL where the column `text`, which is in
 * lower case, is no date. */
size_t ev_select_days(ev_select *query, ev_date_order usual, size_t text);

#endif
