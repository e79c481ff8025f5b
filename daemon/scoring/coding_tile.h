/* The linear E-steps are written once, for a tile: one row in each lane of a CPU's vector, or the
 * one row of a GPU's thread. Rows take the same steps whatever their candidates, so lanes agree.
 *
 * The includer provides cpu/vector.h's types and functions, and:
 *   EV_LANE(vector, lane), EV_APART   a lane; the distance between a tile's numbers in an array
 *   EV_OUTLINE                        for EV_INLINE, where a call would cost a CPU nothing
 *   EV_UNROLL(times)                  before a loop
 *   ev_any, ev_select_ints, ev_to_floats, ev_lowest_bit, ev_highest_bit, ev_count_bits
 *   ev_coding_sink, ev_sink_add       adds one row's number to one of the sums
 *   ev_sink_add_cause                 adds every lane's <s> and <x x> of one cause */
#ifndef EVOLVD_SCORING_CODING_TILE_H
#define EVOLVD_SCORING_CODING_TILE_H

#include "scoring/coding_plan.h"

#include <float.h>

#define EV_AT(array, index) (array)[(size_t)(index)*EV_APART]

/* A state less probable than this adds nothing to a float, and would slow the matrix product. */
#define EV_NEGLIGIBLE 1e-9F

typedef struct ev_tile {
    unsigned rows; /* lanes that hold one; the rest compute on numbers that nobody reads */
    ev_floats weight;
    uint64_t key[EV_LANES];
    ev_floats *products; /* [cause * stride]: b = W'y, which weight * <x> replaces */
    size_t stride;
    ev_coding_sink sink;

    /* The first lane's, which the others' follow. */
    uint16_t *chosen;
    ev_coding_state *states;
    float *codes, *activity; /* or NULL */

    /* Both NULL unless cells are missing, which gives each row its own Gram matrix. */
    const float *cells;
    const ev_floats *diagonal; /* [cause] */

    /* For EV_AT. By candidate, or by pair of candidates in a lower triangle. */
    ev_floats *product, *odds, *mean, *active, *pairs;
    ev_floats *spare, *table, *factors;
} ev_tile;

/* `work` has ev_coding_work_count numbers. */
EV_INLINE void ev_tile_place(const ev_coding_plan *plan, ev_tile *tile, ev_floats *work) {
    tile->product = work;
    tile->odds = &EV_AT(tile->product, plan->candidates);
    tile->mean = &EV_AT(tile->odds, plan->candidates);
    tile->active = &EV_AT(tile->mean, plan->candidates);
    tile->pairs = &EV_AT(tile->active, plan->candidates);
    tile->spare = &EV_AT(tile->pairs, ev_pairs_of(plan->candidates));
}

EV_INLINE void ev_fill(ev_floats *array, unsigned count, float value) {
    for (unsigned at = 0; at < count; at++) {
        EV_AT(array, at) = ev_splat(value);
    }
}

EV_INLINE float ev_tile_gram(const ev_coding_plan *plan, const ev_tile *tile, unsigned lane,
                             size_t one, size_t other) {
    if (!tile->cells) {
        return plan->gram[one * plan->causes + other];
    }
    const float *cells = tile->cells + (size_t)lane * plan->dimensions;
    const float *left = plan->dictionary + one * plan->dimensions;
    const float *right = plan->dictionary + other * plan->dimensions;
    float sum = 0;
    for (unsigned at = 0; at < plan->dimensions; at++) {
        sum += isnan(cells[at]) ? 0 : left[at] * right[at];
    }
    return sum;
}

/* The state in which one cause is active. */
typedef struct ev_single {
    ev_floats score;      /* for choosing candidates */
    ev_floats likelihood; /* its logarithm, less the empty state's */
    ev_floats mean, square;
} ev_single;

EV_INLINE ev_single ev_single_of(const ev_coding_plan *plan, const ev_tile *tile, unsigned cause,
                                 ev_floats product) {
    const ev_coding_cause *known = &plan->cause[cause];
    const ev_floats *own = tile->diagonal;
    ev_single single;
    if (plan->prior == EV_CODING_SPIKE_AND_SLAB) {
        ev_floats inverse =
            own ? 1 / (own[cause] + plan->variance) : ev_splat(known->slab_variance);
        ev_floats spread = inverse * plan->variance;
        ev_floats shift = own ? ev_log(spread) * 0.5F : ev_splat(known->slab_shift);
        single.mean = product * inverse;
        single.square = spread + single.mean * single.mean;
        single.likelihood = product * single.mean * (plan->precision / 2) + shift;
        single.score = single.likelihood;
        return single;
    }
    ev_floats gram = own ? own[cause] : ev_splat(known->gram);
    ev_floats inverse = own ? 1 / ev_sqrt(gram + 1e-30F) : ev_splat(known->inverse_length);
    single.mean = single.square = ev_splat(1);
    single.likelihood = (product - gram * 0.5F) * plan->precision;
    single.score = (plan->prior == EV_CODING_BERNOULLI ? product : ev_abs(product)) * inverse;
    return single;
}

