/* Evolutionary state search, after Drefs, Guiraud and Luecke: a row breeds its states and keeps the
 * best distinct ones, judged at temperature 1, so that breeding never lowers its evidence. Rows
 * branch differently here, so a tile takes its lanes one at a time. */
#ifndef EVOLVD_SCORING_CODING_EVOLUTION_H
#define EVOLVD_SCORING_CODING_EVOLUTION_H

#include "evolvd/random.h"
#include "scoring/coding_tile.h"

/* Its arrays lie outside it, so that a GPU can keep it in registers. */
typedef struct ev_breeder {
    const ev_coding_plan *plan;
    const ev_tile *tile;
    unsigned lane;
    ev_random random;
    ev_coding_state *states;
    float *joint;     /* less the empty state's; -INFINITY for a free place */
    uint32_t *hashes; /* which spare most comparisons of whole states */
    unsigned worst;
} ev_breeder;

/* A state's causes, ascending, with its code given that state. */
typedef struct ev_solved_state {
    unsigned size;
    unsigned cause[EV_CODING_MAX_ACTIVE];
    float likelihood, prior;
    float code[EV_CODING_MAX_ACTIVE];
    /* For spike-and-slab, the inverse of Cholesky's factor of G + variance * I. */
    float factor[EV_CODING_MAX_ACTIVE * (EV_CODING_MAX_ACTIVE + 1) / 2];
} ev_solved_state;

EV_INLINE unsigned ev_state_size(const ev_coding_state *state) {
    unsigned size = 0;
    while (size < EV_CODING_MAX_ACTIVE && state->causes[size]) {
        size++;
    }
    return size;
}

EV_INLINE bool ev_states_equal(const ev_coding_state *one, const ev_coding_state *other) {
    for (unsigned at = 0; at < EV_CODING_MAX_ACTIVE; at++) {
        if (one->causes[at] != other->causes[at]) {
            return false;
        }
    }
    return true;
}

/* A full state takes no more. */
EV_OUTLINE void ev_state_flip(ev_coding_state *state, unsigned cause) {
    unsigned size = ev_state_size(state);
    unsigned place = 0;
    while (place < size && state->causes[place] <= cause) {
        place++;
    }
    if (place < size && state->causes[place] == cause + 1) {
        for (; place + 1 < size; place++) {
            state->causes[place] = state->causes[place + 1];
        }
        state->causes[place] = 0;
    } else if (size < EV_CODING_MAX_ACTIVE) {
        for (; size > place; size--) {
            state->causes[size] = state->causes[size - 1];
        }
        state->causes[place] = (uint16_t)(cause + 1);
    }
}

EV_INLINE float ev_breeder_product(const ev_breeder *row, unsigned cause) {
    return EV_LANE(row->tile->products[cause * row->tile->stride], row->lane);
}

EV_INLINE float ev_breeder_gram(const ev_breeder *row, unsigned one, unsigned other) {
    return ev_tile_gram(row->plan, row->tile, row->lane, one, other);
}

/* The same step as in ev_tile_factorise, for member `last`, whose row of G is `gram`. */
EV_INLINE void ev_extend_slab(const ev_breeder *row, ev_solved_state *solved, unsigned last,
                              const float *gram) {
    const ev_coding_plan *plan = row->plan;
    float *own = solved->factor + ev_pairs_of(last);
    float pivot = gram[last] + plan->variance;
    float least = fmaxf(pivot * EV_LEAST_PIVOT, plan->variance);
    for (unsigned above = 0; above < last; above++) {
        const float *earlier = solved->factor + ev_pairs_of(above);
        float entry = 0;
        for (unsigned i = 0; i <= above; i++) {
            entry += earlier[i] * gram[i];
        }
        pivot -= entry * entry;
        own[above] = 0;
        for (unsigned i = 0; i <= above; i++) {
            own[i] -= entry * earlier[i];
        }
    }
    pivot = fmaxf(pivot, least);
    float inverse = 1 / sqrtf(pivot);
    float projected = 0;
    own[last] = 1;
    solved->code[last] = 0;
    for (unsigned i = 0; i <= last; i++) {
        own[i] *= inverse;
        projected += own[i] * ev_breeder_product(row, solved->cause[i]);
    }
    for (unsigned i = 0; i <= last; i++) {
        solved->code[i] += projected * own[i];
    }
    solved->likelihood +=
        (projected * projected * plan->precision - logf(pivot * plan->precision)) / 2;
}

EV_OUTLINE void ev_solve_state(const ev_breeder *row, const ev_coding_state *state,
                               ev_solved_state *solved) {
    solved->size = ev_state_size(state);
    solved->likelihood = solved->prior = 0;
    for (unsigned last = 0; last < solved->size; last++) {
        unsigned cause = solved->cause[last] = state->causes[last] - 1U;
        float gram[EV_CODING_MAX_ACTIVE];
        float overlap = 0;
        for (unsigned i = 0; i <= last; i++) {
            gram[i] = ev_breeder_gram(row, cause, solved->cause[i]);
            overlap += i < last ? gram[i] : gram[i] / 2;
        }
        solved->prior += row->plan->cause[cause].odds;
        if (row->plan->prior == EV_CODING_BERNOULLI) {
            solved->code[last] = 1;
            solved->likelihood += (ev_breeder_product(row, cause) - overlap) * row->plan->precision;
        } else {
            ev_extend_slab(row, solved, last, gram);
        }
    }
}

