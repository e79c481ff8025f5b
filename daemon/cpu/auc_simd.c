/* AUCs of a group of programs from a histogram for each side; scoring/bins.h describes the bins. A
 * tile is evaluated once, however many classes it holds. */
#include "cpu/gp.h"
#include "cpu/vector.h"
#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <pthread.h>
#include <stdlib.h>

typedef uint32_t histogram[EV_AUC_BINS]; /* from the lowest outputs up */

/* What is known of one program's outputs on some rows. */
typedef struct tally {
    histogram *counts; /* one for each side, from `first_side` on */
    unsigned first_side;
    float low;
    float high;
} tally;

typedef struct candidate {
    tally all_rows;
    ev_binning binning;
    ev_code code;
} candidate;

/* A tile, and the runs that have rows in it. */
typedef struct tile_runs {
    ev_tile tile;
    size_t first_row;
    const ev_row_run *first;
    const ev_row_run *end;
} tile_runs;

static ev_row_run within_tile(const tile_runs *part, const ev_row_run *run) {
    return (ev_row_run){ev_max_size(run->first, part->first_row) - part->first_row,
                        ev_min_size(run->end - part->first_row, EV_TILE_ROWS), run->side};
}

/* The upper median of the finite values, or 0. Counting ranks has no branch to mispredict. */
static float finite_median(const float *values) {
    float finite[EV_AUC_PROBES];
    int32_t count = 0;
    for (size_t probe = 0; probe < EV_AUC_PROBES; probe++) {
        bool is_finite = fabsf(values[probe]) <= FLT_MAX;
        finite[probe] = is_finite ? values[probe] : INFINITY;
        count += is_finite;
    }
    ev_floats best = ev_splat(-INFINITY);
    for (size_t first = 0; first < EV_AUC_PROBES; first += EV_LANES) {
        ev_floats mine = ev_load(finite + first);
        ev_ints below = {0};
        for (size_t other = 0; other < EV_AUC_PROBES; other++) {
            below -= finite[other] < mine;
        }
        best = ev_select(below <= count / 2, ev_max(best, mine), best);
    }
    float median = best[0];
    for (size_t lane = 1; lane < EV_LANES; lane++) {
        median = best[lane] > median ? best[lane] : median;
    }
    return count > 0 ? median : 0;
}

static ev_binning probe_binning(const ev_code *code, ev_tile probes) {
    float outputs[EV_AUC_PROBES];
    EV_SIMD(ev_interpret)(code, probes, outputs);
    float centre = finite_median(outputs);
    unsigned exponent_sum = 0;
    unsigned count = 0;
    for (size_t probe = 0; probe < EV_AUC_PROBES; probe++) {
        unsigned exponent = ev_exponent_of(outputs[probe] - centre) % 0xffU;
        exponent_sum += exponent;
        count += exponent > 0;
    }
    return ev_fine_binning(centre, exponent_sum, count);
}

/* Half precision by hand, which every level can do. Its subnormal numbers are evenly spaced, as
 * are the floats just above its least normal number. */
EV_INLINE ev_ints fine_ranks(ev_floats outputs, ev_binning binning) {
    const float least_normal = 0x1p-14F;
    const int32_t per_octave = 16;
    const int32_t least_normal_bin = (EV_EXPONENT_BIAS - 14) * per_octave;
    ev_floats distance = (binning.origin - outputs) * binning.scale;
    ev_floats size = ev_min(ev_abs(distance), ev_splat(65504));
    ev_ints subnormal = size < least_normal;
    size += (ev_floats)(subnormal & (ev_ints)ev_splat(least_normal));
    ev_ints bin = ((ev_ints)size >> 19) - least_normal_bin + (~subnormal & per_octave);
    ev_ints rank = (bin ^ ~(distance < 0)) + EV_AUC_BINS / 2;
    return rank & (outputs >= -INFINITY);
}

EV_INLINE ev_ints paper_ranks(ev_floats outputs, ev_binning binning) {
    const float last = EV_PAPER_THRESHOLDS - 1;
    ev_floats place = (0.5F * outputs - binning.origin) / binning.scale * last;
    return __builtin_convertvector(ev_min(ev_max(place, ev_splat(0)), ev_splat(last)), ev_ints);
}

