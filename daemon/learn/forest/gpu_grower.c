/* The GPU draws each tree's rows by itself. The host draws them too only where a sum in the table's
 * order is needed, for weights and for ordering levels. */
#include "learn/forest/gpu_grower.h"

#include "evolvd/parallel.h"
#include "learn/forest/levels.h"

#include <stdlib.h>

enum {
    /* One batch's launches fill the GPU while another waits for the host. */
    BATCHES_AT_ONCE = 4,
    /* These keep the longest launch to some tens of milliseconds. */
    MOST_BATCH_ROWS = 1 << 23,
    MOST_BATCH_CELLS = 1 << 25,
    MOST_BATCH_TREES = 256,
    /* The hybrid's trials. */
    TRIAL_DEPTH = 8,
    LEAST_SWITCH_ROWS = 1024,
};

static const ev_growth_policy policies[] = {
    [EV_BATCHED] = {.block_rows = 16384, .warp_rows = EV_MOST_WARP_ROWS, .spread_nodes = SIZE_MAX},
    [EV_DEPTH_FIRST] = {.block_rows = 0, .warp_rows = 32, .spread_nodes = 1},
    [EV_BREADTH_FIRST] = {.block_rows = SIZE_MAX, .warp_rows = 32},
    [EV_HYBRID] = {.block_rows = SIZE_MAX, .warp_rows = 32, .spread_nodes = 1},
};

typedef struct gpu_rows {
    const ev_forest_rows *rows;
    const ev_forest_kernels *kernels;
    ev_gpu_table *table;
    ev_growth_policy policy;
    pthread_mutex_t lock;
    bool policy_settled;
} gpu_rows;

struct ev_gpu_grower {
    const gpu_rows *source;
    size_t first;
    size_t levels, categories; /* in all columns */
    ev_tree_start *trees;
    uint8_t *ranked; /* as in ev_batch_start */
    ev_tree_batch *batch;
    double *gains;
};

ev_batching ev_forest_batching(const ev_forest_rows *rows) {
    const ev_forest_settings *settings = &rows->settings;
    const ev_signature *signature = rows->training->signature;
    size_t count = rows->examples->inputs->rows + EV_TREE_ROWS_ROUNDED_UP_TO;
    size_t sorts = settings->splits == EV_SPLITS_EXACT ? EV_SORTS_AT_ONCE : 1;
    size_t size =
        ev_min_size(MOST_BATCH_ROWS, MOST_BATCH_CELLS / ev_max_size(settings->max_features, 1)) /
        count;
    bool alone = settings->schedule == EV_DEPTH_FIRST;
    ev_batching batching = {
        .tasks = alone ? 1 : ev_min_size(ev_max_size(size, 1), MOST_BATCH_TREES),
        .at_once = alone ? 1 : BATCHES_AT_ONCE,
        .shared_bytes = (uint64_t)BATCHES_AT_ONCE * EV_HISTOGRAM_BYTES + 2 * count * sizeof(double),
        .task_bytes = count * (EV_TREE_ROW_BYTES + sorts * EV_SORT_ROW_BYTES)};
    for (size_t i = 0; i < signature->input_count; i++) {
        const ev_ranks *ranks = &rows->columns[i];
        /* Narrow ranks are there twice while they are laid out. */
        batching.shared_bytes +=
            count * (ranks->narrow ? 2 : sizeof(uint32_t)) + ranks->bins * sizeof(double);
        batching.task_bytes += signature->inputs[i].level_count + 1 + sizeof(uint64_t);
    }
    return batching;
}

