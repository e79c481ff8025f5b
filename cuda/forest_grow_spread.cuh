/* Nodes that are spread over the GPU. Each takes a slot, and its rows are cut into tiles, so that
 * larger nodes get more blocks. The kernels run in the order in which they stand here. */
#ifndef EVOLVD_CUDA_FOREST_GROW_SPREAD_CUH
#define EVOLVD_CUDA_FOREST_GROW_SPREAD_CUH

#include "forest_grow_node.cuh"

namespace ev::grow {

constexpr uint32_t tile_rows = 4096;

struct slot {
    node at;
    decision split;
    uint32_t sides[2];
    uint32_t class_weights[EV_FOREST_MOST_CLASSES];
    uint32_t weight;
    counter negated_low, high, sum; /* the first two as ordered bits */
};

struct tile {
    uint32_t slot, first, count; /* `first` is within the node */
};

struct spread {
    slot *slots;
    tile *tiles;
    uint32_t *columns;    /* [slot][draw] */
    uint32_t *histograms; /* [slot][draw][word] */
    candidate *bests;     /* [slot][searcher] */
    size_t histogram_words;
    uint32_t searchers; /* the blocks that share a node's draws */
};

/* Unsigned numbers in the order of the doubles, all above zero. */
__device__ inline counter ordered_bits_of(double value) {
    auto bits = counter(__double_as_longlong(value));
    return bits >> 63U ? ~bits : bits | counter{1} << 63U;
}

__device__ inline double value_of_ordered(counter bits) {
    return __longlong_as_double(static_cast<long long>(bits >> 63U ? bits << 1U >> 1U : ~bits));
}

__device__ inline visit visit_of(const growth &work, const slot &held, size_t sort = 0) {
    visit open{held.at, {}, work.rows_of(held.at), work.scratch_of(held.at.first, sort)};
    if (work.classes) {
        open.known = measures_of_classes(work, held.class_weights);
    } else {
        open.known.weight = held.weight;
        open.known.set_range(0 - value_of_ordered(held.negated_low), value_of_ordered(held.high));
        open.known.total = int64_t(held.sum);
    }
    return open;
}

/* The same, for a team that will search it. */
__device__ inline visit take_up(const growth &work, team<block_warps> &us, const slot &held,
                                size_t sort) {
    for (uint32_t label = threadIdx.x; label < work.classes; label += block_threads) {
        us.class_weights[label] = held.class_weights[label];
    }
    __syncthreads();
    return visit_of(work, held, sort);
}

/* A warp for each of the slots, which start zeroed. */
__global__ void fill_slots(growth work, spread wide, const node *taken) {
    node at = taken[blockIdx.x];
    auto tiles = uint32_t(groups_of(tile_rows, at.count));
    uint32_t start = 0;
    if (threadIdx.x == 0) {
        wide.slots[blockIdx.x].at = at;
        start = atomicAdd(&work.queued->tiles, tiles);
    }
    start = __shfl_sync(all_lanes, start, 0);
    for (uint32_t i = threadIdx.x; i < tiles; i += warp_lanes) {
        wide.tiles[start + i] = {blockIdx.x, i * tile_rows,
                                 min(tile_rows, at.count - i * tile_rows)};
    }
    for (uint32_t first = 0; first < work.draws; first += warp_lanes) {
        uint32_t column = drawn_columns(work, at.seed, first, min(first + warp_lanes, work.draws));
        if (first + threadIdx.x < work.draws) {
            wide.columns[size_t{blockIdx.x} * work.draws + first + threadIdx.x] = column;
        }
    }
}

__global__ void __launch_bounds__(block_threads) measure_tiles(growth work, spread wide) {
    __shared__ team<block_warps> us;
    for (uint32_t index = blockIdx.x; index < work.queued->tiles; index += gridDim.x) {
        tile part = wide.tiles[index];
        slot &held = wide.slots[part.slot];
        const ev_tree_row *rows = work.rows_of(held.at) + part.first;
        if (work.classes) {
            weigh_classes(work, us, rows, part.count);
            if (threadIdx.x < work.classes) {
                atomicAdd(&held.class_weights[threadIdx.x], us.class_weights[threadIdx.x]);
            }
            continue;
        }
        target_range range = range_of_targets(us, rows, part.count);
        if (threadIdx.x == 0) {
            atomicAdd(&held.weight, range.weight);
            atomicMax(&held.negated_low, ordered_bits_of(-range.low));
            atomicMax(&held.high, ordered_bits_of(range.high));
        }
    }
}
static_assert(EV_FOREST_MOST_CLASSES <= block_threads);

/* Only for a regression. */
__global__ void __launch_bounds__(block_threads) sum_tiles(growth work, spread wide) {
    __shared__ team<block_warps> us;
    for (uint32_t index = blockIdx.x; index < work.queued->tiles; index += gridDim.x) {
        tile part = wide.tiles[index];
        visit open = visit_of(work, wide.slots[part.slot]);
        int64_t sum = sum_of_targets(us, open.known, open.rows + part.first, part.count);
        if (threadIdx.x == 0) {
            atomicAdd(&wide.slots[part.slot].sum, counter(sum));
        }
    }
}

/* A block for each tile and draw. The histograms start zeroed. */
__global__ void __launch_bounds__(block_threads) count_tiles(growth work, spread wide) {
    using block = team<block_warps>;
    __shared__ uint32_t words[block::word_count];
    for (size_t index = blockIdx.x; index < size_t{work.queued->tiles} * work.draws;
         index += gridDim.x) {
        tile part = wide.tiles[index / work.draws];
        size_t place = size_t{part.slot} * work.draws + index % work.draws;
        visit open = visit_of(work, wide.slots[part.slot]);
        ranker rank_of(work, open.at.tree, wide.columns[place]);
        if (!may_split(work, open) || rank_of.kind == cell_kind::wide) {
            continue;
        }
        uint32_t *histogram = wide.histograms + place * wide.histogram_words;
        uint32_t size = (rank_of.bins + 1) * work.rank_cells * work.cell_words;
        if (size > block::word_count) {
            count_rows(work, open.known, rank_of, open.rows + part.first, part.count, histogram);
            continue;
        }
        block::clear(words, size);
        count_rows(work, open.known, rank_of, open.rows + part.first, part.count, words);
        tallies counted{words, nullptr, 0, 0, 0, 0, false};
        for (uint32_t cell = threadIdx.x; cell * work.cell_words < size; cell += block_threads) {
            tally one = counted.at(work, open, cell);
            if (one.weight) {
                add_to_cell(work, histogram + size_t{cell} * work.cell_words, one.weight, one.rows,
                            uint64_t(one.sum));
            }
        }
    }
}

/* A block for each slot and searcher. A column of too many ranks for a histogram is sorted here. */
__global__ void __launch_bounds__(block_threads) search_slots(growth work, spread wide) {
    __shared__ team<block_warps> us;
    uint32_t index = blockIdx.x / wide.searchers;
    uint32_t searcher = blockIdx.x % wide.searchers;
    visit open = take_up(work, us, wide.slots[index], searcher % EV_SORTS_AT_ONCE);
    candidate best;
    for (uint32_t draw = searcher; may_split(work, open) && draw < work.draws;
         draw += wide.searchers) {
        size_t place = size_t{index} * work.draws + draw;
        uint32_t column = wide.columns[place];
        bool counted = work.columns[column].kind != cell_kind::wide;
        search_column(work, us, open, column, draw,
                      counted ? wide.histograms + place * wide.histogram_words : nullptr, best);
    }
    bool none = !__syncthreads_or(best.found());
    if (is_best(us, best) || (none && threadIdx.x == 0)) {
        wide.bests[blockIdx.x] = best;
    }
}

/* A block for each slot, which draws more columns by itself if it has to. */
__global__ void __launch_bounds__(block_threads) decide_slots(growth work, spread wide) {
    __shared__ team<block_warps> us;
    slot &held = wide.slots[blockIdx.x];
    visit open = take_up(work, us, held, 0);
    candidate best;
    if (threadIdx.x < wide.searchers) {
        best = wide.bests[size_t{blockIdx.x} * wide.searchers + threadIdx.x];
    }
    decision split = decide(work, us, open, work.draws, best);
    if (threadIdx.x == 0) {
        held.at = open.at;
        held.split = split;
    }
}

__global__ void __launch_bounds__(block_threads) part_tiles(growth work, spread wide) {
    for (uint32_t index = blockIdx.x; index < work.queued->tiles; index += gridDim.x) {
        tile part = wide.tiles[index];
        slot &held = wide.slots[part.slot];
        node at = held.at;
        if (held.split.splits) {
            part_rows(work, at, held.split, work.rows_of(at) + part.first, part.count,
                      work.rows_of(at, 1), held.sides);
        }
    }
}

/* Two threads for each slot. */
__global__ void empty_slots(growth work, spread wide) {
    const slot &held = wide.slots[blockIdx.x];
    if (held.split.splits) {
        work.enqueue(child_of(work, held.at, held.split, held.sides[0], threadIdx.x));
    }
}

} // namespace ev::grow
#endif
