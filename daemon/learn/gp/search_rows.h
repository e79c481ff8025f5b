/* The rows of a search as the kernels want them, copied to each device once. */
#ifndef EVOLVD_GP_SEARCH_ROWS_H
#define EVOLVD_GP_SEARCH_ROWS_H

#include "evolvd/gp_kernels.h"
#include "learn/gp/features.h"
#include "learn/resident.h"

typedef struct ev_search_rows {
    ev_feature_matrix matrix;
    size_t *source_rows; /* for each row of the matrix, its row in the examples */
    ev_resident copies;
} ev_search_rows;

/* `picks` lists `count` rows of the examples, perhaps some twice; NULL takes each row once. A
 * `class_count` of 0 shuffles all rows together. */
ev_search_rows *ev_search_rows_create(const ev_features *features, const ev_examples *examples,
                                      size_t class_count, const size_t *picks, size_t count,
                                      uint64_t seed, ev_error *error);

/* The copy on the stream's device, made at first use. Any thread may call it. */
const ev_gp_rows *ev_search_rows_on(ev_search_rows *rows, ev_stream *stream, ev_error *error);

/* Sorts the picked rows, or with NULL the first `count`, into `grouped`. `starts` comes as
 * class_count + 1 zeros, and is left with where each class begins. */
void ev_group_by_class(const int32_t *labels, const size_t *picks, size_t count, size_t class_count,
                       size_t *starts, size_t *grouped);

uint64_t ev_search_rows_bytes(const ev_search_rows *rows);
void ev_search_rows_free(ev_search_rows *rows);

#endif