static bool start_tree(void *context, size_t index, ev_error *error) {
    const ev_gpu_grower *grower = context;
    const ev_forest_rows *rows = grower->source->rows;
    const ev_signature *signature = rows->training->signature;
    size_t tree = grower->first + index;
    grower->trees[index].seed = ev_tree_seed(rows, tree);
    if (grower->categories == 0 && !ev_forest_is_weighted(rows)) {
        return true;
    }
    ev_bag bag = ev_tree_bag(rows, tree, error);
    grower->trees[index].total_weight = bag.total_weight;
    uint8_t *by_level = grower->ranked + index * (grower->levels + grower->categories);
    uint8_t *bins = by_level + grower->levels;
    bool ok = bag.rows != NULL;
    for (size_t i = 0; ok && i < signature->input_count; i++) {
        ok = signature->inputs[i].type != EV_CATEGORY ||
             ev_order_levels(rows, tree, i, &bag, by_level, bins++, error);
        by_level += signature->inputs[i].level_count;
    }
    free(bag.rows);
    return ok;
}

static ev_gpu_grower *open_on(const gpu_rows *source, ev_stream *stream, size_t first, size_t count,
                              ev_error *error) {
    const ev_signature *signature = source->rows->training->signature;
    ev_gpu_grower *grower = EV_NEW(ev_gpu_grower, 1, error);
    if (!grower) {
        return NULL;
    }
    *grower = (ev_gpu_grower){.source = source, .first = first};
    for (size_t i = 0; i < signature->input_count; i++) {
        grower->levels += signature->inputs[i].level_count;
        grower->categories += signature->inputs[i].type == EV_CATEGORY;
    }
    grower->trees = EV_NEW(ev_tree_start, count, error);
    grower->ranked = EV_NEW(uint8_t, (grower->levels + grower->categories) * count, error);
    grower->gains = EV_NEW(double, signature->input_count, error);
    if (grower->trees && grower->ranked && grower->gains &&
        ev_parallel_for(count, start_tree, grower, error)) {
        ev_batch_start start = {grower->trees, count, grower->ranked, source->policy};
        grower->batch = source->kernels->batch_open(stream, source->table, &start, error);
    }
    if (!grower->batch) {
        ev_gpu_grower_close(grower);
        return NULL;
    }
    return grower;
}

static bool grow(ev_gpu_grower *grower, ev_step *step, size_t max_depth, ev_error *error) {
    double deadline = ev_clock_seconds() + step->seconds;
    bool ok = true;
    do {
        ok = grower->source->kernels->advance(step->stream, grower->batch, max_depth, &step->done,
                                              error);
    } while (ok && !step->done && (step->hurry || ev_clock_seconds() < deadline));
    return ok;
}

bool ev_gpu_grower_step(ev_gpu_grower *grower, ev_step *step, ev_error *error) {
    return grow(grower, step, step->hurry ? 0 : grower->source->rows->settings.max_depth, error);
}

bool ev_gpu_grower_tree(ev_gpu_grower *grower, ev_stream *stream, size_t tree, ev_grown *out,
                        ev_error *error) {
    size_t index = tree - grower->first;
    ev_grown_tree fetched;
    if (!grower->source->kernels->fetch(stream, grower->batch, index, &fetched, error)) {
        return false;
    }
    for (size_t i = 0; i < grower->source->rows->training->signature->input_count; i++) {
        grower->gains[i] = (double)fetched.gains[i];
    }
    ev_bytes levels = {grower->ranked + index * (grower->levels + grower->categories),
                       grower->levels};
    *out = (ev_grown){grower->gains, fetched.splits, levels, fetched.nodes};
    return true;
}

void ev_gpu_grower_close(ev_gpu_grower *grower) {
    if (!grower) {
        return;
    }
    if (grower->batch) {
        grower->source->kernels->batch_close(grower->batch);
    }
    free(grower->trees);
    free(grower->ranked);
    free(grower->gains);
    free(grower);
}

static bool time_upper_levels(const gpu_rows *source, ev_stream *stream, size_t trees,
                              double *seconds, ev_error *error) {
    const ev_forest_settings *settings = &source->rows->settings;
    ev_gpu_grower *trial = open_on(source, stream, 0, trees, error);
    ev_step step = {.stream = stream, .seconds = INFINITY};
    double began = ev_clock_seconds();
    bool ok = trial && grow(trial, &step, ev_min_size(settings->max_depth, TRIAL_DEPTH), error);
    *seconds = ev_clock_seconds() - began;
    ev_gpu_grower_close(trial);
    return ok;
}

