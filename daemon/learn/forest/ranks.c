#include "learn/forest/ranks.h"

#include "evolvd/random.h"
#include "evolvd/tree_walk.h"
#include "learn/sorting.h"

#include <math.h>
#include <stdlib.h>

enum { SAMPLED_CELLS = 1 << 17, MOST_SORTED_ROWS = 2 * SAMPLED_CELLS, SLOT_BITS = 11 };

/* Cells that are present, by rising number. */
typedef struct sorted_cells {
    const ev_keyed_row *cells;
    size_t count;
} sorted_cells;

static double number_at(sorted_cells sorted, size_t at) {
    return 0 - ev_number_of_key(sorted.cells[at].key);
}

static size_t end_of_run(sorted_cells sorted, size_t at) {
    size_t end = at + 1;
    while (end < sorted.count && sorted.cells[end].key == sorted.cells[at].key) {
        end++;
    }
    return end;
}

/* Between neighbouring doubles, the mean can round up to the larger. */
static double midpoint(double low, double high) {
    double middle = low / 2 + high / 2;
    return middle >= low && middle < high ? middle : low;
}

/* A number that would fill a bin by itself is not joined to the numbers before it. */
static size_t end_of_bin(sorted_cells sorted, size_t start, size_t bins_left, size_t *runs_left) {
    size_t fair_size = (sorted.count - start + bins_left - 1) / bins_left;
    size_t end = end_of_run(sorted, start);
    for (--*runs_left; *runs_left >= bins_left && end - start < fair_size; --*runs_left) {
        size_t next = end_of_run(sorted, end);
        if (next - end >= fair_size) {
            break;
        }
        end = next;
    }
    return end;
}

static void set_rank(ev_ranks *ranks, size_t row, uint32_t rank) {
    if (ranks->narrow) {
        ranks->narrow[row] = (uint8_t)rank;
    } else {
        ranks->wide[row] = rank;
    }
}

/* The cells that it is given get their ranks. */
static bool fill_bins(sorted_cells sorted, size_t rows, size_t most_bins, ev_ranks *out,
                      ev_error *error) {
    size_t runs = 0;
    for (size_t at = 0; at < sorted.count; at = end_of_run(sorted, at)) {
        runs++;
    }
    size_t bins = ev_min_size(runs, most_bins);
    out->bins = (uint32_t)bins;
    out->centres = EV_NEW(double, bins, error);
    out->cuts = EV_NEW(double, bins, error);
    if (bins <= EV_FOREST_MOST_BINS) {
        out->narrow = EV_NEW(uint8_t, rows, error);
    } else {
        out->wide = EV_NEW(uint32_t, rows, error);
    }
    if (!out->centres || !out->cuts || (!out->narrow && !out->wide)) {
        return false;
    }
    for (size_t row = 0; sorted.count < rows && row < rows; row++) {
        set_rank(out, row, out->bins);
    }
    for (size_t bin = 0, at = 0; bin < bins; bin++) {
        size_t end = end_of_bin(sorted, at, bins - bin, &runs);
        double highest = number_at(sorted, end - 1);
        out->centres[bin] = midpoint(number_at(sorted, at), highest);
        if (end < sorted.count) {
            out->cuts[bin] = midpoint(highest, number_at(sorted, end));
        }
        for (; at < end; at++) {
            set_rank(out, sorted.cells[at].row, (uint32_t)bin);
        }
    }
    return true;
}

static ev_keyed_row cell_at(const double *numbers, size_t row) {
    return (ev_keyed_row){.key = ev_falling_key(-numbers[row]), .row = row};
}

/* Lists a cell of each different number, but stops once there are more than `most`, which fits a
 * byte. Returns how many it listed. */
static size_t list_different(const double *numbers, size_t rows, size_t most, ev_keyed_row *cells) {
    uint64_t seen[1U << SLOT_BITS] = {0}; /* no number has the key 0 */
    size_t count = 0;
    for (size_t row = 0; row < rows && count <= most; row++) {
        ev_keyed_row cell = cell_at(numbers, row);
        size_t slot = ev_mix_bits(cell.key) % EV_COUNT_OF(seen);
        while (seen[slot] && seen[slot] != cell.key) {
            slot = (slot + 1) % EV_COUNT_OF(seen);
        }
        if (!seen[slot] && !isnan(numbers[row])) {
            seen[slot] = cell.key;
            cells[count++] = cell;
        }
    }
    return count;
}

static size_t count_present(const double *numbers, size_t rows) {
    size_t count = 0;
    for (size_t row = 0; row < rows; row++) {
        count += !isnan(numbers[row]);
    }
    return count;
}

/* Lists one cell, at random, from each run of `stride` that are present. */
static size_t list_sample(const double *numbers, size_t rows, size_t stride, ev_keyed_row *cells) {
    ev_random random = {0};
    size_t count = 0;
    for (size_t row = 0, present = 0, next = 0; row < rows; row++) {
        if (!isnan(numbers[row]) && present++ == next) {
            cells[count++] = cell_at(numbers, row);
            next = count * stride + ev_random_below(&random, stride);
        }
    }
    return count;
}

bool ev_rank_numbers(const double *numbers, size_t rows, size_t most_bins, ev_ranks *out,
                     ev_error *error) {
    bool binned = most_bins <= EV_FOREST_MOST_BINS;
    size_t room = binned ? ev_min_size(rows, MOST_SORTED_ROWS) : rows;
    ev_keyed_row *cells = EV_NEW(ev_keyed_row, 2 * room, error);
    if (!cells) {
        return false;
    }
    size_t few = ev_min_size(most_bins, EV_FOREST_MOST_BINS);
    size_t count = list_different(numbers, rows, few, cells);
    bool all_listed = false;
    if (count > few) {
        size_t present = count_present(numbers, rows);
        all_listed = present <= room;
        count = list_sample(numbers, rows, all_listed ? 1 : present / SAMPLED_CELLS, cells);
    }
    sorted_cells sorted = {ev_sort_by_key(cells, cells + room, count), count};
    bool ok = fill_bins(sorted, rows, most_bins, out, error);
    for (size_t row = 0; ok && !all_listed && count > 0 && row < rows; row++) {
        uint32_t rank = ev_rank_of(out->cuts, out->bins - 1, numbers[row]);
        out->narrow[row] = (uint8_t)ev_min_size(rank, out->bins);
    }
    free(cells);
    return ok;
}

void ev_ranks_clear(ev_ranks *ranks) {
    free(ranks->narrow);
    free(ranks->wide);
    free(ranks->centres);
    free(ranks->cuts);
    *ranks = (ev_ranks){0};
}
