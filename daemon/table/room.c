/* Filling a long column in small pages takes a fault for every 512 numbers, so it asks for huge
 * ones. Only those that it all but fills are worth their memory. */
#include "room.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 * 1024 * 1024, MOST_UNUSED = HUGE_PAGE / 8 };

void *ev_column_room(size_t count, size_t item_size, ev_error *error) {
    size_t size = count * item_size;
    size_t huge = (size + MOST_UNUSED) / HUGE_PAGE * HUGE_PAGE;
    void *items = NULL;
    if (huge > 0 && posix_memalign(&items, HUGE_PAGE, ev_max_size(size, huge)) == 0) {
        (void)madvise(items, huge, MADV_HUGEPAGE);
        return items;
    }
    /* Not ev_allocate: whether the whole table fits is for ev_budget_claim to say. */
    items = malloc(ev_max_size(size, 1));
    if (!items) {
        (void)EV_OUT_OF_MEMORY(error);
    }
    return items;
}
