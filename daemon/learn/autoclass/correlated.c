/* Classes that lie apart correlate columns too. So each pair that is correlated over the table is
 * put to two pilot mixtures, and is joined only if the one with slanted classes clearly wins. */
#include "learn/autoclass/correlated.h"

#include "evolvd/random.h"
#include "learn/autoclass/pilot.h"

#include <stdlib.h>

enum {
    MOST_REFUSALS = 12,     /* the pairs come strongest first, so later ones have less hope */
    ROWS_PER_COVARIANCE = 8 /* limits a block's size */
};

static const double least_correlation = 0.2;
static const double margin = 8;

typedef struct pair {
    double weakness; /* first, for sorting */
    size_t a, b;
} pair;

typedef struct inquiry {
    const ev_class_real *reals;
    size_t count, points;
    double *cells; /* [real][point], with mean 0 and variance 1 */
    double floors[EV_MOST_CORRELATED];
    pair *pairs;
    size_t pair_count;
} inquiry;

static void take_sample(inquiry *job, const ev_table *table, size_t real) {
    const ev_class_real *term = &job->reals[real];
    double *cells = job->cells + real * job->points;
    ev_random random = {0}; /* the same rows for each */
    double mean = 0;
    for (size_t i = 0; i < job->points; i++) {
        size_t row = ev_random_spread_out(&random, i, job->points, table->rows);
        cells[i] = ev_class_encoded(term, table->columns[term->input].numbers[row]);
        mean += cells[i] / (double)job->points;
    }
    double variance = term->error * term->error;
    for (size_t i = 0; i < job->points; i++) {
        variance += (cells[i] - mean) * (cells[i] - mean) / (double)job->points;
    }
    for (size_t i = 0; i < job->points; i++) {
        cells[i] = (cells[i] - mean) / sqrt(variance);
    }
    job->floors[real] = EV_ERRORS_PER_DEVIATION * term->error / sqrt(variance);
}

/* Opposite slopes in two classes cancel in the cells' correlation, but not in their squares'. */
static double strength_of(const double *x, const double *y, size_t count) {
    double cells = 0;
    double squares = 0;
    double x_fourths = 1e-9;
    double y_fourths = 1e-9;
    for (size_t i = 0; i < count; i++) {
        double xx = x[i] * x[i] - 1;
        double yy = y[i] * y[i] - 1;
        cells += x[i] * y[i];
        squares += xx * yy;
        x_fourths += xx * xx;
        y_fourths += yy * yy;
    }
    return fmax(fabs(cells) / (double)count, squares / sqrt(x_fourths * y_fourths));
}

static void list_pairs(inquiry *job) {
    for (size_t a = 0; a < job->count; a++) {
        for (size_t b = 0; b < a; b++) {
            double strength = strength_of(job->cells + a * job->points,
                                          job->cells + b * job->points, job->points);
            if (strength >= least_correlation) {
                job->pairs[job->pair_count++] = (pair){1 - strength, a, b};
            }
        }
    }
    qsort(job->pairs, job->pair_count, sizeof *job->pairs, ev_compare_doubles);
}

static bool moves_together(const inquiry *job, pair both) {
    ev_pilot upright = {.count = job->points,
                        .x = job->cells + both.a * job->points,
                        .y = job->cells + both.b * job->points,
                        .floors = {job->floors[both.a], job->floors[both.b]},
                        .rows = (double)job->points,
                        .most_classes = EV_PILOT_MOST_CLASSES};
    ev_pilot slanted = upright;
    slanted.correlated = true;
    return ev_pilot_score(&slanted) > ev_pilot_score(&upright) + margin;
}

static void join_pairs(const inquiry *job, size_t largest, size_t *groups) {
    for (size_t i = 0, refusals = 0; i < job->pair_count && refusals < MOST_REFUSALS; i++) {
        size_t kept = groups[job->pairs[i].a];
        size_t other = groups[job->pairs[i].b];
        size_t size = 0;
        for (size_t real = 0; real < job->count; real++) {
            size += groups[real] == kept || groups[real] == other;
        }
        if (kept == other || size > largest) {
            continue;
        }
        bool joins = moves_together(job, job->pairs[i]);
        refusals += !joins;
        for (size_t real = 0; joins && real < job->count; real++) {
            groups[real] = groups[real] == other ? kept : groups[real];
        }
    }
}

bool ev_group_correlated(const ev_table *table, const ev_class_real *reals, size_t count,
                         size_t *groups, ev_error *error) {
    inquiry job = {reals, count, ev_min_size(table->rows, EV_PILOT_MOST_POINTS), .pair_count = 0};
    job.cells = EV_NEW(double, count *job.points, error);
    job.pairs = EV_NEW(pair, count * count / 2, error);
    bool ok = job.cells && job.pairs;
    for (size_t i = 0; ok && i < count; i++) {
        groups[i] = i;
        take_sample(&job, table, i);
    }
    if (ok) {
        size_t affordable = (size_t)sqrt((double)table->rows / ROWS_PER_COVARIANCE);
        list_pairs(&job);
        join_pairs(&job, ev_min_size(affordable, EV_CLASS_MAX_BLOCK), groups);
    }
    free(job.cells);
    free(job.pairs);
    return ok;
}
