/* All of a mixture's cycle but the pass over the rows, in phases that the CPU runs as loops and the
 * GPU as a block's threads. Calls within a phase write nothing in common.
 *
 *     express    for each class and term, then for each class: statistics become coefficients
 *     the pass   coefficients and rows become sums
 *     cull       once: classes that are too light go
 *     absorb     for each class and term, then for each class: sums become statistics, and scores
 *     conclude   once: the try's score, and whether it is done
 *
 * Coefficients and sums are tables of [index][stride], with a column for each class. Coefficients
 * give a row's cost in a class, which is minus its log-likelihood, and are floats. So that nothing
 * cancels, a normal's cost is a square, and its sums are taken about the class's own centre. */
#ifndef EVOLVD_SCORING_MIXTURE_CYCLE_H
#define EVOLVD_SCORING_MIXTURE_CYCLE_H

#include "scoring/mixture_terms.h"

/* Coefficient 0 is the class's base cost. A term's own are
 *   a normal   those below: it costs (x * scale + offset)^2, and if gapped one of the last two
 *   levels     the cost of each
 *   a block    each centre, each offset, and a lower triangle of scales */
enum { EV_CENTRE, EV_SCALE, EV_OFFSET, EV_KNOWN_COST, EV_MISSING_COST };

enum { EV_CLASS_STRIDE_STEP = 16 };

/* A membership under 1e-5 of the row's largest is taken for zero. */
#define EV_NEGLIGIBLE_COST 11.512925F

typedef struct ev_mixture_cycle {
    const ev_mixture *mixture;
    ev_mixture_try *attempt;
    uint32_t stride;
    float *coefficients;
    ev_term_score *parts; /* [class][term], and after each class's terms their total */
    double *whiteners;    /* [class][mixture->whiteners] */
    uint32_t *sources;    /* each class's column before the cull */
} ev_mixture_cycle;

EV_ANY_DEVICE uint32_t ev_class_stride(uint32_t classes) {
    return (classes + EV_CLASS_STRIDE_STEP - 1) / EV_CLASS_STRIDE_STEP * EV_CLASS_STRIDE_STEP;
}

/* Sums are indexed as statistics are. The row after them starts with the rows' log-likelihood, less
 * ev_cycle_usual_row for each unit of weight. */
EV_ANY_DEVICE size_t ev_cycle_sum_count(const ev_mixture *mixture, uint32_t room) {
    return ((size_t)mixture->statistics + 1) * ev_class_stride(room);
}

/* A multiple of 64. */
EV_ANY_DEVICE size_t ev_cycle_bytes(const ev_mixture *mixture, uint32_t room) {
    return ev_class_stride(room) * (mixture->coefficients * sizeof(float) +
                                    (mixture->term_count + 1) * sizeof(ev_term_score) +
                                    mixture->whiteners * sizeof(double) + sizeof(uint32_t));
}

EV_ANY_DEVICE ev_mixture_cycle ev_cycle_in(char *memory, const ev_mixture *mixture,
                                           ev_mixture_try *attempt) {
    size_t stride = ev_class_stride(attempt->room);
    float *coefficients = (float *)memory;
    ev_term_score *parts = (ev_term_score *)(coefficients + stride * mixture->coefficients);
    double *whiteners = (double *)(parts + stride * (mixture->term_count + 1));
    uint32_t *sources = (uint32_t *)(whiteners + stride * mixture->whiteners);
    ev_mixture_cycle cycle = {mixture, attempt,   (uint32_t)stride, coefficients,
                              parts,   whiteners, sources};
    return cycle;
}

/* Costs are taken relative to this, which leaves a float more digits for them. */
EV_ANY_DEVICE double ev_cycle_usual_row(const ev_mixture_cycle *cycle) {
    return cycle->attempt->log_likelihood / cycle->mixture->weight;
}

EV_ANY_DEVICE ev_term_score *ev_cycle_parts(const ev_mixture_cycle *cycle, size_t index) {
    return cycle->parts + index * (cycle->mixture->term_count + 1);
}

EV_ANY_DEVICE double *ev_cycle_whitener(const ev_mixture_cycle *cycle, size_t index,
                                        const ev_mixture_term *term) {
    return cycle->whiteners + index * cycle->mixture->whiteners + term->whitener;
}

/* These three write a class's column of a term's coefficients. What they return, the log-likelihood
 * of a row that costs nothing, goes into the base cost. */
EV_ANY_DEVICE double ev_express_normal(const ev_normal_prior *prior, const double *own,
                                       double weight, float *out, size_t stride) {
    ev_normal fit = ev_normal_fit(prior, own, weight);
    float scale = (float)(1 / sqrt(2 * fit.variance));
    double peak = prior->log_error + log((double)scale) - EV_LOG_PI / 2;
    out[EV_CENTRE * stride] = (float)fit.mean;
    out[EV_SCALE * stride] = scale;
    out[EV_OFFSET * stride] = (float)(-fit.mean * scale);
    if (prior->known_share == 1) {
        return peak;
    }
    out[EV_KNOWN_COST * stride] = (float)(-peak - log(fit.known_share));
    out[EV_MISSING_COST * stride] = (float)-log(1 - fit.known_share);
    return 0;
}

