#include "cpu/mixture.h"

#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <stdlib.h>
#include <string.h>

/* Rows are summed in chunks, whose size does not depend on the number of threads. */
enum { LEAST_CHUNK_TILES = 32, MOST_CHUNKS = 64, MOST_PARTIAL_SUMS = 1 << 23 };

enum { CACHE_LINE = 64 };

typedef struct batch {
    const ev_mixture *mixture;
    ev_mixture_try *const *tries;
    size_t first_row, row_count;
    size_t cycles;
} batch;

/* One try's pass over a batch's rows. */
typedef struct pass {
    const batch *of;
    ev_mixture_cycle cycle;
    size_t chunks, chunk_rows, sum_count;
    double *sums; /* each chunk's; the first then gets the total */
} pass;

static bool pass_open(const batch *work, ev_mixture_try *attempt, pass *it, ev_error *error) {
    size_t sum_count = ev_mixture_sum_count(work->mixture, attempt);
    size_t tiles = ev_mixture_tiles(work->row_count);
    size_t most = ev_min_size(MOST_CHUNKS, 1 + MOST_PARTIAL_SUMS / sum_count);
    size_t chunk_tiles = ev_max_size(LEAST_CHUNK_TILES, (tiles + most - 1) / most);
    *it = (pass){.of = work,
                 .chunks = (tiles + chunk_tiles - 1) / chunk_tiles,
                 .chunk_rows = chunk_tiles * EV_MIXTURE_TILE_ROWS,
                 .sum_count = sum_count};
    size_t sum_bytes = it->chunks * sum_count * sizeof(double);
    size_t cycle_bytes = ev_cycle_bytes(work->mixture, attempt->room);
    char *memory = aligned_alloc(CACHE_LINE, sum_bytes + cycle_bytes);
    if (!memory) {
        return EV_OUT_OF_MEMORY(error);
    }
    it->sums = (double *)memory;
    it->cycle = ev_cycle_in(memset(memory + sum_bytes, 0, cycle_bytes), work->mixture, attempt);
    return true;
}

static bool run_chunk(void *context, size_t index, ev_error *error) {
    (void)error;
    const pass *it = context;
    size_t first = index * it->chunk_rows;
    size_t end = ev_min_size(first + it->chunk_rows, it->of->row_count);
    double *sums = memset(it->sums + index * it->sum_count, 0, it->sum_count * sizeof *sums);
    ev_mixture_pass_kernel *kernel = EV_SIMD_PICK(ev_mixture_pass);
    kernel(&it->cycle, it->of->first_row + first, it->of->first_row + end, sums);
    return true;
}

static bool pass_run(pass *it, ev_error *error) {
    ev_cycle_begin(&it->cycle);
    bool ok = ev_parallel_for(it->chunks, run_chunk, it, error);
    for (size_t chunk = 1; ok && chunk < it->chunks; chunk++) {
        for (size_t i = 0; i < it->sum_count; i++) {
            it->sums[i] += it->sums[chunk * it->sum_count + i];
        }
    }
    return ok;
}

static bool advance_one(void *context, size_t index, ev_error *error) {
    const batch *work = context;
    ev_mixture_try *attempt = work->tries[index];
    pass it;
    bool ok = pass_open(work, attempt, &it, error);
    for (size_t cycle = 0; ok && cycle < work->cycles && !attempt->done; cycle++) {
        ok = pass_run(&it, error);
        if (ok) {
            ev_cycle_end(&it.cycle, it.sums);
        }
    }
    free(it.sums);
    return ok;
}

static bool advance(ev_stream *stream, const ev_mixture_rows *rows, ev_mixture_try *const *tries,
                    size_t count, size_t cycles, ev_error *error) {
    (void)stream;
    const ev_mixture *mixture = (const ev_mixture *)rows;
    batch work = {mixture, tries, 0, mixture->rows, cycles};
    return ev_parallel_for(count, advance_one, &work, error);
}

static bool pass_each(ev_stream *stream, const ev_mixture_rows *rows, size_t first_row,
                      size_t row_count, ev_mixture_try *const *tries, size_t count, double *sums,
                      ev_error *error) {
    (void)stream;
    batch work = {(const ev_mixture *)rows, tries, first_row, row_count, 1};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        pass it;
        ok = pass_open(&work, tries[i], &it, error) && pass_run(&it, error);
        if (ok) {
            memcpy(sums, it.sums, it.sum_count * sizeof *sums);
            sums += it.sum_count;
        }
        free(it.sums);
    }
    return ok;
}

static ev_mixture_rows *rows_open(ev_stream *stream, const ev_mixture *mixture, ev_error *error) {
    (void)stream;
    return ev_duplicate(mixture, 1, sizeof *mixture, error);
}

static void rows_close(ev_mixture_rows *rows) {
    free(rows);
}

const ev_mixture_kernels ev_cpu_mixture_kernels = {rows_open, rows_close, advance, pass_each};
