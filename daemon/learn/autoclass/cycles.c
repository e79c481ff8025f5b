#include "learn/autoclass/cycles.h"

#include "evolvd/parallel.h"

#include <stdlib.h>
#include <string.h>

enum { LEAST_SHARED_ROWS = 1 << 16, MOST_CYCLES_AT_ONCE = 16 };

static const double cpu_work_at_once = 1e9;
static const double gpu_work_at_once = 5e10;

typedef struct batch {
    ev_class_rows *rows;
    ev_mixture_try **tries; /* the first of those that are not done */
    size_t count;
    double cycle_work; /* of them all */
    size_t cycles;
} batch;

double ev_class_cycle_work(const ev_mixture *mixture) {
    const double update_of_a_statistic = 200;
    const double membership = 8;
    return (double)mixture->rows * (mixture->columns + mixture->whiteners / 2.0 + membership) +
           update_of_a_statistic * mixture->statistics;
}

static size_t bytes_of(const batch *work, size_t index) {
    return ev_mixture_try_bytes(&work->rows->mixture, work->tries[index]->room);
}

static bool pass_over_shard(void *context, const ev_shard *shard, void *sums, ev_error *error) {
    const batch *work = context;
    const ev_mixture_rows *rows = ev_resident_on(&work->rows->on_devices, shard->stream, error);
    return rows && ev_mixture_kernels_for(shard->stream->device)
                       ->pass(shard->stream, rows, shard->first, shard->count, work->tries,
                              work->count, sums, error);
}

static bool share_rows(batch *work, ev_shards *shards, const ev_step *step, ev_error *error) {
    const ev_mixture *mixture = &work->rows->mixture;
    size_t count = 0;
    for (size_t i = 0; i < work->count; i++) {
        count += ev_mixture_sum_count(mixture, work->tries[i]);
    }
    shards->rows = mixture->rows;
    shards->block_rows = EV_MIXTURE_TILE_ROWS;
    double *sums = EV_NEW(double, count, error);
    bool ok = sums && ev_shards_sum(shards, step, EV_SUM_DOUBLES, sums, count, pass_over_shard,
                                    work, error);
    for (size_t i = 0, at = 0; ok && i < work->count; i++) {
        ok = ev_mixture_end_cycle(mixture, work->tries[i], sums + at, error);
        at += ev_mixture_sum_count(mixture, work->tries[i]);
    }
    free(sums);
    return ok;
}

/* A shard advances copies of its tries, each in its own place among zeros, so that the shards' sum
 * as integers is all of the tries. */
static bool advance_shard(void *context, const ev_shard *shard, void *packed, ev_error *error) {
    const batch *work = context;
    const ev_mixture_rows *rows = ev_resident_on(&work->rows->on_devices, shard->stream, error);
    ev_mixture_try **own = rows ? EV_NEW(ev_mixture_try *, shard->count, error) : NULL;
    if (!own) {
        return false;
    }
    char *place = packed;
    for (size_t i = 0; i < shard->first + shard->count; place += bytes_of(work, i++)) {
        if (i >= shard->first) {
            own[i - shard->first] = memcpy(place, work->tries[i], bytes_of(work, i));
        }
    }
    bool ok = ev_mixture_kernels_for(shard->stream->device)
                  ->advance(shard->stream, rows, own, shard->count, work->cycles, error);
    free(own);
    return ok;
}

static bool share_tries(batch *work, ev_shards *shards, const ev_step *step, ev_error *error) {
    size_t bytes = 0;
    for (size_t i = 0; i < work->count; i++) {
        bytes += bytes_of(work, i);
    }
    double at_once = step->stream->cuda ? gpu_work_at_once : cpu_work_at_once;
    work->cycles =
        step->hurry ? 1 : (size_t)fmin(1 + at_once / work->cycle_work, MOST_CYCLES_AT_ONCE);
    shards->rows = work->count;
    shards->block_rows = 1;
    char *packed = EV_NEW(char, bytes, error);
    bool ok = packed && ev_shards_sum(shards, step, EV_SUM_INTEGERS, packed,
                                      bytes / sizeof(uint64_t), advance_shard, work, error);
    for (size_t i = 0, at = 0; ok && i < work->count; at += bytes_of(work, i++)) {
        memcpy(work->tries[i], packed + at, bytes_of(work, i));
    }
    free(packed);
    return ok;
}

/* On a large table, one cycle of a whole round would hold a step for many seconds. Ranks must all
 * take the same tries, whatever their devices. */
static double most_cycle_work(const ev_step *step) {
    return step->stream->cuda || (step->team && step->team->ranks > 1)
               ? gpu_work_at_once
               : cpu_work_at_once * (double)ev_parallel_threads();
}

bool ev_class_run_cycles(ev_class_rows *rows, ev_mixture_try *const *tries, size_t count,
                         ev_class_shards *shards, const ev_step *step, ev_error *error) {
    batch work = {.rows = rows, .tries = EV_NEW(ev_mixture_try *, count, error)};
    if (!work.tries) {
        return false;
    }
    for (size_t i = 0; i < count && work.cycle_work < most_cycle_work(step); i++) {
        if (!tries[i]->done) {
            work.cycle_work += tries[i]->classes * ev_class_cycle_work(&rows->mixture);
            work.tries[work.count++] = tries[i];
        }
    }
    bool several = step->team && (step->team->stream_count > 1 || step->team->ranks > 1);
    bool ok = work.count == 0 || (several && rows->mixture.rows >= LEAST_SHARED_ROWS
                                      ? share_rows(&work, &shards->of_rows, step, error)
                                      : share_tries(&work, &shards->of_tries, step, error));
    free(work.tries);
    return ok;
}
