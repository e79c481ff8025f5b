#include "learn/sparse_coding/expectation.h"

#include "evolvd/parallel.h"
#include "learn/sparse_coding/holes.h"
#include "learn/sparse_coding/repartition.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_ROWS = 16, LEAST_SLICE_ROWS_PER_CAUSE = 4 };

/* For one process. They do not depend on its cores, since slices bear on the rounding. */
static const double cpu_slice_work = EV_CODING_BRIEF_WORK;
static const double gpu_slice_work = 4e12;
static const double work_per_sum = 2e4; /* which is enough, however few rows it takes */

/* The two tables of kernels close their own. */
typedef struct opened {
    const ev_coding_kernels *kernels;
    ev_coding_rows *rows;
    ev_coding_model *model;
} opened;

static void close_copy(void *state, const ev_device *device) {
    (void)device;
    opened *copy = state;
    copy->kernels->rows_close(copy->rows);
    copy->kernels->model_close(copy->model);
    free(copy);
}

static void *open_copy(const ev_expectation *work, bool of_rows, ev_stream *stream,
                       ev_error *error) {
    opened *copy = EV_NEW(opened, 1, error);
    if (!copy) {
        return NULL;
    }
    copy->kernels = ev_coding_kernels_for(stream->device, work->parameters.superposition);
    copy->rows = of_rows ? copy->kernels->rows_open(stream, &work->matrix, error) : NULL;
    copy->model = of_rows ? NULL : copy->kernels->model_open(stream, &work->parameters, error);
    if (!copy->rows && !copy->model) {
        free(copy);
        return NULL;
    }
    return copy;
}

static void *open_rows(const void *work, ev_stream *stream, ev_error *error) {
    return open_copy(work, true, stream, error);
}

static void *open_model(const void *work, ev_stream *stream, ev_error *error) {
    return open_copy(work, false, stream, error);
}

static bool find_copies(ev_expectation *work, ev_stream *stream, opened *both, ev_error *error) {
    const opened *rows = ev_resident_on(&work->rows, stream, error);
    const opened *model = rows ? ev_resident_on(&work->model, stream, error) : NULL;
    if (model) {
        *both = (opened){model->kernels, rows->rows, model->model};
    }
    return model != NULL;
}

static size_t state_bytes_per_row(const ev_coding_problem *problem) {
    const ev_coding_parameters *model = &problem->settings.model;
    return model->inference == EV_CODING_EVOLUTION ? model->kept * sizeof(ev_coding_state) : 0;
}

static size_t sum_count(const ev_expectation *work) {
    return ev_coding_sums_of(&work->problem->settings.model).count;
}

bool ev_expectation_open(ev_expectation *work, const ev_coding_problem *problem, ev_error *error) {
    const ev_coding_parameters *model = &problem->settings.model;
    size_t rows = problem->rows;
    bool groups = problem->settings.repartition != EV_REPARTITION_STATIC;
    work->problem = problem;
    work->at.cut = -INFINITY;
    work->rows = EV_RESIDENT(open_rows, close_copy, work);
    work->model = EV_RESIDENT(open_model, close_copy, work);
    work->sums = EV_NEW(double, sum_count(work), error);
    work->evidence = EV_NEW(double, rows, error);
    work->weights = EV_NEW(float, rows, error);
    work->elsewhere = EV_NEW(bool, rows, error);
    work->states = ev_allocate(rows * state_bytes_per_row(problem), 1, error);
    work->chosen = EV_NEW(uint16_t, groups ? (rows + BLOCK_ROWS) * model->candidates : 0, error);
    work->filled = ev_duplicate(problem->values, problem->hole_count ? rows : 0,
                                model->dimensions * sizeof(float), error);
    work->matrix = (ev_coding_matrix){model->dimensions, rows,
                                      problem->hole_count ? work->filled : problem->values, NULL};
    return work->sums && work->evidence && work->weights && work->elsewhere && work->states &&
           work->chosen && work->filled;
}

