#include "learn/sparse_coding/holes.h"

#include "evolvd/random.h"
#include "learn/shards.h"
#include "learn/sparse_coding/reconstruct.h"

#include <stdlib.h>
#include <string.h>

typedef struct refill {
    const ev_coding_problem *problem;
    ev_coding_parameters parameters;
    size_t first_row, first_hole;
} refill;

/* Copies the rows that have these holes, with NaN in them, and returns their count. */
static size_t gather_rows(const ev_coding_problem *problem, size_t hole, size_t end, float *cells,
                          uint64_t *rows) {
    size_t dimensions = problem->settings.model.dimensions;
    size_t count = 0;
    for (; hole < end; hole++) {
        size_t row = problem->holes[hole] / dimensions;
        if (count == 0 || rows[count - 1] != row) {
            memcpy(cells + count * dimensions, problem->values + row * dimensions,
                   dimensions * sizeof *cells);
            rows[count++] = row;
        }
        cells[(count - 1) * dimensions + problem->holes[hole] % dimensions] = NAN;
    }
    return count;
}

static bool draw_cells(void *context, const ev_shard *shard, void *partial, ev_error *error) {
    const refill *work = context;
    const ev_coding_problem *problem = work->problem;
    size_t dimensions = work->parameters.dimensions;
    size_t hole = ev_coding_first_hole(problem, work->first_row + shard->first);
    size_t end = ev_coding_first_hole(problem, work->first_row + shard->first + shard->count);
    size_t most_rows = ev_min_size(shard->count, end - hole);
    uint64_t *rows = EV_NEW(uint64_t, most_rows, error);
    float *cells = ev_allocate(2 * most_rows, dimensions * sizeof(float), error);
    bool ok = rows && cells;
    if (ok && hole < end) {
        ev_coding_matrix matrix = {dimensions, gather_rows(problem, hole, end, cells, rows), cells,
                                   rows};
        float *expected = cells + most_rows * dimensions;
        ok = ev_coding_reconstruct(work->parameters, &matrix, expected, error);
        uint64_t seed = ev_derive_seed(~work->parameters.seed, work->parameters.iteration);
        for (size_t i = 0; ok && hole < end; i++) {
            if (isnan(cells[i])) {
                ev_random random = ev_random_stream(seed, hole);
                ((double *)partial)[hole++ - work->first_hole] =
                    expected[i] + sqrt(work->parameters.variance) * ev_random_normal(&random);
            }
        }
    }
    free(cells);
    free(rows);
    return ok;
}

bool ev_coding_refill(const ev_coding_run *run, const ev_coding_problem *problem,
                      const ev_step *step, ev_coding_range range, float *values, ev_error *error) {
    refill work = {problem, ev_coding_run_parameters(run, problem), range.first,
                   ev_coding_first_hole(problem, range.first)};
    size_t count = ev_coding_first_hole(problem, range.first + range.count) - work.first_hole;
    ev_shards shards = {.rows = range.count, .block_rows = 1};
    double *drawn = EV_NEW(double, count, error);
    bool ok = drawn &&
              ev_shards_sum(&shards, step, EV_SUM_DOUBLES, drawn, count, draw_cells, &work, error);
    for (size_t i = 0; ok && i < count; i++) {
        values[problem->holes[work.first_hole + i]] = (float)drawn[i];
    }
    free(drawn);
    return ok;
}
