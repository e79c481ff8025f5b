#include "reference.h"

#include <stdlib.h>

double reference_output(ev_program program, const ev_feature_matrix *matrix, size_t row) {
    static _Thread_local double stack[EV_PROGRAM_MAX_NODES + 1];
    size_t depth = 0;
    for (const ev_gene *gene = program.genes; gene < program.genes + program.length; gene++) {
        depth -= ev_op_arity(gene->op);
        if (gene->op == EV_OP_FEATURE) {
            stack[depth] = matrix->values[gene->feature * matrix->rows + row];
        } else if (gene->op == EV_OP_CONSTANT) {
            stack[depth] = gene->constant;
        } else {
            stack[depth] = ev_op_apply(gene->op, stack[depth], stack[depth + 1]);
        }
        depth++;
    }
    return stack[0];
}

typedef struct scores {
    double *values;
    size_t count;
} scores;

static scores side_scores(ev_program program, const ev_feature_matrix *matrix, const int8_t *sides,
                          int side) {
    scores found = {must_allocate(matrix->rows, sizeof(double)), 0};
    for (size_t label = 0; label < matrix->class_count; label++) {
        size_t end = sides[label] == side ? matrix->class_starts[label + 1] : 0;
        for (size_t row = matrix->class_starts[label]; row < end; row++) {
            double output = reference_output(program, matrix, row);
            found.values[found.count++] = isnan(output) ? -INFINITY : output;
        }
    }
    return found;
}

static int ascending(const void *first, const void *second) {
    double a = *(const double *)first;
    double b = *(const double *)second;
    return (a > b) - (a < b);
}

static double exact_auc(scores positives, scores negatives) {
    qsort(positives.values, positives.count, sizeof(double), ascending);
    qsort(negatives.values, negatives.count, sizeof(double), ascending);
    size_t below = 0;
    size_t not_above = 0;
    double wins = 0;
    for (size_t index = 0; index < positives.count; index++) {
        double score = positives.values[index];
        while (below < negatives.count && negatives.values[below] < score) {
            below++;
        }
        while (not_above < negatives.count && negatives.values[not_above] <= score) {
            not_above++;
        }
        wins += (double)(below + not_above) / 2;
    }
    return wins / (double)positives.count / (double)negatives.count;
}

static void widen(scores side, double *low, double *high) {
    for (size_t index = 0; index < side.count; index++) {
        if (isfinite(side.values[index])) {
            *low = fmin(*low, side.values[index]);
            *high = fmax(*high, side.values[index]);
        }
    }
}

static double accepted_share(scores side, double low, double high, double threshold) {
    size_t accepted = 0;
    for (size_t index = 0; index < side.count; index++) {
        accepted += threshold == 0 || (side.values[index] - low) / (high - low) >= threshold;
    }
    return (double)accepted / (double)side.count;
}

static double paper_auc(scores positives, scores negatives, scores others) {
    double low = INFINITY;
    double high = -INFINITY;
    widen(positives, &low, &high);
    widen(negatives, &low, &high);
    widen(others, &low, &high);
    double area = 0;
    double last_tpr = 0;
    double last_fpr = 0;
    for (int tenths = 10; tenths >= 0; tenths--) {
        double tpr = accepted_share(positives, low, high, tenths / 10.0);
        double fpr = accepted_share(negatives, low, high, tenths / 10.0);
        area += (fpr - last_fpr) * (tpr + last_tpr) / 2;
        last_tpr = tpr;
        last_fpr = fpr;
    }
    return area;
}

static double auc_beside(ev_program program, const ev_feature_matrix *matrix, const int8_t *sides,
                         ev_auc_method method, scores others) {
    scores positives = side_scores(program, matrix, sides, 1);
    scores negatives = side_scores(program, matrix, sides, -1);
    double auc = 0.5;
    if (positives.count > 0 && negatives.count > 0) {
        auc = method == EV_AUC_FINE ? exact_auc(positives, negatives)
                                    : paper_auc(positives, negatives, others);
    }
    free(positives.values);
    free(negatives.values);
    return auc;
}

