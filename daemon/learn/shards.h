/* A task's rows, shared among its team. Processes take equal runs of whole blocks. Within one, the
 * devices take theirs by measured speed, unless that would change the rounding of a result that
 * should repeat. A step without a team has one shard, on its own stream. */
#ifndef EVOLVD_SHARDS_H
#define EVOLVD_SHARDS_H

#include "evolvd/learner.h"

typedef struct ev_shard {
    size_t index; /* the same at every step for the same device, and below EV_MAX_DEVICES */
    ev_stream *stream;
    size_t first, count; /* never empty; it begins a block, and may differ from call to call */
} ev_shard;

/* Set the first two members, and zero the rest. It holds nothing to be freed or saved. */
typedef struct ev_shards {
    size_t rows;
    size_t block_rows;
    double seconds_per_block[EV_MAX_DEVICES]; /* 0 until measured */
    size_t passes;
} ev_shards;

/* `partial` starts zeroed. Shards run at the same time, on different threads. */
typedef bool ev_shard_body(void *context, const ev_shard *shard, void *partial, ev_error *error);

/* One pass over the rows: sets `values` to the sum of every shard's `count` partial sums. */
bool ev_shards_sum(ev_shards *shards, const ev_step *step, ev_summand summand, void *values,
                   size_t count, ev_shard_body *body, void *context, ev_error *error);

static inline size_t ev_step_ranks(const ev_step *step) {
    return step->team ? step->team->ranks : 1;
}

/* Adds up `count` integers of eight bytes over the processes. If each leaves zeros outside its own
 * part, all then have the whole, whatever the bytes stand for. */
bool ev_step_merge(const ev_step *step, void *words, size_t count, ev_error *error);

/* Whether the step, which began at `began`, has had its time. The whole team gets one answer. */
bool ev_step_is_over(const ev_step *step, double began, bool *over, ev_error *error);

#endif
