#include "learn/gp/search_rows.h"

#include "evolvd/random.h"

#include <stdlib.h>

void ev_group_by_class(const int32_t *labels, const size_t *picks, size_t count, size_t class_count,
                       size_t *starts, size_t *grouped) {
    for (size_t i = 0; i < count; i++) {
        starts[class_count > 1 ? labels[picks ? picks[i] : i] : 0]++;
    }
    for (size_t label = 1; label <= class_count; label++) {
        starts[label] += starts[label - 1];
    }
    /* Each entry is now its class's end; filling backwards leaves it at the start. */
    for (size_t i = 0; i < count; i++) {
        size_t row = picks ? picks[i] : i;
        grouped[--starts[class_count > 1 ? labels[row] : 0]] = row;
    }
}

static void shuffle_within_classes(const ev_search_rows *rows, uint64_t seed) {
    const size_t *starts = rows->matrix.class_starts;
    ev_random random = ev_random_stream(seed, 0);
    for (size_t label = 0; label < rows->matrix.class_count; label++) {
        ev_random_shuffle(&random, rows->source_rows + starts[label],
                          starts[label + 1] - starts[label]);
    }
}

static void *open_copy(const void *matrix, ev_stream *stream, ev_error *error) {
    return ev_gp_kernels_for(stream->device)->rows_open(stream, matrix, error);
}

static void close_copy(void *copy, const ev_device *device) {
    ev_gp_kernels_for(device)->rows_close(copy);
}

ev_search_rows *ev_search_rows_create(const ev_features *features, const ev_examples *examples,
                                      size_t class_count, const size_t *picks, size_t count,
                                      uint64_t seed, ev_error *error) {
    ev_search_rows *rows = EV_NEW(ev_search_rows, 1, error);
    if (!rows) {
        return NULL;
    }
    rows->copies = EV_RESIDENT(open_copy, close_copy, &rows->matrix);
    count = picks ? count : examples->inputs->rows;
    class_count = ev_max_size(class_count, 1);
    size_t *starts = EV_NEW(size_t, class_count + 1, error);
    float *values = ev_allocate(count, features->count * sizeof(float), error);
    rows->source_rows = EV_NEW(size_t, count, error);
    rows->matrix = (ev_feature_matrix){values, count, features->count, starts, class_count};
    bool ok = starts && values && rows->source_rows;
    if (ok) {
        ev_prefer_huge_pages(values, ev_search_rows_bytes(rows));
        ev_group_by_class(examples->labels, picks, count, class_count, starts, rows->source_rows);
        shuffle_within_classes(rows, seed);
    }
    if (!ok ||
        !ev_features_encode(features, examples->inputs, rows->source_rows, count, values, error)) {
        ev_search_rows_free(rows);
        return NULL;
    }
    return rows;
}

const ev_gp_rows *ev_search_rows_on(ev_search_rows *rows, ev_stream *stream, ev_error *error) {
    return ev_resident_on(&rows->copies, stream, error);
}

uint64_t ev_search_rows_bytes(const ev_search_rows *rows) {
    return (uint64_t)rows->matrix.rows * rows->matrix.features * sizeof(float);
}

void ev_search_rows_free(ev_search_rows *rows) {
    if (!rows) {
        return;
    }
    ev_resident_clear(&rows->copies);
    free((void *)rows->matrix.values);
    free((void *)rows->matrix.class_starts);
    free(rows->source_rows);
    free(rows);
}
