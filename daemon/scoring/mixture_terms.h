/* AutoClass's terms: from one class's sums to its parameters and its part of the score, on any
 * device. The priors are those of Cheeseman and Stutz's AutoClass C.
 *
 * A real has mean 0 and range 1 over the table. `weight` is the class's, and over 2. */
#ifndef EVOLVD_SCORING_MIXTURE_TERMS_H
#define EVOLVD_SCORING_MIXTURE_TERMS_H

#include "evolvd/mixture_kernels.h"

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

#define EV_LOG_PI 1.1447298858494002
#define EV_LOG_TWO_PI 1.8378770664093453
#define EV_LEAST_CLASS_WEIGHT 2.1

typedef struct ev_term_score {
    double marginal; /* log-likelihood of the class's cells, with the parameters integrated out */
    double fitted;   /* ... and with the parameters that were fitted to them */
} ev_term_score;

/* For x > 0, by Stirling's series. The C library's writes a global, and is half as fast. */
EV_ANY_DEVICE double ev_log_gamma(double x) {
    double shifted = 1;
    if (x < 6) {
        shifted = x * (x + 1) * (x + 2) * (x + 3) * (x + 4) * (x + 5);
        x += 6;
    }
    double inverse = 1 / x;
    double z = inverse * inverse;
    double series =
        1.0 / 12 - z * (1.0 / 360 - z * (1.0 / 1260 - z * (1.0 / 1680 - z * (1.0 / 1188))));
    return (x - 0.5) * log(x) - x + EV_LOG_TWO_PI / 2 + series * inverse -
           (shifted == 1 ? 0 : log(shifted));
}

/* The probability of one of `choices`, which has `count` of `total`: a level, or a class. */
EV_ANY_DEVICE double ev_smoothed_share(double count, double total, size_t choices) {
    return (count + 1 / (double)choices) / (total + 1);
}

/* A multinomial over two or more choices. The classes' weights are scored as one too. */
EV_ANY_DEVICE ev_term_score ev_levels_score(const double *counts, size_t stride, size_t levels,
                                            double weight) {
    double others = (double)levels - 1;
    double prior = others / (double)levels;
    double unseen = ev_log_gamma(prior);
    ev_term_score score = {ev_log_gamma(others) - ev_log_gamma(weight + others), 0};
    for (size_t level = 0; level < levels; level++) {
        double count = counts[level * stride];
        if (count > 0) {
            score.marginal += ev_log_gamma(count + prior) - unseen;
            score.fitted += count * log(ev_smoothed_share(count, weight, levels));
        }
    }
    return score;
}

/* `error` is under 0.1. */
EV_ANY_DEVICE ev_normal_prior ev_normal_prior_of(double error, bool has_missing,
                                                 double known_share) {
    double low = 5 * error;
    double high = 0.5;
    double width = fmax(high, 5 * low / sqrt(EV_LEAST_CLASS_WEIGHT));
    ev_normal_prior prior = {log(error),
                             low * low,
                             high * high,
                             width * width,
                             -1.5 * M_LN2 - log(log(high / low)) - log(width),
                             has_missing ? known_share : 1};
    return prior;
}

typedef struct ev_normal {
    double mean, variance, known_share;        /* the parameters */
    double known, cell_mean, clamped_variance; /* of the class's cells */
} ev_normal;

/* `sums` are of 1, x and x^2 over the known cells. */
EV_ANY_DEVICE ev_normal ev_normal_fit(const ev_normal_prior *prior, const double *sums,
                                      double weight) {
    double known = sums[0];
    double mean = known > 0 ? sums[1] / known : 0;
    double variance = known > 0 ? sums[2] / known - mean * mean : prior->spread;
    variance = variance < prior->least_variance  ? prior->least_variance
               : variance > prior->most_variance ? prior->most_variance
                                                 : variance;
    double rest = 1 / (weight + 1);
    /* Rounding must not leave the known cells weighing more than all of them. */
    double share = ((known < weight ? known : weight) + prior->known_share) * rest;
    ev_normal fit = {(1 - variance * rest / prior->spread) * mean,
                     variance * weight * rest,
                     prior->known_share < 1 ? share : 1,
                     known,
                     mean,
                     variance};
    return fit;
}

EV_ANY_DEVICE double ev_normal_marginal(const ev_normal_prior *prior, const ev_normal *fit,
                                        double known) {
    return ev_log_gamma((known - 1) / 2) - known / 2 * log(M_PI * known) -
           (known - 1) / 2 * log(fit->clamped_variance) + known * prior->log_error -
           fit->cell_mean * fit->cell_mean / (2 * prior->spread) + prior->constant;
}