void ev_expectation_clear(ev_expectation *work) {
    ev_resident_clear(&work->rows);
    ev_resident_clear(&work->model);
    free(work->sums);
    free(work->evidence);
    free(work->weights);
    free(work->elsewhere);
    free(work->states);
    free(work->chosen);
    free(work->filled);
}

void ev_expectation_save(const ev_expectation *work, ev_buffer *out) {
    const ev_coding_problem *problem = work->problem;
    EV_BUFFER_PUT(out, work->at);
    ev_buffer_append(out, work->sums, work->at.rows_done ? sum_count(work) * sizeof(double) : 0);
    ev_buffer_append(out, work->evidence, problem->rows * sizeof(double));
    ev_buffer_append(out, work->states, problem->rows * state_bytes_per_row(problem));
    char *fills = ev_buffer_extend(out, problem->hole_count * sizeof(float));
    for (size_t i = 0; fills && i < problem->hole_count; i++) {
        memcpy(fills + i * sizeof(float), &work->filled[problem->holes[i]], sizeof(float));
    }
}

bool ev_expectation_load(ev_expectation *work, ev_bytes *saved, ev_error *error) {
    const ev_coding_problem *problem = work->problem;
    bool ok =
        EV_BYTES_TAKE(saved, work->at, error) &&
        (work->at.rows_done == 0 ||
         ev_bytes_take(saved, work->sums, sum_count(work) * sizeof(double), error)) &&
        ev_bytes_take(saved, work->evidence, problem->rows * sizeof(double), error) &&
        ev_bytes_take(saved, work->states, problem->rows * state_bytes_per_row(problem), error);
    for (size_t i = 0; ok && i < problem->hole_count; i++) {
        ok = EV_BYTES_TAKE(saved, work->filled[problem->holes[i]], error);
    }
    return ok && ((work->at.rows_done < problem->rows && work->at.rows_done % BLOCK_ROWS == 0) ||
                  EV_FAIL(error, EV_ERR_DAMAGED, "a saved E-step is at no slice's beginning"));
}

void ev_expectation_restart(ev_expectation *work) {
    const ev_coding_problem *problem = work->problem;
    work->at.rows_done = 0;
    work->at.cut = -INFINITY;
    memset(work->states, 0, problem->rows * state_bytes_per_row(problem));
    for (size_t i = 0; i < problem->hole_count; i++) {
        work->filled[problem->holes[i]] = problem->values[problem->holes[i]];
    }
    if (problem->hole_count > 0) {
        ev_resident_clear(&work->rows);
    }
}

typedef struct slice {
    ev_expectation *work;
    ev_coding_range range;
    ev_row_groups groups;                 /* of all of its rows, in a global repartition */
    double group_seconds[EV_MAX_DEVICES]; /* by shard */
} slice;

static bool choose(ev_expectation *work, ev_stream *stream, ev_coding_range range,
                   ev_error *error) {
    opened on;
    return find_copies(work, stream, &on, error) &&
           on.kernels->choose(stream, on.model, on.rows, range, work->chosen, error);
}

static bool expect(ev_expectation *work, ev_stream *stream, ev_coding_range range, double *sums,
                   ev_error *error) {
    ev_coding_pass pass = {.range = range,
                           .weights = work->weights,
                           .candidates = range.list ? work->chosen : NULL,
                           .states = state_bytes_per_row(work->problem) ? work->states : NULL,
                           .evidence = work->evidence,
                           .sums = sums};
    opened on;
    return range.count == 0 || (find_copies(work, stream, &on, error) &&
                                on.kernels->expect(stream, on.model, on.rows, &pass, error));
}

static ev_coding_range range_of(const slice *part, const ev_shard *shard) {
    return (ev_coding_range){.first = part->range.first + shard->first, .count = shard->count};
}

