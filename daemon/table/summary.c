/* Two passes over slices of the column: the first finds its range and different values, and the
 * second, knowing the scale, its moments, its histogram and a sample for the quantiles. */
#include "summary.h"

#include "distinct.h"
#include "evolvd/parallel.h"

#include <float.h>
#include <stdlib.h>

enum { MOST_SLICES = 16, LEAST_SLICE_ROWS = 1 << 19, MOST_SAMPLED = 4096 };

const double ev_quantile_shares[EV_QUANTILE_COUNT] = {0.05, 0.25, 0.5, 0.75, 0.95};

typedef struct slice {
    const double *numbers;
    size_t rows;
    ev_range range;
    size_t present;
    size_t present_before;
    bool whole;
    ev_distinct distinct;
    double sum, squares;
    size_t counts[EV_MOST_BINS];
} slice;

typedef struct survey {
    slice slices[MOST_SLICES];
    size_t slice_count;
    size_t rows;
    ev_summary *out;
    double scale;  /* a power of two that keeps squares from overflowing or vanishing */
    double origin; /* one of the numbers, scaled, so that a large offset costs no digits */
    double *sample;
} survey;

static inline void widen(ev_range *range, double value) {
    range->least = value < range->least ? value : range->least;
    range->most = value > range->most ? value : range->most;
}

ev_range ev_range_of(const double *numbers, size_t rows) {
    ev_range range = {INFINITY, -INFINITY};
    for (size_t row = 0; row < rows; row++) {
        widen(&range, numbers[row]);
    }
    return range;
}

static bool scan_slice(void *context, size_t index, ev_error *error) {
    survey *job = context;
    slice *part = &job->slices[index];
    if (!ev_distinct_open(&part->distinct, job->rows, error)) {
        return false;
    }
    ev_range range = {INFINITY, -INFINITY};
    size_t present = 0;
    bool whole = true;
    for (size_t row = 0; row < part->rows; row++) {
        double value = part->numbers[row];
        if (!isnan(value)) {
            present++;
            widen(&range, value);
            whole = whole && (fabs(value) >= 0x1p53 || value == (double)(int64_t)value);
            (void)ev_distinct_add(&part->distinct, value);
        }
    }
    part->range = range;
    part->present = present;
    part->whole = whole;
    return true;
}

static void join_scans(survey *job) {
    ev_summary *out = job->out;
    ev_distinct *distinct = &job->slices[0].distinct;
    for (size_t i = 0; i < job->slice_count; i++) {
        slice *part = &job->slices[i];
        part->present_before = out->present;
        out->present += part->present;
        out->whole = out->whole && part->whole;
        out->range.least = fmin(out->range.least, part->range.least);
        out->range.most = fmax(out->range.most, part->range.most);
        if (i > 0) {
            ev_distinct_merge(distinct, &part->distinct);
        }
    }
    out->distinct = ev_min_size(ev_distinct_estimate(distinct), out->present);
    out->distinct_estimated = distinct->halvings > 0;
}

/* Exact at both ends, and finite between any two doubles. */
static double between(double low, double high, double share) {
    double value =
        isfinite(high - low) ? low + (high - low) * share : low * (1 - share) + high * share;
    return share < 1 ? fmin(value, high) : high;
}

/* Whole numbers get a whole width, or some bins would cover more of them than others. */
static void place_edges(ev_summary *out) {
    ev_range range = out->range;
    if (out->whole && fmax(-range.least, range.most) < 0x1p52) {
        double span = range.most - range.least + 1;
        double width = ceil(span / EV_MOST_BINS);
        out->bin_count = (size_t)ceil(span / width);
        for (size_t i = 0; i <= out->bin_count; i++) {
            out->edges[i] = range.least + width * (double)i;
        }
        return;
    }
    out->bin_count = range.least < range.most ? EV_MOST_BINS : 1;
    for (size_t i = 0; i <= out->bin_count; i++) {
        out->edges[i] = between(range.least, range.most, (double)i / (double)out->bin_count);
    }
}

/* `guess` may be off by rounding; the edges that are reported decide. */
static inline size_t bin_of(const ev_summary *out, double value, double guess) {
    size_t bin = ev_min_size((size_t)(int)guess, out->bin_count - 1);
    while (value < out->edges[bin]) {
        bin--;
    }
    while (bin + 1 < out->bin_count && value >= out->edges[bin + 1]) {
        bin++;
    }
    return bin;
}

