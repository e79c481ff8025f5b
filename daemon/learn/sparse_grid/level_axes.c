/* A category's levels are laid along an axis in the order of their mean targets, so that a coarse
 * grid already tells the low from the high and a finer one tells each from the next. With several
 * classes a mean is a vector, and the axes are the first principal components of those.
 *
 * Among many levels, one whose mean is mostly noise would hand the fit its own rows' targets. Such
 * levels form one group, the rest. */
#include "evolvd/dense.h"
#include "learn/sparse_grid/axes.h"

#include <stdlib.h>
#include <string.h>

enum {
    FEW_LEVELS = 16,
    FEWEST_ROWS = 3, /* of a level among many */
    MOST_SUMS = 1 << 22,
    POWER_STEPS = 30,
    REST = 0,
};

typedef struct group {
    size_t number;
    double rows, weight, score;
} group;

typedef struct tally {
    const ev_examples *examples;
    const int32_t *codes;
    size_t levels; /* a missing cell counts as the level after these */
    size_t width;  /* of a target */
    size_t *rows_of, *group_of;
    size_t count;
    group *groups;
    double *means; /* [group * width + part], less the mean of all rows */
    double total_weight, total_squares;
} tally;

static size_t level_at(const tally *all, size_t row) {
    return ev_min_size((uint32_t)all->codes[row], all->levels);
}

static void form_groups(tally *all, double fewest_rows) {
    all->count = REST + 1;
    for (size_t level = 0; level <= all->levels; level++) {
        all->group_of[level] = (double)all->rows_of[level] >= fewest_rows ? all->count++ : REST;
    }
}

static double largest_size(const double *values, size_t count) {
    double largest = 0;
    for (size_t i = 0; values && i < count; i++) {
        largest = fmax(largest, fabs(values[i]));
    }
    return largest > 0 ? largest : 1;
}

/* Weights and targets are scaled down so that no square overflows. */
static void add_rows(tally *all) {
    const ev_examples *examples = all->examples;
    size_t rows = examples->inputs->rows;
    double weight_unit = largest_size(examples->weights, rows);
    double target_unit = largest_size(examples->targets, rows);
    for (size_t row = 0; row < rows; row++) {
        size_t number = all->group_of[level_at(all, row)];
        double weight = ev_example_weight(examples, row) / weight_unit;
        double target = examples->labels ? 1
                                         : examples->targets[row] / target_unit -
                                               examples->targets[0] / target_unit;
        size_t part = examples->labels ? (size_t)examples->labels[row] : 0;
        all->groups[number].rows++;
        all->groups[number].weight += weight;
        all->means[number * all->width + part] += weight * target;
        all->total_weight += weight;
        all->total_squares += weight * target * target;
    }
}

static void find_means(tally *all) {
    memset(all->means, 0, all->count * all->width * sizeof *all->means);
    for (size_t i = 0; i < all->count; i++) {
        all->groups[i] = (group){.number = i};
    }
    all->total_weight = all->total_squares = 0;
    add_rows(all);
    for (size_t part = 0; part < all->width; part++) {
        double overall = 0;
        for (size_t i = 0; i < all->count; i++) {
            overall += all->means[i * all->width + part] / all->total_weight;
        }
        all->total_squares -= all->total_weight * overall * overall;
        for (size_t i = 0; i < all->count; i++) {
            double *mean = &all->means[i * all->width + part];
            *mean = all->groups[i].weight > 0 ? *mean / all->groups[i].weight - overall : 0;
        }
    }
}

/* The rows at which a level's mean is as much signal as noise, by analysis of variance. */
static double rows_to_trust(const tally *all) {
    double rows = (double)all->examples->inputs->rows;
    double between = 0;
    for (size_t i = 0; i < all->count; i++) {
        const double *mean = all->means + i * all->width;
        between += all->groups[i].weight * ev_dot(mean, mean, all->width);
    }
    double noise = fmax(all->total_squares - between, 0) / fmax(rows - (double)all->count, 1);
    double signal = (between - noise * (double)(all->count - 1)) / rows;
    return signal > 0 ? noise / signal : INFINITY;
}

static void shrink_means(tally *all, double prior_rows) {
    for (size_t i = 0; i < all->count * all->width; i++) {
        double rows = all->groups[i / all->width].rows;
        all->means[i] *= rows > 0 ? rows / (rows + prior_rows) : 0;
    }
}

