/* A team's search of one column, as in daemon/learn/forest/split.c: the node's rows are counted or
 * sorted into tallies by rising rank, and a walk moves them to the left side, a lane for each. */
#ifndef EVOLVD_CUDA_FOREST_GROW_SEARCH_CUH
#define EVOLVD_CUDA_FOREST_GROW_SEARCH_CUH

#include "forest_grow_state.cuh"

namespace ev::grow {

/* A node in a team's hands. */
struct visit {
    node at;
    measures known;
    const ev_tree_row *rows;
    ranked_row *scratch; /* two for each row */
};

/* An empty one has no weight. */
struct tally {
    uint32_t rank, label, weight, rows;
    int64_t sum;
};

/* A histogram's cells, or else sorted rows. */
struct tallies {
    const uint32_t *cells;
    const ranked_row *sorted;
    uint32_t count, present;  /* the missing ones come last */
    uint32_t lowest, highest; /* of the ranks that are present */
    bool any_missing;

    __device__ bool vary() const {
        return lowest != no_rank && (lowest < highest || any_missing);
    }

    __device__ void note(uint32_t rank, uint32_t bins) {
        lowest = rank == bins ? lowest : min(lowest, rank);
        highest = rank == bins ? highest : max(highest, rank);
    }

    __device__ tally at(const growth &work, const visit &open, uint32_t index) const {
        if (cells) {
            const uint32_t *cell = cells + size_t{index} * work.cell_words;
            return {index / work.rank_cells, index % work.rank_cells, cell[0],
                    work.cell_words > 1 ? cell[1] : 0,
                    work.classes ? 0 : int64_t(uint64_t{cell[3]} << 32U | cell[2])};
        }
        ranked_row item = sorted[index];
        ev_tree_row one = open.rows[item.index];
        return {item.rank, work.classes ? one.label : 0, one.weight, 1,
                work.classes ? 0 : open.known.sum_of(one)};
    }
};

/* Shared memory adds 64 bits only by retrying, so a sum's halves are added one after the other. */
__device__ inline void add_to_cell(const growth &work, uint32_t *cell, uint32_t weight,
                                   uint32_t rows, uint64_t sum) {
    atomicAdd(&cell[0], weight);
    if (work.min_leaf_rows > 1) {
        atomicAdd(&cell[1], rows);
    }
    if (!work.classes) {
        auto low = uint32_t(sum);
        uint32_t carry = atomicAdd(&cell[2], low) + low < low;
        atomicAdd(&cell[3], uint32_t(sum >> 32U) + carry);
    }
}

/* The threads of a block add rows to a histogram. */
__device__ __forceinline__ void count_rows(const growth &work, const measures &known,
                                           const ranker &rank_of, const ev_tree_row *rows,
                                           uint32_t count, uint32_t *cells) {
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
        ev_tree_row one = rows[i];
        uint32_t cell = rank_of(one.row) * work.rank_cells + (work.classes ? one.label : 0);
        add_to_cell(work, cells + size_t{cell} * work.cell_words, one.weight, 1,
                    work.classes ? 0 : uint64_t(known.sum_of(one)));
    }
    __syncthreads();
}

template <unsigned Warps>
__device__ tallies tallies_of_cells(const growth &work, team<Warps> &us, const uint32_t *cells,
                                    uint32_t bins) {
    tallies made{cells, nullptr, (bins + 1) * work.rank_cells, bins * work.rank_cells, no_rank,
                 0,     false};
    bool missing = false;
    for (uint32_t i = threadIdx.x; i < made.count; i += us.threads) {
        if (cells[size_t{i} * work.cell_words]) {
            made.note(i / work.rank_cells, bins);
            missing |= i >= made.present;
        }
    }
    made.lowest = us.least(made.lowest);
    made.highest = us.most(made.highest);
    made.any_missing = __syncthreads_or(missing);
    return made;
}

