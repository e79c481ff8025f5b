#include "learn/autoclass/moves.h"

#include "scoring/mixture_cycle.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_MOVES = 4, MOST_CANDIDATES = 512 };

/* Classes that are being changed. */
typedef struct draft {
    const ev_mixture *mixture;
    ev_random *random;
    size_t count;
    double *classes;
    double *spare;    /* one class's statistics */
    double *whitener; /* room for any block's */
} draft;

static double *class_of(const draft *it, size_t index) {
    return it->classes + index * it->mixture->statistics;
}

static size_t class_bytes(const draft *it) {
    return it->mixture->statistics * sizeof(double);
}

static bool draft_open(draft *it, const ev_mixture_try *parent, size_t room, ev_error *error) {
    const ev_mixture *mixture = it->mixture;
    room = ev_max_size(room, parent->classes);
    it->classes = EV_NEW(double, (room + 1) * mixture->statistics + mixture->whiteners, error);
    if (it->classes) {
        it->count = parent->classes;
        it->spare = class_of(it, room);
        it->whitener = class_of(it, room + 1);
        memcpy(it->classes, ev_mixture_class(mixture, parent, 0), it->count * class_bytes(it));
    }
    return it->classes != NULL;
}

static ev_mixture_try *draft_close(draft *it, ev_error *error) {
    ev_mixture_try *made = ev_try_from(it->mixture, it->classes, it->count, error);
    free(it->classes);
    return made;
}

static double marginal_of(const draft *it, const double *statistics) {
    double marginal = 0;
    for (size_t at = 0; at < it->mixture->term_count; at++) {
        const ev_mixture_term *term = &it->mixture->terms[at];
        marginal += ev_mixture_term_score(it->mixture, term, statistics + term->statistic,
                                          statistics[0], it->whitener)
                        .marginal;
    }
    return marginal + ev_log_gamma(statistics[0] + 1);
}

static void add_classes(const draft *it, size_t a, size_t b, double *sum) {
    for (size_t i = 0; i < it->mixture->statistics; i++) {
        sum[i] = class_of(it, a)[i] + class_of(it, b)[i];
    }
}

static void remove_class(draft *it, size_t index) {
    it->count--;
    memmove(class_of(it, index), class_of(it, it->count), class_bytes(it));
}

/* The heavier or the lighter of two. */
static size_t draw_class(const draft *it, bool heavy) {
    size_t a = ev_random_below(it->random, it->count);
    size_t b = ev_random_below(it->random, it->count);
    return (class_of(it, a)[0] > class_of(it, b)[0]) == heavy ? a : b;
}

/* A light class joins the one with which its rows are best explained. */
static void merge(draft *it) {
    size_t light = draw_class(it, false);
    size_t best = light == 0;
    double best_gain = -INFINITY;
    for (size_t other = 0; other < it->count; other++) {
        if (other == light) {
            continue;
        }
        add_classes(it, light, other, it->spare);
        double gain = marginal_of(it, it->spare) - marginal_of(it, class_of(it, other));
        if (gain > best_gain) {
            best_gain = gain;
            best = other;
        }
    }
    add_classes(it, light, best, class_of(it, best));
    remove_class(it, light);
}

static double draw_tilt(const draft *it) {
    return 1.6 * ev_random_unit(it->random) - 0.8;
}

/* Moves the two halves' means apart along each column, and leaves their covariances. */
static void part_reals(const draft *it, size_t size, double weight, double *left, double *right) {
    if (weight <= 0) {
        return;
    }
    double shifts[EV_CLASS_MAX_BLOCK];
    for (size_t i = 0; i < size; i++) {
        shifts[i] = draw_tilt(it) * sqrt(fmax(ev_block_covariance(left, size, weight, i, i), 0));
        for (size_t j = 0; j <= i; j++) {
            size_t pair = size + ev_triangle(i) + j;
            left[pair] =
                ev_product_about_origin(left[pair], weight, left[i], shifts[i], left[j], shifts[j]);
            right[pair] = ev_product_about_origin(right[pair], weight, left[i], -shifts[i], left[j],
                                                  -shifts[j]);
        }
    }
    for (size_t i = 0; i < size; i++) {
        left[i] += weight * shifts[i];
        right[i] -= weight * shifts[i];
    }
}

/* Two copies of a class, tilted opposite ways at random. Cycles then turn the tilt towards any real
 * division. */
