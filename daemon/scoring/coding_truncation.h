/* Expectation Truncation on a tile. The subsets form a tree, in which each adds one candidate to
 * its parent. What a subset adds to its parent's moments counts for its whole branch, so a
 * Bernoulli state costs as many steps as it has causes, and a spike-and-slab state the square of
 * that. */
#ifndef EVOLVD_SCORING_CODING_TRUNCATION_H
#define EVOLVD_SCORING_CODING_TRUNCATION_H

#include "scoring/coding_tile.h"

/* A sum of exponentials, as `scaled` times e^top. */
typedef struct ev_log_sum {
    ev_floats top, scaled;
} ev_log_sum;

EV_INLINE void ev_log_sum_add(ev_log_sum *sum, ev_floats exponent) {
    ev_floats ratio = ev_exp(-ev_abs(exponent - sum->top));
    sum->scaled = ev_select(exponent > sum->top, sum->scaled * ratio + 1, sum->scaled + ratio);
    sum->top = ev_max(exponent, sum->top);
}

/* Over a row's states. At temperature 1, only `tempered` is kept. */
typedef struct ev_state_sums {
    ev_log_sum tempered, plain;
    float coolness; /* 1 / temperature */
} ev_state_sums;

EV_INLINE ev_floats ev_count_state(ev_state_sums *sums, ev_floats likelihood, ev_floats prior) {
    ev_floats tempered = likelihood * sums->coolness + prior;
    ev_log_sum_add(&sums->tempered, tempered);
    if (sums->coolness != 1) {
        ev_log_sum_add(&sums->plain, likelihood + prior);
    }
    return tempered;
}

EV_INLINE ev_floats ev_posterior(ev_floats exponent, ev_floats top, ev_floats share) {
    ev_floats posterior = ev_exp(exponent - top) * share;
    return ev_select(posterior < EV_NEGLIGIBLE, ev_splat(0), posterior);
}

/* A triangle, after the two stacks, whose row k - 1 belongs to the current subset of size k. */
EV_INLINE ev_floats *ev_path_row(const ev_coding_plan *plan, const ev_tile *tile, unsigned size) {
    return &EV_AT(tile->spare, 2 * (plan->most_active + 2) + ev_pairs_of(size - 1));
}

/* For each subset of k causes, with M = G + variance * I = L L', writes the last row r of L's
 * inverse and then its part of -ln det(M / variance) / 2: k + 1 numbers. M's inverse is the
 * parent's plus r r'. They depend on the candidates alone, so rows may share them. */
EV_INLINE void ev_tile_factorise(const ev_coding_plan *plan, const ev_tile *tile) {
    ev_gather_gram(plan, tile, tile->pairs);
    ev_floats *out = tile->factors;
    for (unsigned at = 0; at < plan->subset_count; at++) {
        uint32_t subset = plan->subsets[at];
        unsigned size = ev_count_bits(subset);
        unsigned last = ev_highest_bit(subset);
        const ev_floats *gram = &EV_AT(tile->pairs, ev_pairs_of(last));
        ev_floats *row = ev_path_row(plan, tile, size);
        ev_floats pivot = EV_AT(gram, last) + plan->variance;
        ev_floats least = ev_max(pivot * EV_LEAST_PIVOT, ev_splat(plan->variance));
        for (unsigned above = 1; above < size; above++) {
            const ev_floats *earlier = ev_path_row(plan, tile, above);
            ev_floats entry = ev_splat(0);
            uint32_t rest = subset;
            for (unsigned i = 0; i < above; i++, rest &= rest - 1) {
                entry += EV_AT(earlier, i) * EV_AT(gram, ev_lowest_bit(rest));
            }
            pivot -= entry * entry;
            EV_AT(row, above - 1) = ev_splat(0);
            for (unsigned i = 0; i < above; i++) {
                EV_AT(row, i) -= entry * EV_AT(earlier, i);
            }
        }
        pivot = ev_max(pivot, least);
        ev_floats inverse = 1 / ev_sqrt(pivot);
        EV_AT(row, size - 1) = ev_splat(1);
        for (unsigned i = 0; i < size; i++) {
            EV_AT(out, i) = EV_AT(row, i) *= inverse;
        }
        EV_AT(out, size) = ev_log(pivot * plan->precision) * -0.5F;
        out = &EV_AT(out, size + 1);
    }
}

/* r'b, over the subset's members. */
EV_INLINE ev_floats ev_project(const ev_tile *tile, const ev_floats *factor, uint32_t subset) {
    ev_floats sum = ev_splat(0);
    for (unsigned i = 0; subset; i++, subset &= subset - 1) {
        sum += EV_AT(factor, i) * EV_AT(tile->product, ev_lowest_bit(subset));
    }
    return sum;
}