/* One stable pass of a radix sort, on the digit at `shift` of each rank less `lowest`. */
template <unsigned Warps>
__device__ void sort_by_digit(team<Warps> &us, const ranked_row *from, ranked_row *to,
                              uint32_t count, uint32_t lowest, unsigned shift, uint32_t digits) {
    unsigned warp = us.warp();
    uint32_t begin = warp * us.segment_size(count);
    uint32_t end = min(begin + us.segment_size(count), count);
    auto place_of = [=](ranked_row item) {
        return ((item.rank - lowest) >> shift) % digit_values * Warps + warp;
    };
    us.clear(us.words, digits * Warps);
    for (uint32_t i = begin + lane_index(); i < end; i += warp_lanes) {
        atomicAdd(&us.words[place_of(from[i])], 1U);
    }
    __syncthreads();
    sum_before_each(us, us.words, digits * Warps, 0);
    for (; begin < end; begin += warp_lanes) {
        bool inside = begin + lane_index() < end;
        ranked_row item = inside ? from[begin + lane_index()] : ranked_row{};
        uint32_t place = inside ? place_of(item) : no_rank;
        uint32_t peers = __match_any_sync(all_lanes, place);
        uint32_t index = inside ? us.words[place] + __popc(peers & lanes_below()) : 0;
        __syncwarp();
        if (inside) {
            to[index] = item;
            if (highest_lane(peers) == int(lane_index())) {
                us.words[place] = index + 1;
            }
        }
        __syncwarp();
    }
    __syncthreads();
}

/* Each of a few rows counts those that come before it. */
__device__ inline void sort_few(const ranked_row *from, ranked_row *to, uint32_t count) {
    if (threadIdx.x < count) {
        ranked_row item = from[threadIdx.x];
        uint32_t index = 0;
        for (uint32_t other = 0; other < count; other++) {
            index += from[other].rank < item.rank + (other < threadIdx.x);
        }
        to[index] = item;
    }
    __syncthreads();
}

template <unsigned Warps>
__device__ tallies sorted_tallies(team<Warps> &us, const visit &open, const ranker &rank_of) {
    uint32_t count = open.at.count;
    ranked_row *from = open.scratch;
    ranked_row *to = open.scratch + count;
    tallies made{nullptr, to, count, count, no_rank, 0, false};
    uint32_t missing = 0;
    for (uint32_t i = threadIdx.x; i < count; i += us.threads) {
        uint32_t rank = rank_of(open.rows[i].row);
        from[i] = {rank, i};
        made.note(rank, rank_of.bins);
        missing += rank == rank_of.bins;
    }
    made.lowest = us.least(made.lowest);
    made.highest = us.most(made.highest);
    made.any_missing = __syncthreads_or(int(missing));
    made.present -= made.any_missing ? us.sum(missing) : 0;
    if (!made.vary()) {
        return made;
    }
    if (count <= warp_lanes) {
        sort_few(from, to, count);
        return made;
    }
    uint32_t range = (made.any_missing ? rank_of.bins : made.highest) - made.lowest;
    for (unsigned shift = 0; range > 0; shift += digit_bits, range >>= digit_bits) {
        sort_by_digit(us, from, to, count, made.lowest, shift, min(range + 1, digit_values));
        made.sorted = to;
        ranked_row *spare = from;
        from = to;
        to = spare;
    }
    return made;
}

/* One pass over a column's tallies. Missing cells go left by coming first. */
struct walk {
    tallies along;
    uint32_t column, draw;
    uint32_t first_cut, last_cut; /* of those that are allowed */
    bool missing_left;

    __device__ tally at(const growth &work, const visit &open, uint32_t index, uint32_t end) const {
        if (index >= end) {
            return {};
        }
        index += missing_left ? along.present : 0;
        return along.at(work, open, index < along.count ? index : index - along.count);
    }
};

__device__ inline int64_t purity_of(const growth &work, uint32_t weight) {
    return ev_purity_of(weight, work.criterion, work.entropies);
}

