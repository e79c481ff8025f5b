/* Rows for the sparse grid kernels: their order, and their layout. */
#include "scoring/grid_pass.h"

#include "evolvd/memory.h"

#include <stdlib.h>

static float value_at(const ev_grid_matrix *matrix, size_t dimension, size_t row) {
    float value = matrix->values[dimension * matrix->stride + row];
    return value > 1 ? 1 : value > 0 ? value : 0;
}

ev_grid_rows *ev_grid_rows_pack(ev_stream *stream, const ev_grid_matrix *matrix, ev_error *error) {
    (void)stream;
    size_t block_floats = ev_grid_block_floats(matrix->dimensions);
    ev_grid_rows *rows = EV_NEW(ev_grid_rows, 1, error);
    float *blocks = EV_NEW(float, ev_grid_blocks(matrix->rows) * block_floats, error);
    if (!rows || !blocks) {
        free(rows);
        free(blocks);
        return NULL;
    }
    for (size_t dimension = 0; dimension <= matrix->dimensions; dimension++) {
        float *column = blocks + dimension * EV_GRID_BLOCK_ROWS;
        for (size_t row = 0; row < matrix->rows; row++) {
            column[row / EV_GRID_BLOCK_ROWS * block_floats + row % EV_GRID_BLOCK_ROWS] =
                dimension < matrix->dimensions ? value_at(matrix, dimension, row)
                : matrix->weights              ? matrix->weights[row]
                                               : 1;
        }
    }
    *rows = (ev_grid_rows){matrix->dimensions, matrix->rows, blocks, 0};
    return rows;
}

void ev_grid_rows_free(ev_grid_rows *rows) {
    if (rows) {
        free(rows->blocks);
        free(rows);
    }
}

typedef struct keyed_row {
    uint64_t key;
    size_t row;
} keyed_row;

/* The row's cell along the Z curve, read as a Gray code: the curve then turns back at each halving
 * where it would jump, so a run of rows that straddles two cells differs in one dimension only. */
static uint64_t place_on_curve(const ev_grid_matrix *matrix, size_t row) {
    size_t dimensions = ev_min_size(matrix->dimensions, 64);
    unsigned bits = (unsigned)ev_min_size(64 / ev_max_size(dimensions, 1), EV_GRID_MAX_LEVEL);
    uint32_t count = 1U << bits;
    uint32_t cells[64];
    for (size_t dimension = 0; dimension < dimensions; dimension++) {
        uint32_t cell = (uint32_t)(value_at(matrix, dimension, row) * (float)count);
        cells[dimension] = cell < count ? cell : count - 1;
    }
    uint64_t key = 0;
    for (unsigned bit = bits; bit-- > 0;) {
        for (size_t dimension = 0; dimension < dimensions; dimension++) {
            key = key << 1U | ((key ^ cells[dimension] >> bit) & 1U);
        }
    }
    return key;
}

static int compare_keyed_rows(const void *left, const void *right) {
    const keyed_row *a = left;
    const keyed_row *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : (a->row > b->row) - (a->row < b->row);
}

bool ev_grid_order_rows(const ev_grid_matrix *matrix, size_t *order, ev_error *error) {
    keyed_row *keyed = EV_NEW(keyed_row, matrix->rows, error);
    if (!keyed) {
        return false;
    }
    for (size_t row = 0; row < matrix->rows; row++) {
        keyed[row] = (keyed_row){place_on_curve(matrix, row), row};
    }
    qsort(keyed, matrix->rows, sizeof *keyed, compare_keyed_rows);
    for (size_t at = 0; at < matrix->rows; at++) {
        order[at] = keyed[at].row;
    }
    free(keyed);
    return true;
}
