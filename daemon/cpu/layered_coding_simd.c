/* Each lane is a row, and all lanes walk the same tree of states, one dimension at a time. */
#include "cpu/layered_coding.h"
#include "cpu/vector_math.h"

#include <float.h>

enum { MOST = EV_CODING_MAX_CANDIDATES };

typedef struct tile {
    const ev_layered_plan *plan;
    size_t count; /* of lanes in use; the others repeat the last row */
    size_t rows[EV_LANES];
    uint16_t chosen[EV_LANES][MOST];
    ev_floats *twice, *known; /* by dimension: 2y and 1, or zeros if it is missing */
    /* By cause, when it is alone, and then by state: gains, and likewise priors and chances. */
    ev_floats *gains, *chances;
    ev_floats *merits;         /* by cause: for selection, and later <s> */
    ev_floats *values, *below; /* by state, in one dimension */
} tile;

static void load_rows(tile *rows, const float *values) {
    size_t dimensions = rows->plan->base.dimensions;
    for (size_t lane = 0; lane < EV_LANES; lane++) {
        const float *cells = values + rows->rows[lane] * dimensions;
        for (size_t at = 0; at < dimensions; at++) {
            rows->twice[at][lane] = isnan(cells[at]) ? 0 : 2 * cells[at];
            rows->known[at][lane] = isnan(cells[at]) ? 0 : 1;
        }
    }
}

/* A maximum can hide a cause's entry only behind a larger one, so only excesses count against it.
 */
static void score_lone_causes(const tile *rows) {
    const ev_coding_plan *base = &rows->plan->base;
    for (size_t cause = 0; cause < base->causes; cause++) {
        const float *entries = base->dictionary + cause * base->dimensions;
        ev_floats gain = {0};
        ev_floats excess = {0};
        for (size_t at = 0; at < base->dimensions; at++) {
            ev_floats seen = rows->known[at] * entries[at];
            gain += seen * (rows->twice[at] - seen);
            excess += ev_max(seen - rows->twice[at] * 0.5F, ev_splat(0));
        }
        rows->gains[cause] = gain;
        rows->merits[cause] = rows->plan->superposition == EV_CODING_MAXIMUM ? -excess : gain;
    }
}

/* Keeps the best so far in the order of their causes. Of equals, the earlier stay. */
static void choose(tile *rows, size_t lane) {
    size_t candidates = rows->plan->base.candidates;
    uint16_t *chosen = rows->chosen[lane];
    float merits[MOST] = {0};
    size_t worst = 0;
    for (size_t cause = 0, count = 0; cause < rows->plan->base.causes; cause++) {
        float merit = rows->merits[cause][lane];
        if (count == candidates) {
            if (!(merit > merits[worst])) {
                continue;
            }
            for (count--; worst < count; worst++) {
                chosen[worst] = chosen[worst + 1];
                merits[worst] = merits[worst + 1];
            }
        }
        chosen[count] = (uint16_t)cause;
        merits[count++] = merit;
        worst = 0;
        for (size_t at = 1; count == candidates && at < count; at++) {
            worst = merits[at] <= merits[worst] ? at : worst;
        }
    }
}

/* For each candidate, its entry of a matrix like the dictionary. */
EV_INLINE void gather(const tile *rows, const float *matrix, size_t dimension, ev_floats *entries) {
    size_t dimensions = rows->plan->base.dimensions;
    for (size_t at = 0; at < rows->plan->base.candidates; at++) {
        for (size_t lane = 0; lane < EV_LANES; lane++) {
            entries[at][lane] = matrix[rows->chosen[lane][at] * dimensions + dimension];
        }
    }
}

EV_INLINE ev_floats superpose(ev_coding_superposition kind, ev_floats front, ev_floats behind) {
    if (kind == EV_CODING_MAXIMUM) {
        return ev_max(front, behind);
    }
    ev_ints shows = kind == EV_CODING_OCCLUSION ? front == 0 : ev_abs(behind) > ev_abs(front);
    return ev_select(shows, behind, front);
}

