/* A SELECT has no variables, so one is made as a chain of subqueries, or layers. A column is
 * computed in the first layer after those that it uses, and handed on until its last use. */
#ifndef EVOLVD_EXPORT_SQL_LAYERS_H
#define EVOLVD_EXPORT_SQL_LAYERS_H

#include "evolvd/memory.h"

/* Starts as {0}. Lack of memory is reported by ev_layers_write. */
typedef struct ev_layers {
    ev_buffer text;  /* the caller writes each column's expression here */
    size_t earliest; /* no new column goes into a layer before this one */
    size_t top;      /* the last layer so far */
    size_t count;    /* of columns */
    ev_buffer columns;
    ev_buffer used; /* the columns that the expression being written uses */
} ev_layers;

/* Writes a column's name into the expression. One that uses no column may read the table `input`,
 * as long as `earliest` is 0. */
void ev_layers_use(ev_layers *layers, size_t index);

/* Makes a column of what was written since the last one. */
size_t ev_layers_end_column(ev_layers *layers);

/* Takes what was written since the last column as the list of results, and appends the layers as
 * common table expressions, and the SELECT. EV_ERR_INVALID if SQLite could not run that. */
bool ev_layers_write(ev_layers *layers, ev_buffer *out, ev_error *error);
void ev_layers_free(ev_layers *layers);

#endif
