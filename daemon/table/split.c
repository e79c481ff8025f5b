/* Splits deal out units: a whole group, or a row that has none. Each unit goes where it brings the
 * classes' counts nearest to their due, measured by chi-squared, so that a rare class counts for as
 * much as a common one. When every unit is one row, that is exact stratification. */
#include "evolvd/examples.h"
#include "evolvd/parallel.h"
#include "evolvd/random.h"

#include <stdlib.h>

typedef struct unit {
    const size_t *rows;
    size_t size;
    double rank;       /* units are dealt from the highest rank down ... */
    uint64_t tiebreak; /* ... and then by this */
} unit;

typedef struct dealer {
    const ev_examples *examples;
    size_t *rows; /* by group */
    unit *units;
    size_t unit_count;
    size_t strata;
    size_t *totals; /* rows in each stratum */
    size_t *dealt;  /* parts x strata */
    uint8_t *marks;
} dealer;

static size_t stratum_of(const dealer *deal, size_t row) {
    const int32_t *labels = deal->examples->labels;
    return labels && labels[row] >= 0 ? (size_t)labels[row] + 1 : 0;
}

static int by_group(const void *left, const void *right, void *context) {
    const int32_t *groups = context;
    size_t a = *(const size_t *)left;
    size_t b = *(const size_t *)right;
    if (groups[a] != groups[b]) {
        return groups[a] < groups[b] ? -1 : 1;
    }
    return (a > b) - (a < b);
}

static int by_falling_rank(const void *left, const void *right) {
    const unit *a = left;
    const unit *b = right;
    if (a->rank != b->rank) {
        return a->rank > b->rank ? -1 : 1;
    }
    return (a->tiebreak < b->tiebreak) - (a->tiebreak > b->tiebreak);
}

static void form_units(dealer *deal, uint64_t seed) {
    size_t count = deal->examples->inputs->rows;
    int32_t *groups = deal->examples->groups;
    for (size_t row = 0; row < count; row++) {
        deal->rows[row] = row;
        deal->totals[stratum_of(deal, row)]++;
    }
    if (groups) {
        qsort_r(deal->rows, count, sizeof *deal->rows, by_group, groups);
    }
    for (size_t i = 0; i < count; i++) {
        size_t row = deal->rows[i];
        if (i == 0 || !groups || groups[row] < 0 || groups[row] != groups[deal->rows[i - 1]]) {
            deal->units[deal->unit_count++] =
                (unit){.rows = &deal->rows[i], .tiebreak = ev_derive_seed(seed, row)};
        }
        deal->units[deal->unit_count - 1].size++;
    }
}

/* Returns the marks. */
static uint8_t *close_dealer(dealer *deal) {
    free(deal->rows);
    free(deal->units);
    free(deal->totals);
    free(deal->dealt);
    return deal->marks;
}

static bool open_dealer(dealer *deal, const ev_examples *examples, size_t parts, uint64_t seed,
                        ev_error *error) {
    size_t count = examples->inputs->rows;
    *deal = (dealer){.examples = examples, .strata = 1};
    for (size_t row = 0; row < count; row++) {
        deal->strata = ev_max_size(deal->strata, stratum_of(deal, row) + 1);
    }
    deal->rows = EV_NEW(size_t, count, error);
    deal->units = EV_NEW(unit, count, error);
    deal->totals = EV_NEW(size_t, deal->strata, error);
    deal->dealt = EV_NEW(size_t, parts * deal->strata, error);
    deal->marks = EV_NEW(uint8_t, count, error);
    if (!deal->rows || !deal->units || !deal->totals || !deal->dealt || !deal->marks) {
        free(close_dealer(deal));
        return false;
    }
    form_units(deal, seed);
    return true;
}

static void give(dealer *deal, const unit *given, size_t part) {
    for (size_t i = 0; i < given->size; i++) {
        deal->marks[given->rows[i]] = (uint8_t)part;
        deal->dealt[part * deal->strata + stratum_of(deal, given->rows[i])]++;
    }
}

/* How holding the unit out would change the distance from `share`; infinite if a class would be
 * left with no row. */
static double cost_of_holding(dealer *deal, const unit *candidate, double share) {
    size_t *held = &deal->dealt[deal->strata];
    double cost = 0;
    for (size_t i = 0; i < candidate->size; i++) {
        size_t stratum = stratum_of(deal, candidate->rows[i]);
        double total = (double)deal->totals[stratum];
        cost += (2 * ((double)held[stratum] - share * total) + 1) / total;
        if (++held[stratum] == deal->totals[stratum]) {
            cost = INFINITY;
        }
    }
    for (size_t i = 0; i < candidate->size; i++) {
        held[stratum_of(deal, candidate->rows[i])]--;
    }
    return cost;
}

static void release(dealer *deal, const unit *held) {
    for (size_t i = 0; i < held->size; i++) {
        deal->marks[held->rows[i]] = 0;
        deal->dealt[deal->strata + stratum_of(deal, held->rows[i])]--;
    }
}

/* If most classes are so small that their share rounds to nothing, some give a row all the same. */
static void draw_from_small_classes(dealer *deal, double share, size_t due) {
    const size_t *held_of = &deal->dealt[deal->strata];
    size_t held = 0;
    for (size_t stratum = 0; stratum < deal->strata; stratum++) {
        held += held_of[stratum];
    }
    bool short_of_rows = 2 * held < due;
    for (size_t i = 0; short_of_rows && i < deal->unit_count && held < due; i++) {
        const unit *next = &deal->units[i];
        if (held_of[stratum_of(deal, next->rows[0])] == 0 &&
            isfinite(cost_of_holding(deal, next, share))) {
            give(deal, next, 1);
            held += next->size;
        }
    }
}