/* What the last member adds to the log-likelihood, times the variance. `pairs` holds G. */
EV_INLINE ev_floats ev_bernoulli_gain(const ev_tile *tile, uint32_t subset, unsigned last) {
    const ev_floats *gram = &EV_AT(tile->pairs, ev_pairs_of(last));
    ev_floats gain = EV_AT(tile->product, last) - EV_AT(gram, last) * 0.5F;
    EV_UNROLL(1)
    for (uint32_t rest = subset ^ 1U << last; rest; rest &= rest - 1) {
        gain -= EV_AT(gram, ev_lowest_bit(rest));
    }
    return gain;
}

/* Writes each subset's tempered log-joint to the table. Singletons are counted with all causes. */
EV_INLINE void ev_score_subsets(const ev_coding_plan *plan, const ev_tile *tile,
                                ev_state_sums *sums) {
    ev_floats *likelihoods = tile->spare;
    ev_floats *priors = &EV_AT(tile->spare, plan->most_active + 2);
    const ev_floats *factor = tile->factors;
    EV_AT(likelihoods, 0) = EV_AT(priors, 0) = ev_splat(0);
    for (unsigned at = 0; at < plan->subset_count; at++) {
        uint32_t subset = plan->subsets[at];
        unsigned size = ev_count_bits(subset);
        unsigned last = ev_highest_bit(subset);
        ev_floats likelihood = EV_AT(likelihoods, size - 1);
        ev_floats prior = EV_AT(priors, size - 1) + EV_AT(tile->odds, last);
        if (plan->prior == EV_CODING_BERNOULLI) {
            likelihood += ev_bernoulli_gain(tile, subset, last) * plan->precision;
        } else {
            ev_floats projected = ev_project(tile, factor, subset);
            likelihood += projected * projected * (plan->precision / 2) + EV_AT(factor, size);
            factor = &EV_AT(factor, size + 1);
        }
        EV_AT(likelihoods, size) = likelihood;
        EV_AT(priors, size) = prior;
        EV_AT(tile->table, at) =
            size > 1 ? ev_count_state(sums, likelihood, prior) : ev_splat(-FLT_MAX);
    }
}

/* Going backwards, a subset comes after its whole branch. `branches` holds their sums by size. */
EV_INLINE void ev_weigh_subset(const ev_coding_plan *plan, const ev_tile *tile, unsigned at,
                               ev_floats posterior) {
    ev_floats *branches = tile->spare;
    uint32_t subset = plan->subsets[at];
    unsigned size = ev_count_bits(subset);
    unsigned last = ev_highest_bit(subset);
    ev_floats branch = posterior + EV_AT(branches, size + 1);
    if (plan->prior == EV_CODING_SPIKE_AND_SLAB) {
        EV_AT(tile->table, at) = posterior;
        EV_AT(tile->table, plan->subset_count + at) = branch;
    }
    if (!ev_any(branch != 0)) {
        return;
    }
    EV_AT(branches, size + 1) = ev_splat(0);
    EV_AT(branches, size) += branch;
    EV_AT(tile->active, last) += branch;
    if (plan->prior == EV_CODING_BERNOULLI) {
        EV_AT(tile->mean, last) += branch;
        EV_UNROLL(1)
        for (; subset; subset &= subset - 1) {
            EV_AT(tile->pairs, ev_pairs_of(last) + ev_lowest_bit(subset)) += branch;
        }
    }
}

EV_INLINE void ev_weigh_subsets(const ev_coding_plan *plan, const ev_tile *tile, ev_floats top,
                                ev_floats share) {
    enum { AHEAD = 8 };
    /* `mean`, `active`, `pairs` and the first stack lie end to end. */
    ev_fill(tile->mean, 2 * plan->candidates + ev_pairs_of(plan->candidates), 0);
    ev_fill(tile->spare, plan->most_active + 2, 0);
    for (int first = (int)plan->subset_count - 1; first >= 0; first -= AHEAD) {
        ev_floats exponents[AHEAD];
        EV_UNROLL(8)
        for (int back = 0; back < AHEAD; back++) {
            exponents[back] = EV_AT(tile->table, back <= first ? first - back : 0);
        }
        EV_UNROLL(8)
        for (int back = 0; back < AHEAD; back++) {
            if (back <= first) {
                ev_weigh_subset(plan, tile, (unsigned)(first - back),
                                ev_posterior(exponents[back], top, share));
            }
        }
    }
}