static void count_tile(const tile_runs *part, const float *outputs, ev_auc_method method,
                       ev_binning binning, const tally *seen) {
    _Alignas(64) int32_t ranks[EV_TILE_ROWS];
    bool fine = method == EV_AUC_FINE;
    for (size_t row = 0; row < part->tile.rows; row += EV_LANES) {
        ev_floats values = ev_load(outputs + row);
        ev_store_ints(ranks + row,
                      fine ? fine_ranks(values, binning) : paper_ranks(values, binning));
    }
    for (const ev_row_run *run = part->first; run < part->end; run++) {
        ev_row_run rows = within_tile(part, run);
        uint32_t *counts = seen->counts[rows.side - seen->first_side];
#pragma GCC unroll 4
        for (size_t row = rows.first; row < rows.end; row++) {
            /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.*): a tile covers its runs' rows */
            counts[ranks[row]]++;
        }
    }
}

static void widen_range(const tile_runs *part, const float *outputs, tally *seen) {
    for (const ev_row_run *run = part->first; run < part->end; run++) {
        ev_row_run rows = within_tile(part, run);
        for (size_t row = rows.first; row < rows.end; row++) {
            float output = outputs[row];
            if (output < seen->low && output >= -FLT_MAX) {
                seen->low = output;
            }
            if (output > seen->high && output <= FLT_MAX) {
                seen->high = output;
            }
        }
    }
}

/* One pass of a group's programs over all rows, which threads take a span at a time. */
typedef struct pass {
    const ev_auc_problem *problem;
    candidate *programs;
    size_t count;
    bool finds_range; /* instead of counting */
    pthread_mutex_t merging;
} pass;

/* Moves `part` on to the runs that have rows from its first row up to `end_row`. */
static void find_runs(const ev_sides *sides, size_t end_row, tile_runs *part) {
    const ev_row_run *runs_end = sides->runs + sides->run_count;
    while (part->first < runs_end && part->first->end <= part->first_row) {
        part->first++;
    }
    while (part->end < runs_end && part->end->first < end_row) {
        part->end++;
    }
}

static void visit_tiles(const pass *over, size_t first_row, size_t end_row, tally *tallies) {
    const ev_auc_problem *problem = over->problem;
    const ev_feature_matrix *matrix = &problem->rows->matrix;
    tile_runs part = {.first = problem->sides.runs, .end = problem->sides.runs};
    _Alignas(64) float outputs[EV_TILE_ROWS];
    unsigned mode = ev_flush_subnormals();
    for (part.first_row = first_row; part.first_row < end_row; part.first_row += EV_TILE_ROWS) {
        find_runs(&problem->sides, part.first_row + EV_TILE_ROWS, &part);
        part.tile = part.first_row + EV_TILE_ROWS > matrix->rows
                        ? problem->rows->tail
                        : (ev_tile){matrix->values + part.first_row, matrix->rows, EV_TILE_ROWS};
        for (size_t index = 0; index < over->count && part.first < part.end; index++) {
            const candidate *program = &over->programs[index];
            EV_SIMD(ev_interpret)(&program->code, part.tile, outputs);
            if (over->finds_range) {
                widen_range(&part, outputs, &tallies[index]);
            } else {
                count_tile(&part, outputs, problem->method, program->binning, &tallies[index]);
            }
        }
    }
    ev_restore_subnormals(mode);
}

static void merge(const tally *part, size_t sides, tally *whole) {
    whole->low = fminf(whole->low, part->low);
    whole->high = fmaxf(whole->high, part->high);
    for (size_t side = 0; side < sides; side++) {
        uint32_t *restrict to = whole->counts[part->first_side + side];
        for (size_t rank = 0; rank < EV_AUC_BINS; rank++) {
            to[rank] += part->counts[side][rank];
        }
    }
}

/* The number of sides from the lowest to the highest that has rows in the span. */
static size_t sides_within(const ev_sides *sides, size_t first_row, size_t end_row,
                           unsigned *lowest) {
    tile_runs span = {.first_row = first_row, .first = sides->runs, .end = sides->runs};
    find_runs(sides, end_row, &span);
    unsigned end = 0;
    *lowest = sides->count;
    for (const ev_row_run *run = span.first; run < span.end; run++) {
        *lowest = run->side < *lowest ? run->side : *lowest;
        end = run->side >= end ? run->side + 1 : end;
    }
    return end > *lowest ? end - *lowest : 0;
}

