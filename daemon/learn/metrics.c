#include "learn/metrics.h"

#include "evolvd/json.h"
#include "evolvd/parallel.h"

#include <math.h>
#include <stdlib.h>

enum { CALIBRATION_BINS = 10 };
static const double smallest_probability = 1e-15;

ev_scored_rows ev_scored_examples(const ev_signature *signature, const ev_examples *examples,
                                  const double *outputs) {
    return (ev_scored_rows){.rows = examples->inputs->rows,
                            .class_count = signature->class_count,
                            .outputs = outputs,
                            .labels = examples->labels,
                            .targets = examples->targets,
                            .weights = examples->weights};
}

size_t ev_likeliest(const double *values, size_t count) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++) {
        best = values[i] > values[best] ? i : best;
    }
    return best;
}

double ev_softmax(double *scores, size_t count) {
    double largest = scores[ev_likeliest(scores, count)];
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        scores[i] = exp(scores[i] - largest);
        sum += scores[i];
    }
    for (size_t i = 0; i < count; i++) {
        scores[i] /= sum;
    }
    return largest + log(sum);
}

typedef struct weighted_mean {
    double sum;
    double weight;
} weighted_mean;

static void add(weighted_mean *mean, double value, double weight) {
    mean->sum += value * weight;
    mean->weight += weight;
}

static double value_of(weighted_mean mean) {
    return mean.weight > 0 ? mean.sum / mean.weight : NAN;
}

static const double *probabilities_of(const ev_scored_rows *scored, size_t row) {
    return scored->outputs + row * scored->class_count;
}

static size_t likeliest_class(const ev_scored_rows *scored, size_t row) {
    return ev_likeliest(probabilities_of(scored, row), scored->class_count);
}

static size_t predicted_class(const ev_scored_rows *scored, size_t row) {
    return scored->decisions ? (size_t)scored->decisions[row] : likeliest_class(scored, row);
}

double ev_accuracy(const ev_scored_rows *scored) {
    weighted_mean right = {0};
    for (size_t row = 0; row < scored->rows; row++) {
        add(&right, (int32_t)predicted_class(scored, row) == scored->labels[row],
            ev_scored_weight(scored, row));
    }
    return value_of(right);
}

double ev_log_loss(const ev_scored_rows *scored) {
    weighted_mean loss = {0};
    for (size_t row = 0; row < scored->rows; row++) {
        if (scored->labels[row] >= 0) {
            double probability = probabilities_of(scored, row)[scored->labels[row]];
            add(&loss, -log(fmax(probability, smallest_probability)),
                ev_scored_weight(scored, row));
        }
    }
    return value_of(loss);
}

/* A power of two near the largest value. In this unit, squares neither overflow nor vanish. */
static double target_unit(const ev_scored_rows *scored) {
    double largest = 0;
    for (size_t row = 0; row < scored->rows; row++) {
        largest = fmax(largest, fmax(fabs(scored->targets[row]), fabs(scored->outputs[row])));
    }
    return largest > 0 ? ldexp(1, ilogb(largest)) : 1;
}

double ev_rmse(const ev_scored_rows *scored) {
    double unit = target_unit(scored);
    weighted_mean squares = {0};
    for (size_t row = 0; row < scored->rows; row++) {
        double miss = (scored->outputs[row] - scored->targets[row]) / unit;
        add(&squares, miss * miss, ev_scored_weight(scored, row));
    }
    return sqrt(value_of(squares)) * unit;
}

/* Measured from the first target, so that equal targets give exactly zero. */
static double target_variance(const ev_scored_rows *scored, double unit) {
    weighted_mean centre = {0};
    weighted_mean squares = {0};
    for (size_t row = 0; row < scored->rows; row++) {
        add(&centre, (scored->targets[row] - scored->targets[0]) / unit,
            ev_scored_weight(scored, row));
    }
    for (size_t row = 0; row < scored->rows; row++) {
        double deviation = (scored->targets[row] - scored->targets[0]) / unit - value_of(centre);
        add(&squares, deviation * deviation, ev_scored_weight(scored, row));
    }
    return value_of(squares);
}

double ev_r2(const ev_scored_rows *scored) {
    double unit = target_unit(scored);
    double miss = ev_rmse(scored) / unit;
    return 1 - miss * miss / target_variance(scored, unit);
}

static json_t *regression_metrics(const ev_scored_rows *scored, ev_error *error) {
    return ev_json_checked(json_pack("{so so}", "rmse", ev_json_number(ev_rmse(scored)), "r2",
                                     ev_json_number(ev_r2(scored))),
                           error);
}

