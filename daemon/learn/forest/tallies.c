/* A large node is counted into a histogram. A small one would spend its time on the empty cells, so
 * it is sorted instead, as is any node in a column of more than a byte's worth of ranks. */
#include "learn/forest/tallies.h"

#include <stdlib.h>
#include <string.h>

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, FEW_ROWS = 12, ROWS_AHEAD = 24 };

bool ev_tallier_open(ev_tallier *tallier, const ev_forest_rows *shared, size_t rows,
                     ev_error *error) {
    size_t classes = shared->training->signature->class_count;
    size_t cells = (EV_FOREST_MOST_BINS + 1) * ev_max_size(classes, 1);
    size_t most = shared->settings.splits == EV_SPLITS_EXACT ? rows : ev_min_size(rows, cells);
    *tallier = (ev_tallier){classes, EV_NEW(ev_tally, most, error), EV_NEW(ev_tally, most, error),
                            EV_NEW(uint64_t, cells, error)};
    return tallier->tallies && tallier->spare && tallier->counts;
}

void ev_tallier_close(ev_tallier *tallier) {
    free(tallier->tallies);
    free(tallier->spare);
    free(tallier->counts);
}

static size_t count_rows(ev_tallier *tallier, const ev_ranks *ranks, const ev_tree_row *rows,
                         size_t count, double mean) {
    const uint64_t one_row = (uint64_t)1 << 32U;
    const uint8_t *narrow = ranks->narrow;
    uint64_t *counts = tallier->counts;
    size_t width = ev_max_size(tallier->classes, 1);
    double sums[EV_FOREST_MOST_BINS + 1];
    memset(sums, 0, (ranks->bins + 1) * sizeof *sums);
    memset(counts, 0, (ranks->bins + 1) * width * sizeof *counts);
    if (tallier->classes) {
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(&narrow[rows[ev_min_size(i + ROWS_AHEAD, count - 1)].row]);
            counts[narrow[rows[i].row] * width + rows[i].label] += one_row + rows[i].weight;
        }
    } else {
        for (const ev_tree_row *one = rows; one < rows + count; one++) {
            uint8_t rank = narrow[one->row];
            counts[rank] += one_row + one->weight;
            sums[rank] += one->weight * (one->target - mean);
        }
    }
    size_t filled = 0;
    for (uint32_t rank = 0; rank <= ranks->bins; rank++) {
        for (uint32_t label = 0; label < width; label++, counts++) {
            if (*counts) {
                tallier->tallies[filled++] = (ev_tally){rank, label, (uint32_t)*counts,
                                                        (uint32_t)(*counts / one_row), sums[rank]};
            }
        }
    }
    return filled;
}

static void insertion_sort(ev_tally *tallies, size_t count) {
    for (size_t next = 1; next < count; next++) {
        ev_tally moved = tallies[next];
        size_t at = next;
        for (; at > 0 && tallies[at - 1].rank > moved.rank; at--) {
            tallies[at] = tallies[at - 1];
        }
        tallies[at] = moved;
    }
}

/* A node's ranks are close together, so most sorts are one pass over a few digits. */
static const ev_tally *radix_sort(ev_tally *from, ev_tally *to, size_t count, uint32_t lowest,
                                  uint64_t range) {
    for (unsigned shift = 0; range >> shift; shift += DIGIT_BITS) {
        size_t digits = ev_min_size((range >> shift) + 1, DIGITS);
        uint32_t starts[DIGITS + 1];
        memset(starts, 0, (digits + 1) * sizeof *starts);
        for (size_t i = 0; i < count; i++) {
            starts[((from[i].rank - lowest) >> shift) % DIGITS + 1]++;
        }
        for (size_t digit = 1; digit < digits; digit++) {
            starts[digit] += starts[digit - 1];
        }
        for (size_t i = 0; i < count; i++) {
            to[starts[((from[i].rank - lowest) >> shift) % DIGITS]++] = from[i];
        }
        ev_tally *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

static const ev_tally *sort_rows(ev_tallier *tallier, const ev_ranks *ranks,
                                 const ev_tree_row *rows, size_t count, double mean) {
    ev_tally *tallies = tallier->tallies;
    bool classifies = tallier->classes > 0;
    uint32_t lowest = UINT32_MAX;
    uint32_t highest = 0;
    for (size_t i = 0; i < count; i++) {
        const ev_tree_row *one = &rows[i];
        uint32_t rank = ev_rank_at(ranks, one->row);
        tallies[i] = (ev_tally){rank, classifies ? one->label : 0, one->weight, 1,
                                classifies ? 0 : one->weight * (one->target - mean)};
        lowest = rank < lowest ? rank : lowest;
        highest = rank > highest ? rank : highest;
    }
    if (count > FEW_ROWS || highest - lowest < 2 * count) {
        return radix_sort(tallies, tallier->spare, count, lowest, highest - lowest);
    }
    insertion_sort(tallies, count);
    return tallies;
}

const ev_tally *ev_tally_rows(ev_tallier *tallier, const ev_ranks *ranks, const ev_tree_row *rows,
                              double mean, size_t *count) {
    size_t cells = (ranks->bins + (size_t)1) * ev_max_size(tallier->classes, 1);
    if (!ranks->narrow || cells > 2 * *count) {
        return sort_rows(tallier, ranks, rows, *count, mean);
    }
    *count = count_rows(tallier, ranks, rows, *count, mean);
    return tallier->tallies;
}
