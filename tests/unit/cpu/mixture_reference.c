#include "mixture_reference.h"

#include "evolvd/random.h"
#include "must_allocate.h"
#include "scoring/mixture_terms.h"

static const double error_of_measurement = 1e-5;
static const double missing_share = 0.1;

static void make_terms(ev_mixture *mixture, mixture_shape shape) {
    size_t count = shape.normals + shape.gapped + shape.discretes + shape.blocks;
    ev_mixture_term *terms = must_allocate(count, sizeof *terms);
    ev_mixture_term *next = terms;
    for (size_t i = 0; i < shape.normals + shape.gapped; i++) {
        bool gapped = i >= shape.normals;
        *next++ = (ev_mixture_term){
            .kind = gapped ? EV_MIXTURE_GAPPED : EV_MIXTURE_NORMAL,
            .size = 1,
            .prior = ev_normal_prior_of(error_of_measurement, gapped, 1 - missing_share)};
    }
    for (size_t i = 0; i < shape.discretes; i++) {
        *next++ =
            (ev_mixture_term){.kind = EV_MIXTURE_LEVELS, .size = (uint32_t)(shape.levels + i)};
    }
    for (size_t i = 0; i < shape.blocks; i++) {
        *next++ = (ev_mixture_term){.kind = EV_MIXTURE_BLOCK, .size = (uint32_t)shape.block_size};
    }
    ev_mixture_lay_out(mixture, terms, count);
    double *errors = must_allocate(mixture->columns, sizeof *errors);
    for (size_t column = 0; column < mixture->columns; column++) {
        errors[column] = error_of_measurement;
    }
    mixture->errors = errors;
}

static void make_cells(const ev_mixture_term *term, double spread, ev_random *of_class,
                       ev_random *random, ev_mixture_cell *cells) {
    if (term->kind == EV_MIXTURE_LEVELS) {
        size_t favourite = ev_random_below(of_class, term->size);
        cells->level =
            (uint32_t)(ev_random_unit(random) < 0.5 ? favourite
                                                    : ev_random_below(random, term->size));
        return;
    }
    double noise = 0;
    for (size_t i = 0; i < term->size; i++) {
        noise = 0.7 * noise + spread * ev_random_normal(random);
        bool missing = term->kind == EV_MIXTURE_GAPPED && ev_random_unit(random) < missing_share;
        float value = (float)(ev_random_unit(of_class) - 0.5 + noise);
        cells[i * EV_MIXTURE_TILE_ROWS].real = missing ? NAN : value;
    }
}

ev_mixture made_mixture(mixture_shape shape) {
    ev_mixture mixture = {.rows = shape.rows};
    make_terms(&mixture, shape);
    ev_mixture_cell *cells = must_allocate(ev_mixture_cell_count(&mixture), sizeof *cells);
    ev_random random = {1};
    for (size_t row = 0; row < shape.rows; row++) {
        ev_random of_class = ev_random_stream(2, row % shape.classes);
        for (size_t at = 0; at < mixture.term_count; at++) {
            const ev_mixture_term *term = &mixture.terms[at];
            make_cells(term, shape.spread, &of_class, &random,
                       cells + ev_mixture_place(&mixture, row, term->column));
        }
        float weight = shape.weighted ? (float)(0.5 + 2 * ev_random_unit(&random)) : 1;
        cells[ev_mixture_place(&mixture, row, mixture.columns)].real = weight;
        mixture.weight += weight;
    }
    mixture.cells = cells;
    return mixture;
}

void free_mixture(ev_mixture *mixture) {
    free((void *)mixture->terms);
    free((void *)mixture->errors);
    free((void *)mixture->cells);
}

static double real_at(const ev_mixture *mixture, size_t row, size_t column) {
    return mixture->cells[ev_mixture_place(mixture, row, column)].real;
}

static size_t level_at(const ev_mixture *mixture, size_t row, size_t column) {
    return mixture->cells[ev_mixture_place(mixture, row, column)].level;
}

