/* What the kernels that grow trees share.
 *
 * A batch lays its trees' rows end to end, and a node is a range of those positions. Splitting it
 * moves its rows to the other of two arrays, in no particular order, since every sum over them is
 * of integers. Nodes are split in any order too. They are stored by position: at the first of each
 * leaf go the splits whose ranges begin there, from the root down, and then the leaf. */
#ifndef EVOLVD_CUDA_FOREST_GROW_STATE_CUH
#define EVOLVD_CUDA_FOREST_GROW_STATE_CUH

#include "scoring/splits.h"
#include "stream.cuh"

namespace ev::grow {

using counter = unsigned long long;

constexpr unsigned block_warps = 8;
constexpr unsigned block_threads = block_warps * warp_lanes;
constexpr unsigned digit_bits = 8;
constexpr unsigned digit_values = 1U << digit_bits;
constexpr uint32_t no_rank = UINT32_MAX;

enum class cell_kind : uint32_t { narrow, wide, code };

struct column {
    const void *cells;
    const double *centres;
    size_t levels_at, bins_at; /* a category's places in a tree's levels */
    uint32_t bins;
    cell_kind kind;
};

struct node {
    uint64_t seed;
    uint64_t constant; /* a bit for each of the first 64 columns that is known not to vary */
    uint32_t tree, first, count, depth;
    uint32_t offset;   /* the stored bytes of the splits above it that begin at `first` too */
    int root_exponent; /* of the range of its tree's targets, which sets the unit of gains */
};

/* Kept at the first position of its right side. */
struct alignas(uint4) split_record {
    uint32_t first, offset, tag, cut;
};

struct alignas(uint2) ranked_row {
    uint32_t rank, index;
};

struct queue_sizes {
    uint32_t spread, blocks, subtrees, tiles;
};

struct table_view {
    const column *columns;
    const int64_t *entropies;
    size_t narrow_columns; /* their ranks lie row by row, so that a small node's stay in cache */
    size_t level_bytes;    /* of each tree */
    uint32_t column_count, draws, classes, min_leaf_rows;
    /* A histogram has a cell for each rank and class. Its words are the weight; then the rows, if
     * they matter; and for a regression the two halves of the sum. */
    uint32_t rank_cells, cell_words;
    int target_exponent;
    ev_criterion criterion;
    ev_split_mode splits;
};

struct growth : table_view {
    size_t positions;
    ev_tree_row *rows;   /* [depth % 2][position] */
    ranked_row *scratch; /* [sort][2 x position]; a leaf leaves its size and bytes in the first */
    split_record *splits_made;
    uint32_t *sizes; /* the bytes that are stored at each position */
    counter *gains;  /* [tree][column], each tree's followed by its number of splits */
    const uint8_t *levels;
    node *spread_queue, *block_queue, *subtree_queue;
    queue_sizes *queued;
    uint32_t block_rows, warp_rows, max_depth;

    __device__ ev_tree_row *rows_of(const node &at, uint32_t levels_down = 0) const {
        return rows + (at.depth + levels_down) % 2 * positions + at.first;
    }

    __device__ ranked_row *scratch_of(uint32_t first, size_t sort = 0) const {
        return scratch + 2 * (sort * positions + first);
    }

    __device__ void enqueue(const node &open) const {
        if (open.count <= warp_rows) {
            subtree_queue[atomicAdd(&queued->subtrees, 1U)] = open;
        } else if (open.count <= block_rows) {
            block_queue[atomicAdd(&queued->blocks, 1U)] = open;
        } else {
            spread_queue[atomicAdd(&queued->spread, 1U)] = open;
        }
    }
};

/* A column as one tree sees it. */
struct ranker {
    const void *cells;
    const double *centres;
    const uint8_t *by_level;
    size_t narrow_columns;
    uint32_t bins;
    cell_kind kind;

    __device__ ranker(const growth &work, uint32_t tree, uint32_t index) {
        const column &source = work.columns[index];
        const uint8_t *levels = work.levels + tree * work.level_bytes;
        cells = source.cells;
        centres = source.centres;
        kind = source.kind;
        by_level = levels + source.levels_at;
        narrow_columns = work.narrow_columns;
        bins = kind == cell_kind::code ? levels[source.bins_at] : source.bins;
    }

    __device__ uint32_t operator()(uint32_t row) const {
        if (kind == cell_kind::narrow) {
            return __ldg(static_cast<const uint8_t *>(cells) + row * narrow_columns);
        }
        int32_t cell = __ldg(static_cast<const int32_t *>(cells) + row);
        if (kind == cell_kind::wide) {
            return uint32_t(cell);
        }
        return cell < 0 ? bins : min(uint32_t{by_level[cell]}, bins);
    }
};

/* What is known of a node's answers. A regression's targets become integers on the node's own
 * scale, as fine as its weight allows. */
struct measures {
    uint32_t weight;
    uint32_t present, label; /* how many classes it has, and one of them */
    int64_t total;           /* its purity, or for a regression its sum */
    double low;
    int exponent, shift; /* the range is below 2^exponent, and a unit is 2^-shift */
    bool pure;