/* Scores the groups along the means' principal component, and takes that out of them. */
static void score_groups(tally *all, double *direction, double *next) {
    size_t width = all->width;
    for (size_t part = 0; part < width; part++) {
        direction[part] = sqrt((double)part + 1);
    }
    for (int step = 0; step < POWER_STEPS; step++) {
        memset(next, 0, width * sizeof *next);
        for (size_t i = 0; i < all->count; i++) {
            double pull = all->groups[i].weight * ev_dot(all->means + i * width, direction, width);
            for (size_t part = 0; part < width; part++) {
                next[part] += pull * all->means[i * width + part];
            }
        }
        double length = sqrt(ev_dot(next, next, width));
        for (size_t part = 0; part < width; part++) {
            direction[part] = length > 0 ? next[part] / length : 0;
        }
    }
    for (size_t i = 0; i < all->count; i++) {
        all->groups[i].score = ev_dot(all->means + i * width, direction, width);
        for (size_t part = 0; part < width; part++) {
            all->means[i * width + part] -= all->groups[i].score * direction[part];
        }
    }
}

static int compare_scores(const void *left, const void *right) {
    const group *a = left;
    const group *b = right;
    int order = ev_compare_doubles(&a->score, &b->score);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

/* A group's room grows with the root of its rows, so that a common one does not crowd out the
 * others. If the rest has no rows, it joins the median group, where the function is known. */
static void place_groups(const tally *all, group *ordered, double *places) {
    memcpy(ordered, all->groups, all->count * sizeof *ordered);
    qsort(ordered, all->count, sizeof *ordered, compare_scores);
    double total = 0;
    for (size_t i = 0; i < all->count; i++) {
        total += sqrt(ordered[i].rows);
    }
    double before = 0;
    double rows_to_median = (double)all->examples->inputs->rows / 2;
    size_t median = REST;
    for (size_t i = 0; i < all->count; i++) {
        places[ordered[i].number] = (before + sqrt(ordered[i].rows) / 2) / total;
        before += sqrt(ordered[i].rows);
        median = rows_to_median > 0 ? ordered[i].number : median;
        rows_to_median -= ordered[i].rows;
    }
    places[REST] = places[all->groups[REST].rows > 0 ? REST : median];
}

static size_t axes_wanted(const tally *all) {
    size_t groups = all->count - (all->groups[REST].rows == 0);
    size_t most = groups < 2 ? 0 : groups <= 4 ? 1 : groups <= FEW_LEVELS ? 2 : 3;
    return ev_min_size(most, ev_max_size(all->width - 1, 1));
}

static bool add_axes(tally *all, size_t column, ev_buffer *axes, ev_error *error) {
    double *directions = EV_NEW(double, 2 * all->width, error);
    group *ordered = EV_NEW(group, all->count, error);
    double *by_group = EV_NEW(double, all->count, error);
    double *places = EV_NEW(double, all->levels + 1, error);
    bool ok = directions && ordered && by_group && places;
    for (size_t left = axes_wanted(all); ok && left > 0; left--) {
        score_groups(all, directions, directions + all->width);
        place_groups(all, ordered, by_group);
        for (size_t level = 0; level <= all->levels; level++) {
            places[level] = by_group[all->group_of[level]];
        }
        ev_axis axis = {EV_AXIS_LEVELS,
                        column,
                        .count = all->levels,
                        .places = places,
                        .missing = places[all->levels],
                        .unseen = by_group[REST]};
        ok = ev_add_axis(axes, axis, error);
    }
    free(directions);
    free(ordered);
    free(by_group);
    free(places);
    return ok;
}

static bool tally_levels(tally *all, ev_error *error) {
    size_t rows = all->examples->inputs->rows;
    for (size_t row = 0; row < rows; row++) {
        all->rows_of[level_at(all, row)]++;
    }
    form_groups(all, 1);
    bool many = all->count - 1 > FEW_LEVELS;
    double fewest_rows = many ? fmax(FEWEST_ROWS, (double)(rows * all->width) / MOST_SUMS) : 1;
    form_groups(all, fewest_rows);
    all->groups = EV_NEW(group, all->count, error);
    all->means = EV_NEW(double, (all->count * all->width), error);
    if (!all->groups || !all->means) {
        return false;
    }
    find_means(all);
    if (many) {
        double trusted = rows_to_trust(all);
        form_groups(all, fmax(fewest_rows, trusted));
        find_means(all);
        shrink_means(all, trusted);
    }
    return true;
}

bool ev_add_level_axes(const ev_signature *signature, const ev_examples *examples, size_t column,
                       ev_buffer *axes, ev_error *error) {
    size_t levels = signature->inputs[column].level_count;
    tally all = {.examples = examples,
                 .codes = examples->inputs->columns[column].codes,
                 .levels = levels,
                 .width = ev_output_count(signature),
                 .rows_of = EV_NEW(size_t, levels + 1, error),
                 .group_of = EV_NEW(size_t, levels + 1, error)};
    bool ok = all.rows_of && all.group_of && tally_levels(&all, error) &&
              add_axes(&all, column, axes, error);
    free(all.rows_of);
    free(all.group_of);
    free(all.groups);
    free(all.means);
    return ok;
}