/* What the warps before this one will have moved left. Their classes go to `left_weights`. */
template <unsigned Warps>
__device__ left_side earlier_segments(const growth &work, team<Warps> &us, const visit &open,
                                      const walk &pass, uint32_t begin, uint32_t end) {
    unsigned warp = us.warp();
    left_side own{0, 0, no_rank, 0};
    for (; begin < end; begin += warp_lanes) {
        tally one = pass.at(work, open, begin + lane_index(), end);
        if (work.classes && one.weight) {
            atomicAdd(&us.left_weights[warp][one.label], one.weight);
        }
        uint32_t filled = __ballot_sync(all_lanes, one.weight > 0);
        uint32_t last =
            filled ? __shfl_sync(all_lanes, one.rank, highest_lane(filled)) : own.last_rank;
        own = {own.weight + one.weight, own.rows + one.rows, last, own.total + one.sum};
    }
    own = {warp_sum(own.weight), warp_sum(own.rows), own.last_rank, warp_sum(own.total)};
    if (lane_index() == 0) {
        us.segments[warp] = own;
    }
    __syncthreads();
    for (uint32_t label = threadIdx.x; label < work.classes; label += us.threads) {
        for (uint32_t other = 0, before = 0; other < Warps; other++) {
            uint32_t weight = us.left_weights[other][label];
            us.left_weights[other][label] = before;
            before += weight;
        }
    }
    __syncthreads();
    left_side left{0, 0, no_rank, 0};
    for (unsigned other = 0; other < warp; other++) {
        left_side part = us.segments[other];
        left = {left.weight + part.weight, left.rows + part.rows,
                part.weight ? part.last_rank : left.last_rank, left.total + part.total};
    }
    return left;
}

/* The weight of the tally's class that is already on the left. Each lane is linked to the one
 * before it of its class, and the links double in length. */
__device__ inline uint32_t move_class_left(uint32_t *left_weights, const tally &one,
                                           unsigned lanes) {
    uint32_t peers = __match_any_sync(all_lanes, one.weight ? one.label : no_rank);
    int link = highest_lane(peers & lanes_below());
    uint32_t through = one.weight;
    for (unsigned reach = 1; reach < lanes; reach *= 2) {
        uint32_t more = __shfl_sync(all_lanes, through, max(link, 0));
        int further = __shfl_sync(all_lanes, link, max(link, 0));
        through += link < 0 ? 0 : more;
        link = link < 0 ? link : further;
    }
    through += left_weights[one.label];
    __syncwarp();
    if (one.weight && highest_lane(peers) == int(lane_index())) {
        left_weights[one.label] = through;
    }
    __syncwarp();
    return through - one.weight;
}

/* Adds the first `lanes` lanes' values to `running`, and returns it as it was before this lane's.
 */
template <typename Value>
__device__ Value advance_sum(Value &running, Value value, unsigned lanes) {
    Value through = running + warp_scan(value, lanes);
    running = __shfl_sync(all_lanes, through, int(lanes) - 1);
    return through - value;
}

__device__ inline double score_of(const growth &work, const measures &known, const left_side &left,
                                  int64_t right_purity) {
    if (!work.classes) {
        double expected = double(known.total) / known.weight * left.weight;
        return ev_regression_score(double(left.total) - expected, left.weight, known.weight);
    }
    return ev_side_score(left.total, left.weight, work.criterion, work.entropies) +
           ev_side_score(right_purity, known.weight - left.weight, work.criterion, work.entropies);
}

/* Considers the cut just before `one`. */
__device__ inline void consider(const growth &work, const visit &open, const walk &pass,
                                const tally &one, const left_side &left, int64_t right_purity,
                                candidate &best) {
    uint32_t fewest = work.min_leaf_rows;
    if (!one.weight || left.last_rank >= one.rank || left.last_rank > pass.last_cut ||
        one.rank <= pass.first_cut ||
        (fewest > 1 && (left.rows < fewest || open.at.count - left.rows < fewest))) {
        return;
    }
    double score = score_of(work, open.known, left, right_purity);
    if (score > best.score) {
        bool heavier = left.weight >= open.known.weight - left.weight;
        best = {score,
                2 * pass.draw + pass.missing_left,
                max(pass.first_cut, left.last_rank),
                one.rank,
                pass.column,
                pass.along.any_missing ? pass.missing_left : heavier};
    }
}

