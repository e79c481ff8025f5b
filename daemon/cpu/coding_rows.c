#include "cpu/coding_rows.h"

#include "cpu/simd.h"
#include "evolvd/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

void ev_cpu_coding_rows_close(ev_coding_rows *rows) {
    if (rows) {
        ev_coding_lengths_free(&rows->lengths);
        free(rows->spare);
        free(rows);
    }
}

ev_coding_rows *ev_cpu_coding_rows_open(ev_stream *stream, const ev_coding_matrix *matrix,
                                        ev_error *error) {
    (void)stream;
    ev_coding_rows *rows = EV_NEW(ev_coding_rows, 1, error);
    if (!rows || !ev_coding_lengths_make(matrix, &rows->lengths, error)) {
        ev_cpu_coding_rows_close(rows);
        return NULL;
    }
    rows->matrix = *matrix;
    return rows;
}

size_t ev_coding_part_rows(const ev_coding_plan *plan, const ev_coding_pass *pass,
                           size_t block_rows) {
    const double costly = EV_CODING_BRIEF_WORK / 1024;
    size_t unit = plan->row_work > costly ? EV_MAX_LANES : block_rows;
    size_t parts = ev_coding_most_parts(plan->row_work * (double)pass->range.count,
                                        pass->sums ? plan->sums.count : 0);
    return (pass->range.count / (parts * unit) + 1) * unit;
}

static ev_part_sums *swap_spare(const ev_coding_rows *rows, ev_part_sums *given) {
    return atomic_exchange(&((ev_coding_rows *)rows)->spare, given);
}

static ev_part_sums *take_room(const ev_coding_rows *rows, size_t count, ev_error *error) {
    ev_part_sums *sums = swap_spare(rows, NULL);
    if (sums && sums->capacity >= count) {
        return sums;
    }
    free(sums);
    size_t bytes = sizeof *sums + count * sizeof(double);
    sums = ev_allocate(1, bytes, error);
    if (sums) {
        ev_prefer_huge_pages(sums, bytes);
        sums->capacity = count;
    }
    return sums;
}

ev_part_sums *ev_part_sums_borrow(const ev_coding_rows *rows, size_t parts, size_t count,
                                  ev_error *error) {
    ev_part_sums *sums = take_room(rows, parts * count, error);
    if (sums) {
        sums->parts = parts;
        sums->count = count;
    }
    return sums;
}

void ev_part_sums_return(const ev_coding_rows *rows, ev_part_sums *sums) {
    free(swap_spare(rows, sums));
}

double *ev_part_sums_begin(ev_part_sums *sums, size_t part) {
    return memset(sums->values + part * sums->count, 0, sums->count * sizeof(double));
}

void ev_part_sums_add(const ev_part_sums *sums, size_t first, size_t count, double *totals) {
    memset(totals + first, 0, count * sizeof *totals);
    for (size_t part = 0; part < sums->parts; part++) {
        const double *own = sums->values + part * sums->count;
        for (size_t at = first; at < first + count; at++) {
            totals[at] += own[at];
        }
    }
}