EV_ANY_DEVICE ev_term_score ev_normal_score(const ev_normal_prior *prior, const ev_normal *fit,
                                            double weight) {
    double shift = fit->cell_mean - fit->mean;
    double each = prior->log_error - (EV_LOG_TWO_PI + log(fit->variance)) / 2 -
                  (fit->clamped_variance + shift * shift) / (2 * fit->variance);
    ev_term_score score = {0, fit->known * each};
    if (prior->known_share == 1) {
        score.marginal = ev_normal_marginal(prior, fit, weight);
        return score;
    }
    /* The marginal is singular at one known cell, so below this it is drawn straight to zero. */
    double least = 0.75 * EV_LEAST_CLASS_WEIGHT;
    double known = fit->known < least ? least : fit->known < weight ? fit->known : weight;
    score.marginal = fit->known / known *
                     (ev_normal_marginal(prior, fit, known) - EV_LOG_PI - ev_log_gamma(weight + 1) +
                      ev_log_gamma(weight - known + 0.5) + ev_log_gamma(known + 0.5));
    score.fitted +=
        fit->known * log(fit->known_share) + (weight - fit->known) * log(1 - fit->known_share);
    return score;
}

/* Where row `row` of a packed lower triangle starts, and so the size of one with that many rows. */
EV_ANY_DEVICE size_t ev_triangle(size_t row) {
    return row * (row + 1) / 2;
}

/* A block's `sums` are of each x_i, and then the lower triangle of x_i x_j. */
EV_ANY_DEVICE double ev_block_covariance(const double *sums, size_t size, double weight, size_t i,
                                         size_t j) {
    return (sums[size + ev_triangle(i) + j] - sums[i] * sums[j] / weight) / weight;
}

EV_ANY_DEVICE double ev_block_variance(const double *errors, const double *sums, size_t size,
                                       double weight, size_t i) {
    return fmax(ev_block_covariance(sums, size, weight, i, i), errors[i] * errors[i]);
}

/* The block's mean is sums[i] / weight. This writes the lower triangle `whitener`, W, such that
 * W (x - mean) has unit covariance. */
EV_ANY_DEVICE void ev_block_fit(const double *errors, const double *sums, size_t size,
                                double weight, double *whitener) {
    double scale = 1 / (weight - 2);
    for (size_t i = 0; i < size; i++) { /* the Cholesky factor */
        double *row = whitener + ev_triangle(i);
        double variance = ev_block_variance(errors, sums, size, weight, i) * scale;
        double left = (weight + 1) * variance;
        for (size_t j = 0; j < i; j++) {
            const double *above = whitener + ev_triangle(j);
            double value = ev_block_covariance(sums, size, weight, i, j) * weight * scale;
            for (size_t k = 0; k < j; k++) {
                value -= row[k] * above[k];
            }
            row[j] = value / above[j];
            left -= row[j] * row[j];
        }
        row[i] = sqrt(fmax(left, variance)); /* only rounding can leave less than the prior's */
    }
    for (size_t i = 0; i < size; i++) { /* its inverse */
        double *row = whitener + ev_triangle(i);
        row[i] = 1 / row[i];
        for (size_t j = 0; j < i; j++) {
            double value = 0;
            for (size_t k = j; k < i; k++) {
                value -= row[k] * whitener[ev_triangle(k) + j];
            }
            row[j] = value * row[i];
        }
    }
}

/* The log-likelihood of a row at the block's mean. */
EV_ANY_DEVICE double ev_block_peak(const double *errors, const double *whitener, size_t size) {
    double peak = -(double)size * EV_LOG_TWO_PI / 2;
    for (size_t i = 0; i < size; i++) {
        peak += log(errors[i] * whitener[ev_triangle(i) + i]);
    }
    return peak;
}

EV_ANY_DEVICE ev_term_score ev_block_score(const double *errors, const double *sums, size_t size,
                                           double weight, const double *whitener) {
    double d = (double)size;
    double marginal = -d / 2 * log(weight) - d * (weight - 1) / 2 * EV_LOG_PI;
    /* The covariance is (weight S + diag S) / (weight - 2), which gives the trace without S. */
    double weighted_trace = d * (weight - 2);
    for (size_t i = 0; i < size; i++) {
        double variance = ev_block_variance(errors, sums, size, weight, i);
        double pivot = whitener[ev_triangle(i) + i];
        marginal += ev_log_gamma((weight + (double)i) / 2) - ev_log_gamma((double)(i + 1) / 2) +
                    d / 2 * log(variance) + weight * log(errors[i]) -
                    (weight + d - 1) / 2 * log((weight - 2) / (pivot * pivot));
        for (size_t k = i; k < size; k++) {
            double entry = whitener[ev_triangle(k) + i];
            weighted_trace -= variance * entry * entry;
        }
    }
    ev_term_score score = {marginal,
                           weight * ev_block_peak(errors, whitener, size) - weighted_trace / 2};
    return score;
}

#endif
