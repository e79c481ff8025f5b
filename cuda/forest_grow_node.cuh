/* What a team does with a node: measure it, choose its split or make it a leaf, and part its rows.
 * Every thread of the team makes each call, and gets the same result. */
#ifndef EVOLVD_CUDA_FOREST_GROW_NODE_CUH
#define EVOLVD_CUDA_FOREST_GROW_NODE_CUH

#include "forest_grow_search.cuh"

namespace ev::grow {

struct decision {
    uint32_t column, cut;
    bool missing_left, splits;
};

template <unsigned Warps>
__device__ void weigh_classes(const growth &work, team<Warps> &us, const ev_tree_row *rows,
                              uint32_t count) {
    us.clear(us.class_weights, work.classes);
    for (uint32_t i = threadIdx.x; i < count; i += us.threads) {
        atomicAdd(&us.class_weights[rows[i].label], rows[i].weight);
    }
    __syncthreads();
}

__device__ inline measures measures_of_classes(const growth &work, const uint32_t *class_weights) {
    measures known{};
    for (uint32_t first = 0; first < work.classes; first += warp_lanes) {
        uint32_t label = first + lane_index();
        uint32_t weight = label < work.classes ? class_weights[label] : 0;
        uint32_t filled = __ballot_sync(all_lanes, weight > 0);
        known.present += __popc(filled);
        known.label = filled ? first + highest_lane(filled) : known.label;
        known.weight += weight;
        known.total += purity_of(work, weight);
    }
    known.pure = known.present == 1;
    if (!known.pure) {
        known.weight = warp_sum(known.weight);
        known.total = warp_sum(known.total);
    }
    return known;
}

struct target_range {
    uint32_t weight;
    double low, high;
};

template <unsigned Warps>
__device__ target_range range_of_targets(team<Warps> &us, const ev_tree_row *rows, uint32_t count) {
    target_range own{0, HUGE_VAL, -HUGE_VAL};
    for (uint32_t i = threadIdx.x; i < count; i += us.threads) {
        ev_tree_row one = rows[i];
        own = {own.weight + one.weight, fmin(own.low, one.target), fmax(own.high, one.target)};
    }
    return {us.sum(own.weight), us.least(own.low), us.most(own.high)};
}

template <unsigned Warps>
__device__ int64_t sum_of_targets(team<Warps> &us, const measures &known, const ev_tree_row *rows,
                                  uint32_t count) {
    int64_t own = 0;
    for (uint32_t i = threadIdx.x; i < count; i += us.threads) {
        own += known.sum_of(rows[i]);
    }
    return us.sum(own);
}

template <unsigned Warps>
__device__ measures measure(const growth &work, team<Warps> &us, const ev_tree_row *rows,
                            uint32_t count) {
    if (work.classes) {
        weigh_classes(work, us, rows, count);
        return measures_of_classes(work, us.class_weights);
    }
    target_range range = range_of_targets(us, rows, count);
    measures known{};
    known.weight = range.weight;
    known.set_range(range.low, range.high);
    known.total = known.pure ? 0 : sum_of_targets(us, known, rows, count);
    return known;
}

__device__ inline bool may_split(const growth &work, const visit &open) {
    return !open.known.pure && open.at.depth < work.max_depth &&
           open.at.count / 2 >= work.min_leaf_rows;
}

/* Each lane gets the column of one of the draws from `first` up to `end`. It follows that place
 * back through the earlier swaps, so the shuffle needs no memory. */
__device__ inline uint32_t drawn_columns(const growth &work, uint64_t seed, uint32_t first,
                                         uint32_t end) {
    auto swap_at = [&](uint32_t draw) {
        return uint32_t(ev_column_swap(seed, min(draw, work.column_count - 1), work.column_count));
    };
    uint32_t draw = first + lane_index();
    uint32_t swaps = swap_at(draw);
    uint32_t place = swaps;
    while (true) {
        while (end-- > first) {
            uint32_t swap = __shfl_sync(all_lanes, swaps, int(end - first));
            place = end < draw && place == swap ? end : place;
        }
        if (first == 0) {
            return place;
        }
        end = first;
        first -= min(first, warp_lanes);
        swaps = swap_at(first + lane_index());
    }
}

/* Whether this thread's is the team's best. Of equals, it is the first in the CPU's order. */
template <unsigned Warps> __device__ bool is_best(team<Warps> &us, const candidate &own) {
    bool equal = own.score == us.most(own.score) && own.found();
    uint64_t place = equal ? uint64_t{own.order} << 32U | own.cut : UINT64_MAX;
    return place == us.least(place) && equal;
}

__device__ inline void record_leaf(const growth &work, const visit &open,
                                   const uint32_t *class_weights) {
    const measures &known = open.known;
    auto *size = reinterpret_cast<uint16_t *>(work.scratch_of(open.at.first));
    auto *out = reinterpret_cast<uint8_t *>(size + 1);
    uint32_t bytes = 0;
    if (!work.classes) {
        double mean = known.low + ldexp(double(known.total) / known.weight, -known.shift);
        bytes = ev_put_mean_leaf(out, ldexp(mean, work.target_exponent));
    } else {
        bytes = known.pure ? ev_put_number(out, known.label)
                           : ev_put_mixed_leaf(out, class_weights, work.classes, known.present);
    }
    *size = uint16_t(bytes);
    work.sizes[open.at.first] = open.at.offset + bytes;
}

__device__ inline decision settle(const growth &work, const visit &open, const candidate &best) {
    const measures &known = open.known;
    counter *gains = work.gains + open.at.tree * (size_t{work.column_count} + 1);
    uint64_t gain =
        work.classes ? ev_whole_gain(best.score - ev_side_score(known.total, known.weight,
                                                                work.criterion, work.entropies),
                                     work.criterion)
                     : uint64_t(ldexp(best.score,
                                      EV_GAIN_PLACES - 2 * (known.shift + open.at.root_exponent)));
    atomicAdd(&gains[best.column], counter{gain});
    atomicAdd(&gains[work.column_count], counter{1});
    ranker ranks(work, open.at.tree, best.column);
    return {best.column,
            ev_settled_cut(ranks.centres, ranks.bins, best.cut, best.above, work.splits),
            best.missing_left, true};
}

/* Goes on from the column of this draw, with each thread's best so far. */
template <unsigned Warps>
__device__ decision decide(const growth &work, team<Warps> &us, visit &open, uint32_t draw,
                           candidate best) {
    __shared__ decision made;
    open.at.root_exponent = open.at.depth == 0 ? open.known.exponent : open.at.root_exponent;
    uint32_t columns = 0;
    for (uint32_t first = draw, end = draw; may_split(work, open) && draw < work.column_count;
         draw++) {
        if (draw >= work.draws && __syncthreads_or(best.found())) {
            break;
        }
        if (draw == end) {
            first = draw;
            end = min(draw + warp_lanes, draw < work.draws ? work.draws : work.column_count);
            columns = drawn_columns(work, open.at.seed, first, end);
        }
        uint32_t column = __shfl_sync(all_lanes, columns, int(draw - first));
        uint64_t bit = column < 64 ? uint64_t{1} << column : 0;
        if (!(open.at.constant & bit) &&
            !search_column(work, us, open, column, draw, nullptr, best)) {
            open.at.constant |= bit;
        }
    }
    if (!__syncthreads_or(best.found())) {
        if (threadIdx.x == 0) {
            record_leaf(work, open, us.class_weights);
        }
        return {};
    }
    if (is_best(us, best)) {
        made = settle(work, open, best);
    }
    __syncthreads();
    return made;
}

/* Moves some of a node's rows to `to`, which the left side fills from the start and the right side
 * from the end. `sides` counts them. */
__device__ inline void part_rows(const growth &work, const node &at, decision split,
                                 const ev_tree_row *rows, uint32_t count, ev_tree_row *to,
                                 uint32_t *sides) {
    ranker rank_of(work, at.tree, split.column);
    for (uint32_t i = threadIdx.x; i - lane_index() < count; i += blockDim.x) {
        bool inside = i < count;
        ev_tree_row one = rows[inside ? i : 0];
        uint32_t rank = rank_of(one.row);
        bool left = rank <= split.cut || (split.missing_left && rank == rank_of.bins);
        uint32_t lefts = __ballot_sync(all_lanes, inside && left);
        uint32_t rights = __ballot_sync(all_lanes, inside && !left);
        uint32_t start = 0;
        if (lane_index() < 2) {
            start =
                atomicAdd(&sides[lane_index()], uint32_t(__popc(lane_index() ? rights : lefts)));
        }
        uint32_t place =
            __shfl_sync(all_lanes, start, !left) + __popc((left ? lefts : rights) & lanes_below());
        if (inside) {
            to[left ? place : at.count - 1 - place] = one;
        }
    }
    __syncthreads();
}

/* The child on `side`, which is 0 for the left. Asking for the right one records the split. */
__device__ inline node child_of(const growth &work, const node &at, decision split, uint32_t left,
                                uint32_t side) {
    uint32_t tag = ev_split_tag(work.classes, split.column, split.missing_left);
    node child = at;
    child.seed = ev_derive_seed(at.seed, side);
    child.depth++;
    child.first += side ? left : 0;
    child.count = side ? at.count - left : left;
    child.offset = side ? 0 : at.offset + ev_put_pair(nullptr, tag, split.cut);
    if (side) {
        work.splits_made[child.first] = {at.first, at.offset, tag, split.cut};
    }
    return child;
}

/* All of the above. Threads 0 and 1 get the children, if it returns true. */
template <unsigned Warps>
__device__ bool split_node(const growth &work, team<Warps> &us, visit open, ev_tree_row *to,
                           node &child) {
    open.known = measure(work, us, open.rows, open.at.count);
    decision split = decide(work, us, open, 0, {});
    if (split.splits) {
        us.clear(us.sides, 2);
        part_rows(work, open.at, split, open.rows, open.at.count, to, us.sides);
        if (threadIdx.x < 2) {
            child = child_of(work, open.at, split, us.sides[0], threadIdx.x);
        }
    }
    return split.splits;
}

/* A block for each node. */
__global__ void __launch_bounds__(block_threads, 3)
    split_by_blocks(growth work, const node *queue) {
    __shared__ team<block_warps> us;
    node at = queue[blockIdx.x];
    node child{};
    if (split_node(work, us, {at, {}, work.rows_of(at), work.scratch_of(at.first)},
                   work.rows_of(at, 1), child) &&
        threadIdx.x < 2) {
        work.enqueue(child);
    }
}

/* A warp for each subtree, in shared memory. Taking the smaller side first keeps the stack short.
 */
__global__ void __launch_bounds__(warp_lanes, 20) finish_subtrees(growth work) {
    __shared__ team<1> us;
    __shared__ ev_tree_row rows[2][EV_MOST_WARP_ROWS];
    __shared__ ranked_row scratch[2 * EV_MOST_WARP_ROWS];
    __shared__ node stack[9];
    static_assert(EV_MOST_WARP_ROWS <= 1U << (EV_COUNT_OF(stack) - 2));
    const node root = work.subtree_queue[blockIdx.x];
    for (uint32_t i = threadIdx.x; i < root.count; i += warp_lanes) {
        rows[root.depth % 2][i] = work.rows_of(root)[i];
    }
    if (threadIdx.x == 0) {
        stack[0] = root;
    }
    for (uint32_t size = 1; size-- > 0;) {
        __syncthreads();
        node at = stack[size];
        uint32_t first = at.first - root.first;
        node child{};
        if (split_node(work, us, {at, {}, rows[at.depth % 2] + first, scratch},
                       rows[(at.depth + 1) % 2] + first, child)) {
            if (threadIdx.x < 2) {
                stack[size + (2 * child.count + threadIdx.x <= at.count)] = child;
            }
            size += 2;
        }
    }
}

} // namespace ev::grow
#endif