EV_INLINE void score_states_as(const tile *rows, ev_coding_superposition kind) {
    const ev_layered_plan *plan = rows->plan;
    const ev_layering *states = plan->states;
    size_t count = plan->state_count;
    ev_floats *gains = rows->gains + plan->base.causes;
    ev_floats *values = rows->values;
    memset(gains, 0, count * sizeof *gains);
    values[0] = ev_splat(0);
    for (size_t dimension = 0; dimension < plan->base.dimensions; dimension++) {
        ev_floats entries[MOST];
        ev_floats twice = rows->twice[dimension];
        gather(rows, plan->base.dictionary, dimension, entries);
        for (size_t at = 0; at < plan->base.candidates; at++) {
            entries[at] *= rows->known[dimension];
        }
        for (size_t at = 1; at < count; at++) {
            ev_floats value =
                superpose(kind, values[states[at].parent], entries[states[at].candidate]);
            values[at] = value;
            gains[at] += value * (twice - value);
        }
    }
}

static void score_states(const tile *rows) {
    if (rows->plan->superposition == EV_CODING_MAXIMUM) {
        score_states_as(rows, EV_CODING_MAXIMUM);
    } else if (rows->plan->superposition == EV_CODING_OCCLUSION) {
        score_states_as(rows, EV_CODING_OCCLUSION);
    } else {
        score_states_as(rows, EV_CODING_SIGNED_MAXIMUM);
    }
}

/* Sets the chances at this temperature, and returns ln of what they were divided by. The tree's
 * states of one cause get none, since they are counted among the lone causes. */
static ev_floats weigh(const tile *rows, float temperature) {
    const ev_layered_plan *plan = rows->plan;
    size_t causes = plan->base.causes;
    ev_floats *chances = rows->chances;
    ev_floats *odds = rows->below;
    ev_floats own_odds[MOST];
    for (size_t at = 0; at < plan->base.candidates; at++) {
        for (size_t lane = 0; lane < EV_LANES; lane++) {
            own_odds[at][lane] = plan->base.cause[rows->chosen[lane][at]].odds;
        }
    }
    float scale = plan->base.precision / temperature / 2;
    ev_floats top = chances[causes] = odds[0] = ev_splat(0);
    for (size_t at = 0; at < causes; at++) {
        chances[at] = rows->gains[at] * scale + plan->base.cause[at].odds;
        top = ev_max(chances[at], top);
    }
    for (size_t at = 1; at < plan->state_count; at++) {
        ev_layering state = plan->states[at];
        odds[at] = odds[state.parent] + own_odds[state.candidate];
        chances[causes + at] = state.size == 1
                                   ? ev_splat(-FLT_MAX)
                                   : rows->gains[causes + at] * scale + odds[at] + state.order;
        top = ev_max(chances[causes + at], top);
    }
    ev_floats total = {0};
    for (size_t at = 0; at < causes + plan->state_count; at++) {
        ev_floats gap = chances[at] - top;
        chances[at] = ev_select(gap > -60, ev_exp(gap), ev_splat(0));
        total += chances[at];
    }
    ev_floats inverse = 1 / total;
    for (size_t at = 0; at < causes + plan->state_count; at++) {
        chances[at] *= inverse;
    }
    return top + ev_log(total);
}

/* Turns each state's number into the total of it and its descendants, and gives each candidate the
 * sum over the states that have it. */
EV_INLINE void total_by_candidate(const ev_layered_plan *plan, ev_floats *numbers,
                                  ev_floats *totals) {
    const ev_layering *states = plan->states;
    memset(totals, 0, plan->base.candidates * sizeof *totals);
    for (size_t at = plan->state_count - 1; at > 0; at--) {
        ev_floats number = numbers[at];
        numbers[states[at].parent] += number;
        totals[states[at].candidate] += number;
    }
}

