/* AUCs of a group of programs from a histogram for each side; scoring/bins.h describes the bins. A
 * tile is evaluated once, however many classes it holds. */
#include "cpu/gp.h"
#include "cpu/vector.h"
#include "evolvd/memory.h"

#include <stdlib.h>

typedef uint32_t histogram[EV_AUC_BINS]; /* from the lowest outputs up */

typedef struct candidate {
    histogram *counts; /* one for each side */
    ev_binning binning;
    float low;
    float high;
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

typedef void tile_visitor(const ev_auc_problem *problem, const tile_runs *part,
                          const float *outputs, candidate *program);

static void count_tile(const ev_auc_problem *problem, const tile_runs *part, const float *outputs,
                       candidate *program) {
    _Alignas(64) int32_t ranks[EV_TILE_ROWS];
    ev_binning binning = program->binning;
    bool fine = problem->method == EV_AUC_FINE;
    for (size_t row = 0; row < part->tile.rows; row += EV_LANES) {
        ev_floats values = ev_load(outputs + row);
        ev_store_ints(ranks + row,
                      fine ? fine_ranks(values, binning) : paper_ranks(values, binning));
    }
    for (const ev_row_run *run = part->first; run < part->end; run++) {
        ev_row_run rows = within_tile(part, run);
        uint32_t *counts = program->counts[rows.side];
#pragma GCC unroll 4
        for (size_t row = rows.first; row < rows.end; row++) {
            /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.*): a tile covers its runs' rows */
            counts[ranks[row]]++;
        }
    }
}

static void widen_range(const ev_auc_problem *problem, const tile_runs *part, const float *outputs,
                        candidate *program) {
    (void)problem;
    for (const ev_row_run *run = part->first; run < part->end; run++) {
        ev_row_run rows = within_tile(part, run);
        for (size_t row = rows.first; row < rows.end; row++) {
            float output = outputs[row];
            if (output < program->low && output >= -FLT_MAX) {
                program->low = output;
            }
            if (output > program->high && output <= FLT_MAX) {
                program->high = output;
            }
        }
    }
}

static void visit_tiles(const ev_auc_problem *problem, candidate *programs, size_t count,
                        tile_visitor *visit) {
    const ev_feature_matrix *matrix = &problem->rows->matrix;
    const ev_row_run *runs_end = problem->sides.runs + problem->sides.run_count;
    tile_runs part = {.first = problem->sides.runs, .end = problem->sides.runs};
    _Alignas(64) float outputs[EV_TILE_ROWS];
    for (; part.first_row < matrix->rows; part.first_row += EV_TILE_ROWS) {
        size_t end_row = part.first_row + EV_TILE_ROWS;
        while (part.first < runs_end && part.first->end <= part.first_row) {
            part.first++;
        }
        while (part.end < runs_end && part.end->first < end_row) {
            part.end++;
        }
        part.tile = end_row > matrix->rows
                        ? problem->rows->tail
                        : (ev_tile){matrix->values + part.first_row, matrix->rows, EV_TILE_ROWS};
        for (size_t index = 0; index < count && part.first < part.end; index++) {
            EV_SIMD(ev_interpret)(&programs[index].code, part.tile, outputs);
            visit(problem, &part, outputs, &programs[index]);
        }
    }
}

static void find_bins(const ev_auc_problem *problem, candidate *programs, size_t count) {
    if (problem->method == EV_AUC_PAPER) {
        visit_tiles(problem, programs, count, widen_range);
    }
    for (candidate *program = programs; program < programs + count; program++) {
        program->binning = problem->method == EV_AUC_PAPER
                               ? ev_paper_binning(program->low, program->high)
                               : probe_binning(&program->code, problem->probes);
    }
}

static void compare_sides(const ev_sides *sides, const candidate *program, double *aucs) {
    uint64_t half_wins[EV_PAIRS_MAX_CLASSES * (EV_PAIRS_MAX_CLASSES - 1) / 2];
    for (size_t low = 0; low + 1 < sides->count; low++) {
        histogram beaten; /* the half wins of one row in each bin */
        for (uint32_t rank = 0, below = 0; rank < EV_AUC_BINS; rank++) {
            beaten[rank] = 2 * below + program->counts[low][rank];
            below += program->counts[low][rank];
        }
        for (size_t high = low + 1; high < sides->count; high++) {
            uint64_t sum = 0;
            for (size_t rank = 0; rank < EV_AUC_BINS; rank++) {
                sum += (uint64_t)program->counts[high][rank] * beaten[rank];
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
        group[index].counts = counts + index * sides;
        group[index].low = INFINITY;
        group[index].high = -INFINITY;
        ok = ev_code_compile(programs[index], problem->rows->matrix.features, &group[index].code,
                             error);
    }
    if (ok) {
        unsigned mode = ev_flush_subnormals();
        find_bins(problem, group, count);
        visit_tiles(problem, group, count, count_tile);
        ev_restore_subnormals(mode);
        for (size_t index = 0; index < count; index++) {
            compare_sides(&problem->sides, &group[index], aucs + index * ev_pair_count(sides));
        }
    }
    free(counts);
    free(group);
    return ok;
}
