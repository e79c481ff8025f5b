/* Columns that had better not be inputs, and the warnings about them. */
#ifndef EVOLVD_SUSPECTS_H
#define EVOLVD_SUSPECTS_H

#include "evolvd/table.h"

typedef struct ev_suspicion {
    const char *code;
    /* Sets `*reason` to static text that follows the column's name, or leaves it NULL. Several
     * threads call it at once. */
    bool (*judge)(const void *context, const ev_column *column, size_t rows, const char **reason,
                  ev_error *error);
    const void *context;
} ev_suspicion;

/* Warns of the first few columns that are judged suspect. Each warning's `ignore` lists `ignored`
 * (an array of names, or NULL) and all of them. A table's only column is never suspect. */
bool ev_warn_of_suspects(const ev_table *table, ev_suspicion suspicion, const json_t *ignored,
                         json_t *warnings, ev_error *error);

/* Columns that name their rows. */
extern const ev_suspicion ev_id_suspicion;

/* For an upload: ids, whole numbers too long for a double, codes such as -999, and totals. */
bool ev_warn_of_columns(const ev_table *table, json_t *warnings, ev_error *error);

#endif
