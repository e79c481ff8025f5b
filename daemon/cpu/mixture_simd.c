/* A vector's lanes are classes. A level's costs are then one load and its counts one addition, and
 * no sum over rows crosses lanes. Sums over classes take the widest vector's order, so every width
 * gives the same bits. Lanes past the last class compute what nobody reads. */
#include "cpu/mixture.h"
#include "cpu/vector_math.h"

enum {
    TILE = EV_MIXTURE_TILE_ROWS,
    GROUP = 8,  /* rows whose costs stay in registers */
    CHAINS = 4, /* sums that run side by side, to hide an addition's latency */
    PARTS = EV_MAX_LANES / EV_LANES,
    FEW_LEVELS = 24,
    MOST_VECTORS = (EV_MIXTURE_MOST_CLASSES + EV_LANES - 1) / EV_LANES
};

typedef double doubles __attribute__((vector_size(EV_LANES * sizeof(double)), aligned(8)));

/* A tile of rows, and one vector of classes. */
typedef struct view {
    const ev_mixture *mixture;
    const ev_mixture_cell *cells;
    size_t rows; /* a multiple of GROUP */
    size_t stride;
    const float *coefficients;
    double *sums;
    ev_floats *shares; /* each row's costs, and then its weighted memberships */
} view;

EV_INLINE ev_floats coefficient(const view *in, size_t index) {
    return ev_load(in->coefficients + index * in->stride);
}

EV_INLINE const ev_mixture_cell *column_of(const view *in, size_t column) {
    return in->cells + column * TILE;
}

EV_INLINE void add_to_sum(const view *in, size_t index, ev_floats values) {
    *(doubles *)(in->sums + index * in->stride) += __builtin_convertvector(values, doubles);
}

EV_INLINE void add_chains(const view *in, size_t index, const ev_floats *chains) {
    add_to_sum(in, index, (chains[0] + chains[1]) + (chains[2] + chains[3]));
}

/* Masks stand in for branches, which missing cells would make unpredictable. */
EV_INLINE ev_ints is_known(ev_floats cell) {
    return cell < INFINITY;
}

EV_INLINE void cost_normal(const view *in, const ev_mixture_term *term, bool gapped, size_t first,
                           ev_floats *costs) {
    const ev_mixture_cell *cells = column_of(in, term->column) + first;
    ev_floats scale = coefficient(in, term->coefficient + EV_SCALE);
    ev_floats offset = coefficient(in, term->coefficient + EV_OFFSET);
    for (size_t row = 0; row < GROUP; row++) {
        ev_floats z = cells[row].real * scale + offset;
        costs[row] += gapped ? ev_select(is_known(z),
                                         z * z + coefficient(in, term->coefficient + EV_KNOWN_COST),
                                         coefficient(in, term->coefficient + EV_MISSING_COST))
                             : z * z;
    }
}

EV_INLINE void cost_block(const view *in, const ev_mixture_term *term, size_t first,
                          ev_floats *costs) {
    size_t pair = term->coefficient + 2 * term->size;
    for (size_t i = 0; i < term->size; i++) {
        ev_floats z[GROUP];
        for (size_t row = 0; row < GROUP; row++) {
            z[row] = coefficient(in, term->coefficient + term->size + i);
        }
        for (size_t j = 0; j <= i; j++) {
            const ev_mixture_cell *cells = column_of(in, term->column + j) + first;
            ev_floats scale = coefficient(in, pair++);
            for (size_t row = 0; row < GROUP; row++) {
                z[row] += cells[row].real * scale;
            }
        }
        for (size_t row = 0; row < GROUP; row++) {
            costs[row] += z[row] * z[row];
        }
    }
}

