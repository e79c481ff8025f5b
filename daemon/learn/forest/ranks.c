#include "learn/forest/ranks.h"

#include "learn/sorting.h"

#include <math.h>
#include <stdlib.h>

/* The cells that are present, by rising number. */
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

bool ev_rank_numbers(const double *numbers, size_t rows, size_t most_bins, ev_ranks *out,
                     ev_error *error) {
    ev_keyed_row *cells = EV_NEW(ev_keyed_row, 2 * rows, error);
    if (!cells) {
        return false;
    }
    size_t count = 0;
    for (size_t row = 0; row < rows; row++) {
        if (!isnan(numbers[row])) {
            cells[count++] = (ev_keyed_row){.key = ev_falling_key(-numbers[row]), .row = row};
        }
    }
    sorted_cells sorted = {ev_sort_by_key(cells, cells + rows, count), count};
    bool ok = fill_bins(sorted, rows, most_bins, out, error);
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

uint32_t ev_cut_between(const ev_ranks *ranks, uint32_t low, uint32_t high, double share) {
    const double *centres = ranks->centres;
    if (!centres) {
        return low + (uint32_t)(share * (high - low));
    }
    double point = (1 - share) * centres[low] + share * centres[high];
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        if (centres[middle] <= point) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}
