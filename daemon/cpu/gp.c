#include "cpu/gp.h"

#include "evolvd/memory.h"
#include "evolvd/parallel.h"

#include <stdlib.h>

/* Not zeroed, and aligned so that no vector straddles two cache lines. */
static float *new_columns(size_t features, size_t stride, ev_error *error) {
    const size_t line = 64;
    float *values = aligned_alloc(line, ev_max_size(features * stride * sizeof(float), line));
    if (!values) {
        (void)EV_OUT_OF_MEMORY(error);
    }
    return values;
}

typedef struct gathering {
    const ev_feature_matrix *matrix;
    const size_t *picks;
    size_t count;
    float *values;
} gathering;

static bool gather_column(void *context, size_t feature, ev_error *error) {
    (void)error;
    const gathering *work = context;
    size_t stride = ev_padded_rows(work->count);
    const float *from = work->matrix->values + feature * work->matrix->rows;
    float *to = work->values + feature * stride;
    for (size_t row = 0; row < work->count; row++) {
        to[row] = from[work->picks[row]];
    }
    for (size_t row = work->count; row < stride; row++) {
        to[row] = to[0];
    }
    return true;
}

/* The picked rows, in columns padded with the first of them. */
static float *gather(const ev_feature_matrix *matrix, const size_t *picks, size_t count,
                     ev_error *error) {
    gathering work = {matrix, picks, count,
                      new_columns(matrix->features, ev_padded_rows(count), error)};
    if (work.values && !ev_parallel_for(matrix->features, gather_column, &work, error)) {
        free(work.values);
        return NULL;
    }
    return work.values;
}

static void rows_close(ev_gp_rows *handle) {
    ev_cpu_rows *rows = (ev_cpu_rows *)handle;
    if (rows) {
        free((void *)rows->tail.values);
        free(rows);
    }
}

static ev_gp_rows *rows_open(ev_stream *stream, const ev_feature_matrix *matrix, ev_error *error) {
    (void)stream;
    ev_cpu_rows *rows = ev_check_matrix(matrix, error) ? EV_NEW(ev_cpu_rows, 1, error) : NULL;
    if (!rows) {
        return NULL;
    }
    size_t picks[EV_TILE_ROWS];
    size_t count = matrix->rows % EV_TILE_ROWS;
    for (size_t row = 0; row < count; row++) {
        picks[row] = matrix->rows - count + row;
    }
    size_t padded = ev_padded_rows(count);
    *rows = (ev_cpu_rows){*matrix, {gather(matrix, picks, count, error), padded, padded}};
    if (!rows->tail.values) {
        free(rows);
        return NULL;
    }
    return (ev_gp_rows *)rows;
}

typedef struct auc_call {
    ev_auc_problem problem;
    const ev_program *programs;
    size_t count;
    size_t group_size;
    double *aucs;
} auc_call;

static bool score_auc_group(void *context, size_t group, ev_error *error) {
    const auc_call *call = context;
    size_t first = group * call->group_size;
    size_t count = ev_min_size(call->group_size, call->count - first);
    return EV_SIMD_PICK(ev_cpu_auc)(&call->problem, call->programs + first, count,
                                    call->aucs + first * ev_pair_count(call->problem.sides.count),
                                    error);
}

/* A group's programs share each tile while it is in the cache, which pays on large matrices. Groups
 * are smaller where their spans would be too few to keep every thread busy to the end. */
static size_t auc_group_size(const ev_auc_problem *problem, size_t programs) {
    const ev_feature_matrix *matrix = &problem->rows->matrix;
    const size_t cached_values = 1U << 17U;
    const size_t most_histograms = 1280;
    const size_t turns = 4;
    if (matrix->rows * matrix->features <= cached_values) {
        return 2;
    }
    size_t largest = ev_min_size(EV_MOST_GROUP_PROGRAMS, most_histograms / problem->sides.count);
    size_t even = programs * ev_span_count(matrix->rows) / (turns * ev_parallel_threads());
    return ev_max_size(1, ev_min_size(largest, even));
}

static bool score_auc_groups(auc_call *call, ev_error *error) {
    const ev_feature_matrix *matrix = &call->problem.rows->matrix;
    float *probes = gather(matrix, call->problem.sides.probes, EV_AUC_PROBES, error);
    call->problem.probes = (ev_tile){probes, EV_AUC_PROBES, EV_AUC_PROBES};
    call->group_size = auc_group_size(&call->problem, call->count);
    size_t groups = (call->count + call->group_size - 1) / call->group_size;
    bool ok = probes && ev_parallel_for(groups, score_auc_group, call, error);
    free(probes);
    return ok;
}