static void cost_group(const view *in, size_t first) {
    const ev_mixture_term *terms = in->mixture->terms;
    const uint32_t *ends = in->mixture->kind_ends;
    ev_floats costs[GROUP];
    for (size_t row = 0; row < GROUP; row++) {
        costs[row] = coefficient(in, 0);
    }
    size_t at = 0;
    for (; at < ends[EV_MIXTURE_NORMAL]; at++) {
        cost_normal(in, &terms[at], false, first, costs);
    }
    for (; at < ends[EV_MIXTURE_GAPPED]; at++) {
        cost_normal(in, &terms[at], true, first, costs);
    }
    for (; at < ends[EV_MIXTURE_LEVELS]; at++) {
        const ev_mixture_cell *cells = column_of(in, terms[at].column) + first;
        const float *levels = in->coefficients + terms[at].coefficient * in->stride;
        uint32_t stride =
            (uint32_t)in->stride; /* a 32-bit product can take the level from memory */
        for (size_t row = 0; row < GROUP; row++) {
            costs[row] += ev_load(levels + (size_t)(cells[row].level * stride));
        }
    }
    for (; at < ends[EV_MIXTURE_BLOCK]; at++) {
        cost_block(in, &terms[at], first, costs);
    }
    for (size_t row = 0; row < GROUP; row++) {
        in->shares[first + row] = costs[row];
    }
}

EV_INLINE ev_ints lane_numbers(void) {
    ev_ints lanes;
    for (int lane = 0; lane < EV_LANES; lane++) {
        lanes[lane] = lane;
    }
    return lanes;
}

/* Each lane's partner, `apart` lanes away. */
EV_INLINE ev_floats partners(ev_floats values, int apart) {
    ev_ints from = lane_numbers() ^ apart;
#if defined(__AVX512F__)
    return _mm512_permutexvar_ps((__m512i)from, values);
#elif defined(__AVX2__)
    return _mm256_permutevar8x32_ps(values, (__m256i)from);
#else
    return (ev_floats){values[from[0]], values[from[1]], values[from[2]], values[from[3]]};
#endif
}

/* In every lane. */
EV_INLINE ev_floats least_lane(ev_floats values) {
#pragma GCC unroll 4
    for (int apart = EV_LANES / 2; apart > 0; apart /= 2) {
        values = ev_min(values, partners(values, apart));
    }
    return values;
}

/* Adds up the lanes of as many vectors as make the widest, by halves, as the widest would. */
EV_INLINE float sum_of_lanes(ev_floats *parts) {
    for (size_t half = PARTS / 2; half > 0; half /= 2) {
        for (size_t part = 0; part < half; part++) {
            parts[part] += parts[part + half];
        }
    }
#pragma GCC unroll 4
    for (int apart = EV_LANES / 2; apart > 0; apart /= 2) {
        parts[0] += partners(parts[0], apart);
    }
    return parts[0][0];
}

/* Turns a group's costs into weighted memberships, and gives its log-likelihood. */
static double share_group(ev_floats (*shares)[TILE], size_t classes, size_t first,
                          const ev_mixture_cell *weights) {
    size_t vectors = (classes + EV_LANES - 1) / EV_LANES;
    ev_ints used = lane_numbers() <= (int32_t)((classes - 1) % EV_LANES);
    ev_floats least[GROUP];
    for (size_t row = 0; row < GROUP; row++) {
        ev_floats *last = &shares[vectors - 1][first + row];
        ev_floats costs = *last = ev_select(used, *last, ev_splat(INFINITY));
        for (size_t vector = 0; vector + 1 < vectors; vector++) {
            costs = ev_min(costs, shares[vector][first + row]);
        }
        least[row] = least_lane(costs);
    }
    ev_floats parts[GROUP][PARTS] = {0};
    for (size_t vector = 0; vector < vectors; vector++) {
        for (size_t row = 0; row < GROUP; row++) {
            ev_floats gap = least[row] - shares[vector][first + row];
            shares[vector][first + row] =
                ev_select(gap > -EV_NEGLIGIBLE_COST, ev_exp(gap), ev_splat(0));
            parts[row][vector % PARTS] += shares[vector][first + row];
        }
    }
    float totals[EV_MAX_LANES] = {0};
    for (size_t row = 0; row < GROUP; row++) {
        totals[row] = sum_of_lanes(parts[row]);
        float factor = weights[first + row].real / totals[row];
        for (size_t vector = 0; vector < vectors; vector++) {
            shares[vector][first + row] *= factor;
        }
    }
    for (size_t row = 0; row < GROUP; row += EV_LANES) {
        ev_store(totals + row, ev_log(ev_load(totals + row)));
    }
    double log_likelihood = 0;
    for (size_t row = 0; row < GROUP; row++) {
        log_likelihood += (double)weights[first + row].real * (totals[row] - least[row][0]);
    }
    return log_likelihood;
}