EV_ANY_DEVICE double ev_express_levels(size_t levels, const double *own, double weight, float *out,
                                       size_t stride) {
    float unseen = (float)-log(ev_smoothed_share(0, weight, levels));
    for (size_t level = 0; level < levels; level++) {
        out[level * stride] =
            own[level] > 0 ? (float)-log(ev_smoothed_share(own[level], weight, levels)) : unseen;
    }
    return 0;
}

EV_ANY_DEVICE double ev_express_block(const double *errors, size_t size, const double *own,
                                      double weight, double *whitener, float *out, size_t stride) {
    ev_block_fit(errors, own, size, weight, whitener);
    for (size_t i = 0; i < size; i++) {
        double offset = 0;
        for (size_t j = 0; j <= i; j++) {
            float scale = (float)(whitener[ev_triangle(i) + j] * M_SQRT1_2);
            out[(2 * size + ev_triangle(i) + j) * stride] = scale;
            offset -= scale * own[j];
        }
        out[i * stride] = (float)(own[i] / weight);
        out[(size + i) * stride] = (float)(offset / weight);
    }
    return ev_block_peak(errors, whitener, size);
}

EV_ANY_DEVICE void ev_cycle_express_term(const ev_mixture_cycle *cycle, size_t index, size_t at) {
    const ev_mixture *mixture = cycle->mixture;
    const ev_mixture_term *term = &mixture->terms[at];
    const double *all = ev_mixture_class(mixture, cycle->attempt, index);
    const double *own = all + term->statistic;
    float *out = cycle->coefficients + (size_t)term->coefficient * cycle->stride + index;
    double *peak = &ev_cycle_parts(cycle, index)[at].fitted;
    if (term->kind == EV_MIXTURE_LEVELS) {
        *peak = ev_express_levels(term->size, own, all[0], out, cycle->stride);
    } else if (term->kind == EV_MIXTURE_BLOCK) {
        *peak = ev_express_block(mixture->errors + term->column, term->size, own, all[0],
                                 ev_cycle_whitener(cycle, index, term), out, cycle->stride);
    } else {
        *peak = ev_express_normal(&term->prior, own, all[0], out, cycle->stride);
    }
}

EV_ANY_DEVICE void ev_cycle_express_class(const ev_mixture_cycle *cycle, size_t index) {
    const ev_mixture *mixture = cycle->mixture;
    double weight = ev_mixture_class(mixture, cycle->attempt, index)[0];
    double peak = log(ev_smoothed_share(weight, mixture->weight, cycle->attempt->classes));
    for (size_t at = 0; at < mixture->term_count; at++) {
        peak += ev_cycle_parts(cycle, index)[at].fitted;
    }
    cycle->coefficients[index] = (float)(ev_cycle_usual_row(cycle) - peak);
}

/* Each class's marginal per unit of weight, as of the last cycle. */
EV_ANY_DEVICE double *ev_cycle_gauges(const ev_mixture_cycle *cycle) {
    return ev_mixture_class(cycle->mixture, cycle->attempt, cycle->attempt->room);
}

EV_ANY_DEVICE void ev_cycle_cull(const ev_mixture_cycle *cycle, const double *sums) {
    const ev_mixture *mixture = cycle->mixture;
    ev_mixture_try *attempt = cycle->attempt;
    double least = fmax(EV_LEAST_CLASS_WEIGHT, 0.001 * mixture->weight / attempt->classes);
    double *gauges = ev_cycle_gauges(cycle);
    uint32_t left = 0;
    for (uint32_t index = 0; index < attempt->classes; index++) {
        if (sums[index] > least) {
            ev_mixture_class(mixture, attempt, left)[0] = sums[index];
            gauges[left] = gauges[index];
            cycle->sources[left++] = index;
        }
    }
    /* A try starts with no more classes than a third of the weight, so one is always left. */
    attempt->calm_cycles = left == attempt->classes ? attempt->calm_cycles + 1 : 0;
    attempt->classes = left;
    attempt->log_likelihood += sums[(size_t)mixture->statistics * cycle->stride];
}

/* Moves a sum of w (x - a) (y - b) to the origin, given those of w, w (x - a) and w (y - b). */
EV_ANY_DEVICE double ev_product_about_origin(double product, double weight, double x, double a,
                                             double y, double b) {
    return product + a * y + b * x + a * b * weight;
}

EV_ANY_DEVICE void ev_absorb_block(size_t size, const double *sums, const float *centres,
                                   size_t stride, double weight, double *own) {
    for (size_t i = 0; i < size; i++) {
        own[i] = sums[i * stride] + centres[i * stride] * weight;
        for (size_t j = 0; j <= i; j++) {
            size_t pair = size + ev_triangle(i) + j;
            own[pair] =
                ev_product_about_origin(sums[pair * stride], weight, sums[i * stride],
                                        centres[i * stride], sums[j * stride], centres[j * stride]);
        }
    }
}

