#include "learn/autoclass/rows.h"

#include "evolvd/parallel.h"
#include "evolvd/random.h"
#include "scoring/mixture_terms.h"

#include <stdlib.h>

enum { TILE = EV_MIXTURE_TILE_ROWS, TILES_AT_ONCE = 64 };

static void *open_copy(const void *mixture, ev_stream *stream, ev_error *error) {
    return ev_mixture_kernels_for(stream->device)->rows_open(stream, mixture, error);
}

static void close_copy(void *copy, const ev_device *device) {
    ev_mixture_kernels_for(device)->rows_close(copy);
}

/* The mixture's columns are the single reals, the discretes, and the blocks' reals. */
static size_t column_of_real(const ev_class_terms *terms, size_t real) {
    return real < terms->single_count ? real : real + terms->discrete_count;
}

static bool describe_terms(ev_mixture *mixture, const ev_class_terms *terms, ev_error *error) {
    size_t count = terms->single_count + terms->discrete_count + terms->block_count;
    ev_mixture_term *list = EV_NEW(ev_mixture_term, count, error);
    double *errors = EV_NEW(double, terms->real_count + terms->discrete_count, error);
    mixture->terms = list;
    mixture->errors = errors;
    if (!list || !errors) {
        return false;
    }
    ev_mixture_term *next = list;
    for (size_t i = 0; i < terms->single_count; i++) {
        const ev_class_real *real = &terms->reals[i];
        *next++ = (ev_mixture_term){
            .kind = real->has_missing ? EV_MIXTURE_GAPPED : EV_MIXTURE_NORMAL,
            .size = 1,
            .prior = ev_normal_prior_of(real->error, real->has_missing, real->known_share)};
    }
    for (size_t i = 0; i < terms->discrete_count; i++) {
        *next++ = (ev_mixture_term){.kind = EV_MIXTURE_LEVELS,
                                    .size = (uint32_t)terms->discretes[i].level_count};
    }
    for (size_t i = 0; i < terms->block_count; i++) {
        *next++ =
            (ev_mixture_term){.kind = EV_MIXTURE_BLOCK, .size = (uint32_t)terms->blocks[i].size};
    }
    for (size_t i = 0; i < terms->real_count; i++) {
        errors[column_of_real(terms, i)] = terms->reals[i].error;
    }
    ev_mixture_lay_out(mixture, list, count);
    return true;
}

static ev_mixture_cell *add_cells(ev_class_rows *rows, ev_error *error) {
    size_t count = ev_mixture_cell_count(&rows->mixture);
    ev_mixture_cell *cells = EV_NEW(ev_mixture_cell, count, error);
    if (cells) {
        ev_prefer_huge_pages(cells, count * sizeof *cells);
    }
    rows->mixture.cells = cells;
    rows->on_devices = EV_RESIDENT(open_copy, close_copy, &rows->mixture);
    return cells;
}

typedef struct encoding {
    const ev_class_terms *terms;
    const ev_examples *examples;
    const ev_mixture *mixture;
    ev_mixture_cell *cells;
} encoding;

static void encode_tile(const encoding *work, size_t first) {
    const ev_class_terms *terms = work->terms;
    const ev_table *table = work->examples->inputs;
    size_t count = ev_min_size(TILE, table->rows - first);
    ev_mixture_cell *tile = work->cells + ev_mixture_place(work->mixture, first, 0);
    for (size_t i = 0; i < terms->real_count; i++) {
        ev_class_encode_reals(&terms->reals[i], table, first, count,
                              &tile[column_of_real(terms, i) * TILE].real);
    }
    for (size_t i = 0; i < terms->discrete_count; i++) {
        uint16_t codes[TILE];
        ev_class_encode_codes(&terms->discretes[i], table, first, count, codes);
        for (size_t row = 0; row < count; row++) {
            tile[(terms->single_count + i) * TILE + row].level = codes[row];
        }
    }
    for (size_t row = 0; row < count; row++) {
        tile[(size_t)work->mixture->columns * TILE + row].real =
            (float)ev_example_weight(work->examples, first + row);
    }
}

static bool encode_tiles(void *context, size_t index, ev_error *error) {
    (void)error;
    const encoding *work = context;
    size_t end = ev_min_size((index + 1) * TILES_AT_ONCE * TILE, work->mixture->rows);
    for (size_t first = index * TILES_AT_ONCE * TILE; first < end; first += TILE) {
        encode_tile(work, first);
    }
    return true;
}

bool ev_class_rows_encode(ev_class_rows *rows, const ev_class_terms *terms,
                          const ev_examples *examples, ev_error *error) {
    rows->mixture.rows = terms->rows;
    rows->mixture.weight = terms->weight;
    if (!describe_terms(&rows->mixture, terms, error)) {
        return false;
    }
    encoding work = {terms, examples, &rows->mixture, add_cells(rows, error)};
    size_t parts = (ev_mixture_tiles(terms->rows) + TILES_AT_ONCE - 1) / TILES_AT_ONCE;
    return work.cells && ev_parallel_for(parts, encode_tiles, &work, error);
}

bool ev_class_rows_sample(ev_class_rows *sample, const ev_class_rows *all, size_t count,
                          uint64_t seed, ev_error *error) {
    const ev_mixture *from = &all->mixture;
    ev_mixture *to = &sample->mixture;
    *to = *from;
    to->rows = count;
    to->weight = 0;
    to->terms = ev_duplicate(from->terms, from->term_count, sizeof *from->terms, error);
    to->errors = ev_duplicate(from->errors, from->columns, sizeof *from->errors, error);
    ev_mixture_cell *cells = add_cells(sample, error);
    if (!to->terms || !to->errors || !cells) {
        return false;
    }
    ev_random random = {seed};
    for (size_t row = 0, taken = 0; taken < count; row++) {
        if (ev_random_below(&random, from->rows - row) < count - taken) {
            for (size_t column = 0; column <= from->columns; column++) {
                cells[ev_mixture_place(to, taken, column)] = ev_class_cell_at(from, row, column);
            }
            to->weight += ev_class_row_weight(to, taken++);
        }
    }
    return true;
}

void ev_class_rows_clear(ev_class_rows *rows) {
    ev_resident_clear(&rows->on_devices);
    free((void *)rows->mixture.terms);
    free((void *)rows->mixture.errors);
    free((void *)rows->mixture.cells);
    rows->mixture = (ev_mixture){0};
}
