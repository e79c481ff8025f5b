/* One program's gradient histogram: its outputs, their range, then their bins. */
#include "cpu/gp.h"
#include "cpu/vector.h"
#include "evolvd/memory.h"

/* Partial sums: as many at every level, and enough to hide the latency of an addition. */
enum { PARTIALS = 2 * EV_MAX_LANES, VECTORS = PARTIALS / EV_LANES };

/* Neighbouring rows often share a bin, and would wait for each other in a single histogram. */
enum { COPIES = 8 };

static void find_extremes(const float *outputs, size_t rows, ev_moments *moments) {
    enum { CHAINS = EV_ROW_MULTIPLE / EV_MAX_LANES };
    ev_floats lows[CHAINS];
    ev_floats highs[CHAINS];
    for (size_t part = 0; part < CHAINS; part++) {
        lows[part] = highs[part] = ev_splat(outputs[0]);
    }
    for (size_t row = 0; row < rows; row += (size_t)CHAINS * EV_LANES) {
        for (size_t part = 0; part < CHAINS; part++) {
            ev_floats values = ev_load(outputs + row + part * EV_LANES);
            lows[part] = ev_min(lows[part], values);
            highs[part] = ev_max(highs[part], values);
        }
    }
    for (size_t part = 1; part < CHAINS; part++) {
        lows[0] = ev_min(lows[0], lows[part]);
        highs[0] = ev_max(highs[0], highs[part]);
    }
    moments->low = moments->high = outputs[0];
    for (size_t lane = 0; lane < EV_LANES; lane++) {
        moments->low = lows[0][lane] < moments->low ? lows[0][lane] : moments->low;
        moments->high = highs[0][lane] > moments->high ? highs[0][lane] : moments->high;
    }
}

static float total(const ev_floats *vectors) {
    float partials[PARTIALS];
    memcpy(partials, vectors, sizeof partials);
    for (size_t half = PARTIALS / 2; half > 0; half /= 2) {
        for (size_t index = 0; index < half; index++) {
            partials[index] += partials[index + half];
        }
    }
    return partials[0];
}

static void sum_moments(const float *outputs, size_t rows, ev_moments *moments) {
    float scale = ev_moment_scale(moments->low, moments->high);
    float origin = moments->first * scale;
    ev_floats sums[VECTORS] = {0};
    ev_floats squares[VECTORS] = {0};
    for (size_t row = 0; row < rows; row += PARTIALS) {
        for (size_t part = 0; part < VECTORS; part++) {
            ev_floats offset = ev_load(outputs + row + part * EV_LANES) * scale - origin;
            sums[part] += offset;
            squares[part] += offset * offset;
        }
    }
    moments->sum = total(sums);
    moments->squares = total(squares);
}

static void add_to_bins(const float *outputs, const uint64_t *gradients, size_t rows,
                        ev_gradient_range range, uint64_t sums[COPIES][EV_GRADIENT_BINS]) {
    _Alignas(64) int32_t bins[EV_TILE_ROWS];
    for (size_t row = 0; row < rows; row += EV_LANES) {
        ev_floats place = (ev_load(outputs + row) - range.low) * range.bins_per_unit;
        place = ev_min(ev_max(place, ev_splat(0)), ev_splat(EV_GRADIENT_BINS - 1));
        ev_store_ints(bins + row, __builtin_convertvector(place, ev_ints));
    }
    for (size_t row = 0; row < rows; row += COPIES) {
        for (size_t copy = 0; copy < COPIES; copy++) {
            sums[copy][bins[row + copy]] += gradients[row + copy];
        }
    }
}

static void fill_histogram(const ev_cpu_sample *sample, const float *outputs,
                           ev_gradient_range range, ev_gradient_histogram *histogram) {
    _Alignas(64) uint64_t sums[COPIES][EV_GRADIENT_BINS] = {0};
    for (size_t row = 0; row < sample->stride; row += EV_TILE_ROWS) {
        add_to_bins(outputs + row, sample->gradients + row,
                    ev_min_size(EV_TILE_ROWS, sample->stride - row), range, sums);
    }
    histogram->low = range.low;
    histogram->high = range.high;
    for (size_t bin = 0; bin < EV_GRADIENT_BINS; bin++) {
        uint64_t sum = 0;
        for (size_t copy = 0; copy < COPIES; copy++) {
            sum += sums[copy][bin];
        }
        histogram->bins[bin] = (ev_gradient){(int32_t)(sum >> 32U), (int32_t)(uint32_t)sum};
    }
}

bool EV_SIMD(ev_cpu_gradients)(const ev_cpu_sample *sample, ev_program program,
                               ev_gradient_histogram *histogram, ev_error *error) {
    ev_code code;
    if (!ev_code_compile(program, sample->features, &code, error)) {
        return false;
    }
    unsigned mode = ev_flush_subnormals();
    _Alignas(64) float outputs[EV_SAMPLE_MAX_ROWS];
    size_t row = 0;
    do {
        size_t rows = ev_min_size(EV_TILE_ROWS, sample->stride - row);
        ev_tile tile = {sample->values + row, sample->stride, rows};
        EV_SIMD(ev_interpret)(&code, tile, outputs + row);
        row += rows;
    } while (row < sample->stride);
    ev_moments moments = {.first = outputs[0]};
    find_extremes(outputs, sample->stride, &moments);
    sum_moments(outputs, sample->stride, &moments);
    ev_gradient_range range = ev_gradient_range_of(moments, sample->rows);
    if (range.bins_per_unit > 0) {
        fill_histogram(sample, outputs, range, histogram);
    } else {
        *histogram = (ev_gradient_histogram){0};
    }
    ev_restore_subnormals(mode);
    return true;
}