EV_INLINE void sum_normal(const view *in, const ev_mixture_term *term, bool gapped) {
    const ev_mixture_cell *cells = column_of(in, term->column);
    ev_floats centre = coefficient(in, term->coefficient + EV_CENTRE);
    ev_floats known[CHAINS] = {0};
    ev_floats firsts[CHAINS] = {0};
    ev_floats seconds[CHAINS] = {0};
    for (size_t row = 0; row < in->rows; row += CHAINS) {
        for (size_t chain = 0; chain < CHAINS; chain++) {
            ev_floats share = in->shares[row + chain];
            ev_floats away = cells[row + chain].real - centre;
            if (gapped) {
                known[chain] += ev_select(is_known(away), share, ev_splat(0));
                away = ev_select(is_known(away), away, ev_splat(0));
            }
            firsts[chain] += share * away;
            seconds[chain] += share * away * away;
        }
    }
    add_chains(in, term->statistic, known);
    add_chains(in, term->statistic + 1, firsts);
    add_chains(in, term->statistic + 2, seconds);
}

/* Sums values[row] * (cells[row] - centre). */
EV_INLINE void sum_product(const view *in, const ev_floats *values, const ev_mixture_cell *cells,
                           ev_floats centre, size_t statistic) {
    ev_floats chains[CHAINS] = {0};
    for (size_t row = 0; row < in->rows; row += CHAINS) {
        for (size_t chain = 0; chain < CHAINS; chain++) {
            chains[chain] += values[row + chain] * (cells[row + chain].real - centre);
        }
    }
    add_chains(in, statistic, chains);
}

static void sum_block(const view *in, const ev_mixture_term *term) {
    ev_floats moments[TILE];
    for (size_t i = 0; i < term->size; i++) {
        const ev_mixture_cell *cells = column_of(in, term->column + i);
        ev_floats centre = coefficient(in, term->coefficient + i);
        sum_product(in, in->shares, cells, centre, term->statistic + i);
        for (size_t row = 0; row < in->rows; row++) {
            moments[row] = in->shares[row] * (cells[row].real - centre);
        }
        for (size_t j = 0; j <= i; j++) {
            sum_product(in, moments, column_of(in, term->column + j),
                        coefficient(in, term->coefficient + j),
                        term->statistic + term->size + ev_triangle(i) + j);
        }
    }
}

/* The counts stay in registers. The first level has the rest of each chain's weight: rounding keeps
 * order, so that is never negative, and it is 0 if no row of the class has the level. */
EV_INLINE void sum_two_levels(const view *in, const ev_mixture_term *term,
                              const ev_floats *weights) {
    const ev_mixture_cell *cells = column_of(in, term->column);
    ev_floats firsts[CHAINS];
    ev_floats seconds[CHAINS] = {0};
    for (size_t row = 0; row < in->rows; row += CHAINS) {
        for (size_t chain = 0; chain < CHAINS; chain++) {
            ev_ints is_second = (ev_ints){0} != (int32_t)cells[row + chain].level;
            seconds[chain] += ev_select(is_second, in->shares[row + chain], ev_splat(0));
        }
    }
    for (size_t chain = 0; chain < CHAINS; chain++) {
        firsts[chain] = weights[chain] - seconds[chain];
    }
    add_chains(in, term->statistic, firsts);
    add_chains(in, term->statistic + 1, seconds);
}

