/* Select and sample on a tile: Gibbs sweeps over the candidates, one cause at a time, from the
 * empty state. Laplace and Cauchy codes are Gaussians whose variances are sampled too. The
 * temperature multiplies the noise's variance. */
#ifndef EVOLVD_SCORING_CODING_SAMPLING_H
#define EVOLVD_SCORING_CODING_SAMPLING_H

#include "evolvd/random.h"
#include "scoring/coding_tile.h"

/* A counter and a hash in 32 bits, which every vector level can multiply. `salt` keeps rows apart
 * whose counters overlap. */
typedef struct ev_lane_random {
    ev_bits counter, salt;
} ev_lane_random;

EV_INLINE ev_lane_random ev_lane_random_of(const ev_coding_plan *plan, const ev_tile *tile) {
    const ev_bits zero = {0};
    ev_lane_random random = {zero, zero};
    for (unsigned lane = 0; lane < tile->rows; lane++) {
        uint64_t seed = ev_derive_seed(plan->seed, tile->key[lane]);
        EV_LANE(random.counter, lane) = (uint32_t)seed;
        EV_LANE(random.salt, lane) = (uint32_t)(seed >> 32U);
    }
    return random;
}

/* Within (0, 1). The mixing is MurmurHash3's last step. */
EV_INLINE ev_floats ev_draw_unit(ev_lane_random *random) {
    random->counter += 0x9e3779b9U;
    ev_bits bits = random->counter ^ random->salt;
    bits = (bits ^ (bits >> 16U)) * 0x85ebca6bU;
    bits = (bits ^ (bits >> 13U)) * 0xc2b2ae35U;
    return (ev_to_floats(bits >> 9U) + 0.5F) * (1.0F / 8388608);
}

EV_INLINE ev_floats ev_draw_normal(ev_lane_random *random) {
    ev_floats radius = ev_sqrt(ev_abs(ev_log(ev_draw_unit(random))) * 2);
    return radius * ev_cos(ev_draw_unit(random) * (float)M_PI);
}

EV_INLINE ev_ints ev_draw_with_odds(ev_lane_random *random, ev_floats log_odds) {
    return ev_draw_unit(random) * (1 + ev_exp(-log_odds)) < 1;
}

/* The prior variance of a cause, given its code. For Laplace its inverse is inverse Gaussian, drawn
 * as by Michael, Schucany and Haas but with the roots inverted, which allows a code of zero. */
EV_INLINE ev_floats ev_draw_scale(ev_coding_prior prior, ev_lane_random *random, ev_floats code) {
    if (prior == EV_CODING_CAUCHY) {
        return (1 + code * code) / (ev_abs(ev_log(ev_draw_unit(random))) * 2 + 1e-7F);
    }
    ev_floats size = ev_abs(code);
    ev_floats normal = ev_draw_normal(random);
    ev_floats half = normal * normal * 0.5F + 1e-15F;
    ev_floats root = size + half + ev_sqrt(half * (2 * size + half));
    return ev_select(ev_draw_unit(random) * (root + size) <= root, root, size * size / root);
}

/* `left` is the cause's product with what the other causes leave of the row. */
EV_INLINE ev_floats ev_draw_code(const ev_coding_plan *plan, ev_lane_random *random, ev_floats left,
                                 ev_floats gram, ev_floats odds, ev_floats code) {
    float variance = plan->variance * plan->temperature;
    float precision = 1 / variance;
    if (plan->prior == EV_CODING_BERNOULLI) {
        ev_ints on = ev_draw_with_odds(random, odds + (left - gram * 0.5F) * precision);
        return ev_select(on, ev_splat(1), ev_splat(0));
    }
    bool slab = plan->prior == EV_CODING_SPIKE_AND_SLAB;
    ev_floats scale = slab ? ev_splat(1) : ev_draw_scale(plan->prior, random, code);
    ev_floats inverse = scale / (gram * scale + variance);
    ev_floats spread = inverse * variance;
    ev_floats mean = left * inverse;
    ev_floats drawn = mean + ev_sqrt(spread) * ev_draw_normal(random);
    if (!slab) {
        return drawn;
    }
    ev_floats likelihood = (left * mean * precision + ev_log(spread)) * 0.5F;
    return ev_select(ev_draw_with_odds(random, odds + likelihood), drawn, ev_splat(0));
}

