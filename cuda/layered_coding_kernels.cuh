/* A block takes one row at a time. Its threads share out the causes, the states, and then the
 * candidates' cells. Sums over rows are integers, so their order does not matter. */
#ifndef EVOLVD_CUDA_LAYERED_CODING_KERNELS_CUH
#define EVOLVD_CUDA_LAYERED_CODING_KERNELS_CUH

#include "scoring/layered_plan.h"
#include "stream.cuh"

#include <cfloat>

namespace ev::layered {

constexpr unsigned block_threads = 128;
constexpr unsigned block_warps = block_threads / warp_lanes;
constexpr unsigned tile_dimensions = 64; /* of the candidates' entries, in shared memory */

/* Arrays by row are packed, and those that are not wanted are null. */
struct chunk {
    size_t rows;
    const float *values;
    const size_t *list;
    const float *weights;
    uint16_t *chosen;
    bool choose, expect;
    float *evidence, *gains, *activity, *reconstruction;
    unsigned long long *sums;
    double share_scale, cell_scale; /* to the integers of <A>, and further to those of <A> y */
    float *work;                    /* work_floats for each block */
};

__host__ __device__ inline size_t work_floats(const ev_layered_plan &plan) {
    return 3 * size_t{plan.base.causes} + 2 * size_t{plan.state_count};
}

struct row_work {
    const ev_layered_plan &plan;
    const float *cells;
    uint16_t *chosen;
    float *gains, *chances; /* by cause, when it is alone, and then by state */
    float *merits;
    unsigned causes, dimensions;
};

template <typename Combine> __device__ float block_reduce(float value, Combine combine) {
    __shared__ float by_warp[block_warps];
    value = warp_reduce(value, combine);
    __syncthreads();
    if (lane_index() == 0) {
        by_warp[threadIdx.x / warp_lanes] = value;
    }
    __syncthreads();
    value = by_warp[0];
    for (unsigned warp = 1; warp < block_warps; warp++) {
        value = combine(value, by_warp[warp]);
    }
    return value;
}

__device__ inline float block_sum(float value) {
    return block_reduce(value, [](float a, float b) { return a + b; });
}

__device__ inline float block_max(float value) {
    return block_reduce(value, [](float a, float b) { return fmaxf(a, b); });
}

__device__ inline void score_lone_causes(const row_work &row) {
    for (unsigned cause = warp_index(); cause < row.causes; cause += block_warps) {
        const float *entries = row.plan.base.dictionary + size_t{cause} * row.dimensions;
        float gain = 0;
        float excess = 0;
        for (unsigned at = lane_index(); at < row.dimensions; at += warp_lanes) {
            gain += entries[at] * (2 * row.cells[at] - entries[at]);
            excess += fmaxf(entries[at] - row.cells[at], 0);
        }
        gain = warp_sum(gain);
        excess = warp_sum(excess);
        if (lane_index() == 0) {
            row.gains[cause] = gain;
            float merit = row.plan.superposition == EV_CODING_MAXIMUM ? -excess : gain;
            row.merits[cause] = fmaxf(merit, -FLT_MAX);
        }
    }
}

/* By one warp. Of equals, the earlier cause is taken. */
__device__ inline void choose(const row_work &row) {
    unsigned candidates = row.plan.base.candidates;
    unsigned own = 0;
    for (unsigned taken = 0; taken < candidates; taken++) {
        float best = -INFINITY;
        unsigned place = UINT32_MAX;
        for (unsigned cause = lane_index(); cause < row.causes; cause += warp_lanes) {
            place = row.merits[cause] > best ? cause : place;
            best = fmaxf(row.merits[cause], best);
        }
        place = warp_reduce(best == warp_max(best) ? place : UINT32_MAX,
                            [](unsigned a, unsigned b) { return a < b ? a : b; });
        if (place % warp_lanes == lane_index()) {
            row.merits[place] = -INFINITY;
        }
        own = taken == lane_index() ? place : own;
    }
    unsigned rank = 0;
    for (unsigned other = 0; other < candidates; other++) {
        rank += __shfl_sync(all_lanes, own, int(other)) < own;
    }
    if (lane_index() < candidates) {
        row.chosen[rank] = uint16_t(own);
    }
}

/* From the back to the front. entry(candidate) gives its value in the cell. */
template <typename Entry>
__device__ float superpose(const ev_layered_plan &plan, unsigned state, Entry entry) {
    float value = 0;
    for (; state > 0; state = plan.states[state].parent) {
        float front = entry(plan.states[state].candidate);
        bool hides =
            plan.superposition == EV_CODING_OCCLUSION ? front != 0 : fabsf(front) >= fabsf(value);
        value = hides ? front : value;
    }
    return value;
}

/* A thread builds a state's values for a few cells at once, so that it walks the tree less. */
__device__ inline float score_tile(const ev_layered_plan &plan, unsigned state,
                                   const float (*entries)[tile_dimensions + 1], const float *twice,
                                   unsigned width) {
    constexpr unsigned at_once = 8;
    bool occludes = plan.superposition == EV_CODING_OCCLUSION;
    float gain = 0;
    for (unsigned first = 0; first < width; first += at_once) {
        float values[at_once] = {};
        for (unsigned link = state; link > 0; link = plan.states[link].parent) {
            const float *fronts = entries[plan.states[link].candidate] + first;
            for (unsigned at = 0; at < at_once; at++) {
                bool hides = occludes ? fronts[at] != 0 : fabsf(fronts[at]) >= fabsf(values[at]);
                values[at] = hides ? fronts[at] : values[at];
            }
        }
        for (unsigned at = 0; at < at_once; at++) {
            gain += values[at] * (twice[first + at] - values[at]);
        }
    }
    return gain;
}

__device__ inline void score_states(const row_work &row) {
    __shared__ float entries[EV_CODING_MAX_CANDIDATES][tile_dimensions + 1];
    __shared__ float twice[tile_dimensions];
    const ev_layered_plan &plan = row.plan;
    for (unsigned first = 0; first < row.dimensions; first += tile_dimensions) {
        unsigned width = min(tile_dimensions, row.dimensions - first);
        __syncthreads();
        for (unsigned item = threadIdx.x; item < plan.base.candidates * tile_dimensions;
             item += block_threads) {
            unsigned at = item % tile_dimensions;
            size_t start = size_t{row.chosen[item / tile_dimensions]} * row.dimensions + first;
            entries[item / tile_dimensions][at] = at < width ? plan.base.dictionary[start + at] : 0;
        }
        if (threadIdx.x < tile_dimensions) {
            twice[threadIdx.x] = threadIdx.x < width ? 2 * row.cells[first + threadIdx.x] : 0;
        }
        __syncthreads();
        for (unsigned state = threadIdx.x; state < plan.state_count; state += block_threads) {
            float &gain = row.gains[row.causes + state];
            gain = (first ? gain : 0) + score_tile(plan, state, entries, twice, width);
        }
    }
    __syncthreads();
}

/* The tree's states of one cause are counted among the lone causes. */
__device__ inline float prior_of(const row_work &row, unsigned item) {
    const ev_layered_plan &plan = row.plan;
    if (item < row.causes) {
        return plan.base.cause[item].odds;
    }
    unsigned state = item - row.causes;
    float prior = plan.states[state].size == 1 ? -INFINITY : plan.states[state].order;
    for (; state > 0; state = plan.states[state].parent) {
        prior += plan.base.cause[row.chosen[plan.states[state].candidate]].odds;
    }
    return prior;
}

/* Sets the chances at this temperature, and returns ln of what they were divided by. */
__device__ inline float weigh(const row_work &row, float temperature) {
    unsigned items = row.causes + row.plan.state_count;
    float scale = row.plan.base.precision / temperature / 2;
    float top = 0;
    for (unsigned item = threadIdx.x; item < items; item += block_threads) {
        row.chances[item] = row.gains[item] * scale + prior_of(row, item);
        top = fmaxf(top, row.chances[item]);
    }
    top = block_max(top);
    float total = 0;
    for (unsigned item = threadIdx.x; item < items; item += block_threads) {
        total += row.chances[item] = expf(row.chances[item] - top);
    }
    total = block_sum(total);
    for (unsigned item = threadIdx.x; item < items; item += block_threads) {
        row.chances[item] /= total;
    }
    __syncthreads();
    return top + logf(total);
}

/* Lists, in order, the items that are likely enough to matter; a peaked posterior has few. */
struct likely_items {
    const uint16_t *items;
    unsigned lone, count;
};

__device__ inline likely_items list_likely(const row_work &row, uint16_t *items) {
    __shared__ unsigned counts[2];
    unsigned ends[] = {row.causes, row.causes + row.plan.state_count};
    for (unsigned part = 0, count = 0; threadIdx.x < warp_lanes && part < 2; part++) {
        for (unsigned first = part ? row.causes + 1 : 0; first < ends[part]; first += warp_lanes) {
            unsigned item = first + lane_index();
            bool likely = item < ends[part] && row.chances[item] >= EV_NEGLIGIBLE_CHANCE;
            unsigned all = __ballot_sync(all_lanes, likely);
            if (likely) {
                items[count + __popc(all & ((1U << lane_index()) - 1))] = uint16_t(item);
            }
            count += __popc(all);
        }
        if (threadIdx.x == 0) {
            counts[part] = count;
        }
    }
    __syncthreads();
    return {items, counts[0], counts[1]};
}

/* Leaves <s> in `merits`. */
__device__ inline void find_activity(const row_work &row, const likely_items &likely) {
    for (unsigned cause = threadIdx.x; cause < row.causes; cause += block_threads) {
        row.merits[cause] = row.chances[cause];
    }
    __syncthreads();
    for (unsigned candidate = warp_index(); candidate < row.plan.base.candidates;
         candidate += block_warps) {
        float total = 0;
        for (unsigned at = likely.lone + lane_index(); at < likely.count; at += warp_lanes) {
            unsigned item = likely.items[at];
            bool has = row.plan.states[item - row.causes].members >> candidate & 1U;
            total += has ? row.chances[item] : 0;
        }
        total = warp_sum(total);
        if (lane_index() == 0) {
            row.merits[row.chosen[candidate]] += total;
        }
    }
    __syncthreads();
}

/* A candidate's <A> in one cell, over the states of several causes. */
__device__ inline float share_of(const row_work &row, const likely_items &likely,
                                 unsigned candidate, unsigned dimension) {
    const ev_layered_plan &plan = row.plan;
    auto place = [&](unsigned one) { return size_t{row.chosen[one]} * row.dimensions + dimension; };
    float claim = plan.claims[place(candidate)];
    bool covers = plan.superposition == EV_CODING_OCCLUSION && claim == 0;
    float share = 0;
    for (unsigned at = likely.lone; at < likely.count; at++) {
        unsigned state = likely.items[at] - row.causes;
        if (plan.states[state].members >> candidate & 1U) {
            float least = FLT_MAX;
            for (; state > 0; state = plan.states[state].parent) {
                unsigned member = plan.states[state].candidate;
                /* A cause that covers the cell need only get past those in front of it. */
                least =
                    covers && member == candidate ? 1 : fminf(least, plan.yields[place(member)]);
            }
            share += row.chances[likely.items[at]] * least;
        }
    }
    return covers ? share : share * claim;
}

__device__ inline void add_sums(const row_work &row, const likely_items &likely, const chunk &rows,
                                float weight) {
    const ev_coding_plan &base = row.plan.base;
    double scale = weight * rows.share_scale;
    auto add = [&](size_t place, double amount) {
        if (long long whole = __double2ll_rn(amount)) {
            atomicAdd(rows.sums + place, static_cast<unsigned long long>(whole));
        }
    };
    for (unsigned cause = threadIdx.x; cause < row.causes; cause += block_threads) {
        add(base.sums.active + cause, scale * row.merits[cause]);
    }
    size_t cells = size_t{base.candidates + likely.lone} * row.dimensions;
    for (size_t cell = threadIdx.x; cell < cells; cell += block_threads) {
        auto owner = unsigned(cell / row.dimensions);
        auto dimension = unsigned(cell % row.dimensions);
        bool lone = owner >= base.candidates;
        unsigned cause = lone ? likely.items[owner - base.candidates] : row.chosen[owner];
        double share =
            scale * (lone ? row.chances[cause] : share_of(row, likely, owner, dimension));
        size_t place = size_t{cause} * row.dimensions + dimension;
        add(base.sums.second + place, share);
        add(base.sums.cross + place, share * row.cells[dimension] * rows.cell_scale);
    }
}

__device__ inline void reconstruct(const row_work &row, const likely_items &likely, float *means) {
    for (unsigned dimension = threadIdx.x; dimension < row.dimensions; dimension += block_threads) {
        auto of_cause = [&](unsigned cause) {
            return row.plan.base.dictionary[size_t{cause} * row.dimensions + dimension];
        };
        auto of_candidate = [&](unsigned candidate) { return of_cause(row.chosen[candidate]); };
        float mean = 0;
        for (unsigned at = 0; at < likely.count; at++) {
            unsigned item = likely.items[at];
            mean += row.chances[item] *
                    (at < likely.lone ? of_cause(item)
                                      : superpose(row.plan, item - row.causes, of_candidate));
        }
        means[dimension] = mean;
    }
}

__device__ inline void expect(const row_work &row, const chunk &rows, size_t index) {
    extern __shared__ uint16_t likely_places[];
    score_states(row);
    float evidence = weigh(row, 1);
    if (row.plan.base.temperature > 1) {
        weigh(row, row.plan.base.temperature);
    }
    float gain = 0;
    for (unsigned item = threadIdx.x; item < row.causes + row.plan.state_count;
         item += block_threads) {
        gain += row.chances[item] * row.gains[item];
    }
    gain = block_sum(gain);
    if (threadIdx.x == 0) {
        rows.evidence[index] = evidence;
        rows.gains[index] = gain;
    }
    likely_items likely = list_likely(row, likely_places);
    find_activity(row, likely);
    for (unsigned at = threadIdx.x; rows.activity && at < row.causes; at += block_threads) {
        rows.activity[index * row.causes + at] = row.merits[at];
    }
    if (rows.reconstruction) {
        reconstruct(row, likely, rows.reconstruction + index * row.dimensions);
    }
    if (rows.sums && rows.weights[index] > 0) {
        add_sums(row, likely, rows, rows.weights[index]);
    }
}

__global__ void __launch_bounds__(block_threads) code_rows(ev_layered_plan plan, chunk rows) {
    unsigned causes = plan.base.causes;
    float *gains = rows.work + blockIdx.x * work_floats(plan);
    float *chances = gains + causes + plan.state_count;
    for (size_t index = blockIdx.x; index < rows.rows; index += gridDim.x) {
        const row_work row = {plan,
                              rows.values + rows.list[index] * plan.base.dimensions,
                              rows.chosen + index * plan.base.candidates,
                              gains,
                              chances,
                              chances + causes + plan.state_count,
                              causes,
                              plan.base.dimensions};
        score_lone_causes(row);
        __syncthreads();
        if (rows.choose && threadIdx.x < warp_lanes) {
            choose(row);
        }
        if (rows.expect) {
            expect(row, rows, index);
        }
        __syncthreads();
    }
}

} // namespace ev::layered
#endif