/* Each thread keeps its own best. */
template <unsigned Warps>
__device__ void take_walk(const growth &work, team<Warps> &us, const visit &open, const walk &pass,
                          candidate &best) {
    uint32_t *left_weights = us.left_weights[us.warp()];
    uint32_t begin = us.warp() * us.segment_size(pass.along.count);
    uint32_t end = min(begin + us.segment_size(pass.along.count), pass.along.count);
    for (uint32_t label = lane_index(); label < work.classes; label += warp_lanes) {
        left_weights[label] = 0;
    }
    __syncwarp();
    left_side moved{0, 0, no_rank, 0};
    int64_t unmoved_purity = open.known.total;
    if (Warps > 1) {
        moved = earlier_segments(work, us, open, pass, begin, end);
    }
    if (Warps > 1 && work.classes && begin < end) {
        unmoved_purity = 0;
        for (uint32_t label = lane_index(); label < work.classes; label += warp_lanes) {
            moved.total += purity_of(work, left_weights[label]);
            unmoved_purity += purity_of(work, us.class_weights[label] - left_weights[label]);
        }
        moved.total = warp_sum(moved.total);
        unmoved_purity = warp_sum(unmoved_purity);
    }
    for (; begin < end; begin += warp_lanes) {
        tally one = pass.at(work, open, begin + lane_index(), end);
        uint32_t filled = __ballot_sync(all_lanes, one.weight > 0);
        if (!filled) {
            continue;
        }
        unsigned lanes = highest_lane(filled) + 1;
        int previous = highest_lane(filled & lanes_below());
        uint32_t previous_rank = __shfl_sync(all_lanes, one.rank, max(previous, 0));
        left_side left{advance_sum(moved.weight, one.weight, lanes),
                       work.min_leaf_rows > 1 ? advance_sum(moved.rows, one.rows, lanes) : 0,
                       previous < 0 ? moved.last_rank : previous_rank, 0};
        moved.last_rank = __shfl_sync(all_lanes, one.rank, int(lanes) - 1);
        int64_t gained = one.sum;
        int64_t right_purity = 0;
        if (work.classes) {
            uint32_t before = move_class_left(left_weights, one, lanes);
            uint32_t right = us.class_weights[one.label] - before;
            gained = purity_of(work, before + one.weight) - purity_of(work, before);
            int64_t lost = purity_of(work, right - one.weight) - purity_of(work, right);
            right_purity = advance_sum(unmoved_purity, lost, lanes);
        }
        left.total = advance_sum(moved.total, gained, lanes);
        consider(work, open, pass, one, left, right_purity, best);
    }
    __syncthreads();
}

/* False if the column does not vary in the node. `counted` is its histogram, or NULL. */
template <unsigned Warps>
__device__ bool search_column(const growth &work, team<Warps> &us, const visit &open,
                              uint32_t column, uint32_t draw, const uint32_t *counted,
                              candidate &best) {
    ranker rank_of(work, open.at.tree, column);
    size_t cells = (size_t{rank_of.bins} + 1) * work.rank_cells;
    if (!counted && cells * work.cell_words <= us.word_count && cells < open.at.count) {
        us.clear(us.words, uint32_t(cells) * work.cell_words);
        count_rows(work, open.known, rank_of, open.rows, open.at.count, us.words);
        counted = us.words;
    }
    tallies along = counted ? tallies_of_cells(work, us, counted, rank_of.bins)
                            : sorted_tallies(us, open, rank_of);
    if (!along.vary()) {
        return false;
    }
    walk pass{along, column, draw, 0, no_rank, false};
    if (work.splits == EV_SPLITS_RANDOM && along.lowest < along.highest) {
        pass.first_cut = pass.last_cut =
            ev_random_cut(rank_of.centres, along.lowest, along.highest, open.at.seed, column);
    }
    do {
        take_walk(work, us, open, pass, best);
        pass.missing_left = !pass.missing_left;
    } while (pass.missing_left && along.any_missing);
    return true;
}

} // namespace ev::grow
#endif