/* Leaves <s> in `merits`, and in `below` the chance of each state or a descendant. */
static void find_activity(const tile *rows) {
    const ev_layered_plan *plan = rows->plan;
    ev_floats totals[MOST];
    memcpy(rows->merits, rows->chances, plan->base.causes * sizeof(ev_floats));
    memcpy(rows->below, rows->chances + plan->base.causes, plan->state_count * sizeof(ev_floats));
    total_by_candidate(plan, rows->below, totals);
    for (size_t at = 0; at < plan->base.candidates; at++) {
        for (size_t lane = 0; lane < EV_LANES; lane++) {
            rows->merits[rows->chosen[lane][at]][lane] += totals[at][lane];
        }
    }
}

/* Each candidate's <A> in one dimension, over the states of several causes. */
static void find_shares(const tile *rows, size_t dimension, ev_floats *shares) {
    const ev_layered_plan *plan = rows->plan;
    const ev_layering *states = plan->states;
    const ev_floats *chances = rows->chances + plan->base.causes;
    size_t count = plan->state_count;
    ev_floats *least = rows->values;
    ev_floats yields[MOST];
    ev_floats claims[MOST];
    ev_floats foremost[MOST];
    gather(rows, plan->yields, dimension, yields);
    least[0] = ev_splat(plan->superposition == EV_CODING_OCCLUSION ? 1 : FLT_MAX);
    for (size_t at = 1; at < count; at++) {
        least[at] = ev_min(least[states[at].parent], yields[states[at].candidate]);
    }
    memset(foremost, 0, plan->base.candidates * sizeof *foremost);
    for (size_t at = 1; plan->superposition == EV_CODING_OCCLUSION && at < count; at++) {
        foremost[states[at].candidate] += rows->below[at] * least[states[at].parent];
    }
    for (size_t at = 0; at < count; at++) {
        least[at] *= chances[at];
    }
    total_by_candidate(plan, least, shares);
    gather(rows, plan->claims, dimension, claims);
    for (size_t at = 0; at < plan->base.candidates; at++) {
        shares[at] = shares[at] * claims[at] + foremost[at] * (1 - claims[at]);
    }
}

static void add_lone_causes(const tile *rows, size_t lane, const float *cells, double weight,
                            double *sums) {
    const ev_coding_plan *base = &rows->plan->base;
    for (size_t cause = 0; cause < base->causes; cause++) {
        sums[base->sums.active + cause] += weight * rows->merits[cause][lane];
        if (rows->chances[cause][lane] >= EV_NEGLIGIBLE_CHANCE) {
            double share = weight * rows->chances[cause][lane];
            double *cross = sums + base->sums.cross + cause * base->dimensions;
            double *second = sums + base->sums.second + cause * base->dimensions;
            for (size_t at = 0; at < base->dimensions; at++) {
                cross[at] += share * cells[at];
                second[at] += share;
            }
        }
    }
}

/* Every sum takes its rows in order, whatever the number of lanes. */
static void add_sums(const tile *rows, const ev_layered_part *part, ev_floats *shares) {
    const ev_coding_plan *base = &rows->plan->base;
    double *sums = part->pass->sums;
    ev_floats gain = {0};
    for (size_t at = 0; at < base->causes + rows->plan->state_count; at++) {
        gain += rows->chances[at] * rows->gains[at];
    }
    for (size_t at = 0; at < base->dimensions; at++) {
        find_shares(rows, at, shares + at * base->candidates);
    }
    for (size_t lane = 0; lane < rows->count; lane++) {
        const float *cells = part->values + rows->rows[lane] * base->dimensions;
        double weight = part->pass->weights ? part->pass->weights[rows->rows[lane]] : 1;
        sums[base->sums.squares] -= weight * gain[lane];
        add_lone_causes(rows, lane, cells, weight, sums);
        for (size_t candidate = 0; candidate < base->candidates; candidate++) {
            size_t first = (size_t)rows->chosen[lane][candidate] * base->dimensions;
            for (size_t at = 0; at < base->dimensions; at++) {
                double share = weight * shares[at * base->candidates + candidate][lane];
                sums[base->sums.cross + first + at] += share * cells[at];
                sums[base->sums.second + first + at] += share;
            }
        }
    }
}

