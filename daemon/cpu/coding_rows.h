/* The rows that both kinds of sparse coding E-step read on the CPU, and their passes' sums. */
#ifndef EVOLVD_CPU_CODING_ROWS_H
#define EVOLVD_CPU_CODING_ROWS_H

#include "scoring/coding_plan.h"

typedef struct ev_part_sums {
    size_t capacity;
    size_t parts, count; /* of the pass that has borrowed it */
    double values[];     /* of each part in turn */
} ev_part_sums;

struct ev_coding_rows {
    ev_coding_matrix matrix;
    ev_coding_lengths lengths;
    ev_part_sums *_Atomic spare; /* kept between passes, since fresh pages cost a fault each */
};

ev_coding_rows *ev_cpu_coding_rows_open(ev_stream *stream, const ev_coding_matrix *matrix,
                                        ev_error *error);
void ev_cpu_coding_rows_close(ev_coding_rows *rows);

/* The rows of each part of a pass, by its size alone: whole blocks, unless rows are so costly that
 * a pass may have no more than one. */
size_t ev_coding_part_rows(const ev_coding_plan *plan, const ev_coding_pass *pass,
                           size_t block_rows);

/* Room for `count` sums in each part. Passes that run at once get one each. */
ev_part_sums *ev_part_sums_borrow(const ev_coding_rows *rows, size_t parts, size_t count,
                                  ev_error *error);
void ev_part_sums_return(const ev_coding_rows *rows, ev_part_sums *sums);

/* Zeroes a part's sums, and gives them. */
double *ev_part_sums_begin(ev_part_sums *sums, size_t part);

/* Sets `count` of the totals, from `first` on, by adding the parts in order. */
void ev_part_sums_add(const ev_part_sums *sums, size_t first, size_t count, double *totals);

#endif