static void add_row(const ev_mixture *mixture, size_t row, double weight, double *statistics) {
    statistics[0] += weight;
    for (size_t at = 0; at < mixture->term_count; at++) {
        ev_mixture_term term = mixture->terms[at];
        double *own = statistics + term.statistic;
        double x = real_at(mixture, row, term.column);
        if (term.kind == EV_MIXTURE_LEVELS) {
            own[level_at(mixture, row, term.column)] += weight;
        } else if (term.kind == EV_MIXTURE_BLOCK) {
            for (size_t i = 0; i < term.size; i++) {
                x = real_at(mixture, row, term.column + i);
                own[i] += weight * x;
                for (size_t j = 0; j <= i; j++) {
                    own[term.size + ev_triangle(i) + j] +=
                        weight * x * real_at(mixture, row, term.column + j);
                }
            }
        } else if (!isnan(x)) {
            own[0] += weight;
            own[1] += weight * x;
            own[2] += weight * x * x;
        }
    }
}

ev_mixture_try *made_try(const ev_mixture *mixture, size_t classes, uint64_t seed) {
    ev_mixture_try *attempt = must_allocate(1, ev_mixture_try_bytes(mixture, classes));
    *attempt = (ev_mixture_try){.bar = -INFINITY,
                                .room = (uint32_t)classes,
                                .classes = (uint32_t)classes,
                                .most_cycles = 200};
    ev_random random = {seed};
    for (size_t row = 0; row < mixture->rows; row++) {
        size_t index =
            ev_random_unit(&random) < 0.9 ? row % classes : ev_random_below(&random, classes);
        add_row(mixture, row, real_at(mixture, row, mixture->columns),
                ev_mixture_class(mixture, attempt, index));
    }
    return attempt;
}

static double block_log_likelihood(const ev_mixture *mixture, ev_mixture_term term,
                                   const double *own, double weight, size_t row) {
    double *whitener = must_allocate(ev_triangle(term.size), sizeof *whitener);
    ev_block_fit(mixture->errors + term.column, own, term.size, weight, whitener);
    double total = ev_block_peak(mixture->errors + term.column, whitener, term.size);
    for (size_t i = 0; i < term.size; i++) {
        double z = 0;
        for (size_t j = 0; j <= i; j++) {
            z += whitener[ev_triangle(i) + j] *
                 (real_at(mixture, row, term.column + j) - own[j] / weight);
        }
        total -= z * z / 2;
    }
    free(whitener);
    return total;
}

static double log_likelihood(const ev_mixture *mixture, const double *statistics, size_t row) {
    double total = 0;
    for (size_t at = 0; at < mixture->term_count; at++) {
        ev_mixture_term term = mixture->terms[at];
        const double *own = statistics + term.statistic;
        if (term.kind == EV_MIXTURE_LEVELS) {
            total += log(ev_smoothed_share(own[level_at(mixture, row, term.column)], statistics[0],
                                           term.size));
        } else if (term.kind == EV_MIXTURE_BLOCK) {
            total += block_log_likelihood(mixture, term, own, statistics[0], row);
        } else {
            ev_normal fit = ev_normal_fit(&term.prior, own, statistics[0]);
            double away = real_at(mixture, row, term.column) - fit.mean;
            total +=
                isnan(away)
                    ? log(1 - fit.known_share)
                    : log(fit.known_share * error_of_measurement / sqrt(2 * M_PI * fit.variance)) -
                          away * away / (2 * fit.variance);
        }
    }
    return total;
}

double reference_pass(const ev_mixture *mixture, const ev_mixture_try *attempt, double *next) {
    double all = 0;
    for (size_t row = 0; row < mixture->rows; row++) {
        double shares[EV_MIXTURE_MOST_CLASSES];
        double most = -INFINITY;
        for (size_t index = 0; index < attempt->classes; index++) {
            const double *own = ev_mixture_class(mixture, attempt, index);
            shares[index] = log(ev_smoothed_share(own[0], mixture->weight, attempt->classes)) +
                            log_likelihood(mixture, own, row);
            most = fmax(most, shares[index]);
        }
        double total = 0;
        for (size_t index = 0; index < attempt->classes; index++) {
            double share = exp(shares[index] - most);
            total += shares[index] = share > 1e-5 ? share : 0;
        }
        double weight = real_at(mixture, row, mixture->columns);
        for (size_t index = 0; index < attempt->classes; index++) {
            add_row(mixture, row, weight * shares[index] / total,
                    next + index * mixture->statistics);
        }
        all += weight * (most + log(total));
    }
    return all;
}
