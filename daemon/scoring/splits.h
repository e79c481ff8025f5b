/* The arithmetic of a forest's trees. A classifier's is in integers, or in single operations on
 * doubles that every device rounds alike, so it must be compiled without fused multiply-adds. */
#ifndef EVOLVD_SCORING_SPLITS_H
#define EVOLVD_SCORING_SPLITS_H

#include "evolvd/forest_kernels.h"
#include "evolvd/random.h"

#include <string.h>

/* A tree's random numbers come from streams under its own seed. */
enum { EV_BAG_STREAM, EV_LEVEL_STREAM, EV_ROOT_STREAM };

enum { EV_TOTAL_WEIGHT = 1 << 30, EV_TABLED_WEIGHTS = 1024, EV_GAIN_PLACES = 31 };

/* Weights are integers that add up to less than 2^31, so sums of them and of their squares are
 * exact in any order. */
typedef struct ev_tree_row {
    uint32_t row;
    uint32_t weight;
    union {
        uint32_t label;
        double target;
    };
} ev_tree_row;

/* The row that a tree takes at its `draw`th draw. */
EV_ANY_DEVICE size_t ev_drawn_row(ev_random bag, size_t draw, size_t rows) {
    ev_random random = ev_random_after(bag, draw);
    return ev_random_below(&random, rows);
}

/* Either array may be NULL. */
EV_ANY_DEVICE double ev_asked_weight(const ev_tree_row *drawn, const double *weights,
                                     const double *class_weights) {
    return drawn->weight * (weights ? weights[drawn->row] : 1) *
           (class_weights ? class_weights[drawn->label] : 1);
}

EV_ANY_DEVICE uint32_t ev_whole_weight(double asked, double total) {
    return (uint32_t)fmax(1.0, round(asked / total * (double)EV_TOTAL_WEIGHT));
}

/* A node shuffles the columns as it draws them: the `draw`th changes places with this one. */
EV_ANY_DEVICE size_t ev_column_swap(uint64_t seed, size_t draw, size_t columns) {
    ev_random start = {seed};
    ev_random random = ev_random_after(start, draw);
    return draw + ev_random_below(&random, columns - draw);
}

/* w ln w, with 20 binary places. Libraries' logarithms differ in the last bit, so this one sums the
 * series of 2 artanh((m - 1) / (m + 1)) for a mantissa m near 1. */
EV_ANY_DEVICE int64_t ev_entropy_of(uint32_t weight) {
    if (weight == 0) {
        return 0;
    }
    int exponent = 0;
    (void)frexp(weight * M_SQRT1_2, &exponent);
    double power = (double)((uint64_t)1 << (unsigned)exponent);
    double ratio = (weight - power) / (weight + power);
    double z = ratio * ratio;
    double z2 = z * z;
    double z4 = z2 * z2;
    double series = ((1 + z * (1.0 / 3)) + z2 * (1.0 / 5 + z * (1.0 / 7))) +
                    z4 * (((1.0 / 9 + z * (1.0 / 11)) + z2 * (1.0 / 13 + z * (1.0 / 15))) +
                          z4 * (1.0 / 17 + z * (1.0 / 19)));
    return llrint(weight * (exponent * M_LN2 + 2 * ratio * series) * 0x1p20);
}

/* A class's term in the purity of a side. `entropies` has the first EV_TABLED_WEIGHTS. */
EV_ANY_DEVICE int64_t ev_purity_of(uint32_t weight, ev_criterion criterion,
                                   const int64_t *entropies) {
    if (criterion == EV_GINI) {
        return (int64_t)weight * weight;
    }
    return weight < EV_TABLED_WEIGHTS ? entropies[weight] : ev_entropy_of(weight);
}

/* Minus the side's impurity times its weight, up to a constant. */
EV_ANY_DEVICE double ev_side_score(int64_t purity, uint32_t weight, ev_criterion criterion,
                                   const int64_t *entropies) {
    return criterion == EV_GINI ? (double)purity / weight
                                : (double)(purity - ev_purity_of(weight, criterion, entropies));
}