static bool expect_in_order(void *context, const ev_shard *shard, void *sums, ev_error *error) {
    const slice *part = context;
    ev_coding_range range = range_of(part, shard);
    memset(part->work->elsewhere + range.first, false, range.count);
    return expect(part->work, shard->stream, range, sums, error);
}

static bool expect_own_groups(void *context, const ev_shard *shard, void *sums, ev_error *error) {
    slice *part = context;
    ev_expectation *work = part->work;
    if (shard->stream->device->kind != EV_DEVICE_CPU &&
        !work->problem->settings.repartitions_gpus) {
        return expect_in_order(context, shard, sums, error);
    }
    ev_coding_range range = range_of(part, shard);
    ev_row_groups groups = {0};
    double began = ev_clock_seconds();
    bool ok = choose(work, shard->stream, range, error) &&
              ev_group_rows(&groups, work->chosen, work->parameters.candidates, range.first,
                            range.count, error);
    part->group_seconds[shard->index] = ev_clock_seconds() - began;
    ok = ok &&
         expect(work, shard->stream, (ev_coding_range){groups.rows, 0, range.count}, sums, error);
    ev_row_groups_clear(&groups);
    return ok;
}

static bool choose_in_order(void *context, const ev_shard *shard, void *unused, ev_error *error) {
    (void)unused;
    const slice *part = context;
    return choose(part->work, shard->stream, range_of(part, shard), error);
}

static bool expect_dealt_groups(void *context, const ev_shard *shard, void *sums, ev_error *error) {
    const slice *part = context;
    return expect(part->work, shard->stream,
                  ev_row_groups_part(&part->groups, shard->first, shard->count), sums, error);
}

static bool merge(const ev_step *step, void *parts, size_t bytes, ev_error *error) {
    return ev_step_merge(step, parts, (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t), error);
}

/* Slices begin at whole blocks, and so their candidates at whole words. */
static bool group_all_rows(slice *part, const ev_step *step, ev_error *error) {
    ev_expectation *work = part->work;
    size_t candidates = work->parameters.candidates;
    uint16_t *chosen = work->chosen + part->range.first * candidates;
    size_t bytes = part->range.count * candidates * sizeof *chosen;
    ev_shards shards = {.rows = part->range.count, .block_rows = BLOCK_ROWS};
    uint64_t unused = 0;
    double began = ev_clock_seconds();
    memset(chosen, 0, bytes);
    bool ok =
        ev_shards_sum(&shards, step, EV_SUM_DOUBLES, &unused, 1, choose_in_order, part, error) &&
        merge(step, chosen, bytes, error) &&
        ev_group_rows(&part->groups, work->chosen, candidates, part->range.first, part->range.count,
                      error);
    part->group_seconds[0] = ev_clock_seconds() - began;
    return ok;
}

static bool sum_slice(slice *part, const ev_step *step, double *sums, ev_error *error) {
    static ev_shard_body *const bodies[] = {[EV_REPARTITION_STATIC] = expect_in_order,
                                            [EV_REPARTITION_LOCAL] = expect_own_groups,
                                            [EV_REPARTITION_GLOBAL] = expect_dealt_groups};
    ev_expectation *work = part->work;
    ev_repartition repartition = work->problem->settings.repartition;
    bool global = repartition == EV_REPARTITION_GLOBAL;
    if (global && !group_all_rows(part, step, error)) {
        return false;
    }
    work->shards.rows = global ? part->groups.costs[part->groups.count] : part->range.count;
    work->shards.block_rows = BLOCK_ROWS;
    bool ok = ev_shards_sum(&work->shards, step, EV_SUM_DOUBLES, sums, sum_count(work),
                            bodies[repartition], part, error);
    double slowest = 0;
    for (size_t i = 0; i < EV_MAX_DEVICES; i++) {
        slowest = fmax(slowest, part->group_seconds[i]);
    }
    work->at.costs.repartition_seconds += slowest;
    return ok;
}

