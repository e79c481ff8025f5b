/* Inputs are centred, and followed by a constant 1 whose coefficients are the intercepts. The two
 * matrix products of a pass are in float, on blocks padded to whole tiles. */
#include "learn/logistic.h"

#include "evolvd/dense.h"
#include "evolvd/parallel.h"
#include "learn/metrics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK = 64, TILE = 8, LANES = 4, MAX_PARTS = 32 };
enum { HISTORY = 12, MAX_ITERATIONS = 300, MAX_HALVINGS = 20, CALM_ITERATIONS = 3 };

typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));

typedef struct progress {
    uint64_t iterations;
    uint64_t pairs; /* of steps and changes of the gradient, the last HISTORY of which are kept */
    uint64_t calm;  /* iterations in a row that gained next to nothing */
    double loss;
} progress;

/* Vectors of height x width numbers. Those before DIRECTION are saved. */
enum {
    POINT,
    GRADIENT,
    STEPS,
    CHANGES = STEPS + HISTORY,
    DIRECTION = CHANGES + HISTORY,
    TRIAL,
    TRIAL_GRADIENT,
    METRIC, /* the inverse of a rough curvature, which lets rare classes move as fast as others */
    VECTOR_COUNT
};

struct ev_logistic {
    ev_dense_rows data;
    size_t height, width, size; /* inputs and classes, padded, and their product */
    size_t blocks, parts;
    double total_weight;
    double penalty;
    double *means;
    float *design;   /* [block][input][row of the block] */
    float *rounded;  /* TRIAL */
    float *partials; /* each part's share of the gradient */
    double part_losses[MAX_PARTS];
    double *vectors;
    progress progress;
};

static double *vector(const ev_logistic *fit, size_t which) {
    return fit->vectors + which * fit->size;
}

static double dot(const ev_logistic *fit, const double *a, const double *b) {
    return ev_dot(a, b, fit->size);
}

static void add_scaled(const ev_logistic *fit, double *out, const double *a, double scale,
                       const double *b) {
    for (size_t i = 0; i < fit->size; i++) {
        out[i] = a[i] + scale * b[i];
    }
}

typedef struct strided {
    const float *values;
    size_t rows, row_step;
    size_t columns, column_step;
} strided;

/* out += left x right, where `right` and `out` have rows of `width`. */
static inline void multiply_add(strided left, const float *right, size_t width, float *out) {
    for (size_t i = 0; i < left.rows; i += TILE) {
        for (size_t lane = 0; lane < width; lane += LANES) {
            lanes sums[TILE] = {0};
            for (size_t j = 0; j < left.columns; j++) {
                lanes factor = *(const lanes *)(right + j * width + lane);
                for (size_t t = 0; t < TILE; t++) {
                    sums[t] += left.values[(i + t) * left.row_step + j * left.column_step] * factor;
                }
            }
            for (size_t t = 0; t < TILE; t++) {
                *(lanes *)(out + (i + t) * width + lane) += sums[t];
            }
        }
    }
}

/* Turns a row's scores into the loss's derivatives by them, and returns the loss. */
static double differentiate_row(const ev_logistic *fit, size_t row, float *scores, double *work) {
    size_t classes = fit->data.classes;
    size_t label = (size_t)fit->data.labels[row];
    double weight = fit->data.weights[row] / fit->total_weight;
    for (size_t c = 0; c < classes; c++) {
        work[c] = scores[c];
    }
    double loss = ev_softmax(work, classes) - scores[label];
    work[label] -= 1;
    for (size_t c = 0; c < classes; c++) {
        double derivative = weight * work[c];
        scores[c] = fabs(derivative) < 1e-20 ? 0 : (float)derivative; /* subnormals are slow */
    }
    return weight * loss;
}

static bool pass_over_part(void *context, size_t part, ev_error *error) {
    ev_logistic *fit = context;
    float *scores = EV_NEW(float, (BLOCK * fit->width), error);
    double *work = EV_NEW(double, fit->width, error);
    bool ok = scores && work;
    float *gradient = fit->partials + part * fit->size;
    memset(gradient, 0, fit->size * sizeof *gradient);
    double loss = 0;
    for (size_t block = part; ok && block < fit->blocks; block += fit->parts) {
        const float *x = fit->design + block * fit->height * BLOCK;
        size_t rows = ev_min_size(BLOCK, fit->data.rows - block * BLOCK);
        memset(scores, 0, BLOCK * fit->width * sizeof *scores);
        multiply_add((strided){x, BLOCK, 1, fit->height, BLOCK}, fit->rounded, fit->width, scores);
        for (size_t i = 0; i < rows; i++) {
            loss += differentiate_row(fit, block * BLOCK + i, scores + i * fit->width, work);
        }
        multiply_add((strided){x, fit->height, BLOCK, rows, 1}, scores, fit->width, gradient);
    }
    fit->part_losses[part] = loss;
    free(scores);
    free(work);
    return ok;
}