/* The fall in squared error. `sum` is the left side's, of distances from the node's mean. */
EV_ANY_DEVICE double ev_regression_score(double sum, uint32_t left, uint32_t weight) {
    return sum * sum / ((double)left * (weight - left)) * weight;
}

/* A classifier's gain as an integer, so that a tree's add up to the same in any order. */
EV_ANY_DEVICE uint64_t ev_whole_gain(double gain, ev_criterion criterion) {
    return (uint64_t)(fmax(gain, 0.0) * (criterion == EV_GINI ? 1U << EV_GAIN_PLACES : 1));
}

/* The last bin on the left of a point that lies `share` of the way from the bin `low` to the higher
 * bin `high`. It is below `high`. Without `centres`, bins are evenly spaced. */
EV_ANY_DEVICE uint32_t ev_cut_between(const double *centres, uint32_t low, uint32_t high,
                                      double share) {
    if (!centres) {
        return low + (uint32_t)(share * (high - low));
    }
    double point = (1 - share) * centres[low] + share * centres[high];
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        if (centres[middle] <= point) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

/* The one cut that random splits allow a node in this column. */
EV_ANY_DEVICE uint32_t ev_random_cut(const double *centres, uint32_t lowest, uint32_t highest,
                                     uint64_t node_seed, size_t column) {
    ev_random random = ev_random_stream(~node_seed, column);
    return ev_cut_between(centres, lowest, highest, ev_random_unit(&random));
}

/* Centres a cut in the gap below the node's next rank, `above`. One that parts the missing cells
 * from the rest sends every value left. */
EV_ANY_DEVICE uint32_t ev_settled_cut(const double *centres, uint32_t bins, uint32_t cut,
                                      uint32_t above, ev_split_mode splits) {
    if (above == bins) {
        return bins - 1;
    }
    return splits == EV_SPLITS_RANDOM ? cut : ev_cut_between(centres, cut, above, 0.5);
}

/* The stored form of nodes, which docs/forest.md gives. Each of these returns how many bytes it
 * wrote. The first two only count them if `out` is NULL. */

enum { EV_LONGEST_NUMBER = 5, EV_LONGEST_LEAF = 4 + EV_FOREST_MOST_CLASSES * 7 };

EV_ANY_DEVICE uint32_t ev_put_number(uint8_t *out, uint32_t number) {
    for (uint32_t size = 0;; size++, number >>= 7U) {
        if (out) {
            out[size] = (uint8_t)(number < 0x80U ? number : number | 0x80U);
        }
        if (number < 0x80U) {
            return size + 1;
        }
    }
}

EV_ANY_DEVICE uint32_t ev_put_pair(uint8_t *out, uint32_t first, uint32_t second) {
    uint32_t size = ev_put_number(out, first);
    return size + ev_put_number(out ? out + size : out, second);
}

/* A split is this number and its cut. */
EV_ANY_DEVICE uint32_t ev_split_tag(size_t classes, size_t column, bool missing_left) {
    return (uint32_t)(classes + 1 + 2 * column + missing_left);
}

/* A leaf of `present` classes, which is more than one. `weights` is indexed by label. */
EV_ANY_DEVICE uint32_t ev_put_mixed_leaf(uint8_t *out, const uint32_t *weights, uint32_t classes,
                                         uint32_t present) {
    uint32_t size = ev_put_pair(out, classes, present);
    for (uint32_t label = 0; label < classes; label++) {
        size += weights[label] ? ev_put_pair(out + size, label, weights[label]) : 0;
    }
    return size;
}

EV_ANY_DEVICE uint32_t ev_put_mean_leaf(uint8_t *out, double mean) {
    out[0] = 0;
    memcpy(out + 1, &mean, sizeof mean);
    return 1 + sizeof mean;
}

#endif