/* Releases the sides. */
static bool score_sides(auc_call *call, ev_error *error) {
    bool ok = ev_sides_settle_empty(&call->problem.sides, call->aucs, call->count) ||
              score_auc_groups(call, error);
    free(call->problem.sides.runs);
    return ok;
}

static bool score_auc(ev_stream *stream, const ev_gp_rows *handle, const int8_t *class_sides,
                      ev_auc_method method, const ev_program *programs, size_t count, double *aucs,
                      ev_error *error) {
    (void)stream;
    const ev_cpu_rows *rows = (const ev_cpu_rows *)handle;
    auc_call call = {{.rows = rows, .method = method}, programs, count, 0, aucs};
    return ev_sides_find(&rows->matrix, class_sides, &call.problem.sides, error) &&
           score_sides(&call, error);
}

static bool score_pairs(ev_stream *stream, const ev_gp_rows *handle, ev_auc_method method,
                        const ev_program *programs, size_t count, double *aucs, ev_error *error) {
    (void)stream;
    const ev_cpu_rows *rows = (const ev_cpu_rows *)handle;
    auc_call call = {{.rows = rows, .method = method}, programs, count, 0, aucs};
    return ev_sides_of_classes(&rows->matrix, &call.problem.sides, error) &&
           score_sides(&call, error);
}

static void sample_close(ev_gp_sample *handle) {
    ev_cpu_sample *sample = (ev_cpu_sample *)handle;
    if (sample) {
        free(sample->values);
        free(sample->gradients);
        free(sample);
    }
}

static ev_gp_sample *sample_open(ev_stream *stream, const ev_gp_rows *rows, const size_t *picks,
                                 const ev_gradient *gradients, size_t count, ev_error *error) {
    (void)stream;
    const ev_feature_matrix *matrix = &((const ev_cpu_rows *)rows)->matrix;
    ev_cpu_sample *sample =
        ev_check_picks(matrix, picks, count, error) ? EV_NEW(ev_cpu_sample, 1, error) : NULL;
    if (!sample) {
        return NULL;
    }
    size_t stride = ev_padded_rows(count);
    *sample = (ev_cpu_sample){gather(matrix, picks, count, error), stride, count, matrix->features,
                              EV_NEW(uint64_t, stride, error)};
    if (!sample->values || !sample->gradients) {
        sample_close((ev_gp_sample *)sample);
        return NULL;
    }
    for (size_t row = 0; row < count; row++) {
        sample->gradients[row] =
            (uint64_t)(uint32_t)gradients[row].gradient << 32U | (uint32_t)gradients[row].hessian;
    }
    return (ev_gp_sample *)sample;
}

typedef struct gradient_call {
    ev_gradient_kernel *kernel;
    const ev_cpu_sample *sample;
    const ev_program *programs;
    size_t count;
    ev_gradient_histogram *histograms;
} gradient_call;

/* Enough that threads seldom meet at the loop's counter or in a histogram's cache line. */
enum { GRADIENT_GROUP = 4 };

static bool score_gradient_group(void *context, size_t group, ev_error *error) {
    const gradient_call *call = context;
    size_t end = ev_min_size(call->count, (group + 1) * GRADIENT_GROUP);
    for (size_t index = group * GRADIENT_GROUP; index < end; index++) {
        if (!call->kernel(call->sample, call->programs[index], &call->histograms[index], error)) {
            return false;
        }
    }
    return true;
}

static bool score_gradients(ev_stream *stream, ev_gp_sample *sample, const ev_program *programs,
                            size_t count, ev_gradient_histogram *histograms, ev_error *error) {
    (void)stream;
    gradient_call call = {EV_SIMD_PICK(ev_cpu_gradients), (const ev_cpu_sample *)sample, programs,
                          count, histograms};
    size_t groups = (count + GRADIENT_GROUP - 1) / GRADIENT_GROUP;
    return ev_parallel_for(groups, score_gradient_group, &call, error);
}

const ev_gp_kernels ev_cpu_gp_kernels = {rows_open,   rows_close,   score_auc,      score_pairs,
                                         sample_open, sample_close, score_gradients};