    __device__ void set_range(double lowest, double highest) {
        low = lowest;
        pure = lowest == highest;
        (void)frexp(highest - lowest, &exponent);
        shift = 30 + __clz(int(weight)) - exponent;
    }

    __device__ int64_t sum_of(const ev_tree_row &one) const {
        return one.weight * llrint(ldexp(one.target - low, shift));
    }
};

struct candidate {
    double score = -HUGE_VAL;
    uint32_t order =
        0; /* twice the column's draw, plus 1 if missing cells were tried on the left */
    uint32_t cut = 0, above = 0, column = 0;
    bool missing_left = false;

    __device__ bool found() const {
        return score > -HUGE_VAL;
    }
};

/* The rows on the left of a place in a walk. */
struct left_side {
    uint32_t weight, rows, last_rank;
    int64_t total; /* as in `measures` */
};

/* The shared memory of a team, which is a block of one warp or of several. */
template <unsigned Warps> struct team {
    static constexpr unsigned threads = Warps * warp_lanes;
    static constexpr unsigned word_count = Warps == 1 ? digit_values : 8192;

    uint32_t words[word_count]; /* a histogram, or a sort's counts */
    uint32_t class_weights[EV_FOREST_MOST_CLASSES];
    uint32_t left_weights[Warps][EV_FOREST_MOST_CLASSES];
    left_side segments[Warps];
    uint64_t partial[Warps];
    uint32_t sides[2];

    __device__ static unsigned warp() {
        return Warps == 1 ? 0 : warp_index();
    }

    /* Each warp takes one run of this many items. */
    __device__ static uint32_t segment_size(uint32_t items) {
        return (items + threads - 1) / threads * warp_lanes;
    }

    /* `value` is the warp's. Returns the result over the warps below `end`. */
    template <typename Value, typename Combine>
    __device__ Value across_warps(Value value, Combine combine, unsigned end = Warps) {
        if (Warps == 1) {
            return value;
        }
        auto *values = reinterpret_cast<Value *>(partial);
        __syncthreads();
        if (lane_index() == 0) {
            values[threadIdx.x / warp_lanes] = value;
        }
        __syncthreads();
        value = values[0];
        for (unsigned other = 1; other < end; other++) {
            value = combine(value, values[other]);
        }
        return value;
    }

    template <typename Value, typename Combine>
    __device__ Value reduce(Value value, Combine combine) {
        return across_warps(warp_reduce(value, combine), combine);
    }

    template <typename Value> __device__ Value sum(Value value) {
        return reduce(value, [](Value a, Value b) { return a + b; });
    }

    template <typename Value> __device__ Value least(Value value) {
        return reduce(value, [](Value a, Value b) { return a < b ? a : b; });
    }

    template <typename Value> __device__ Value most(Value value) {
        return reduce(value, [](Value a, Value b) { return a < b ? b : a; });
    }

    __device__ static void clear(uint32_t *items, uint32_t count) {
        __syncthreads();
        for (uint32_t i = threadIdx.x; i < count; i += threads) {
            items[i] = 0;
        }
        __syncthreads();
    }
};

/* Replaces each item with `start` plus the sum of those before it. */
template <unsigned Warps>
__device__ void sum_before_each(team<Warps> &us, uint32_t *items, uint32_t count, uint32_t start) {
    uint32_t run = (count + us.threads - 1) / us.threads;
    uint32_t begin = threadIdx.x * run;
    uint32_t end = min(begin + run, count);
    uint32_t own = 0;
    for (uint32_t i = begin; i < end; i++) {
        own += items[i];
    }
    uint32_t through = warp_scan(own);
    unsigned warp = us.warp();
    uint32_t earlier = us.across_warps(
        __shfl_sync(all_lanes, through, warp_lanes - 1),
        [](uint32_t a, uint32_t b) { return a + b; }, warp);
    start += through - own + (warp > 0 ? earlier : 0);
    for (uint32_t i = begin; i < end; i++) {
        uint32_t item = items[i];
        items[i] = start;
        start += item;
    }
    __syncthreads();
}

__device__ inline uint32_t lanes_below() {
    return (1U << lane_index()) - 1;
}

/* -1 if there is none. */
__device__ inline int highest_lane(uint32_t lanes) {
    return int(warp_lanes) - 1 - __clz(int(lanes));
}

} // namespace ev::grow
#endif