EV_OUTLINE void ev_offer_state(ev_breeder *row, const ev_coding_state *state) {
    ev_solved_state solved;
    ev_solve_state(row, state, &solved);
    float joint = fmaxf(solved.likelihood + solved.prior, -FLT_MAX);
    if (joint <= row->joint[row->worst]) {
        return;
    }
    uint32_t hash = 1;
    for (unsigned at = 0; at < solved.size; at++) {
        hash = (hash + solved.cause[at]) * 0x9e3779b1U;
    }
    for (unsigned at = 0; at < row->plan->kept; at++) {
        if (row->hashes[at] == hash && row->joint[at] > -INFINITY &&
            ev_states_equal(&row->states[at], state)) {
            return;
        }
    }
    row->states[row->worst] = *state;
    row->joint[row->worst] = joint;
    row->hashes[row->worst] = hash;
    row->worst = 0;
    float least = row->joint[0];
    for (unsigned at = 1; at < row->plan->kept; at++) {
        row->worst = row->joint[at] < least ? at : row->worst;
        least = row->joint[at] < least ? row->joint[at] : least;
    }
}

/* Keeps what is valid of each state, without repeats. Singletons then fill any free places. */
EV_OUTLINE void ev_admit_states(ev_breeder *row) {
    const ev_coding_state empty = {{0}};
    for (unsigned at = 0; at < row->plan->kept; at++) {
        row->joint[at] = -INFINITY;
    }
    for (unsigned at = 0; at < row->plan->kept; at++) {
        ev_coding_state state = empty;
        for (unsigned i = 0; i < EV_CODING_MAX_ACTIVE; i++) {
            uint16_t cause = row->states[at].causes[i];
            if (cause > row->plan->causes || cause <= (i ? state.causes[i - 1] : 0)) {
                break;
            }
            state.causes[i] = cause;
        }
        row->states[at] = empty;
        ev_offer_state(row, &state);
    }
    bool roomy = row->joint[row->worst] == -INFINITY;
    for (unsigned cause = 0; roomy && cause < row->plan->causes; cause++) {
        ev_coding_state single = empty;
        single.causes[0] = (uint16_t)(cause + 1);
        ev_offer_state(row, &single);
    }
}

/* The better of two. A free place holds the empty state. */
EV_INLINE const ev_coding_state *ev_pick_parent(ev_breeder *row) {
    size_t one = ev_random_below(&row->random, row->plan->kept);
    size_t other = ev_random_below(&row->random, row->plan->kept);
    return &row->states[row->joint[one] >= row->joint[other] ? one : other];
}

/* The inactive cause that best explains what the state leaves. Random flips would need about as
 * many children as there are causes to find it. */
EV_OUTLINE unsigned ev_most_wanted_cause(const ev_breeder *row, const ev_coding_state *state) {
    ev_solved_state solved;
    ev_solve_state(row, state, &solved);
    unsigned best = 0;
    float best_score = -INFINITY;
    for (unsigned cause = 0; cause < row->plan->causes; cause++) {
        float left = ev_breeder_product(row, cause);
        bool active = false;
        for (unsigned i = 0; i < solved.size; i++) {
            left -= ev_breeder_gram(row, solved.cause[i], cause) * solved.code[i];
            active = active || solved.cause[i] == cause;
        }
        ev_floats scores = ev_single_of(row->plan, row->tile, cause, ev_splat(left)).likelihood;
        float score = EV_LANE(scores, row->lane) + row->plan->cause[cause].odds;
        if (!active && score > best_score) {
            best = cause;
            best_score = score;
        }
    }
    return best;
}

/* Takes the causes from a random one on from another parent. */
EV_INLINE void ev_cross_over(ev_breeder *row, ev_coding_state *child) {
    const ev_coding_state *other = ev_pick_parent(row);
    size_t cut = ev_random_below(&row->random, row->plan->causes);
    unsigned size = 0;
    while (size < EV_CODING_MAX_ACTIVE && child->causes[size] && child->causes[size] <= cut) {
        size++;
    }
    for (unsigned at = 0; at < EV_CODING_MAX_ACTIVE && size < EV_CODING_MAX_ACTIVE; at++) {
        if (other->causes[at] > cut) {
            child->causes[size++] = other->causes[at];
        }
    }
    for (; size < EV_CODING_MAX_ACTIVE; size++) {
        child->causes[size] = 0;
    }
}

