#include "learn/gp/boosted/residuals.h"

#include <stdlib.h>

enum { MOST_ROWS = 2048 * EV_BATCH_ROWS, LANES = 8 };

static const double ridge = 1;

/* Even a small table is only sampled, so that searches differ. Once most rows are right, a sample
 * stays smaller still: no row's chance is more than `most_boost` times its importance. */
static const double sample_share = 0.7;
static const double most_boost = 30;

/* Rows that the model has right still show where a term must stay flat. */
static const float least_importance = 0.001F;

bool ev_residuals_create(const ev_boost_rows *rows, const ev_objective *objective,
                         const float *outputs, size_t output, ev_residuals *residuals,
                         ev_error *error) {
    size_t count = ev_min_size(rows->count, MOST_ROWS);
    *residuals =
        (ev_residuals){rows, count, EV_NEW(float, count, error), EV_NEW(float, count, error)};
    if (!residuals->gradients || !residuals->hessians) {
        ev_residuals_free(residuals);
        return false;
    }
    for (size_t row = 0; row < count; row++) {
        float given = outputs[ev_score_index(objective->outputs, row, output)];
        float ideal = ev_ideal_output(objective->outputs, rows->answers[row], output);
        float weight = isfinite(given) ? rows->weights[row] : 0;
        given = isfinite(given) ? given : 0;
        residuals->gradients[row] = weight * (given - ideal);
        residuals->hessians[row] = objective->class_count ? weight * given * (1 - given) : weight;
    }
    return true;
}

void ev_residuals_free(ev_residuals *residuals) {
    free(residuals->gradients);
    free(residuals->hessians);
    *residuals = (ev_residuals){0};
}

static float draw_chance(const ev_residuals *residuals, size_t row, float boost) {
    float chance =
        boost * (fabsf(residuals->gradients[row]) + residuals->hessians[row] + least_importance);
    return chance < 1 ? chance : 1;
}

/* The factor that makes the chances add up to nearly `wanted`, and never to more. */
static float find_boost(const ev_residuals *residuals, double wanted) {
    float boost = 1e-9F;
    for (int pass = 0; pass < 3; pass++) {
        float totals[LANES] = {0};
        for (size_t row = 0; row < residuals->count; row += LANES) {
            for (size_t lane = 0; lane < LANES; lane++) {
                totals[lane] += draw_chance(residuals, row + lane, boost);
            }
        }
        double total = 0;
        for (size_t lane = 0; lane < LANES; lane++) {
            total += totals[lane];
        }
        boost = (float)fmin(boost * wanted / total, most_boost);
    }
    return boost;
}

void ev_residuals_sample(const ev_residuals *residuals, size_t most_rows, ev_random *random,
                         ev_residual_sample *sample) {
    double wanted = fmin((double)most_rows, sample_share * (double)residuals->count);
    float boost = find_boost(residuals, wanted);
    double magnitude = 0;
    sample->count = 0;
    for (size_t row = 0; row < residuals->count && sample->count < EV_SAMPLE_MAX_ROWS; row++) {
        float chance = draw_chance(residuals, row, boost);
        if (ev_random_unit(random) < chance) {
            sample->rows[sample->count++] = row;
            magnitude += (fabsf(residuals->gradients[row]) + residuals->hessians[row]) / chance;
        }
    }
    sample->fixed_point = (double)(1U << 30U) / fmax(magnitude, 1);
    for (size_t i = 0; i < sample->count; i++) {
        size_t row = sample->rows[i];
        double factor = sample->fixed_point / draw_chance(residuals, row, boost);
        sample->gradients[i] = (ev_gradient){(int32_t)(residuals->gradients[row] * factor),
                                             (int32_t)(residuals->hessians[row] * factor)};
    }
}

ev_newton_step ev_residuals_fit(const ev_residuals *residuals, const ev_term *term) {
    enum { G, GX, H, HX, HXX, SUMS };
    const ev_tune_kernels *kernels = ev_tune_kernels_for_host();
    double sums[SUMS] = {0};
    float reaches[LANES] = {0};
    for (size_t first = 0; first < residuals->count; first += EV_BATCH_ROWS) {
        float values[EV_BATCH_ROWS];
        ev_batch batch = ev_boost_batch(residuals->rows, first / EV_BATCH_ROWS);
        kernels->evaluate(term, &batch, values);
        const float *gradients = residuals->gradients + first;
        const float *hessians = residuals->hessians + first;
        float lanes[SUMS][LANES] = {{0}};
        for (size_t row = 0; row < EV_BATCH_ROWS; row += LANES) {
            for (size_t lane = 0; lane < LANES; lane++) {
                float x = values[row + lane];
                reaches[lane] = fabsf(x) > reaches[lane] ? fabsf(x) : reaches[lane];
                lanes[G][lane] += gradients[row + lane];
                lanes[GX][lane] += gradients[row + lane] * x;
                lanes[H][lane] += hessians[row + lane];
                lanes[HX][lane] += hessians[row + lane] * x;
                lanes[HXX][lane] += hessians[row + lane] * x * x;
            }
        }
        for (size_t i = 0; i < (size_t)SUMS * LANES; i++) {
            sums[i / LANES] += lanes[i / LANES][i % LANES];
        }
    }
    double centre = sums[HX] / sums[H];
    double pull = sums[GX] - centre * sums[G];
    double resistance = fmax(sums[HXX] - centre * sums[HX], 0) + ridge;
    ev_newton_step step = {pull * pull / resistance, -pull / resistance, centre, 0};
    for (size_t lane = 0; lane < LANES; lane++) {
        step.reach = fmax(step.reach, reaches[lane]);
    }
    return isfinite(step.gain) && isfinite(sums[HXX]) ? step : (ev_newton_step){0};
}
