/* Scales, and the features of a number column: the column itself, cut short of any far outliers;
 * its logarithm if it is skewed; its core, if many far values such as -9999 dwarf that; and whether
 * it is missing. */
#include "learn/gp/column_features.h"

#include "evolvd/random.h"

#include <stdlib.h>

enum { SAMPLE_ROWS = 8192, FEW_ROWS = 20 };

static const double tail_share = 0.005; /* at each end; it does not count towards the scale */
static const double far_spreads = 12;   /* from the centre, to count as an outlier */
static const double skewed = 1.5;
static const double wide_ratio = 2.5;
static const double tame_digits = 20; /* a spread may be this many powers of ten from 1 */

/* A column's core leaves out its lowest and highest value, however common, and then has longer
 * tails pulled in. It is a feature if the whole column's spread dwarfs it by this factor. */
static const double core_tail_share = 0.1;
static const double dwarfing = 15;
static const double core_spreads = 5;

typedef struct moments {
    double mean, deviation, skewness;
} moments;

typedef struct profile {
    bool varies;
    bool indicator;
    double lowest, highest;
    double median;
    double small_positive; /* a tenth of the positive values are below it; 0 if there are none */
    moments whole;         /* with the tails pulled in */
    moments core;          /* all zero if too few values are left */
} profile;

/* In long double, because squares of values near the largest double overflow. */
static moments measure_moments(const double *sorted, size_t count, double share) {
    size_t tail = count > FEW_ROWS ? (size_t)ceil(share * (double)count) : 0;
    double low = sorted[tail];
    double high = sorted[count - 1 - tail];
    long double mean = 0;
    for (size_t i = 0; i < count; i++) {
        mean += (long double)fmin(fmax(sorted[i], low), high) / count;
    }
    long double second = 0;
    long double third = 0;
    for (size_t i = 0; low < high && i < count; i++) {
        long double gap = fmin(fmax(sorted[i], low), high) - mean;
        second += gap * gap / count;
        third += gap * gap * gap / count;
    }
    return (moments){(double)mean, (double)sqrtl(second),
                     second > 0 ? (double)(third / (second * sqrtl(second))) : 0};
}

static moments measure_core(const double *sorted, size_t count) {
    size_t first = 0;
    size_t end = count;
    while (first < end && sorted[first] == sorted[0]) {
        first++;
    }
    while (first < end && sorted[end - 1] == sorted[count - 1]) {
        end--;
    }
    return end - first > ev_max_size(FEW_ROWS, count / 20)
               ? measure_moments(sorted + first, end - first, core_tail_share)
               : (moments){0};
}

/* Skips NaNs, and reorders the values. */
static profile measure(double *values, size_t rows) {
    profile out = {.indicator = true, .lowest = INFINITY, .highest = -INFINITY};
    size_t count = 0;
    for (size_t row = 0; row < rows; row++) {
        double value = values[row];
        if (!isnan(value)) {
            values[count++] = value;
            out.lowest = value < out.lowest ? value : out.lowest;
            out.highest = value > out.highest ? value : out.highest;
            out.indicator = out.indicator && (value == 0 || value == 1);
        }
    }
    if (count == 0) {
        return out;
    }
    size_t sampled = ev_min_size(count, SAMPLE_ROWS);
    ev_random random = {0};
    for (size_t i = 0; i < sampled; i++) {
        size_t pick = i + ev_random_below(&random, count - i);
        double value = values[pick];
        values[pick] = values[i];
        values[i] = value;
    }
    qsort(values, sampled, sizeof *values, ev_compare_doubles);
    out.varies = out.lowest < out.highest;
    out.median = values[sampled / 2];
    size_t positive = 0;
    while (positive < sampled && values[positive] <= 0) {
        positive++;
    }
    out.small_positive = positive < sampled ? values[positive + (sampled - positive) / 10] : 0;
    out.whole = measure_moments(values, sampled, tail_share);
    out.core = measure_core(values, sampled);
    if (!(out.whole.deviation > 0)) {
        /* Nearly every row has one value, so the rest are the signal, not outliers. */
        out.whole.deviation = out.highest / 4 - out.lowest / 4;
        out.varies = out.whole.deviation > 0;
    }
    return out;
}

static bool measure_formula(const ev_formula *formula, ev_formula_inputs inputs, profile *out,
                            ev_error *error) {
    size_t rows = inputs.table->rows;
    double *values = EV_NEW(double, rows, error);
    bool ok = values && ev_formula_check(formula, error) &&
              ev_formula_evaluate(formula, inputs, 0, rows, values, error);
    if (ok) {
        *out = measure(values, rows);
    }
    free(values);
    return ok;
}

/* With the digits that matter beside `spread`. */
static double round_beside(double value, double spread) {
    if (fabs(value) < 0.15 * spread) {
        return 0;
    }
    return ev_round_digits(value, (int)fmin(17, 2 + fmax(0, ceil(log10(fabs(value) / spread)))));
}