/* The child's number in its generation picks the change, so that a GPU's threads agree. */
EV_INLINE void ev_breed(ev_breeder *row, unsigned number) {
    enum { FLIP, SWAP, DROP, CROSS, CHANGES, GUIDED_CHILDREN = 2 };
    ev_coding_state child = *ev_pick_parent(row);
    unsigned change = number % CHANGES;
    unsigned size = ev_state_size(&child);
    if (change == CROSS) {
        ev_cross_over(row, &child);
    } else if (change != FLIP && size > 0) {
        ev_state_flip(&child, child.causes[ev_random_below(&row->random, size)] - 1U);
    }
    if (number < GUIDED_CHILDREN) {
        ev_state_flip(&child, ev_most_wanted_cause(row, &child));
    } else if (change == FLIP || change == SWAP) {
        ev_state_flip(&child, (unsigned)ev_random_below(&row->random, row->plan->causes));
    }
    ev_offer_state(row, &child);
}

/* Replaces logarithms with shares of their sum, and returns the logarithm of that. */
EV_INLINE float ev_normalise(float *values, unsigned count) {
    float top = -FLT_MAX;
    float sum = 0;
    for (unsigned at = 0; at < count; at++) {
        top = fmaxf(top, values[at]);
    }
    for (unsigned at = 0; at < count; at++) {
        sum += values[at] = expf(values[at] - top);
    }
    for (unsigned at = 0; at < count; at++) {
        values[at] = values[at] < sum * EV_NEGLIGIBLE ? 0 : values[at] / sum;
    }
    return top + logf(sum);
}

EV_OUTLINE void ev_add_state_pairs(const ev_breeder *row, const ev_solved_state *solved,
                                   float posterior) {
    bool slab = row->plan->prior == EV_CODING_SPIKE_AND_SLAB;
    for (unsigned one = 0; one < solved->size; one++) {
        for (unsigned other = 0; other <= one; other++) {
            float moment = solved->code[one] * solved->code[other];
            for (unsigned below = one; slab && below < solved->size; below++) {
                const float *factor = solved->factor + ev_pairs_of(below);
                moment += factor[one] * factor[other] * row->plan->variance;
            }
            ev_add_to_pair(row->plan, row->tile, row->lane, solved->cause[one],
                           solved->cause[other], moment * posterior);
        }
    }
}

/* The table keeps a state's posterior and then its code, while the products are overwritten. */
EV_INLINE ev_floats *ev_kept_numbers(const ev_tile *tile, unsigned state) {
    return &EV_AT(tile->table, state * (1 + EV_CODING_MAX_ACTIVE));
}

EV_INLINE float ev_evolve_row(const ev_coding_plan *plan, const ev_tile *tile, unsigned lane) {
    float posterior[EV_CODING_MAX_KEPT];
    float joint[EV_CODING_MAX_KEPT] = {0};
    uint32_t hashes[EV_CODING_MAX_KEPT] = {0};
    ev_breeder row = {plan,
                      tile,
                      lane,
                      ev_random_stream(plan->seed, tile->key[lane]),
                      tile->states + lane * plan->kept,
                      joint,
                      hashes,
                      0};
    ev_admit_states(&row);
    for (unsigned child = 0; child < plan->generations * plan->kept; child++) {
        ev_breed(&row, child % plan->kept);
    }
    for (unsigned at = 0; at < plan->kept; at++) {
        float prior = 0;
        for (unsigned i = ev_state_size(&row.states[at]); i > 0; i--) {
            prior += plan->cause[row.states[at].causes[i - 1] - 1].odds;
        }
        posterior[at] = (row.joint[at] - prior) / plan->temperature + prior;
    }
    ev_normalise(posterior, plan->kept);
    for (unsigned at = 0; at < plan->kept; at++) {
        ev_floats *numbers = ev_kept_numbers(tile, at);
        EV_LANE(*numbers, lane) = posterior[at];
        if (posterior[at] > 0) {
            ev_solved_state solved;
            ev_solve_state(&row, &row.states[at], &solved);
            ev_add_state_pairs(&row, &solved, posterior[at]);
            for (unsigned i = 0; i < solved.size; i++) {
                EV_LANE(EV_AT(numbers, 1 + i), lane) = solved.code[i];
            }
        }
    }
    return ev_normalise(row.joint, plan->kept);
}

/* Returns the evidence, less the empty state's. */
EV_OUTLINE ev_floats ev_tile_evolve(const ev_coding_plan *plan, const ev_tile *tile) {
    ev_floats evidence = ev_splat(0);
    for (unsigned lane = 0; lane < tile->rows; lane++) {
        EV_LANE(evidence, lane) = ev_evolve_row(plan, tile, lane);
    }
    ev_clear_causes(plan, tile);
    for (unsigned lane = 0; lane < tile->rows; lane++) {
        for (unsigned at = 0; at < plan->kept; at++) {
            const ev_coding_state *state = &tile->states[lane * plan->kept + at];
            const ev_floats *numbers = ev_kept_numbers(tile, at);
            float posterior = EV_LANE(*numbers, lane);
            unsigned size = posterior > 0 ? ev_state_size(state) : 0;
            for (unsigned i = 0; i < size; i++) {
                ev_add_to_cause(plan, tile, lane, state->causes[i] - 1U,
                                EV_LANE(EV_AT(numbers, 1 + i), lane) * posterior, posterior);
            }
        }
    }
    return evidence;
}

#endif