enum { EV_CAUSES_AHEAD = 8 };

/* A GPU waits for memory once for all of these. Past the last cause it repeats that one. */
EV_INLINE void ev_load_products(const ev_coding_plan *plan, const ev_tile *tile, unsigned first,
                                ev_floats *products) {
    EV_UNROLL(8)
    for (unsigned at = 0; at < EV_CAUSES_AHEAD; at++) {
        unsigned cause = first + at < plan->causes ? first + at : plan->causes - 1;
        products[at] = tile->products[cause * tile->stride];
    }
}

/* The best causes so far, best first; of equals, the earlier. */
typedef struct ev_shortlist {
    ev_floats score[EV_CODING_MAX_CANDIDATES];
    ev_ints cause[EV_CODING_MAX_CANDIDATES];
} ev_shortlist;

EV_INLINE void ev_shortlist_offer(ev_shortlist *best, unsigned size, ev_floats score,
                                  ev_ints cause) {
    if (!ev_any(score > best->score[size - 1])) {
        return;
    }
    EV_UNROLL(32)
    for (unsigned place = size - 1; place > 0; place--) {
        ev_ints here = score > best->score[place];
        ev_ints higher = score > best->score[place - 1];
        best->score[place] = ev_min(best->score[place - 1], ev_max(score, best->score[place]));
        best->cause[place] = ev_select_ints(higher, best->cause[place - 1],
                                            ev_select_ints(here, cause, best->cause[place]));
    }
    best->cause[0] = ev_select_ints(score > best->score[0], cause, best->cause[0]);
    best->score[0] = ev_max(score, best->score[0]);
}

/* `size` is a constant, no less than the candidates, so that the list stays in registers. */
EV_INLINE void ev_choose_among(const ev_coding_plan *plan, const ev_tile *tile, unsigned size) {
    const ev_ints zero = {0};
    ev_shortlist best;
    EV_UNROLL(32)
    for (unsigned place = 0; place < size; place++) {
        /* Unbeatable entries, above every cause, take the places that are not wanted. */
        best.score[place] = ev_splat(place + plan->candidates < size ? INFINITY : -INFINITY);
        best.cause[place] = zero + EV_CODING_MAX_CAUSES;
    }
    for (unsigned first = 0; first < plan->causes; first += EV_CAUSES_AHEAD) {
        ev_floats products[EV_CAUSES_AHEAD];
        ev_load_products(plan, tile, first, products);
        EV_UNROLL(8)
        for (unsigned at = 0; at < EV_CAUSES_AHEAD; at++) {
            if (first + at < plan->causes) {
                ev_floats score = ev_single_of(plan, tile, first + at, products[at]).score;
                ev_shortlist_offer(&best, size, ev_max(score, ev_splat(-FLT_MAX)),
                                   zero + (int32_t)(first + at));
            }
        }
    }
    EV_UNROLL(32)
    for (unsigned place = 0; place < size; place++) {
        ev_ints rank = zero;
        EV_UNROLL(32)
        for (unsigned other = 0; other < size; other++) {
            rank += (best.cause[other] < best.cause[place]) & 1;
        }
        for (unsigned lane = 0; place + plan->candidates >= size && lane < tile->rows; lane++) {
            tile->chosen[lane * plan->candidates + EV_LANE(rank, lane)] =
                (uint16_t)EV_LANE(best.cause[place], lane);
        }
    }
}

EV_OUTLINE void ev_tile_choose(const ev_coding_plan *plan, const ev_tile *tile) {
    if (plan->candidates <= 12) {
        ev_choose_among(plan, tile, 12);
    } else {
        ev_choose_among(plan, tile, EV_CODING_MAX_CANDIDATES);
    }
}