/* The loss at TRIAL, and TRIAL_GRADIENT. */
static bool evaluate_trial(ev_logistic *fit, double *loss, ev_error *error) {
    const double *trial = vector(fit, TRIAL);
    double *gradient = vector(fit, TRIAL_GRADIENT);
    *loss = 0;
    for (size_t i = 0; i < fit->size; i++) {
        fit->rounded[i] = (float)trial[i];
        gradient[i] = i < fit->data.inputs * fit->width ? fit->penalty * trial[i] : 0;
        *loss += gradient[i] * trial[i] / 2;
    }
    if (!ev_parallel_for(fit->parts, pass_over_part, fit, error)) {
        return false;
    }
    for (size_t part = 0; part < fit->parts; part++) {
        *loss += fit->part_losses[part];
        for (size_t i = 0; i < fit->size; i++) {
            gradient[i] += fit->partials[part * fit->size + i];
        }
    }
    return true;
}

static void accept_trial(ev_logistic *fit, double loss) {
    memcpy(vector(fit, POINT), vector(fit, TRIAL), fit->size * sizeof(double));
    memcpy(vector(fit, GRADIENT), vector(fit, TRIAL_GRADIENT), fit->size * sizeof(double));
    fit->progress.loss = loss;
}

static double metric_scale(const ev_logistic *fit) {
    if (fit->progress.pairs == 0) {
        return 1.0 / (double)(fit->data.inputs + 1);
    }
    size_t newest = (fit->progress.pairs - 1) % HISTORY;
    const double *change = vector(fit, CHANGES + newest);
    double norm = 0;
    for (size_t i = 0; i < fit->size; i++) {
        norm += change[i] * vector(fit, METRIC)[i] * change[i];
    }
    return dot(fit, vector(fit, STEPS + newest), change) / norm;
}

/* The two-loop recursion. The direction points uphill. */
static void find_direction(ev_logistic *fit) {
    double *direction = vector(fit, DIRECTION);
    memcpy(direction, vector(fit, GRADIENT), fit->size * sizeof(double));
    size_t known = ev_min_size(fit->progress.pairs, HISTORY);
    double shares[HISTORY];
    double curvatures[HISTORY];
    for (size_t age = 0; age < known; age++) {
        size_t slot = (fit->progress.pairs - 1 - age) % HISTORY;
        curvatures[age] = dot(fit, vector(fit, STEPS + slot), vector(fit, CHANGES + slot));
        shares[age] = dot(fit, vector(fit, STEPS + slot), direction) / curvatures[age];
        add_scaled(fit, direction, direction, -shares[age], vector(fit, CHANGES + slot));
    }
    double scale = metric_scale(fit);
    for (size_t i = 0; i < fit->size; i++) {
        direction[i] *= scale * vector(fit, METRIC)[i];
    }
    for (size_t age = known; age-- > 0;) {
        size_t slot = (fit->progress.pairs - 1 - age) % HISTORY;
        double back = dot(fit, vector(fit, CHANGES + slot), direction) / curvatures[age];
        add_scaled(fit, direction, direction, shares[age] - back, vector(fit, STEPS + slot));
    }
}

static void take_step(ev_logistic *fit, double loss) {
    progress *p = &fit->progress;
    double *step = vector(fit, STEPS + p->pairs % HISTORY);
    double *change = vector(fit, CHANGES + p->pairs % HISTORY);
    add_scaled(fit, step, vector(fit, TRIAL), -1, vector(fit, POINT));
    add_scaled(fit, change, vector(fit, TRIAL_GRADIENT), -1, vector(fit, GRADIENT));
    /* The loss is convex, so only rounding can fail this; the history then starts again. */
    p->pairs = dot(fit, step, change) > 0 ? p->pairs + 1 : 0;
    p->calm = p->loss - loss <= 2e-5 * loss ? p->calm + 1 : 0;
    accept_trial(fit, loss);
}

static bool search_line(ev_logistic *fit, ev_error *error) {
    double slope = dot(fit, vector(fit, DIRECTION), vector(fit, GRADIENT));
    for (int halvings = 0; slope > 0 && halvings < MAX_HALVINGS; halvings++) {
        double length = ldexp(1, -halvings);
        double loss = 0;
        add_scaled(fit, vector(fit, TRIAL), vector(fit, POINT), -length, vector(fit, DIRECTION));
        if (!evaluate_trial(fit, &loss, error)) {
            return false;
        }
        if (loss <= fit->progress.loss - 1e-4 * length * slope) {
            take_step(fit, loss);
            return true;
        }
    }
    fit->progress.calm = CALM_ITERATIONS;
    return true;
}

bool ev_logistic_iterate(ev_logistic *fit, double *fraction, ev_error *error) {
    find_direction(fit);
    if (!search_line(fit, error)) {
        return false;
    }
    progress *p = &fit->progress;
    p->iterations++;
    *fraction = p->calm >= CALM_ITERATIONS ? 1 : fmin((double)p->iterations / MAX_ITERATIONS, 1);
    return true;
}