static void split(draft *it) {
    const ev_mixture *mixture = it->mixture;
    double *left = class_of(it, draw_class(it, true));
    double *right = class_of(it, it->count++);
    ev_class_set_weight(mixture, left[0] / 2, left);
    memcpy(right, left, class_bytes(it));
    for (const ev_mixture_term *term = mixture->terms; term < mixture->terms + mixture->term_count;
         term++) {
        size_t at = term->statistic;
        if (term->kind == EV_MIXTURE_LEVELS) {
            for (size_t end = at + term->size; at < end; at++) {
                double moved = draw_tilt(it) * left[at];
                left[at] += moved;
                right[at] -= moved;
            }
        } else if (term->kind == EV_MIXTURE_BLOCK) {
            part_reals(it, term->size, left[0], left + at, right + at);
        } else {
            part_reals(it, 1, left[at], left + at + 1, right + at + 1);
        }
    }
}

typedef struct neighbour {
    double distance;
    size_t row;
} neighbour;

static int compare_neighbours(const void *left, const void *right) {
    const neighbour *a = left;
    const neighbour *b = right;
    int order = ev_compare_doubles(&a->distance, &b->distance);
    return order ? order : (a->row > b->row) - (a->row < b->row);
}

/* Columns count at random, so that the same row can start different classes. Two rows' reals are
 * about a quarter of the range apart, and their levels mostly differ. */
static void measure_distances(const draft *it, size_t from, neighbour *rows, size_t count) {
    const ev_mixture *mixture = it->mixture;
    const uint32_t *ends = mixture->kind_ends;
    for (size_t column = 0; column < mixture->columns; column++) {
        bool levels = column >= ends[EV_MIXTURE_GAPPED] && column < ends[EV_MIXTURE_LEVELS];
        ev_mixture_cell own = ev_class_cell_at(mixture, from, column);
        double importance = ev_random_unit(it->random);
        for (size_t i = 0; i < count; i++) {
            ev_mixture_cell other = ev_class_cell_at(mixture, rows[i].row, column);
            double apart = other.level != own.level; /* for reals: whether only one is missing */
            if (!levels && !isnan(own.real) && !isnan(other.real)) {
                apart = 4 * fabsf(other.real - own.real);
            }
            rows[i].distance += importance * apart;
        }
    }
}

/* A new class of the rows around a random one. */
static void add(draft *it) {
    const ev_mixture *mixture = it->mixture;
    size_t count = ev_min_size(mixture->rows, MOST_CANDIDATES);
    neighbour rows[MOST_CANDIDATES] = {0};
    for (size_t i = 0; i < count; i++) {
        size_t row = count == mixture->rows ? i : ev_random_below(it->random, mixture->rows);
        rows[i] = (neighbour){0, row};
    }
    measure_distances(it, rows[ev_random_below(it->random, count)].row, rows, count);
    qsort(rows, count, sizeof *rows, compare_neighbours);
    size_t nearest =
        ev_min_size(3 + ev_random_below(it->random, 1 + count / (it->count + 1)), count);
    double *own = memset(class_of(it, it->count++), 0, class_bytes(it));
    for (size_t i = 0; i < nearest; i++) {
        ev_class_add_row(mixture, rows[i].row, 1, own);
    }
    ev_class_set_weight(mixture, mixture->weight * (double)nearest / (double)count, own);
}

static bool by_chance(const draft *it, double chance) {
    return ev_random_unit(it->random) < chance;
}

static void grow(draft *it) {
    if (by_chance(it, 0.5)) {
        split(it);
    } else {
        add(it);
    }
}

static void shrink(draft *it) {
    if (by_chance(it, 0.5)) {
        merge(it);
    } else {
        remove_class(it, draw_class(it, false));
    }
}

ev_mixture_try *ev_try_moved(const ev_mixture *mixture, const ev_mixture_try *parent, size_t fewest,
                             size_t most, ev_random *random, ev_error *error) {
    draft it = {.mixture = mixture, .random = random};
    if (!draft_open(&it, parent, ev_max_size(parent->classes + MOST_MOVES, fewest), error)) {
        return NULL;
    }
    double growth = by_chance(&it, 0.3) ? 0.1 : 0.8;
    for (size_t moves = 1 + ev_random_below(random, MOST_MOVES); moves > 0; moves--) {
        if (it.count == 1 || by_chance(&it, growth)) {
            grow(&it);
        } else {
            shrink(&it);
        }
    }
    while (it.count < fewest) {
        grow(&it);
    }
    while (it.count > most) {
        shrink(&it);
    }
    return draft_close(&it, error);
}

ev_mixture_try *ev_try_merged(const ev_mixture *mixture, const ev_mixture_try *parent,
                              size_t classes, ev_random *random, ev_error *error) {
    draft it = {.mixture = mixture, .random = random};
    if (!draft_open(&it, parent, 0, error)) {
        return NULL;
    }
    while (it.count > classes) {
        merge(&it);
    }
    return draft_close(&it, error);
}
