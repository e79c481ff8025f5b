/* A vector's lanes are classes. A level's costs are then one load and its counts one addition, and
 * no sum over rows crosses lanes, so every width gives the same bits. Lanes past the last class
 * compute what nobody reads. */
#include "cpu/mixture.h"
#include "cpu/vector_math.h"

enum {
    TILE = EV_MIXTURE_TILE_ROWS,
    GROUP = 8,  /* rows whose costs stay in registers */
    CHAINS = 4, /* sums that run side by side, to hide an addition's latency */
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
        for (size_t row = 0; row < GROUP; row++) {
            costs[row] += coefficient(in, (size_t)terms[at].coefficient + cells[row].level);
        }
    }
    for (; at < ends[EV_MIXTURE_BLOCK]; at++) {
        cost_block(in, &terms[at], first, costs);
    }
    for (size_t row = 0; row < GROUP; row++) {
        in->shares[first + row] = costs[row];
    }
}

/* Turns a group's costs into weighted memberships, and gives its log-likelihood. */
static double share_group(ev_floats (*shares)[TILE], size_t classes, size_t first,
                          const ev_mixture_cell *weights) {
    size_t vectors = (classes + EV_LANES - 1) / EV_LANES;
    float least[GROUP];
    float totals[EV_MAX_LANES] = {0};
    for (size_t row = 0; row < GROUP; row++) {
        least[row] = INFINITY;
    }
    for (size_t index = 0; index < classes; index++) {
        for (size_t row = 0; row < GROUP; row++) {
            float cost = shares[index / EV_LANES][first + row][index % EV_LANES];
            least[row] = cost < least[row] ? cost : least[row];
        }
    }
    for (size_t vector = 0; vector < vectors; vector++) {
        for (size_t row = 0; row < GROUP; row++) {
            ev_floats gap = least[row] - shares[vector][first + row];
            shares[vector][first + row] =
                ev_select(gap > -EV_NEGLIGIBLE_COST, ev_exp(gap), ev_splat(0));
        }
    }
    for (size_t index = 0; index < classes; index++) {
        for (size_t row = 0; row < GROUP; row++) {
            totals[row] += shares[index / EV_LANES][first + row][index % EV_LANES];
        }
    }
    for (size_t row = 0; row < GROUP; row++) {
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
        log_likelihood += (double)weights[first + row].real * (totals[row] - least[row]);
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
    for (size_t row = 0; row < in->rows; row++) {
        ev_floats share = in->shares[row];
        for (size_t at = ends[EV_MIXTURE_GAPPED]; at < ends[EV_MIXTURE_LEVELS]; at++) {
            size_t level = column_of(in, terms[at].column)[row].level;
            add_to_sum(in, terms[at].statistic + level, share);
        }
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