static bool lay_out_input(void *context, size_t input, ev_error *error) {
    (void)error;
    ev_logistic *fit = context;
    const ev_dense_rows *data = &fit->data;
    const float *values = input < data->inputs ? data->values + input * data->rows : NULL;
    double mean = 0;
    for (size_t row = 0; values && row < data->rows; row++) {
        mean += data->weights[row] / fit->total_weight * values[row];
    }
    fit->means[input] = mean;
    for (size_t row = 0; row < data->rows; row++) {
        fit->design[(row / BLOCK * fit->height + input) * BLOCK + row % BLOCK] =
            values ? (float)(values[row] - mean) : 1;
    }
    return true;
}

/* Sets the metric, and TRIAL to the model that knows only the classes' shares. */
static void start_from_shares(ev_logistic *fit) {
    double *shares = vector(fit, TRIAL) + fit->data.inputs * fit->width;
    for (size_t row = 0; row < fit->data.rows; row++) {
        shares[fit->data.labels[row]] += fit->data.weights[row] / fit->total_weight;
    }
    for (size_t i = 0; i < fit->size; i++) {
        vector(fit, METRIC)[i] = 1 / sqrt(shares[i % fit->width] + fit->penalty + 1e-6);
    }
    for (size_t c = 0; c < fit->data.classes; c++) {
        shares[c] = log(shares[c] + 1e-9);
    }
}

static bool restore(ev_logistic *fit, ev_bytes saved, ev_error *error) {
    bool ok = EV_BYTES_TAKE(&saved, fit->progress, error) &&
              ev_bytes_take(&saved, fit->vectors, DIRECTION * fit->size * sizeof(double), error);
    if (!ok) {
        return false;
    }
    for (size_t i = 0; ok && i < DIRECTION * fit->size; i++) {
        ok = fabs(fit->vectors[i]) < 1e30;
    }
    return (ok && saved.size == 0) ||
           EV_FAIL(error, EV_ERR_DAMAGED, "a saved logistic regression is damaged");
}

static bool start(ev_logistic *fit, ev_bytes saved, ev_error *error) {
    start_from_shares(fit);
    if (saved.size > 0) {
        return restore(fit, saved, error);
    }
    double loss = 0;
    bool ok = evaluate_trial(fit, &loss, error);
    accept_trial(fit, loss);
    return ok;
}

static size_t groups_of(size_t count, size_t group) {
    return (count + group - 1) / group;
}

ev_logistic *ev_logistic_open(const ev_dense_rows *rows, double ridge, ev_bytes saved,
                              ev_error *error) {
    ev_logistic *fit = EV_NEW(ev_logistic, 1, error);
    if (!fit) {
        return NULL;
    }
    fit->data = *rows;
    fit->height = groups_of(rows->inputs + 1, TILE) * TILE;
    fit->width = groups_of(rows->classes, LANES) * LANES;
    fit->size = fit->height * fit->width;
    fit->blocks = groups_of(rows->rows, BLOCK);
    fit->parts = ev_min_size(groups_of(fit->blocks, 4), MAX_PARTS);
    fit->penalty = ridge / (double)rows->rows;
    for (size_t row = 0; row < rows->rows; row++) {
        fit->total_weight += rows->weights[row];
    }
    fit->means = EV_NEW(double, fit->height, error);
    fit->design = ev_allocate(fit->blocks * BLOCK, fit->height * sizeof(float), error);
    fit->rounded = EV_NEW(float, fit->size, error);
    fit->partials = ev_allocate(fit->parts, fit->size * sizeof(float), error);
    fit->vectors = ev_allocate(VECTOR_COUNT, fit->size * sizeof(double), error);
    if (!fit->means || !fit->design || !fit->rounded || !fit->partials || !fit->vectors ||
        !ev_parallel_for(rows->inputs + 1, lay_out_input, fit, error) ||
        !start(fit, saved, error)) {
        ev_logistic_close(fit);
        return NULL;
    }
    return fit;
}

void ev_logistic_read(const ev_logistic *fit, double *intercepts, double *coefficients) {
    const double *point = vector(fit, POINT);
    for (size_t c = 0; c < fit->data.classes; c++) {
        intercepts[c] = point[fit->data.inputs * fit->width + c];
        for (size_t input = 0; input < fit->data.inputs; input++) {
            coefficients[input * fit->data.classes + c] = point[input * fit->width + c];
            intercepts[c] -= point[input * fit->width + c] * fit->means[input];
        }
    }
}

void ev_logistic_save(const ev_logistic *fit, ev_buffer *out) {
    EV_BUFFER_PUT(out, fit->progress);
    ev_buffer_append(out, fit->vectors, DIRECTION * fit->size * sizeof(double));
}

void ev_logistic_close(ev_logistic *fit) {
    if (fit) {
        free(fit->means);
        free(fit->design);
        free(fit->rounded);
        free(fit->partials);
        free(fit->vectors);
        free(fit);
    }
}
