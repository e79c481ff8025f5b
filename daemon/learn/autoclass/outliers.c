#include "learn/autoclass/outliers.h"

#include "evolvd/parallel.h"
#include "evolvd/random.h"
#include "learn/autoclass/predict.h"

#include <stdlib.h>

enum { MOST_ROWS = 20000, PARTS = 64 };

/* Ranks are kept this far apart, and ever closer towards 1, where the outliers are. */
static double spacing(double share) {
    return fmin(0.01, (1 - share) / 8);
}

/* From rows in order of surprise, with their weights as `share`. Equal rows share a middle rank. */
static size_t thin_out(ev_surprise_rank *ranks, size_t count, double total) {
    size_t kept = 0;
    double before = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        double weight = 0;
        do {
            weight += ranks[end++].share;
        } while (end < count && ranks[end].surprise == ranks[first].surprise);
        double share = fmin((before + weight / 2) / total, 1);
        before += weight;
        double last = kept ? ranks[kept - 1].share : -1;
        if (share > last + (end == count ? 0 : spacing(last))) {
            ranks[kept++] = (ev_surprise_rank){ranks[first].surprise, share};
        }
    }
    return kept;
}

typedef struct sample {
    const ev_class_model *model;
    const ev_examples *examples;
    size_t count;
    size_t *rows;
    ev_surprise_rank *ranks;
} sample;

static bool measure_part(void *context, size_t part, ev_error *error) {
    const sample *drawn = context;
    const ev_class_model *model = drawn->model;
    double *memberships = EV_NEW(double, model->classifications[0].class_count, error);
    if (!memberships) {
        return false;
    }
    for (size_t i = part * drawn->count / PARTS; i < (part + 1) * drawn->count / PARTS; i++) {
        size_t row = drawn->rows[i];
        drawn->ranks[i] = (ev_surprise_rank){
            ev_class_fit_row(model, drawn->examples->inputs, row, memberships).surprise,
            ev_example_weight(drawn->examples, row)};
    }
    free(memberships);
    return true;
}

bool ev_class_rank_surprises(ev_class_model *model, const ev_examples *examples, ev_error *error) {
    size_t rows = examples->inputs->rows;
    size_t count = ev_min_size(rows, MOST_ROWS);
    ev_surprise_rank *ranks = EV_NEW(ev_surprise_rank, count, error);
    sample drawn = {model, examples, count, EV_NEW(size_t, count, error), ranks};
    ev_random random = {0};
    double total = 0;
    for (size_t i = 0; drawn.rows && i < count; i++) {
        drawn.rows[i] = ev_random_spread_out(&random, i, count, rows);
        total += ev_example_weight(examples, drawn.rows[i]);
    }
    if (ranks && drawn.rows && ev_parallel_for(PARTS, measure_part, &drawn, error)) {
        qsort(ranks, count, sizeof *ranks, ev_compare_doubles); /* by the first member */
        model->rank_count = thin_out(ranks, count, total);
        model->ranks = ev_duplicate(ranks, model->rank_count, sizeof *ranks, error);
    }
    free(ranks);
    free(drawn.rows);
    return model->ranks != NULL;
}

double ev_class_outlier_score(const ev_class_model *model, double surprise) {
    const ev_surprise_rank *low = model->ranks;
    const ev_surprise_rank *high = low + model->rank_count - 1;
    if (surprise <= low->surprise) {
        return low->share / (1 + (low->surprise - surprise));
    }
    if (surprise >= high->surprise) {
        return 1 - (1 - high->share) / (1 + (surprise - high->surprise));
    }
    while (high - low > 1) {
        const ev_surprise_rank *middle = low + (high - low) / 2;
        *(middle->surprise <= surprise ? &low : &high) = middle;
    }
    return low->share + (high->share - low->share) * (surprise - low->surprise) /
                            (high->surprise - low->surprise);
}