static void reconstruct(const tile *rows, float *reconstruction) {
    const ev_layered_plan *plan = rows->plan;
    size_t dimensions = plan->base.dimensions;
    rows->values[0] = ev_splat(0);
    for (size_t dimension = 0; dimension < dimensions; dimension++) {
        ev_floats entries[MOST];
        ev_floats mean = {0};
        gather(rows, plan->base.dictionary, dimension, entries);
        for (size_t cause = 0; cause < plan->base.causes; cause++) {
            mean += rows->chances[cause] * plan->base.dictionary[cause * dimensions + dimension];
        }
        for (size_t at = 1; at < plan->state_count; at++) {
            ev_layering state = plan->states[at];
            rows->values[at] = superpose(plan->superposition, rows->values[state.parent],
                                         entries[state.candidate]);
            mean += rows->chances[plan->base.causes + at] * rows->values[at];
        }
        for (size_t lane = 0; lane < rows->count; lane++) {
            reconstruction[rows->rows[lane] * dimensions + dimension] = mean[lane];
        }
    }
}

static void write_activity(const tile *rows, float *activity) {
    size_t causes = rows->plan->base.causes;
    for (size_t lane = 0; activity && lane < rows->count; lane++) {
        for (size_t cause = 0; cause < causes; cause++) {
            activity[rows->rows[lane] * causes + cause] = rows->merits[cause][lane];
        }
    }
}

static void find_candidates(tile *rows, const ev_layered_part *part) {
    size_t each = rows->plan->base.candidates;
    const uint16_t *given = part->pass->candidates;
    for (size_t lane = 0; lane < EV_LANES; lane++) {
        if (given) {
            memcpy(rows->chosen[lane], given + rows->rows[lane] * each, each * sizeof *given);
        } else {
            choose(rows, lane);
        }
        if (part->chosen) {
            memcpy(part->chosen + rows->rows[lane] * each, rows->chosen[lane],
                   each * sizeof *given);
        }
    }
}

static void expect(const tile *rows, const ev_layered_part *part, ev_floats *shares) {
    const ev_coding_pass *pass = part->pass;
    score_states(rows);
    ev_floats evidence = weigh(rows, 1);
    for (size_t lane = 0; pass->evidence && lane < rows->count; lane++) {
        pass->evidence[rows->rows[lane]] += evidence[lane];
    }
    if (rows->plan->base.temperature > 1) {
        weigh(rows, rows->plan->base.temperature);
    }
    find_activity(rows);
    write_activity(rows, pass->codes);
    write_activity(rows, pass->activity);
    if (pass->reconstruction) {
        reconstruct(rows, pass->reconstruction);
    }
    if (pass->sums) {
        add_sums(rows, part, shares);
    }
}

void EV_SIMD(ev_code_layers)(const ev_layered_part *part) {
    const ev_layered_plan *plan = part->plan;
    ev_coding_range range = part->pass->range;
    tile rows = {.plan = plan, .twice = (ev_floats *)part->work};
    rows.known = rows.twice + plan->base.dimensions;
    rows.gains = rows.known + plan->base.dimensions;
    rows.chances = rows.gains + plan->base.causes + plan->state_count;
    rows.merits = rows.chances + plan->base.causes + plan->state_count;
    rows.values = rows.merits + plan->base.causes;
    rows.below = rows.values + plan->state_count;
    unsigned mode = ev_flush_subnormals();
    for (size_t first = 0; first < range.count; first += EV_LANES) {
        rows.count = ev_coding_part_of(range, first, EV_LANES).count;
        for (size_t lane = 0; lane < EV_LANES; lane++) {
            rows.rows[lane] =
                ev_coding_row_at(range, first + (lane < rows.count ? lane : rows.count - 1));
        }
        load_rows(&rows, part->values);
        score_lone_causes(&rows);
        find_candidates(&rows, part);
        if (!part->chosen) {
            expect(&rows, part, rows.below + plan->state_count);
        }
    }
    ev_restore_subnormals(mode);
}