enum { PILES = 256 };

typedef struct piles {
    unit *units;
    size_t starts[PILES + 1];
} piles;

static size_t pile_of(const unit *drawn) {
    return PILES - 1 - (drawn->tiebreak >> 56U);
}

static bool sort_pile(void *context, size_t index, ev_error *unused) {
    (void)unused;
    const piles *job = context;
    qsort(job->units + job->starts[index], job->starts[index + 1] - job->starts[index],
          sizeof(unit), by_falling_rank);
    return true;
}

/* Sorts units of one rank. Their tiebreaks are random, so the top bits give threads even piles. */
static bool sort_drawn(dealer *deal, ev_error *error) {
    piles job = {.units = EV_NEW(unit, deal->unit_count, error)};
    if (!job.units) {
        return false;
    }
    for (size_t i = 0; i < deal->unit_count; i++) {
        job.starts[pile_of(&deal->units[i])]++;
    }
    for (size_t pile = 1; pile <= PILES; pile++) {
        job.starts[pile] += job.starts[pile - 1];
    }
    /* Each entry is now its pile's end; filling backwards leaves it at the start. */
    for (size_t i = 0; i < deal->unit_count; i++) {
        job.units[--job.starts[pile_of(&deal->units[i])]] = deal->units[i];
    }
    free(deal->units);
    deal->units = job.units;
    return ev_parallel_for(PILES, sort_pile, &job, error);
}

static void hold_out_drawn(dealer *deal, double share, size_t due) {
    /* The groups that fill one class's share overfill another's; later rounds put that right. */
    size_t rounds = deal->examples->groups ? 4 : 1;
    const unit *cheapest = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < rounds * deal->unit_count; i++) {
        const unit *next = &deal->units[i % deal->unit_count];
        if (deal->marks[next->rows[0]]) {
            release(deal, next);
        }
        double cost = cost_of_holding(deal, next, share);
        if (cost <= 0) {
            give(deal, next, 1);
        }
        if (cost < least) {
            cheapest = next;
            least = cost;
        }
    }
    /* With a few large groups, too many held-out rows are more use than none. */
    if (cheapest && least > 0 && due > 0) {
        give(deal, cheapest, 1);
    }
    if (!deal->examples->groups) {
        draw_from_small_classes(deal, share, due);
    }
}

static void hold_out_latest(dealer *deal, double share, size_t due) {
    for (unit *at = deal->units; at < deal->units + deal->unit_count; at++) {
        at->rank = -INFINITY;
        at->tiebreak = at->rows[at->size - 1];
        for (size_t i = 0; i < at->size; i++) {
            at->rank = fmax(at->rank, deal->examples->order[at->rows[i]]);
        }
    }
    qsort(deal->units, deal->unit_count, sizeof(unit), by_falling_rank);
    size_t held = 0;
    for (size_t i = 0; i < deal->unit_count && held < due; i++) {
        if (isfinite(cost_of_holding(deal, &deal->units[i], share))) {
            give(deal, &deal->units[i], 1);
            held += deal->units[i].size;
        }
    }
}

uint8_t *ev_split_hold_out(const ev_examples *examples, double share, uint64_t seed,
                           ev_error *error) {
    dealer deal;
    if (!open_dealer(&deal, examples, 2, seed, error)) {
        return NULL;
    }
    size_t due = (size_t)llround(share * (double)examples->inputs->rows);
    if (examples->order) {
        hold_out_latest(&deal, share, due);
    } else if (sort_drawn(&deal, error)) {
        hold_out_drawn(&deal, share, due);
    } else {
        free(close_dealer(&deal));
        return NULL;
    }
    return close_dealer(&deal);
}

/* The fold with the least of the unit's classes, and of those, with the fewest rows. */
static size_t neediest_fold(const dealer *deal, const unit *next, const size_t *sizes,
                            size_t folds) {
    size_t best = 0;
    double least = INFINITY;
    for (size_t fold = 0; fold < folds; fold++) {
        double cost = 0;
        for (size_t i = 0; i < next->size; i++) {
            size_t stratum = stratum_of(deal, next->rows[i]);
            cost +=
                (double)deal->dealt[fold * deal->strata + stratum] / (double)deal->totals[stratum];
        }
        if (cost < least || (cost == least && sizes[fold] < sizes[best])) {
            best = fold;
            least = cost;
        }
    }
    return best;
}

uint8_t *ev_split_folds(const ev_examples *examples, size_t folds, uint64_t seed, ev_error *error) {
    size_t sizes[UINT8_MAX + 1] = {0};
    if (folds < 1 || folds > EV_COUNT_OF(sizes)) {
        ev_error_set(error, EV_ERR_INVALID, "rows cannot be dealt into %zu folds", folds);
        return NULL;
    }
    dealer deal;
    if (!open_dealer(&deal, examples, folds, seed, error)) {
        return NULL;
    }
    /* Large groups go first, while small ones are left to even the folds out. Single rows go class
     * by class, which keeps the folds' sizes within one of each other. */
    for (unit *at = deal.units; at < deal.units + deal.unit_count; at++) {
        at->rank = at->size > 1 ? (double)at->size : -(double)stratum_of(&deal, at->rows[0]);
    }
    qsort(deal.units, deal.unit_count, sizeof(unit), by_falling_rank);
    for (size_t i = 0; i < deal.unit_count; i++) {
        size_t fold = neediest_fold(&deal, &deal.units[i], sizes, folds);
        give(&deal, &deal.units[i], fold);
        sizes[fold] += deal.units[i].size;
    }
    return close_dealer(&deal);
}