/* Several equal slices, each long enough to outweigh the sum that ends it. */
static size_t slice_rows(const ev_coding_problem *problem, size_t ranks, bool on_gpus) {
    const ev_coding_parameters *model = &problem->settings.model;
    double row_work = ev_coding_row_work(model);
    double to_outweigh = fmin((double)(LEAST_SLICE_ROWS_PER_CAUSE * model->causes),
                              work_per_sum * (double)ev_coding_sums_of(model).count / row_work);
    double rows = fmax((on_gpus ? gpu_slice_work : cpu_slice_work) / row_work, to_outweigh);
    double slices = ceil((double)problem->rows / (rows * (double)ranks));
    return BLOCK_ROWS * (size_t)ceil((double)problem->rows / slices / BLOCK_ROWS);
}

/* The cut goes by the last iteration's evidence, which saves a second pass. */
static void begin_slice(ev_expectation *work, ev_coding_range range) {
    for (size_t row = range.first; row < range.first + range.count; row++) {
        work->weights[row] = work->evidence[row] < work->at.cut ? 0 : work->problem->weights[row];
    }
    memset(work->evidence + range.first, 0, range.count * sizeof(double));
}

static bool add_slice(ev_expectation *work, ev_coding_range range, const ev_step *step,
                      ev_error *error) {
    slice part = {.work = work, .range = range};
    size_t count = sum_count(work);
    double *sums = range.first == 0 ? work->sums : EV_NEW(double, count, error);
    begin_slice(work, range);
    bool ok = sums && sum_slice(&part, step, sums, error) &&
              merge(step, work->evidence + range.first, range.count * sizeof(double), error);
    if (range.first > 0) {
        for (size_t i = 0; ok && i < count; i++) {
            work->sums[i] += sums[i];
        }
        free(sums);
    }
    ev_row_groups_clear(&part.groups);
    return ok;
}

bool ev_expectation_advance(ev_expectation *work, const ev_coding_run *run, const ev_step *step,
                            bool on_gpus, ev_error *error) {
    const ev_coding_problem *problem = work->problem;
    size_t length = slice_rows(problem, ev_step_ranks(step), on_gpus);
    size_t first = work->at.rows_done;
    size_t end = ev_min_size((first / length + 1) * length, problem->rows);
    ev_coding_range range = {.first = first, .count = end - first};
    if (first == 0) {
        ev_resident_clear(&work->model);
    }
    work->parameters = ev_coding_run_parameters(run, problem);
    if (ev_coding_is_clustering(&problem->settings, run->at.iteration)) {
        work->parameters.inference = EV_CODING_TRUNCATION;
        work->parameters.candidates = work->parameters.most_active = 1;
    }
    if (problem->hole_count > 0 && ev_coding_refills(run)) {
        ev_resident_clear(&work->rows);
        if (!ev_coding_refill(run, problem, step, range, work->filled, error)) {
            return false;
        }
    }
    if (!work->scattered && ev_step_ranks(step) > 1 && state_bytes_per_row(problem) > 0) {
        memset(work->elsewhere, step->team->rank > 0, problem->rows);
        work->scattered = true;
    }
    memset(work->elsewhere + first, true, range.count);
    work->at.rows_done = end;
    /* A slice that was begun by another team gives rows to processes that will not see them next.
     */
    return add_slice(work, range, step, error) &&
           (first % length == 0 || ev_expectation_gather(work, step, error));
}

bool ev_expectation_gather(ev_expectation *work, const ev_step *step, ev_error *error) {
    if (!work->scattered) {
        return true;
    }
    size_t bytes = state_bytes_per_row(work->problem);
    for (size_t row = 0; row < work->problem->rows; row++) {
        memset((char *)work->states + row * bytes, 0, work->elsewhere[row] ? bytes : 0);
    }
    work->scattered = false;
    return merge(step, work->states, work->problem->rows * bytes, error);
}
