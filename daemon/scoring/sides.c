#include "scoring/sides.h"

#include "evolvd/memory.h"

/* Evenly spaced over the side's rows, with repeats if it has few. */
static void pick_probes(const ev_sides *sides, unsigned side, size_t *probes, size_t count) {
    const ev_row_run *run = sides->runs;
    size_t passed = 0;
    for (size_t probe = 0; probe < count; probe++) {
        size_t rank = (2 * probe + 1) * sides->rows[side] / (2 * count);
        for (; run->side != side || rank - passed >= run->end - run->first; run++) {
            passed += run->side == side ? run->end - run->first : 0;
        }
        probes[probe] = run->first + rank - passed;
    }
}

static void add_run(ev_sides *sides, ev_row_run run) {
    ev_row_run *next = sides->runs + sides->run_count;
    if (sides->run_count > 0 && next[-1].side == run.side && next[-1].end == run.first) {
        next[-1].end = run.end;
    } else {
        *next = run;
        sides->run_count++;
    }
    sides->rows[run.side] += run.end - run.first;
}

static unsigned sides_with_rows(const ev_sides *sides) {
    unsigned count = 0;
    for (unsigned side = 0; side < sides->count; side++) {
        count += sides->rows[side] > 0;
    }
    return count;
}

bool ev_sides_find(const ev_feature_matrix *matrix, const int8_t *class_sides, ev_sides *sides,
                   ev_error *error) {
    *sides = (ev_sides){.runs = EV_NEW(ev_row_run, matrix->class_count, error), .count = EV_SIDES};
    if (!sides->runs) {
        return false;
    }
    for (size_t label = 0; label < matrix->class_count; label++) {
        ev_row_run run = {matrix->class_starts[label], matrix->class_starts[label + 1],
                          class_sides[label] > 0 ? EV_POSITIVE : EV_NEGATIVE};
        if (class_sides[label] != 0 && run.first < run.end) {
            add_run(sides, run);
        }
    }
    if (sides_with_rows(sides) == EV_SIDES) {
        /* With a bare majority, the rarer side holds the median when the sides do not overlap. */
        unsigned rarer = sides->rows[EV_POSITIVE] <= sides->rows[EV_NEGATIVE];
        size_t majority = EV_AUC_PROBES / 2 + 1;
        pick_probes(sides, rarer, sides->probes, majority);
        pick_probes(sides, !rarer, sides->probes + majority, EV_AUC_PROBES - majority);
    }
    return true;
}

bool ev_sides_of_classes(const ev_feature_matrix *matrix, ev_sides *sides, ev_error *error) {
    *sides = (ev_sides){.count = (unsigned)matrix->class_count};
    if (matrix->class_count < 2 || matrix->class_count > EV_PAIRS_MAX_CLASSES) {
        return EV_FAIL(error, EV_ERR_INTERNAL, "pairs need 2 to %d classes, not %zu",
                       EV_PAIRS_MAX_CLASSES, matrix->class_count);
    }
    sides->runs = EV_NEW(ev_row_run, sides->count, error);
    if (!sides->runs) {
        return false;
    }
    for (unsigned side = 0; side < sides->count; side++) {
        ev_row_run run = {matrix->class_starts[side], matrix->class_starts[side + 1], side};
        if (run.first < run.end) {
            add_run(sides, run);
        }
    }
    for (size_t run = 0, first = 0; run < sides->run_count; run++) {
        size_t end = EV_AUC_PROBES * (run + 1) / sides->run_count;
        pick_probes(sides, sides->runs[run].side, sides->probes + first, end - first);
        first = end;
    }
    return true;
}

bool ev_sides_settle_empty(const ev_sides *sides, double *aucs, size_t count) {
    if (sides_with_rows(sides) >= 2) {
        return false;
    }
    for (size_t index = 0; index < count * ev_pair_count(sides->count); index++) {
        aucs[index] = 0.5;
    }
    return true;
}

void ev_sides_aucs(const ev_sides *sides, const uint64_t *half_wins, double *aucs) {
    for (size_t high = 1, pair = 0; high < sides->count; high++) {
        for (size_t low = 0; low < high; low++, pair++) {
            double most = 2 * (double)sides->rows[low] * (double)sides->rows[high];
            aucs[pair] = most > 0 ? (double)half_wins[pair] / most : 0.5;
        }
    }
}

bool ev_check_matrix(const ev_feature_matrix *matrix, ev_error *error) {
    return matrix->rows <= INT32_MAX ||
           EV_FAIL(error, EV_ERR_TOO_LARGE, "a search can use at most %d rows, not %zu", INT32_MAX,
                   matrix->rows);
}

bool ev_check_picks(const ev_feature_matrix *matrix, const size_t *picks, size_t count,
                    ev_error *error) {
    if (count == 0 || count > EV_SAMPLE_MAX_ROWS) {
        return EV_FAIL(error, EV_ERR_INTERNAL, "a sample needs 1 to %d rows, not %zu",
                       EV_SAMPLE_MAX_ROWS, count);
    }
    for (size_t index = 0; index < count; index++) {
        if (picks[index] >= matrix->rows) {
            return EV_FAIL(error, EV_ERR_INTERNAL, "a sample names row %zu of %zu", picks[index],
                           matrix->rows);
        }
    }
    return true;
}
