/* Over a histogram every link is a ramp: flat up to one bin, rising to another, then flat. A short
 * ramp stands for a sharp tanh, one that reaches an end for a hinge, and one that reaches both for
 * no link at all. Running sums give each ramp's Newton gain in constant time. */
#include "learn/gp/boosted/link.h"

enum { BINS = EV_GRADIENT_BINS, LAST = BINS - 1 };

static const double bins_per_unit = 8;
static const double ridge = 1;

/* A link must earn its nodes, and has more ways to fit noise. */
static const double linear_edge = 1.05;

/* Over the bins before each index x: the sums of g, g x, h, h x and h x x, with g made to add up to
 * zero, as it does once the intercept has been fitted. */
typedef struct running_sums {
    double g[BINS + 1], gx[BINS + 1], h[BINS + 1], hx[BINS + 1], hxx[BINS + 1];
    double per_hessian;
} running_sums;

typedef struct ramp {
    ev_link_kind kind;
    size_t from, to;
    double pull, resistance; /* the gain is their ratio */
} ramp;

static bool accumulate(const ev_gradient_histogram *histogram, running_sums *sums) {
    double gradient = 0;
    double hessian = 0;
    for (size_t bin = 0; bin < BINS; bin++) {
        gradient += histogram->bins[bin].gradient;
        hessian += histogram->bins[bin].hessian;
    }
    if (hessian <= 0) {
        return false;
    }
    sums->per_hessian = 1 / hessian;
    sums->g[0] = sums->gx[0] = sums->h[0] = sums->hx[0] = sums->hxx[0] = 0;
    for (size_t bin = 0; bin < BINS; bin++) {
        double x = (double)bin;
        double h = histogram->bins[bin].hessian;
        double g = histogram->bins[bin].gradient - h * gradient * sums->per_hessian;
        sums->g[bin + 1] = sums->g[bin] + g;
        sums->gx[bin + 1] = sums->gx[bin] + g * x;
        sums->h[bin + 1] = sums->h[bin] + h;
        sums->hx[bin + 1] = sums->hx[bin] + h * x;
        sums->hxx[bin + 1] = sums->hxx[bin] + h * x * x;
    }
    return true;
}

/* `penalty` is the ridge in the histogram's units. */
static inline void try_ramp(const running_sums *sums, ev_link_kind kind, size_t from, size_t to,
                            double penalty, ramp *best) {
    double low = (double)(int)from;
    double high = (double)(int)to;
    double below = sums->h[from];
    double above = sums->h[BINS] - sums->h[to];
    double pull = low * sums->g[from] + sums->gx[to] - sums->gx[from] - high * sums->g[to];
    double first = low * below + sums->hx[to] - sums->hx[from] + high * above;
    double second = low * low * below + sums->hxx[to] - sums->hxx[from] + high * high * above;
    double resistance = second - first * first * sums->per_hessian + penalty;
    if (pull * pull * best->resistance > best->pull * resistance) {
        *best = (ramp){kind, from, to, pull * pull, resistance};
    }
}

size_t ev_link_size(ev_link_kind kind, ev_vocabulary vocabulary) {
    return kind == EV_LINK_LINEAR
               ? 0
               : ev_term_op_size(kind == EV_LINK_TANH ? EV_OP_TANH : EV_OP_HINGE, vocabulary);
}

static ramp best_ramp(const running_sums *sums, double fixed_point, size_t spare_nodes,
                      ev_vocabulary vocabulary) {
    static const size_t tanh_widths[] = {1, 4, 10};
    const bool *allowed = vocabulary.settings->allowed;
    double penalty = ridge * fixed_point;
    double unit_penalty = penalty * bins_per_unit * bins_per_unit;
    ramp best = {EV_LINK_LINEAR, 0, LAST, 0, 1};
    try_ramp(sums, EV_LINK_LINEAR, 0, LAST, unit_penalty, &best);
    best.pull *= linear_edge;
    if ((allowed[EV_OP_MIN] || allowed[EV_OP_MAX]) &&
        ev_link_size(EV_LINK_RISING, vocabulary) <= spare_nodes) {
        for (size_t kink = 1; kink < LAST; kink++) {
            try_ramp(sums, EV_LINK_RISING, kink, LAST, unit_penalty, &best);
            try_ramp(sums, EV_LINK_FALLING, 0, kink, unit_penalty, &best);
        }
    }
    if (allowed[EV_OP_TANH] && ev_link_size(EV_LINK_TANH, vocabulary) <= spare_nodes) {
        for (size_t i = 0; i < EV_COUNT_OF(tanh_widths); i++) {
            size_t width = tanh_widths[i];
            double width_penalty = penalty * (double)(width * width);
            for (size_t from = 0; from + width < BINS; from += 1 + width / 4) {
                try_ramp(sums, EV_LINK_TANH, from, from + width, width_penalty, &best);
            }
        }
    }
    return best;
}

/* A step between sparse outputs, such as an indicator's, belongs in the middle of the gap. */
static void centre_in_gap(const running_sums *sums, ramp *step) {
    if (step->kind != EV_LINK_TANH || step->to != step->from + 1) {
        return;
    }
    while (step->from > 0 && sums->h[step->from + 1] == sums->h[step->from]) {
        step->from--;
    }
    while (step->to < LAST && sums->h[step->to + 1] == sums->h[step->to]) {
        step->to++;
    }
}

ev_term_link ev_link_choose(const ev_gradient_histogram *histogram, double fixed_point,
                            size_t spare_nodes, ev_vocabulary vocabulary) {
    running_sums sums;
    if (!(histogram->high > histogram->low) || !accumulate(histogram, &sums)) {
        return (ev_term_link){.unit = 1};
    }
    ramp best = best_ramp(&sums, fixed_point, spare_nodes, vocabulary);
    centre_in_gap(&sums, &best);
    double centre = best.kind == EV_LINK_RISING    ? (double)best.from
                    : best.kind == EV_LINK_FALLING ? (double)best.to
                                                   : (double)(best.from + best.to) / 2;
    double bin_width = ((double)histogram->high - histogram->low) / BINS;
    return (ev_term_link){.kind = best.kind,
                          .gain = best.pull / best.resistance / fixed_point,
                          .centre = histogram->low + (centre + 0.5) * bin_width,
                          .unit = bins_per_unit * bin_width,
                          .sharpness = 2.4 * bins_per_unit / ((double)(best.to - best.from) + 0.5)};
}

void ev_link_apply(ev_term_link link, ev_term *term) {
    if (link.kind == EV_LINK_LINEAR) {
        return;
    }
    bool is_tanh = link.kind == EV_LINK_TANH;
    double direction = link.kind == EV_LINK_FALLING ? -1 : 1;
    ev_term_rescale(ev_term_root(term), is_tanh ? link.sharpness : direction, 0);
    term->nodes[term->length++] = (ev_term_node){is_tanh ? EV_OP_TANH : EV_OP_HINGE, 0, 1, 0};
}
