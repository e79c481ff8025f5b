#include "learn/gp/boosted/blur.h"

#include "evolvd/parallel.h"
#include "evolvd/random.h"

#include <stdlib.h>

typedef struct blurring {
    const ev_feature_matrix *matrix;
    size_t copies;
    float share;
    size_t *pairs; /* two rows for each row of each copy */
    float *values;
} blurring;

static bool draw_pairs(const ev_boost_rows *rows, size_t class_count, uint64_t seed, blurring *job,
                       ev_error *error) {
    size_t *starts = EV_NEW(size_t, class_count + 1, error);
    size_t *members = EV_NEW(size_t, rows->count, error);
    bool ok = starts && members;
    if (ok) {
        ev_group_by_class(rows->labels, NULL, rows->count, class_count, starts, members);
        ev_random random = {seed};
        for (size_t i = 0; i < 2 * job->copies * rows->count; i++) {
            const size_t *range = &starts[rows->labels[i / 2 % rows->count]];
            job->pairs[i] = members[range[0] + ev_random_below(&random, range[1] - range[0])];
        }
    }
    free(starts);
    free(members);
    return ok;
}

static bool blur_feature(void *context, size_t feature, ev_error *error) {
    (void)error;
    const blurring *job = context;
    size_t rows = job->matrix->rows;
    const float *column = job->matrix->values + feature * rows;
    float *out = job->values + feature * job->copies * rows;
    const size_t *pair = job->pairs;
    for (size_t copy = 0; copy < job->copies; copy++) {
        for (size_t row = 0; row < rows; row++, pair += 2) {
            *out++ = column[row] + job->share * (column[pair[0]] - column[pair[1]]);
        }
    }
    return true;
}

float *ev_blur_rows(const ev_boost_rows *rows, size_t class_count, double amount, size_t copies,
                    uint64_t seed, ev_error *error) {
    const ev_feature_matrix *matrix = &rows->search->matrix;
    blurring job = {matrix, copies, (float)(amount * M_SQRT1_2),
                    EV_NEW(size_t, 2 * copies * rows->count, error),
                    EV_NEW(float, matrix->features *copies * rows->count, error)};
    if (!job.pairs || !job.values || !draw_pairs(rows, class_count, seed, &job, error) ||
        !ev_parallel_for(matrix->features, blur_feature, &job, error)) {
        free(job.values);
        job.values = NULL;
    }
    free(job.pairs);
    return job.values;
}