/* A span counts into histograms of its own, unless it is the only one. */
static bool visit_span(void *context, size_t span, ev_error *error) {
    pass *over = context;
    size_t rows = over->problem->rows->matrix.rows;
    size_t count = over->count;
    size_t first_row = span * EV_SPAN_ROWS;
    size_t end_row = ev_min_size(first_row + EV_SPAN_ROWS, rows);
    bool alone = rows <= EV_SPAN_ROWS;
    unsigned lowest = 0;
    size_t sides = alone || over->finds_range
                       ? 0
                       : sides_within(&over->problem->sides, first_row, end_row, &lowest);
    histogram *counts = ev_allocate(count * sides, sizeof *counts, error);
    if (!counts) {
        return false;
    }
    tally tallies[EV_MOST_GROUP_PROGRAMS];
    for (size_t index = 0; index < count; index++) {
        tallies[index] = alone ? over->programs[index].all_rows
                               : (tally){counts + index * sides, lowest, INFINITY, -INFINITY};
    }
    visit_tiles(over, first_row, end_row, tallies);
    pthread_mutex_lock(&over->merging);
    for (size_t index = 0; index < count; index++) {
        merge(&tallies[index], sides, &over->programs[index].all_rows);
    }
    pthread_mutex_unlock(&over->merging);
    free(counts);
    return true;
}

static bool visit_rows(const ev_auc_problem *problem, candidate *programs, size_t count,
                       bool finds_range, ev_error *error) {
    pass over = {problem, programs, count, finds_range, PTHREAD_MUTEX_INITIALIZER};
    return ev_parallel_for(ev_span_count(problem->rows->matrix.rows), visit_span, &over, error);
}

static bool find_bins(const ev_auc_problem *problem, candidate *programs, size_t count,
                      ev_error *error) {
    bool paper = problem->method == EV_AUC_PAPER;
    if (paper && !visit_rows(problem, programs, count, true, error)) {
        return false;
    }
    unsigned mode = ev_flush_subnormals();
    for (candidate *program = programs; program < programs + count; program++) {
        program->binning = paper ? ev_paper_binning(program->all_rows.low, program->all_rows.high)
                                 : probe_binning(&program->code, problem->probes);
    }
    ev_restore_subnormals(mode);
    return true;
}

static void compare_sides(const ev_sides *sides, const tally *seen, double *aucs) {
    uint64_t half_wins[EV_PAIRS_MAX_CLASSES * (EV_PAIRS_MAX_CLASSES - 1) / 2];
    for (size_t low = 0; low + 1 < sides->count; low++) {
        histogram beaten; /* the half wins of one row in each bin */
        for (uint32_t rank = 0, below = 0; rank < EV_AUC_BINS; rank++) {
            beaten[rank] = 2 * below + seen->counts[low][rank];
            below += seen->counts[low][rank];
        }
        for (size_t high = low + 1; high < sides->count; high++) {
            uint64_t sum = 0;
            for (size_t rank = 0; rank < EV_AUC_BINS; rank++) {
                sum += (uint64_t)seen->counts[high][rank] * beaten[rank];
            }
            half_wins[ev_pair_count(high) + low] = sum;
        }
    }
    ev_sides_aucs(sides, half_wins, aucs);
}

bool EV_SIMD(ev_cpu_auc)(const ev_auc_problem *problem, const ev_program *programs, size_t count,
                         double *aucs, ev_error *error) {
    candidate *group = EV_NEW(candidate, count, error);
    size_t sides = problem->sides.count;
    histogram *counts = ev_allocate(count * sides, sizeof *counts, error);
    bool ok = group && counts;
    for (size_t index = 0; ok && index < count; index++) {
        group[index].all_rows = (tally){counts + index * sides, 0, INFINITY, -INFINITY};
        ok = ev_code_compile(programs[index], problem->rows->matrix.features, &group[index].code,
                             error);
    }
    ok = ok && find_bins(problem, group, count, error) &&
         visit_rows(problem, group, count, false, error);
    for (size_t index = 0; ok && index < count; index++) {
        compare_sides(&problem->sides, &group[index].all_rows, aucs + index * ev_pair_count(sides));
    }
    free(counts);
    free(group);
    return ok;
}
