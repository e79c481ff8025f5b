#include "budget.h"

#include "evolvd/headroom.h"

#include <stdio.h>
#include <stdlib.h>

/* Under this many cells, reading a piece twice to learn their types is not worth the time. */
enum { FEW_CELLS = 1 << 22 };

static bool starts_with_text(const ev_rows *rows, const ev_split *first,
                             const ev_builder *builder) {
    double value = 0;
    return first->rows > 0 && builder->guessed &&
           ev_cell_number(first->cells[builder->source], &rows->notation, &value) == EV_CELL_TEXT;
}

/* A column whose type is still to be guessed is judged by its first cell. */
static uint64_t row_bytes(const ev_rows *rows, const ev_builder *builders, size_t count) {
    ev_split first = {0};
    ev_error ignored; /* the estimate is then the larger one, and reading reports the fault */
    if (rows->count * count > FEW_CELLS) {
        size_t cells = rows->pieces[0].rows * rows->names.count;
        first.cells = EV_NEW(ev_cell, cells, &ignored);
        if (first.cells) {
            (void)rows->read(rows->source, &rows->pieces[0], &first, &ignored);
        }
    }
    uint64_t bytes = 0;
    for (const ev_builder *at = builders; at < builders + count; at++) {
        bool text = at->column->field.type == EV_CATEGORY || starts_with_text(rows, &first, at);
        bytes += text ? sizeof(int32_t) : sizeof(double);
    }
    free(first.cells);
    return bytes;
}

bool ev_budget_claim(const ev_rows *rows, const ev_builder *builders, size_t count,
                     uint64_t *claimed, ev_error *error) {
    *claimed = 0;
    /* Codes, groups and the kernels' counts have 32 bits; only cells are counted in 64. */
    if (rows->count > INT32_MAX) {
        return EV_FAIL(error, EV_ERR_TOO_LARGE, "the table has %zu rows; the limit is %d",
                       rows->count, INT32_MAX);
    }
    uint64_t bytes = rows->count * row_bytes(rows, builders, count);
    char what[80];
    (void)snprintf(what, sizeof what, "a table of %zu rows and %zu columns", rows->count, count);
    bool ok = ev_headroom_claim(bytes, what, error);
    *claimed = ok ? bytes : 0;
    return ok;
}