/* Which present number stands for a stride. Its place there varies, or a column with a period, such
 * as the hour of the day, could show one value only. */
static size_t sampled_in(const ev_summary *out, size_t stride_index) {
    ev_random random = {stride_index};
    return stride_index * out->stride + ev_random_below(&random, out->stride);
}

static bool measure_slice(void *context, size_t index, ev_error *unused) {
    (void)unused;
    survey *job = context;
    const ev_summary *out = job->out;
    slice part = job->slices[index];
    double scale = job->scale;
    double origin = job->origin;
    double low = out->edges[0] * scale;
    double span = out->edges[out->bin_count] * scale - low;
    double bins_per_unit = span > 0 ? (double)out->bin_count / span : 0;
    size_t seen = part.present_before;
    size_t stride_index = seen / out->stride;
    stride_index += sampled_in(out, stride_index) < seen;
    size_t next = sampled_in(out, stride_index);
    for (size_t row = 0; row < part.rows; row++) {
        double value = part.numbers[row];
        if (isnan(value)) {
            continue;
        }
        double gap = value * scale - origin;
        part.sum += gap;
        part.squares += gap * gap;
        part.counts[bin_of(out, value, (value * scale - low) * bins_per_unit)]++;
        if (seen++ == next) {
            job->sample[stride_index++] = value;
            next = sampled_in(out, stride_index);
        }
    }
    job->slices[index] = part;
    return true;
}

static void join_measures(const survey *job) {
    ev_summary *out = job->out;
    double sum = 0;
    double squares = 0;
    for (const slice *part = job->slices; part < job->slices + job->slice_count; part++) {
        sum += part->sum;
        squares += part->squares;
        for (size_t bin = 0; bin < out->bin_count; bin++) {
            out->counts[bin] += part->counts[bin];
        }
    }
    double count = (double)out->present;
    double mean = (job->origin + sum / count) / job->scale;
    out->mean = fmin(fmax(mean, out->range.least), out->range.most);
    double variance = fmax(squares - sum * sum / count, 0) / fmax(count - 1, 1);
    out->deviation = fmin(sqrt(variance) / job->scale, DBL_MAX);
}

static void find_quantiles(const survey *job) {
    ev_summary *out = job->out;
    size_t count = out->present / out->stride; /* a last, short stride is left out */
    qsort(job->sample, count, sizeof *job->sample, ev_compare_doubles);
    for (size_t i = 0; i < EV_QUANTILE_COUNT; i++) {
        double place = ev_quantile_shares[i] * (double)(count - 1);
        size_t below = (size_t)place;
        out->quantiles[i] =
            between(job->sample[below], job->sample[ev_min_size(below + 1, count - 1)],
                    place - (double)below);
    }
}

static bool measure(survey *job, const double *numbers, ev_error *error) {
    ev_summary *out = job->out;
    int exponent = ilogb(fmax(fmax(-out->range.least, out->range.most), DBL_MIN));
    job->scale = ldexp(1, out->whole && exponent < 0 ? 0 : -exponent); /* 0 has an edge at 1 */
    while (isnan(*numbers)) {
        numbers++;
    }
    job->origin = *numbers * job->scale;
    out->stride = (out->present + MOST_SAMPLED - 1) / MOST_SAMPLED;
    place_edges(out);
    job->sample = EV_NEW(double, out->present / out->stride + 1, error);
    bool ok = job->sample && ev_parallel_for(job->slice_count, measure_slice, job, error);
    if (ok) {
        join_measures(job);
        find_quantiles(job);
    }
    free(job->sample);
    return ok;
}

bool ev_summarise(const double *numbers, size_t rows, ev_summary *out, ev_error *error) {
    *out = (ev_summary){.range = {INFINITY, -INFINITY}, .whole = true};
    survey job = {.slice_count = ev_min_size(rows / LEAST_SLICE_ROWS + 1, MOST_SLICES),
                  .rows = rows,
                  .out = out};
    for (size_t i = 0; i < job.slice_count; i++) {
        size_t first = i * rows / job.slice_count;
        job.slices[i].numbers = numbers + first;
        job.slices[i].rows = (i + 1) * rows / job.slice_count - first;
    }
    bool ok = ev_parallel_for(job.slice_count, scan_slice, &job, error);
    if (ok) {
        join_scans(&job);
    }
    for (size_t i = 0; i < job.slice_count; i++) {
        ev_distinct_close(&job.slices[i].distinct);
    }
    return ok && (out->present == 0 || measure(&job, numbers, error));
}