/* Few levels are counted over the tile in floats, which halves the traffic to memory. */
static void sum_levels(const view *in, const ev_mixture_term *term, const ev_floats *weights) {
    const ev_mixture_cell *cells = column_of(in, term->column);
    if (term->size == 2) {
        sum_two_levels(in, term, weights);
        return;
    }
    if (term->size > FEW_LEVELS) {
        for (size_t row = 0; row < in->rows; row++) {
            add_to_sum(in, (size_t)term->statistic + cells[row].level, in->shares[row]);
        }
        return;
    }
    ev_floats counts[FEW_LEVELS][CHAINS];
    memset(counts, 0, term->size * sizeof *counts);
    for (size_t row = 0; row < in->rows; row += CHAINS) {
        for (size_t chain = 0; chain < CHAINS; chain++) {
            counts[cells[row + chain].level][chain] += in->shares[row + chain];
        }
    }
    for (size_t level = 0; level < term->size; level++) {
        add_chains(in, term->statistic + level, counts[level]);
    }
}

static void sum_tile(const view *in) {
    const ev_mixture_term *terms = in->mixture->terms;
    const uint32_t *ends = in->mixture->kind_ends;
    ev_floats weights[CHAINS] = {0};
    for (size_t row = 0; row < in->rows; row += CHAINS) {
        for (size_t chain = 0; chain < CHAINS; chain++) {
            weights[chain] += in->shares[row + chain];
        }
    }
    add_chains(in, 0, weights);
    for (size_t at = 0; at < ends[EV_MIXTURE_NORMAL]; at++) {
        sum_normal(in, &terms[at], false);
    }
    for (size_t at = ends[EV_MIXTURE_NORMAL]; at < ends[EV_MIXTURE_GAPPED]; at++) {
        sum_normal(in, &terms[at], true);
    }
    for (size_t at = ends[EV_MIXTURE_GAPPED]; at < ends[EV_MIXTURE_LEVELS]; at++) {
        sum_levels(in, &terms[at], weights);
    }
    for (size_t at = ends[EV_MIXTURE_LEVELS]; at < ends[EV_MIXTURE_BLOCK]; at++) {
        sum_block(in, &terms[at]);
    }
}

void EV_SIMD(ev_mixture_pass)(const ev_mixture_cycle *cycle, size_t first_row, size_t end_row,
                              double *sums) {
    const ev_mixture *mixture = cycle->mixture;
    size_t classes = cycle->attempt->classes;
    size_t vectors = (classes + EV_LANES - 1) / EV_LANES;
    ev_floats shares[MOST_VECTORS][TILE];
    view views[MOST_VECTORS];
    unsigned subnormals = ev_flush_subnormals();
    for (size_t first = first_row; first < end_row; first += TILE) {
        const ev_mixture_cell *cells = mixture->cells + ev_mixture_place(mixture, first, 0);
        size_t rows = end_row - first < TILE ? (end_row - first + GROUP - 1) / GROUP * GROUP : TILE;
        for (size_t vector = 0; vector < vectors; vector++) {
            size_t lane = vector * EV_LANES;
            views[vector] =
                (view){mixture,     cells,         rows, cycle->stride, cycle->coefficients + lane,
                       sums + lane, shares[vector]};
            for (size_t row = 0; row < rows; row += GROUP) {
                cost_group(&views[vector], row);
            }
        }
        for (size_t row = 0; row < rows; row += GROUP) {
            sums[(size_t)mixture->statistics * cycle->stride] +=
                share_group(shares, classes, row, cells + (size_t)mixture->columns * TILE);
        }
        for (size_t vector = 0; vector < vectors; vector++) {
            sum_tile(&views[vector]);
        }
    }
    ev_restore_subnormals(subnormals);
}
