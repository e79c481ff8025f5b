/* Long lists of numbers in source code, with a comma after every one. */
#ifndef EVOLVD_EXPORT_NUMBER_LIST_H
#define EVOLVD_EXPORT_NUMBER_LIST_H

#include "evolvd/memory.h"

typedef struct ev_number_list {
    ev_buffer *out;
    size_t count;
} ev_number_list;

void ev_list_integer(ev_number_list *items, int64_t value);
void ev_list_real(ev_number_list *items, double value);

#endif