/* ln p(x) of one cause, less that of its being inactive. */
EV_INLINE ev_floats ev_code_prior(ev_coding_prior prior, ev_floats odds, ev_floats code) {
    const float half_log_two_pi = 0.91893853F;
    const float log_pi = 1.14472989F;
    switch (prior) {
    case EV_CODING_BERNOULLI:
        return odds * code;
    case EV_CODING_SPIKE_AND_SLAB:
        return ev_select(code == 0, code, odds - half_log_two_pi - code * code * 0.5F);
    case EV_CODING_LAPLACE:
        return -ev_abs(code) - (float)M_LN2;
    default:
        return -ev_log(1 + code * code) - log_pi;
    }
}

typedef struct ev_chain {
    ev_floats *gram, *code;
    ev_floats *field; /* b - G x */
    ev_lane_random random;
} ev_chain;

EV_INLINE void ev_sweep(const ev_coding_plan *plan, const ev_tile *tile, ev_chain *chain) {
    for (unsigned one = 0; one < plan->candidates; one++) {
        const ev_floats *row = &EV_AT(chain->gram, ev_pairs_of(one));
        ev_floats before = EV_AT(chain->code, one);
        ev_floats left = EV_AT(chain->field, one) + EV_AT(row, one) * before;
        ev_floats after = ev_draw_code(plan, &chain->random, left, EV_AT(row, one),
                                       EV_AT(tile->odds, one), before);
        ev_floats change = after - before;
        if (!ev_any(change != 0)) {
            continue;
        }
        EV_AT(chain->code, one) = after;
        for (unsigned other = 0; other < one; other++) {
            EV_AT(chain->field, other) -= EV_AT(row, other) * change;
        }
        for (unsigned other = one; other < plan->candidates; other++) {
            EV_AT(chain->field, other) -= EV_AT(chain->gram, ev_pairs_of(other) + one) * change;
        }
    }
}

/* Returns the sample's ln p(x, y), less the empty state's. */
EV_INLINE ev_floats ev_count_sample(const ev_coding_plan *plan, const ev_tile *tile,
                                    const ev_chain *chain) {
    ev_floats joint = ev_splat(0);
    for (unsigned one = 0; one < plan->candidates; one++) {
        ev_floats code = EV_AT(chain->code, one);
        joint += ev_code_prior(plan->prior, EV_AT(tile->odds, one), code);
        if (!ev_any(code != 0)) {
            continue;
        }
        joint +=
            code * (EV_AT(tile->product, one) + EV_AT(chain->field, one)) * (plan->precision / 2);
        EV_AT(tile->mean, one) += code;
        EV_AT(tile->active, one) += ev_select(code == 0, ev_splat(0), ev_splat(1));
        ev_floats *pairs = &EV_AT(tile->pairs, ev_pairs_of(one));
        for (unsigned other = 0; other <= one; other++) {
            EV_AT(pairs, other) += code * EV_AT(chain->code, other);
        }
    }
    return joint;
}

/* Returns the evidence, less the empty state's. */
EV_INLINE ev_floats ev_tile_sample(const ev_coding_plan *plan, const ev_tile *tile) {
    unsigned triangle = ev_pairs_of(plan->candidates);
    ev_chain chain = {tile->spare, &EV_AT(tile->spare, triangle),
                      &EV_AT(tile->spare, triangle + plan->candidates),
                      ev_lane_random_of(plan, tile)};
    ev_gather_products(plan, tile);
    ev_gather_gram(plan, tile, chain.gram);
    ev_fill(tile->mean, 2 * plan->candidates + triangle, 0);
    for (unsigned at = 0; at < plan->candidates; at++) {
        EV_AT(chain.code, at) = ev_splat(0);
        EV_AT(chain.field, at) = EV_AT(tile->product, at);
    }
    ev_floats evidence = ev_splat(0);
    for (unsigned sweep = 0; sweep < plan->sweeps; sweep++) {
        ev_sweep(plan, tile, &chain);
        if (sweep >= plan->burn_in) {
            float share = 1 / (float)(sweep - plan->burn_in + 1);
            evidence += (ev_count_sample(plan, tile, &chain) - evidence) * share;
        }
    }
    ev_clear_causes(plan, tile);
    ev_scatter_candidates(plan, tile, 1 / (float)(plan->sweeps - plan->burn_in));
    return evidence;
}

#endif
