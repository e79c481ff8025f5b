#include "learn/shards.h"

#include "evolvd/parallel.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A device that was too slow for even one block gets one now and then, since it may only have been
 * busy, or warming up. */
enum { PASSES_BETWEEN_TRIALS = 256, PASSES_TO_WARM_UP = 4 };

static const double newest_timing_weight = 0.3;

typedef struct pass {
    ev_shard shards[EV_MAX_DEVICES];
    double seconds[EV_MAX_DEVICES];
    void *partials[EV_MAX_DEVICES];
    size_t count;
    ev_shard_body *body;
    void *context;
} pass;

static bool is_mixed(const ev_team *team) {
    return team->streams[0].device->kind != team->streams[team->stream_count - 1].device->kind;
}

/* What is left after the whole shares goes, a block at a time, to whoever would end first. */
static void deal_blocks(const double *costs, size_t devices, size_t blocks, size_t *dealt) {
    double speed = 0;
    for (size_t i = 0; i < devices; i++) {
        speed += 1 / costs[i];
    }
    size_t left = blocks;
    for (size_t i = 0; i < devices; i++) {
        dealt[i] = ev_min_size((size_t)((double)blocks / costs[i] / speed), left);
        left -= dealt[i];
    }
    for (; left > 0; left--) {
        size_t best = 0;
        for (size_t i = 1; i < devices; i++) {
            if ((double)(dealt[i] + 1) * costs[i] < (double)(dealt[best] + 1) * costs[best]) {
                best = i;
            }
        }
        dealt[best]++;
    }
}

static void give_trials(size_t devices, size_t *dealt) {
    size_t richest = 0;
    for (size_t i = 1; i < devices; i++) {
        richest = dealt[i] > dealt[richest] ? i : richest;
    }
    for (size_t i = 0; i < devices; i++) {
        if (dealt[i] == 0 && dealt[richest] > 1) {
            dealt[richest]--;
            dealt[i]++;
        }
    }
}

static void plan_pass(const ev_shards *shards, const ev_team *team, ev_summand summand,
                      pass *work) {
    size_t blocks = (shards->rows + shards->block_rows - 1) / shards->block_rows;
    size_t block = blocks * team->rank / team->ranks;
    size_t own_blocks = blocks * (team->rank + 1) / team->ranks - block;
    bool by_speed = summand == EV_SUM_INTEGERS || is_mixed(team);
    double costs[EV_MAX_DEVICES];
    size_t dealt[EV_MAX_DEVICES];
    for (size_t i = 0; i < team->stream_count; i++) {
        by_speed &= shards->seconds_per_block[i] > 0 || own_blocks < team->stream_count;
    }
    for (size_t i = 0; i < team->stream_count; i++) {
        costs[i] = by_speed && shards->seconds_per_block[i] > 0 ? shards->seconds_per_block[i] : 1;
    }
    deal_blocks(costs, team->stream_count, own_blocks, dealt);
    if (shards->passes < PASSES_TO_WARM_UP || shards->passes % PASSES_BETWEEN_TRIALS == 0) {
        give_trials(team->stream_count, dealt);
    }
    for (size_t i = 0; i < team->stream_count; i++) {
        size_t first = block * shards->block_rows;
        block += dealt[i];
        if (dealt[i] > 0) {
            size_t end = ev_min_size(block * shards->block_rows, shards->rows);
            work->shards[work->count++] = (ev_shard){i, &team->streams[i], first, end - first};
        }
    }
}

static bool run_shard(void *context, size_t index, ev_error *error) {
    pass *work = context;
    double began = ev_clock_seconds();
    bool ok = work->body(work->context, &work->shards[index], work->partials[index], error);
    work->seconds[index] = ev_clock_seconds() - began;
    return ok;
}

/* The first passes also upload the rows, so they are not remembered for long. */
static void note_speeds(ev_shards *shards, const pass *work) {
    double weight = shards->passes++ < PASSES_TO_WARM_UP ? 1 : newest_timing_weight;
    for (size_t i = 0; i < work->count; i++) {
        double blocks = ceil((double)work->shards[i].count / (double)shards->block_rows);
        double *known = &shards->seconds_per_block[work->shards[i].index];
        *known += (fmax(work->seconds[i], 1e-9) / blocks - *known) * (*known > 0 ? weight : 1);
    }
}

static void add_partial(ev_summand summand, void *values, const void *partial, size_t count) {
    for (size_t i = 0; summand == EV_SUM_DOUBLES && i < count; i++) {
        ((double *)values)[i] += ((const double *)partial)[i];
    }
    for (size_t i = 0; summand == EV_SUM_INTEGERS && i < count; i++) {
        ((uint64_t *)values)[i] += ((const uint64_t *)partial)[i];
    }
}

static bool sum_over_ranks(const ev_step *step, ev_summand summand, void *values, size_t count,
                           ev_error *error) {
    if (step->traffic && ev_step_ranks(step) > 1) {
        *step->traffic += count * sizeof(uint64_t);
    }
    return !step->team || !step->team->sum || step->team->sum(summand, values, count, error);
}

bool ev_shards_sum(ev_shards *shards, const ev_step *step, ev_summand summand, void *values,
                   size_t count, ev_shard_body *body, void *context, ev_error *error) {
    ev_team alone = {.streams = step->stream, .stream_count = 1, .ranks = 1};
    const ev_team *team = step->team ? step->team : &alone;
    pass work = {.partials = {values}, .body = body, .context = context};
    plan_pass(shards, team, summand, &work);
    memset(values, 0, count * sizeof(uint64_t));
    bool ok = true;
    for (size_t i = 1; ok && i < work.count; i++) {
        work.partials[i] = EV_NEW(uint64_t, count, error);
        ok = work.partials[i] != NULL;
    }
    ok = ok && ev_parallel_for(work.count, run_shard, &work, error);
    for (size_t i = 1; i < work.count; i++) {
        if (ok) {
            add_partial(summand, values, work.partials[i], count);
        }
        free(work.partials[i]);
    }
    if (ok) {
        note_speeds(shards, &work);
    }
    return ok && sum_over_ranks(step, summand, values, count, error);
}

bool ev_step_merge(const ev_step *step, void *words, size_t count, ev_error *error) {
    return sum_over_ranks(step, EV_SUM_INTEGERS, words, count, error);
}

bool ev_step_is_over(const ev_step *step, double began, bool *over, ev_error *error) {
    uint64_t late = ev_clock_seconds() - began >= step->seconds;
    bool ok = ev_step_merge(step, &late, 1, error);
    *over = late > 0;
    return ok;
}