/* Lowers the switch point for as long as that makes a batch's upper levels grow faster. */
static bool calibrate(gpu_rows *source, ev_stream *stream, size_t trees, ev_error *error) {
    size_t *switch_rows = &source->policy.block_rows;
    size_t best = source->rows->examples->inputs->rows;
    double least = INFINITY;
    for (*switch_rows = best; *switch_rows >= LEAST_SWITCH_ROWS; *switch_rows /= 4) {
        double seconds = 0;
        if (!time_upper_levels(source, stream, trees, &seconds, error)) {
            return false;
        }
        if (seconds >= least) {
            break;
        }
        least = seconds;
        best = *switch_rows;
    }
    *switch_rows = best;
    return true;
}

/* The trials are as large as the first batch, since only for that is there sure to be room. */
ev_gpu_grower *ev_gpu_grower_open(ev_resident *on_gpus, ev_stream *stream, size_t first,
                                  size_t count, ev_error *error) {
    gpu_rows *source = ev_resident_on(on_gpus, stream, error);
    if (!source) {
        return NULL;
    }
    pthread_mutex_lock(&source->lock);
    bool ok = source->policy_settled || calibrate(source, stream, count, error);
    source->policy_settled = ok;
    pthread_mutex_unlock(&source->lock);
    return ok ? open_on(source, stream, first, count, error) : NULL;
}

static ev_gpu_table *copy_rows(const gpu_rows *copy, ev_stream *stream, ev_error *error) {
    const ev_forest_rows *rows = copy->rows;
    const ev_signature *signature = rows->training->signature;
    const ev_examples *examples = rows->examples;
    ev_forest_column *columns = EV_NEW(ev_forest_column, signature->input_count, error);
    for (size_t i = 0; columns && i < signature->input_count; i++) {
        bool is_category = signature->inputs[i].type == EV_CATEGORY;
        columns[i] = (ev_forest_column){rows->columns[i],
                                        is_category ? examples->inputs->columns[i].codes : NULL,
                                        signature->inputs[i].level_count};
    }
    ev_forest_table table = {.settings = rows->settings,
                             .columns = columns,
                             .column_count = signature->input_count,
                             .rows = examples->inputs->rows,
                             .classes = signature->class_count,
                             .labels = examples->labels,
                             .targets = examples->targets,
                             .target_exponent = rows->target_exponent,
                             .weights = examples->weights,
                             .class_weights = rows->training->class_weights};
    ev_gpu_table *copied = columns ? copy->kernels->table_open(stream, &table, error) : NULL;
    free(columns);
    return copied;
}

static void close_copy(void *state, const ev_device *device) {
    (void)device;
    gpu_rows *copy = state;
    if (copy->table) {
        copy->kernels->table_close(copy->table);
    }
    pthread_mutex_destroy(&copy->lock);
    free(copy);
}

static void *open_copy(const void *source, ev_stream *stream, ev_error *error) {
    const ev_forest_rows *rows = source;
    gpu_rows *copy = EV_NEW(gpu_rows, 1, error);
    if (!copy) {
        return NULL;
    }
    *copy = (gpu_rows){.rows = rows,
                       .kernels = ev_cuda_forest_kernels(),
                       .policy = policies[rows->settings.schedule],
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .policy_settled = rows->settings.schedule != EV_HYBRID};
    copy->table = copy_rows(copy, stream, error);
    if (!copy->table) {
        close_copy(copy, stream->device);
        return NULL;
    }
    return copy;
}

ev_resident ev_forest_on_gpus(const ev_forest_rows *rows) {
    return EV_RESIDENT(open_copy, close_copy, rows);
}

size_t ev_hybrid_switch_rows(const ev_resident *on_gpus) {
    const gpu_rows *copy = on_gpus->copies[0].copy;
    return copy && copy->rows->settings.schedule == EV_HYBRID ? copy->policy.block_rows : 0;
}