/* Idle lanes take the first lane's. */
EV_INLINE const uint16_t *ev_tile_chosen(const ev_coding_plan *plan, const ev_tile *tile,
                                         unsigned lane) {
    return tile->chosen + (lane < tile->rows ? lane * plan->candidates : 0);
}

EV_INLINE void ev_gather_gram(const ev_coding_plan *plan, const ev_tile *tile, ev_floats *gram) {
    for (unsigned lane = 0; lane < EV_LANES; lane++) {
        const uint16_t *chosen = ev_tile_chosen(plan, tile, lane);
        for (unsigned one = 0; one < plan->candidates; one++) {
            EV_UNROLL(4)
            for (unsigned other = 0; other <= one; other++) {
                EV_LANE(EV_AT(gram, ev_pairs_of(one) + other), lane) = ev_tile_gram(
                    plan, tile, lane < tile->rows ? lane : 0, chosen[one], chosen[other]);
            }
        }
    }
}

EV_INLINE void ev_gather_products(const ev_coding_plan *plan, const ev_tile *tile) {
    for (unsigned lane = 0; lane < EV_LANES; lane++) {
        const uint16_t *chosen = ev_tile_chosen(plan, tile, lane);
        for (unsigned at = 0; at < plan->candidates; at++) {
            EV_LANE(EV_AT(tile->product, at), lane) =
                EV_LANE(tile->products[chosen[at] * tile->stride], lane);
            EV_LANE(EV_AT(tile->odds, at), lane) = plan->cause[chosen[at]].odds;
        }
    }
}

/* Each cause's results are set once, and may then be added to. */
EV_INLINE void ev_set_cause(const ev_coding_plan *plan, const ev_tile *tile, unsigned cause,
                            ev_floats mean, ev_floats active) {
    tile->products[cause * tile->stride] = mean * tile->weight;
    for (unsigned lane = 0; tile->codes && lane < tile->rows; lane++) {
        tile->codes[lane * plan->causes + cause] = EV_LANE(mean, lane);
    }
    for (unsigned lane = 0; tile->activity && lane < tile->rows; lane++) {
        tile->activity[lane * plan->causes + cause] = EV_LANE(active, lane);
    }
}

EV_INLINE void ev_add_to_cause(const ev_coding_plan *plan, const ev_tile *tile, unsigned lane,
                               unsigned cause, float mean, float active) {
    float weight = EV_LANE(tile->weight, lane);
    EV_LANE(tile->products[cause * tile->stride], lane) += mean * weight;
    ev_sink_add(&tile->sink, plan->sums.active + cause, active * weight);
    if (tile->codes) {
        tile->codes[lane * plan->causes + cause] += mean;
    }
    if (tile->activity) {
        tile->activity[lane * plan->causes + cause] += active;
    }
}

/* `other` is no more than `one`: the upper half is copied at the end. */
EV_INLINE void ev_add_to_pair(const ev_coding_plan *plan, const ev_tile *tile, unsigned lane,
                              size_t one, size_t other, float moment) {
    ev_sink_add(&tile->sink, plan->sums.second + one * plan->causes + other,
                moment * EV_LANE(tile->weight, lane));
}

/* Adds the tile's `mean`, `active` and `pairs`, times `scale`, to the results. */
EV_INLINE void ev_scatter_candidates(const ev_coding_plan *plan, const ev_tile *tile, float scale) {
    for (unsigned lane = 0; lane < tile->rows; lane++) {
        const uint16_t *chosen = ev_tile_chosen(plan, tile, lane);
        for (unsigned one = 0; one < plan->candidates; one++) {
            ev_add_to_cause(plan, tile, lane, chosen[one],
                            EV_LANE(EV_AT(tile->mean, one), lane) * scale,
                            EV_LANE(EV_AT(tile->active, one), lane) * scale);
            for (unsigned other = 0; other <= one; other++) {
                ev_add_to_pair(plan, tile, lane, chosen[one], chosen[other],
                               EV_LANE(EV_AT(tile->pairs, ev_pairs_of(one) + other), lane) * scale);
            }
        }
    }
}

EV_INLINE void ev_clear_causes(const ev_coding_plan *plan, const ev_tile *tile) {
    for (unsigned cause = 0; cause < plan->causes; cause++) {
        ev_set_cause(plan, tile, cause, ev_splat(0), ev_splat(0));
    }
}

/* A Cholesky pivot of G + variance * I is at least the variance. One that cancellation has left
 * below this share of its diagonal entry is noise. */
#define EV_LEAST_PIVOT 1e-6F

#endif
