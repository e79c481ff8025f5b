/* A set of strings, numbered in the order that they were added: levels, or column names. */
#ifndef EVOLVD_TABLE_NAMES_H
#define EVOLVD_TABLE_NAMES_H

#include "cell.h"

/* Starts as {0}. */
typedef struct ev_names {
    char **items;
    size_t count;
    int32_t *slots; /* open addressing: an item's index plus one, or 0 */
    size_t slot_count;
} ev_names;

enum { EV_NO_NAME = -1 };

/* The index of a cell that is not escaped, or EV_NO_NAME. */
int32_t ev_names_find(const ev_names *names, ev_cell name);

/* The same for `count` cells that lie `stride` apart, but faster. It stops at one that is escaped
 * or not found, and returns how many indices it wrote. */
size_t ev_names_find_run(const ev_names *names, const ev_cell *cells, size_t stride, size_t count,
                         int32_t *indices);

/* Appends a copy. If the name is there already, ev_names_find goes on giving the earlier one. */
bool ev_names_add(ev_names *names, ev_cell name, ev_error *error);

void ev_names_free(ev_names *names);

#endif
