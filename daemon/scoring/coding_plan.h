/* A linear sparse coding model as the kernels read it, and the host's share of a pass. */
#ifndef EVOLVD_SCORING_CODING_PLAN_H
#define EVOLVD_SCORING_CODING_PLAN_H

#include "evolvd/any_device.h"
#include "evolvd/coding_kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ev_coding_cause {
    float gram; /* its squared length */
    float inverse_length;
    float slab_variance; /* of its code when it is alone, over the noise's */
    float slab_shift;    /* half of ln(the same, not divided) */
    float odds;          /* ln(pi / (1 - pi)) */
} ev_coding_cause;

/* The arrays are on the device that reads them. */
typedef struct ev_coding_plan {
    ev_coding_prior prior;
    ev_coding_inference inference;
    unsigned dimensions, causes, candidates, most_active, sweeps, burn_in, kept, generations;
    float variance, precision, temperature;
    uint64_t seed;
    double noise;       /* the variance, unrounded */
    double empty_prior; /* ln p(s) when no cause is active */
    double row_work;
    ev_coding_sums sums;

    float *dictionary;
    float *gram; /* [cause * causes + cause]; the device makes it */
    ev_coding_cause *cause;

    /* Truncation's subsets of the candidates, as bits. Each is followed by those that extend it
     * with higher candidates, so a stack by size holds all that it inherits. */
    uint32_t *subsets;
    unsigned subset_count;
    unsigned factor_count; /* numbers in the factors of all subsets, for spike-and-slab */
} ev_coding_plan;

/* Checks the parameters and fills all but `gram`. Free the plan after a failure too. */
bool ev_coding_plan_make(const ev_coding_parameters *parameters, ev_coding_plan *plan,
                         ev_error *error);
void ev_coding_plan_free(ev_coding_plan *plan);

/* With repeats, which is where row `size` of a lower triangle starts. */
EV_ANY_DEVICE unsigned ev_pairs_of(unsigned size) {
    return size * (size + 1) / 2;
}

/* How many numbers a row needs at hand; see ev_tile_place. */
EV_ANY_DEVICE size_t ev_coding_work_count(const ev_coding_plan *plan) {
    unsigned triangle = ev_pairs_of(plan->candidates);
    unsigned paths = plan->factor_count ? ev_pairs_of(plan->most_active) : 0;
    return 4 * plan->candidates + triangle +
           (plan->inference == EV_CODING_SAMPLING ? triangle + 2 * plan->candidates
                                                  : 2 * (plan->most_active + 2) + paths);
}

/* How many it writes once and reads once. */
EV_ANY_DEVICE size_t ev_coding_table_count(const ev_coding_plan *plan) {
    return (size_t)plan->subset_count * (plan->factor_count ? 2 : 1) +
           plan->kept * (1 + EV_CODING_MAX_ACTIVE);
}

/* What the host knows of a matrix. */
typedef struct ev_coding_lengths {
    size_t dimensions, rows;
    double *squares;    /* [row], over the observed cells */
    uint32_t *observed; /* [row]; NULL if no cell is missing */
} ev_coding_lengths;

/* Free the lengths after a failure too. */
bool ev_coding_lengths_make(const ev_coding_matrix *matrix, ev_coding_lengths *lengths,
                            ev_error *error);
void ev_coding_lengths_free(ev_coding_lengths *lengths);

static inline size_t ev_coding_row_at(ev_coding_range range, size_t index) {
    return range.list ? range.list[range.first + index] : range.first + index;
}

static inline ev_coding_range ev_coding_part_of(ev_coding_range range, size_t first, size_t most) {
    size_t left = range.count - first;
    ev_coding_range part = {range.list, range.first + first, left < most ? left : most};
    return part;
}

/* Whether the pass suits the model and the rows. `choosing` is for a pass that only chooses. */
bool ev_coding_check_pass(const ev_coding_plan *plan, const ev_coding_lengths *lengths,
                          const ev_coding_pass *pass, bool choosing, ev_error *error);

/* The kernels score states against the empty one, in floats. This starts the range's evidence at
 * the empty state's, and adds the range to `weight` and `squares` of `sums` unless that is NULL. */
void ev_coding_begin_rows(const ev_coding_plan *plan, const ev_coding_lengths *lengths,
                          const ev_coding_pass *pass, ev_coding_range range, double *sums);

/* Copies the range's parts of an array by row, of `bytes` each, to or from a packed one. */
void ev_coding_pack(ev_coding_range range, size_t bytes, const void *by_row, void *packed);
void ev_coding_unpack(ev_coding_range range, size_t bytes, const void *packed, void *by_row);

#ifdef __cplusplus
}
#endif
#endif