json_t *ev_calibration(const ev_scored_rows *scored, size_t class_index, ev_error *error) {
    weighted_mean predicted[CALIBRATION_BINS] = {{0}};
    weighted_mean observed[CALIBRATION_BINS] = {{0}};
    for (size_t row = 0; row < scored->rows; row++) {
        size_t of = class_index == EV_LIKELIEST_CLASS ? likeliest_class(scored, row) : class_index;
        double probability = probabilities_of(scored, row)[of];
        size_t bin = (size_t)fmin(fmax(probability * CALIBRATION_BINS, 0), CALIBRATION_BINS - 1);
        add(&predicted[bin], probability, ev_scored_weight(scored, row));
        add(&observed[bin], scored->labels[row] == (int32_t)of, ev_scored_weight(scored, row));
    }
    weighted_mean gap = {0};
    json_t *points = json_array();
    for (int bin = 0; bin < CALIBRATION_BINS; bin++) {
        double weight = predicted[bin].weight;
        if (weight == 0) {
            continue;
        }
        add(&gap, fabs(value_of(predicted[bin]) - value_of(observed[bin])), weight);
        json_t *point = json_pack(
            "{sf sf so so so}", "from", (double)bin / CALIBRATION_BINS, "to",
            (bin + 1.0) / CALIBRATION_BINS, "predicted", ev_json_number(value_of(predicted[bin])),
            "observed", ev_json_number(value_of(observed[bin])), "weight", ev_json_amount(weight));
        if (!ev_json_push(points, point, error)) {
            json_decref(points);
            return NULL;
        }
    }
    return ev_json_checked(
        json_pack("{so so}", "ece", ev_json_number(value_of(gap)), "points", points), error);
}

bool ev_class_roc(const ev_scored_rows *scored, size_t class_index, ev_roc *roc, ev_error *error) {
    int8_t *sides = EV_NEW(int8_t, scored->class_count, error);
    for (size_t i = 0; sides && i < scored->class_count; i++) {
        sides[i] = i == class_index ? 1 : -1;
    }
    ev_binary_rows rows = {.rows = scored->rows,
                           .scores = scored->outputs + class_index,
                           .stride = scored->class_count,
                           .labels = scored->labels,
                           .sides = sides,
                           .weights = scored->weights};
    bool ok = sides && ev_roc_make(&rows, roc, error);
    free(sides);
    return ok;
}

typedef enum class_figure { AUC, AVERAGE_PRECISION, RECALL, FIGURE_COUNT } class_figure;

typedef struct class_figures {
    const ev_scored_rows *scored;
    double *confusion; /* [true][predicted] */
    double *figures;   /* [class][figure]; NaN where the rows do not define it */
} class_figures;

static bool measure_class(void *context, size_t index, ev_error *error) {
    const class_figures *all = context;
    ev_roc roc;
    if (!ev_class_roc(all->scored, index, &roc, error)) {
        return false;
    }
    double right = all->confusion[index * all->scored->class_count + index];
    double *figures = all->figures + index * FIGURE_COUNT;
    figures[AUC] = ev_roc_auc(&roc);
    figures[AVERAGE_PRECISION] = ev_roc_average_precision(&roc);
    figures[RECALL] = roc.positives > 0 ? right / roc.positives : NAN;
    ev_roc_free(&roc);
    return true;
}

static json_t *macro_average(const class_figures *all, class_figure figure) {
    weighted_mean mean = {0};
    for (size_t i = 0; i < all->scored->class_count; i++) {
        double value = all->figures[i * FIGURE_COUNT + figure];
        if (!isnan(value)) {
            add(&mean, value, 1);
        }
    }
    return ev_json_number(value_of(mean));
}

json_t *ev_confusion_to_json(const double *confusion, size_t class_count, ev_error *error) {
    json_t *matrix = json_array();
    bool ok = true;
    for (size_t truth = 0; ok && truth < class_count; truth++) {
        json_t *line = json_array();
        ok = ev_json_push(matrix, line, error);
        for (size_t said = 0; ok && said < class_count; said++) {
            ok = ev_json_push(line, ev_json_amount(confusion[truth * class_count + said]), error);
        }
    }
    if (!ok) {
        json_decref(matrix);
        return NULL;
    }
    return matrix;
}

/* Returns how many rows have a class that the model lacks. */
static size_t fill_confusion(const ev_scored_rows *scored, double *confusion) {
    size_t unknown = 0;
    for (size_t row = 0; row < scored->rows; row++) {
        if (scored->labels[row] < 0) {
            unknown++;
        } else {
            size_t line = (size_t)scored->labels[row] * scored->class_count;
            confusion[line + predicted_class(scored, row)] += ev_scored_weight(scored, row);
        }
    }
    return unknown;
}

static json_t *classification_metrics(const ev_scored_rows *scored, ev_error *error) {
    size_t classes = scored->class_count;
    double *memory = EV_NEW(double, classes *(classes + FIGURE_COUNT), error);
    if (!memory) {
        return NULL;
    }
    class_figures all = {scored, memory, memory + classes * classes};
    size_t unknown = fill_confusion(scored, all.confusion);
    json_t *metrics = NULL;
    if (ev_parallel_for(classes, measure_class, &all, error)) {
        metrics = ev_json_checked(
            json_pack("{so so so so so so so so*}", "accuracy", ev_json_number(ev_accuracy(scored)),
                      "balanced_accuracy", macro_average(&all, RECALL), "auc",
                      macro_average(&all, AUC), "average_precision",
                      macro_average(&all, AVERAGE_PRECISION), "log_loss",
                      ev_json_number(ev_log_loss(scored)), "confusion",
                      ev_confusion_to_json(all.confusion, classes, error), "calibration",
                      ev_calibration(scored, EV_LIKELIEST_CLASS, error), "unknown_class_rows",
                      unknown ? json_integer((json_int_t)unknown) : NULL),
            error);
    }
    free(memory);
    return metrics;
}

json_t *ev_metrics(const ev_scored_rows *scored, ev_error *error) {
    return scored->class_count ? classification_metrics(scored, error)
                               : regression_metrics(scored, error);
}
