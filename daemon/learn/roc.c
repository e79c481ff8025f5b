#include "learn/roc.h"

#include "learn/sorting.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A row's weight is negated on the negative side. */
static size_t gather(const ev_binary_rows *rows, ev_keyed_row *out) {
    size_t stride = ev_max_size(rows->stride, 1);
    size_t count = 0;
    for (size_t row = 0; row < rows->rows; row++) {
        double side = rows->labels[row] < 0 ? -1 : rows->sides[rows->labels[row]];
        double weight = side * (rows->weights ? rows->weights[row] : 1.0);
        if (weight != 0) {
            out[count++] = (ev_keyed_row){ev_falling_key(rows->scores[row * stride]), {weight}};
        }
    }
    return count;
}

static void accumulate(const ev_keyed_row *sorted, size_t count, ev_roc *roc) {
    roc->points[roc->count++] = (ev_roc_point){.threshold = INFINITY};
    for (size_t i = 0; i < count; i++) {
        double weight = sorted[i].weight;
        roc->positives += weight > 0 ? weight : 0;
        roc->negatives -= weight < 0 ? weight : 0;
        if (i + 1 == count || sorted[i + 1].key != sorted[i].key) {
            roc->points[roc->count++] =
                (ev_roc_point){ev_number_of_key(sorted[i].key), roc->negatives, roc->positives};
        }
    }
}

bool ev_roc_make(const ev_binary_rows *rows, ev_roc *roc, ev_error *error) {
    *roc = (ev_roc){0};
    ev_keyed_row *ranked = EV_NEW(ev_keyed_row, 2 * rows->rows, error);
    roc->points = ranked ? EV_NEW(ev_roc_point, rows->rows + 1, error) : NULL;
    if (roc->points) {
        size_t count = gather(rows, ranked);
        accumulate(ev_sort_by_key(ranked, ranked + rows->rows, count), count, roc);
    }
    free(ranked);
    return roc->points != NULL;
}

void ev_roc_free(ev_roc *roc) {
    free(roc->points);
    *roc = (ev_roc){0};
}

double ev_roc_auc(const ev_roc *roc) {
    if (!(roc->positives > 0 && roc->negatives > 0)) {
        return NAN;
    }
    double area = 0;
    for (size_t i = 1; i < roc->count; i++) {
        const ev_roc_point *point = &roc->points[i];
        area += (point->fp - point[-1].fp) * (point->tp + point[-1].tp);
    }
    return area / (2 * roc->positives * roc->negatives);
}

double ev_roc_average_precision(const ev_roc *roc) {
    double sum = 0;
    for (size_t i = 1; i < roc->count; i++) {
        const ev_roc_point *point = &roc->points[i];
        sum += (point->tp - point[-1].tp) * point->tp / (point->tp + point->fp);
    }
    return roc->positives > 0 ? sum / roc->positives : NAN;
}

bool ev_auc(const ev_binary_rows *rows, double *auc, ev_error *error) {
    ev_roc roc;
    if (!ev_roc_make(rows, &roc, error)) {
        return false;
    }
    double area = ev_roc_auc(&roc);
    *auc = isnan(area) ? 0.5 : area;
    ev_roc_free(&roc);
    return true;
}

static double share(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

double ev_roc_risk(const ev_roc *roc, size_t point, ev_costs costs) {
    double alarms = costs.false_positive * roc->points[point].fp;
    double misses = costs.false_negative * (roc->positives - roc->points[point].tp);
    if (isnan(costs.prior)) {
        return share(alarms + misses, roc->positives + roc->negatives);
    }
    return (1 - costs.prior) * share(alarms, roc->negatives) +
           costs.prior * share(misses, roc->positives);
}

size_t ev_roc_least_risk(const ev_roc *roc, ev_costs costs) {
    size_t best = 0;
    double least = INFINITY;
    for (size_t i = 0; i < roc->count; i++) {
        double risk = ev_roc_risk(roc, i, costs);
        if (risk < least) {
            least = risk;
            best = i;
        }
    }
    return best;
}

/* Twice the area of the triangle; positive if `middle` lies above the line between the others. */
static double bulge(const ev_roc_point *left, const ev_roc_point *middle,
                    const ev_roc_point *right) {
    return (middle->tp - left->tp) * (right->fp - left->fp) -
           (right->tp - left->tp) * (middle->fp - left->fp);
}

static size_t find_hull(const ev_roc *roc, size_t *hull) {
    const ev_roc_point *points = roc->points;
    size_t count = 0;
    for (size_t i = 0; i < roc->count; i++) {
        while (count >= 2 &&
               bulge(&points[hull[count - 2]], &points[hull[count - 1]], &points[i]) <= 0) {
            count--;
        }
        hull[count++] = i;
    }
    return count;
}

static void drop_flattest_corner(const ev_roc_point *points, size_t *hull, size_t count) {
    size_t flattest = 1;
    double least = INFINITY;
    for (size_t i = 1; i + 1 < count; i++) {
        double area = bulge(&points[hull[i - 1]], &points[hull[i]], &points[hull[i + 1]]);
        if (area < least) {
            least = area;
            flattest = i;
        }
    }
    memmove(&hull[flattest], &hull[flattest + 1], (count - flattest - 1) * sizeof *hull);
}

/* From 0 at the curve's start to 1 at its end. */
static double distance_along(const ev_roc *roc, const ev_roc_point *point) {
    return (share(point->fp, roc->negatives) + share(point->tp, roc->positives)) / 2;
}

bool ev_roc_thin(ev_roc *roc, size_t max_points, bool keep_hull, ev_error *error) {
    max_points = ev_max_size(max_points, 2);
    if (roc->count <= max_points) {
        return true;
    }
    size_t *hull = EV_NEW(size_t, roc->count, error);
    if (!hull) {
        return false;
    }
    size_t corners = find_hull(roc, hull);
    max_points = keep_hull ? ev_max_size(max_points, corners) : max_points;
    for (; corners > max_points; corners--) {
        drop_flattest_corner(roc->points, hull, corners);
    }
    size_t spare = max_points - corners;
    size_t kept = 0;
    size_t marks_passed = 0;
    for (size_t i = 0, corner = 0; i < roc->count; i++) {
        double marks = distance_along(roc, &roc->points[i]) * (double)(spare + 1);
        size_t mark = ev_min_size((size_t)marks, spare);
        bool is_corner = corner < corners && hull[corner] == i;
        if (is_corner || mark > marks_passed) {
            roc->points[kept++] = roc->points[i];
        }
        corner += is_corner;
        marks_passed = mark;
    }
    roc->count = kept;
    free(hull);
    return true;
}
