#include "learn/sparse_grid/raised.h"

#include "evolvd/memory.h"

#include <stdlib.h>

bool ev_raised_find(const ev_grid *grid, ev_raised *raised, ev_error *error) {
    size_t count = 0;
    for (size_t cell = 0; cell < grid->points * grid->dimensions; cell++) {
        count += grid->levels[cell] > 1;
    }
    *raised = (ev_raised){EV_NEW(size_t, grid->points + 1, error), EV_NEW(size_t, count, error)};
    if (!raised->starts || !raised->dimensions) {
        return false;
    }
    count = 0;
    for (size_t point = 0; point < grid->points; point++) {
        for (size_t dimension = 0; dimension < grid->dimensions; dimension++) {
            if (grid->levels[point * grid->dimensions + dimension] > 1) {
                raised->dimensions[count++] = dimension;
            }
        }
        raised->starts[point + 1] = count;
    }
    return true;
}

void ev_raised_free(ev_raised *raised) {
    free(raised->starts);
    free(raised->dimensions);
}