bool ev_feature_add(ev_feature feature, ev_formula_inputs inputs, ev_buffer *list,
                    ev_error *error) {
    profile shape = {0};
    bool ok = measure_formula(&feature.formula, inputs, &shape, error);
    if (ok && shape.varies) {
        bool unit =
            shape.indicator || (shape.whole.deviation > 0.8 && shape.whole.deviation < 1.25);
        feature.indicator = shape.indicator;
        feature.spread = unit ? 1 : ev_round_digits(shape.whole.deviation, 2);
        feature.centre = shape.indicator ? 0 : round_beside(shape.whole.mean, feature.spread);
        EV_BUFFER_PUT(list, feature);
        ok = ev_buffer_check(list, error);
    }
    if (!ok || !shape.varies) {
        ev_formula_free(&feature.formula);
    }
    return ok;
}

bool ev_feature_add_leaf(ev_node leaf, ev_formula_inputs inputs, ev_buffer *list, ev_error *error) {
    ev_feature feature = {0};
    ev_formula_push(&feature.formula, leaf);
    return ev_feature_add(feature, inputs, list, error);
}

static void apply_constant(ev_formula *formula, ev_op op, double constant) {
    ev_formula_push_constant(formula, constant);
    ev_formula_push_op(formula, op);
}

static bool add_logarithm(ev_node leaf, const profile *shape, ev_formula_inputs inputs,
                          ev_buffer *list, ev_error *error) {
    ev_feature feature = {.logarithm = true};
    ev_formula_push(&feature.formula, leaf);
    if (shape->lowest == 0) {
        apply_constant(&feature.formula, EV_OP_ADD, ev_round_digits(shape->small_positive, 1));
    }
    ev_formula_push_op(&feature.formula, EV_OP_LOG);
    return ev_feature_add(feature, inputs, list, error);
}

double ev_taming_factor(double spread) {
    double digits = spread > 0 ? round(log10(spread)) : 0;
    return fabs(digits) > tame_digits ? ev_round_digits(pow(10, -fmin(fmax(digits, -307), 307)), 1)
                                      : 1;
}

/* Cuts the column at so many `spreads` from the mean, on each side where it goes far beyond. */
static bool add_cut(ev_node leaf, const profile *shape, moments bulk, double spreads,
                    ev_formula_inputs inputs, ev_buffer *list, ev_error *error) {
    double middle = bulk.mean;
    double reach = spreads * bulk.deviation;
    ev_feature feature = {0};
    ev_formula_push(&feature.formula, leaf);
    if (!shape->indicator && shape->lowest < middle - 2 * reach) {
        apply_constant(&feature.formula, EV_OP_MAX, round_beside(middle - reach, reach));
    }
    if (!shape->indicator && shape->highest > middle + 2 * reach) {
        apply_constant(&feature.formula, EV_OP_MIN, round_beside(middle + reach, reach));
    }
    double factor = ev_taming_factor(bulk.deviation);
    if (factor != 1) {
        apply_constant(&feature.formula, EV_OP_MUL, factor);
    }
    return ev_feature_add(feature, inputs, list, error);
}

bool ev_number_features(ev_column_source source, ev_feature_options options, double *fill,
                        ev_buffer *list, ev_error *error) {
    const ev_table *table = source.examples->inputs;
    const ev_column *column = &table->columns[source.column];
    double *values = ev_duplicate(column->numbers, table->rows, sizeof *values, error);
    if (!values) {
        return false;
    }
    profile shape = measure(values, table->rows);
    free(values);
    *fill = shape.median;

    /* These formulas read only this column's fill, so other columns may be writing theirs. */
    ev_formula_inputs inputs = {table, fill - source.column};
    ev_node leaf = {.op = EV_LEAF_NUMBER, .column = source.column};
    if (column->missing > 0) {
        leaf.op = EV_LEAF_FILLED;
        leaf.value = shape.median;
        ev_node missing = {.op = EV_LEAF_MISSING, .column = source.column};
        if (!ev_feature_add_leaf(missing, inputs, list, error)) {
            return false;
        }
    }
    if (!shape.varies) {
        return true;
    }
    bool is_skewed = shape.lowest >= 0 && shape.small_positive > 0 && shape.whole.skewness > skewed;
    bool is_wide = shape.lowest > 0 && shape.highest > wide_ratio * shape.lowest;
    bool needs_logarithm =
        options.logarithms && !shape.indicator && (is_skewed || (options.ratios && is_wide));
    bool needs_core =
        shape.core.deviation > 0 && shape.whole.deviation > dwarfing * shape.core.deviation;
    return add_cut(leaf, &shape, shape.whole, far_spreads, inputs, list, error) &&
           (!needs_core || add_cut(leaf, &shape, shape.core, core_spreads, inputs, list, error)) &&
           (!needs_logarithm || add_logarithm(leaf, &shape, inputs, list, error));
}