/* A subset's mean code is its parent's plus (r'b) r. */
EV_INLINE void ev_add_slab_moments(const ev_coding_plan *plan, const ev_tile *tile) {
    const ev_floats *next = tile->factors;
    for (unsigned at = 0; at < plan->subset_count; at++) {
        uint32_t subset = plan->subsets[at];
        unsigned size = ev_count_bits(subset);
        const ev_floats *factor = next;
        next = &EV_AT(next, size + 1);
        ev_floats branch = EV_AT(tile->table, plan->subset_count + at);
        if (!ev_any(branch != 0)) {
            continue;
        }
        ev_floats posterior = EV_AT(tile->table, at);
        ev_floats projected = ev_project(tile, factor, subset);
        ev_floats *code = ev_path_row(plan, tile, size);
        uint32_t ones = subset;
        for (unsigned i = 0; i < size; i++, ones &= ones - 1) {
            ev_floats own = projected * EV_AT(factor, i);
            if (i + 1 < size) {
                own += EV_AT(ev_path_row(plan, tile, size - 1), i);
            }
            EV_AT(code, i) = own;
            unsigned one = ev_lowest_bit(ones);
            ev_floats weighted = own * posterior;
            ev_floats spread = EV_AT(factor, i) * branch * plan->variance;
            EV_AT(tile->mean, one) += weighted;
            uint32_t others = subset;
            for (unsigned j = 0; j <= i; j++, others &= others - 1) {
                EV_AT(tile->pairs, ev_pairs_of(one) + ev_lowest_bit(others)) +=
                    weighted * EV_AT(code, j) + spread * EV_AT(factor, j);
            }
        }
    }
}

EV_INLINE void ev_score_singles(const ev_coding_plan *plan, const ev_tile *tile,
                                ev_state_sums *sums) {
    for (unsigned first = 0; first < plan->causes; first += EV_CAUSES_AHEAD) {
        ev_floats products[EV_CAUSES_AHEAD];
        ev_load_products(plan, tile, first, products);
        EV_UNROLL(8)
        for (unsigned at = 0; at < EV_CAUSES_AHEAD; at++) {
            if (first + at < plan->causes) {
                ev_count_state(sums, ev_single_of(plan, tile, first + at, products[at]).likelihood,
                               ev_splat(plan->cause[first + at].odds));
            }
        }
    }
}

EV_INLINE void ev_weigh_singles(const ev_coding_plan *plan, const ev_tile *tile,
                                const ev_state_sums *sums, ev_floats share) {
    for (unsigned first = 0; first < plan->causes; first += EV_CAUSES_AHEAD) {
        ev_floats products[EV_CAUSES_AHEAD];
        ev_load_products(plan, tile, first, products);
        EV_UNROLL(8)
        for (unsigned at = 0; at < EV_CAUSES_AHEAD; at++) {
            unsigned cause = first + at;
            if (cause < plan->causes) {
                ev_single single = ev_single_of(plan, tile, cause, products[at]);
                ev_floats posterior =
                    ev_posterior(single.likelihood * sums->coolness + plan->cause[cause].odds,
                                 sums->tempered.top, share);
                ev_floats weighted = posterior * tile->weight;
                ev_set_cause(plan, tile, cause, posterior * single.mean, posterior);
                ev_sink_add_cause(&tile->sink, plan, cause, weighted, weighted * single.square);
            }
        }
    }
}

/* Returns the evidence, less the empty state's. Spike-and-slab needs the factors. */
EV_INLINE ev_floats ev_tile_truncate(const ev_coding_plan *plan, const ev_tile *tile) {
    ev_log_sum empty = {ev_splat(0), ev_splat(1)};
    ev_state_sums sums = {empty, empty, 1 / plan->temperature};
    ev_gather_products(plan, tile);
    if (plan->prior == EV_CODING_BERNOULLI) {
        ev_gather_gram(plan, tile, tile->pairs);
    }
    ev_score_singles(plan, tile, &sums);
    ev_score_subsets(plan, tile, &sums);
    ev_floats share = 1 / sums.tempered.scaled;
    ev_weigh_subsets(plan, tile, sums.tempered.top, share);
    if (plan->prior == EV_CODING_SPIKE_AND_SLAB) {
        ev_add_slab_moments(plan, tile);
    }
    ev_weigh_singles(plan, tile, &sums, share);
    ev_scatter_candidates(plan, tile, 1);
    ev_log_sum plain = sums.coolness == 1 ? sums.tempered : sums.plain;
    return plain.top + ev_log(plain.scaled);
}

#endif