double reference_auc(ev_program program, const ev_feature_matrix *matrix, const int8_t *sides,
                     ev_auc_method method) {
    return auc_beside(program, matrix, sides, method, (scores){0});
}

double reference_pair_auc(ev_program program, const ev_feature_matrix *matrix, size_t positive,
                          size_t negative, ev_auc_method method) {
    int8_t sides[EV_PAIRS_MAX_CLASSES] = {0};
    sides[positive] = 1;
    sides[negative] = -1;
    scores others = method == EV_AUC_PAPER ? side_scores(program, matrix, sides, 0) : (scores){0};
    double auc = auc_beside(program, matrix, sides, method, others);
    free(others.values);
    return auc;
}

static bool gradient_range(const double *outputs, size_t count, double *low, double *high) {
    double least = INFINITY;
    double most = -INFINITY;
    double mean = 0;
    for (size_t row = 0; row < count; row++) {
        least = fmin(least, outputs[row]);
        most = fmax(most, outputs[row]);
        mean += outputs[row] / (double)count;
    }
    double variance = 0;
    for (size_t row = 0; row < count; row++) {
        variance += (outputs[row] - mean) * (outputs[row] - mean) / (double)count;
    }
    *low = fmax(least, mean - 3 * sqrt(variance));
    *high = fmin(most, mean + 3 * sqrt(variance));
    return isfinite(mean) && least < most;
}

static bool sums_match(const ev_gradient_histogram *histogram, size_t bins, double slack,
                       scores outputs, const ev_gradient *gradients) {
    double width = ((double)histogram->high - histogram->low) / EV_GRADIENT_BINS;
    double edge = bins < EV_GRADIENT_BINS ? histogram->low + (double)bins * width : INFINITY;
    int64_t excess[2] = {0};
    int64_t in_doubt[2] = {0};
    for (size_t bin = 0; bin < bins; bin++) {
        excess[0] += histogram->bins[bin].gradient;
        excess[1] += histogram->bins[bin].hessian;
    }
    for (size_t row = 0; row < outputs.count; row++) {
        if (outputs.values[row] < edge - slack) {
            excess[0] -= gradients[row].gradient;
            excess[1] -= gradients[row].hessian;
        } else if (outputs.values[row] <= edge + slack) {
            in_doubt[0] += abs(gradients[row].gradient);
            in_doubt[1] += gradients[row].hessian;
        }
    }
    return llabs(excess[0]) <= in_doubt[0] && excess[1] >= 0 && excess[1] <= in_doubt[1];
}

static bool is_empty(const ev_gradient_histogram *histogram) {
    bool empty = histogram->low == 0 && histogram->high == 0;
    for (size_t bin = 0; bin < EV_GRADIENT_BINS; bin++) {
        empty = empty && histogram->bins[bin].gradient == 0 && histogram->bins[bin].hessian == 0;
    }
    return empty;
}

bool reference_accepts(const ev_gradient_histogram *histogram, ev_program program,
                       const ev_feature_matrix *matrix, const size_t *picks,
                       const ev_gradient *gradients, size_t count) {
    scores outputs = {must_allocate(count, sizeof(double)), count};
    for (size_t row = 0; row < count; row++) {
        outputs.values[row] = reference_output(program, matrix, picks[row]);
    }
    double low = 0;
    double high = 0;
    bool ranged = gradient_range(outputs.values, count, &low, &high);
    double slack = 1e-4 * (high - low) + 1e-5 * (1 + fabs(low));
    bool right =
        ranged && fabs(histogram->low - low) <= slack && fabs(histogram->high - high) <= slack;
    for (size_t bins = 1; right && bins <= EV_GRADIENT_BINS; bins++) {
        right = sums_match(histogram, bins, slack, outputs, gradients);
    }
    free(outputs.values);
    return right || (is_empty(histogram) && (!ranged || high - low <= slack));
}