/* `whitener` is room for a block's. */
EV_ANY_DEVICE ev_term_score ev_mixture_term_score(const ev_mixture *mixture,
                                                  const ev_mixture_term *term, const double *own,
                                                  double weight, double *whitener) {
    if (term->kind == EV_MIXTURE_LEVELS) {
        return ev_levels_score(own, 1, term->size, weight);
    }
    if (term->kind == EV_MIXTURE_BLOCK) {
        const double *errors = mixture->errors + term->column;
        ev_block_fit(errors, own, term->size, weight, whitener);
        return ev_block_score(errors, own, term->size, weight, whitener);
    }
    ev_normal fit = ev_normal_fit(&term->prior, own, weight);
    return ev_normal_score(&term->prior, &fit, weight);
}

EV_ANY_DEVICE void ev_cycle_absorb_term(const ev_mixture_cycle *cycle, const double *all_sums,
                                        size_t index, size_t at) {
    const ev_mixture *mixture = cycle->mixture;
    const ev_mixture_term *term = &mixture->terms[at];
    size_t stride = cycle->stride;
    const double *sums = all_sums + term->statistic * stride + cycle->sources[index];
    const float *centres = cycle->coefficients + term->coefficient * stride + cycle->sources[index];
    double weight = ev_mixture_class(mixture, cycle->attempt, index)[0];
    double *own = ev_mixture_class(mixture, cycle->attempt, index) + term->statistic;
    if (term->kind == EV_MIXTURE_LEVELS) {
        for (size_t level = 0; level < term->size; level++) {
            own[level] = sums[level * stride];
        }
    } else if (term->kind == EV_MIXTURE_BLOCK) {
        ev_absorb_block(term->size, sums, centres, stride, weight, own);
    } else {
        own[0] = term->kind == EV_MIXTURE_GAPPED ? sums[0] : weight;
        ev_absorb_block(1, sums + stride, centres, stride, own[0], own + 1);
    }
    ev_cycle_parts(cycle, index)[at] =
        ev_mixture_term_score(mixture, term, own, weight, ev_cycle_whitener(cycle, index, term));
}

EV_ANY_DEVICE void ev_cycle_absorb_class(const ev_mixture_cycle *cycle, size_t index) {
    ev_term_score *parts = ev_cycle_parts(cycle, index);
    ev_term_score total = {0, 0};
    for (size_t at = 0; at < cycle->mixture->term_count; at++) {
        total.marginal += parts[at].marginal;
        total.fitted += parts[at].fitted;
    }
    parts[cycle->mixture->term_count] = total;
}

/* The Cheeseman-Stutz approximation of the table's log-probability, given the number of classes. */
EV_ANY_DEVICE void ev_cycle_conclude(const ev_mixture_cycle *cycle) {
    const double calm_change = 0.0025;
    const uint32_t calm_cycles_needed = 3;
    const uint32_t trial_cycles = 6;
    const double hoped_cycles = 20;
    const ev_mixture *mixture = cycle->mixture;
    ev_mixture_try *attempt = cycle->attempt;
    double score = attempt->log_likelihood;
    if (attempt->classes > 1) {
        ev_term_score shares =
            ev_levels_score(ev_mixture_class(mixture, attempt, 0), mixture->statistics,
                            attempt->classes, mixture->weight);
        score += shares.marginal - shares.fitted + ev_log_gamma(attempt->classes + 1.0);
    }
    bool calm = ++attempt->cycles > 2;
    double *gauges = ev_cycle_gauges(cycle);
    for (size_t index = 0; index < attempt->classes; index++) {
        ev_term_score total = ev_cycle_parts(cycle, index)[mixture->term_count];
        double gauge = total.marginal / ev_mixture_class(mixture, attempt, index)[0];
        score += total.marginal - total.fitted;
        calm = calm && fabs(gauge - gauges[index]) < calm_change;
        gauges[index] = gauge;
    }
    /* Classes that a table has no use for can drift for hundreds of cycles. */
    bool hopeless = attempt->cycles >= trial_cycles && attempt->calm_cycles > 0 &&
                    score + hoped_cycles * fabs(score - attempt->score) < attempt->bar;
    attempt->score = score;
    attempt->calm_cycles = calm ? attempt->calm_cycles : 0;
    attempt->done = hopeless || attempt->calm_cycles >= calm_cycles_needed ||
                    attempt->cycles >= attempt->most_cycles;
}

#ifdef __cplusplus
extern "C" {
#endif

/* The phases before and after the pass, on the calling thread. */
void ev_cycle_begin(const ev_mixture_cycle *cycle);
void ev_cycle_end(const ev_mixture_cycle *cycle, const double *sums);

#ifdef __cplusplus
}
#endif
#endif
