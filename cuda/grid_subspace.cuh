/* The subspace kernel. A block has a tile of rows, of which each lane holds four. Each of its warps
 * walks a part of the tree in grid_plan.h, and passes over a subtree when no row has a point at its
 * top. The terms of rows that have the same point are added first, so a point costs one atomic. */
#ifndef EVOLVD_CUDA_GRID_SUBSPACE_CUH
#define EVOLVD_CUDA_GRID_SUBSPACE_CUH

#include "grid.cuh"

namespace ev::subspace {

constexpr unsigned most_threads = EV_GRID_PARTS * warp_lanes;
constexpr unsigned lane_rows = 4;
constexpr unsigned tile_rows = lane_rows * warp_lanes;

using slots = four<uint32_t>;

/* A frame is what a warp found at one depth: a line of values, and then one of slots. */
template <typename Real> constexpr unsigned line_bytes = tile_rows * sizeof(Real);
template <typename Real> constexpr unsigned frame_bytes = line_bytes<Real> + line_bytes<uint32_t>;

template <typename Item> __device__ Item &in_shared(unsigned offset) {
    extern __shared__ uint4 walk_memory[];
    return *reinterpret_cast<Item *>(reinterpret_cast<char *>(walk_memory) + offset);
}

/* Keeps the value in a register, where the compiler would work it out again at every step. */
__device__ inline unsigned held(unsigned value) {
    return __shfl_sync(all_lanes, value, int(lane_index()));
}

__device__ inline float lesser(float a, float b) {
    return fminf(a, b);
}

__device__ inline double lesser(double a, double b) {
    return a < b ? a : b;
}

__device__ inline uint32_t top_word(float value) {
    return __float_as_uint(value);
}

__device__ inline uint32_t top_word(double value) {
    return uint32_t(__double2hiint(value));
}

__device__ inline uint32_t warp_least(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(all_lanes, value);
#else
    return warp_reduce(value, [](uint32_t a, uint32_t b) { return a < b ? a : b; });
#endif
}

template <typename Real> __device__ Real widest_hat(Real x) {
    return 2 * lesser(x, 1 - x);
}

/* What a subspace's own dimension multiplies by, with the sign bit set in odd cells. Plain hats
 * replace the root's, so they are divided by it; where that is zero, so are they. */
template <typename Real, bool modified> __device__ Real signed_factor(float x, float cells) {
    float cell = floorf(fminf(x * cells, cells - 1));
    Real rising = x * cells - cell; /* exact */
    Real falling = 1 - rising;
    Real half = lesser(rising, falling);
    Real factor = modified ? 2 * (cell == 0           ? falling
                                  : cell == cells - 1 ? rising
                                                      : half)
                           : 2 * half / (widest_hat<Real>(x) + Real(1e-30));
    return copysign(factor, Real(__uint_as_float(__float_as_uint(cell + 0x1p23F) << 31U)));
}

/* Each lane's share of a few points' sums. Adding them up across the warp together takes far fewer
 * instructions than one by one. */
template <typename Real> struct sum_queue {
    static constexpr unsigned entry_bytes = warp_lanes * sizeof(Real);
    static constexpr unsigned bytes = warp_lanes / 4 * entry_bytes;

    unsigned start; /* of [entry][lane], in shared memory */
    unsigned next = start + lane_index() * sizeof(Real);
    /* Where `next` is for entry lane / 4, which this lane helps to add up. */
    unsigned own_entry = held(next + lane_index() / 4 * entry_bytes);
    unsigned end = held(next + bytes);
    uint32_t own_slot = 0;

    __device__ void flush(const grid_pass<Real> &pass) {
        unsigned lane = lane_index();
        __syncwarp();
        /* Neighbouring entries are read from opposite halves, which are in different banks. */
        const four<Real> *quarters = &in_shared<four<Real>>(start);
        unsigned first = lane / 4 * 8 + lane % 8;
        four<Real> a = quarters[first];
        four<Real> b = quarters[first ^ 4U];
        __syncwarp();
        Real total = ((a[0] + a[1]) + (a[2] + a[3])) + ((b[0] + b[1]) + (b[2] + b[3]));
        total += __shfl_xor_sync(all_lanes, total, 1);
        total += __shfl_xor_sync(all_lanes, total, 2);
        if (lane % 4 == 0 && own_entry < next) {
            pass.add(own_slot, total);
        }
        next -= bytes;
    }

    __device__ void push(const grid_pass<Real> &pass, uint32_t slot, Real share) {
        in_shared<Real>(next) = share;
        own_slot = next == own_entry ? slot : own_slot;
        next += entry_bytes;
        /* The lanes agree, but only a vote tells the compiler so. */
        if (__any_sync(all_lanes, next == end)) {
            flush(pass);
        }
    }
};

/* A block's shared memory has each warp's queue, then each warp's frames, then lines of factors. */
template <typename Real> size_t warp_bytes(const ev_subspace_tree &tree) {
    return sum_queue<Real>::bytes + (tree.depth + 1) * frame_bytes<Real>;
}

template <typename Real, bool modified> struct walker {
    using reals = four<Real>;

    const ev_subspace *subspaces;
    const uint32_t *children;
    const float *columns; /* at this lane's rows */
    unsigned dimensions;
    unsigned first_values, first_slots; /* this lane's places in shared memory, at the root */
    /* The coarser levels' factors are worked out once for the block. */
    unsigned first_factors; /* [level - 2][dimension][lane], at this lane */
    unsigned kept_lines;
    unsigned begin, end;

    __device__ reals &values_at(unsigned depth) const {
        return in_shared<reals>(first_values + depth * frame_bytes<Real>);
    }

    __device__ slots &slots_at(unsigned depth) const {
        return in_shared<slots>(first_slots + depth * frame_bytes<Real>);
    }

    __device__ reals &kept_factors(unsigned line) const {
        return in_shared<reals>(first_factors + line * line_bytes<Real>);
    }

    __device__ four<float> column(unsigned dimension) const {
        return *reinterpret_cast<const four<float> *>(columns + dimension * EV_GRID_BLOCK_ROWS);
    }

    __device__ reals work_out_factors(unsigned dimension, unsigned level) const {
        auto cells = float(1U << (level - 1));
        four<float> x = column(dimension);
        reals factors;
#pragma unroll
        for (unsigned row = 0; row < lane_rows; row++) {
            factors[row] = signed_factor<Real, modified>(x[row], cells);
        }
        return factors;
    }

    __device__ reals factors_of(const ev_subspace &subspace) const {
        unsigned line = (subspace.level - 2U) * dimensions + subspace.dimension;
        return line < kept_lines ? kept_factors(line)
                                 : work_out_factors(subspace.dimension, subspace.level);
    }

    __device__ void keep_factors(unsigned warp, unsigned warps) const {
        for (unsigned at = warp; at < kept_lines; at += warps) {
            kept_factors(at) = work_out_factors(at % dimensions, 2 + at / dimensions);
        }
    }

    __device__ void start_at_root() const {
        reals values;
        slots found;
#pragma unroll
        for (unsigned row = 0; row < lane_rows; row++) {
            values[row] = 1;
            found[row] = EV_GRID_ROOT_SLOT;
            for (unsigned dimension = 0; !modified && dimension < dimensions; dimension++) {
                values[row] *= widest_hat<Real>(column(dimension)[row]);
            }
        }
        values_at(0) = values;
        slots_at(0) = found;
    }

    /* Returns the next subspace to try. `visit(vacant, slots, values)` is called on all lanes, and
     * returns whether any row has a point. */
    template <typename Visit>
    __device__ unsigned take_step(unsigned at, const ev_subspace &subspace, Visit visit) const {
        reals factors = factors_of(subspace);
        slots found = slots_at(subspace.depth - (subspace.level == 2));
        reals values = values_at(subspace.depth - 1);
#pragma unroll
        for (unsigned row = 0; row < lane_rows; row++) {
            uint32_t child = found[row] << 1U | top_word(factors[row]) >> 31U;
            found[row] = __ldg(children + (subspace.table + child));
            values[row] *= magnitude(factors[row]);
        }
        if (!visit(subspace.vacant, found, values)) {
            return subspace.skip;
        }
        if (at + 1 != subspace.skip) {
            values_at(subspace.depth) = values;
            slots_at(subspace.depth) = found;
        }
        return at + 1;
    }

    __device__ static bool any_point(uint32_t vacant, const slots &found) {
        uint32_t differences = 0;
#pragma unroll
        for (unsigned row = 0; row < lane_rows; row++) {
            differences |= found[row] ^ vacant;
        }
        return __any_sync(all_lanes, differences != 0);
    }

    __device__ ev_subspace subspace_at(unsigned at) const {
        uint4 words = __ldg(reinterpret_cast<const uint4 *>(subspaces + at));
        ev_subspace subspace;
        memcpy(&subspace, &words, sizeof subspace);
        return subspace;
    }

    template <typename Visit> __device__ void walk(Visit visit) const {
        if (begin == 0) {
            visit(EV_GRID_ROOT_SLOT - 1, slots(slots_at(0)), reals(values_at(0)));
        }
        unsigned at = 1;
        /* Of what comes before the part, only the ancestors are needed. */
        while (at < begin) {
            ev_subspace subspace = subspace_at(at);
            at = subspace.skip <= begin
                     ? subspace.skip
                     : take_step(at, subspace,
                                 [](uint32_t vacant, const slots &found, const reals &) {
                                     return any_point(vacant, found);
                                 });
        }
        while (at < end) {
            at = take_step(at, subspace_at(at), visit);
        }
    }

    /* A term is added one step late, by when its coefficient has arrived. */
    __device__ reals outputs(const Real *by_slot) const {
        reals totals{};
        reals coefficients{};
        reals waiting{};
        walk([&](uint32_t vacant, const slots &found, const reals &values) {
            if (!any_point(vacant, found)) {
                return false;
            }
#pragma unroll
            for (unsigned row = 0; row < lane_rows; row++) {
                totals[row] += coefficients[row] * waiting[row];
                coefficients[row] = __ldg(by_slot + found[row]);
            }
            waiting = values;
            return true;
        });
#pragma unroll
        for (unsigned row = 0; row < lane_rows; row++) {
            totals[row] += coefficients[row] * waiting[row];
        }
        return totals;
    }

    /* How many slots lie between `slot` and the tile's next one. Earlier ones wrap around, so this
     * is negative if there is none. */
    __device__ static int32_t gap_after(uint32_t slot, const slots &found) {
        uint32_t gap = found[0] + ~slot;
#pragma unroll
        for (unsigned row = 1; row < lane_rows; row++) {
            gap = min(gap, found[row] + ~slot);
        }
        return int32_t(warp_least(gap));
    }

    template <bool squared>
    __device__ void add_sums(const grid_pass<Real> &pass, const reals &amounts,
                             sum_queue<Real> queue) const {
        walk([&](uint32_t slot, const slots &found, const reals &values) {
            int32_t gap = gap_after(slot, found);
            if (gap < 0) {
                return false;
            }
            do {
                slot += 1 + gap;
                gap = gap_after(slot, found);
                Real share = 0;
#pragma unroll
                for (unsigned row = 0; row < lane_rows; row++) {
                    if (found[row] == slot) {
                        share += (squared ? values[row] * values[row] : values[row]) * amounts[row];
                    }
                }
                queue.push(pass, slot, share);
            } while (gap >= 0);
            return true;
        });
        queue.flush(pass);
    }
};

/* Gives every warp the sum of the warps' shares. */
template <typename Real> __device__ four<Real> add_across_warps(four<Real> share) {
    auto *shares = &in_shared<four<Real>>(0);
    shares[threadIdx.x] = share;
    __syncthreads();
    four<Real> totals{};
#pragma unroll 1
    for (unsigned thread = lane_index(); thread < blockDim.x; thread += warp_lanes) {
        share = shares[thread];
#pragma unroll
        for (unsigned row = 0; row < lane_rows; row++) {
            totals[row] += share[row];
        }
    }
    __syncthreads();
    return totals;
}

/* They go to the host's memory, so the lanes swap rows to make each store a consecutive one. */
template <typename Real>
__device__ void write_outputs(const grid_pass<Real> &pass, four<Real> outputs) {
    in_shared<four<Real>>(lane_index() * sizeof outputs) = outputs;
    __syncwarp();
    size_t first = size_t{blockIdx.x} * tile_rows;
    for (unsigned at = lane_index(); at < tile_rows && first + at < pass.rows; at += warp_lanes) {
        pass.outputs[first + at] = in_shared<Real>(at * sizeof(Real));
    }
}

template <typename Real, bool modified>
__global__ void __launch_bounds__(most_threads, resident_blocks<Real>)
    run(grid_pass<Real> pass, const __grid_constant__ ev_subspace_tree tree, unsigned kept_lines) {
    using reals = four<Real>;
    unsigned warps = blockDim.x / warp_lanes;
    unsigned warp = warp_index();
    unsigned lane = lane_index();
    unsigned queue = warp * sum_queue<Real>::bytes;
    unsigned all_frames = warps * sum_queue<Real>::bytes;
    unsigned frames_bytes = unsigned(tree.depth + 1) * frame_bytes<Real>;
    unsigned frames = all_frames + warp * frames_bytes;
    size_t first = (size_t{blockIdx.x} * warp_lanes + lane) * lane_rows;
    unsigned parts = EV_GRID_PARTS / warps;
    walker<Real, modified> own{tree.subspaces,
                               tree.children,
                               pass.columns_at(first),
                               pass.dimensions,
                               held(frames + lane * sizeof(reals)),
                               held(frames + line_bytes<Real> + lane * sizeof(slots)),
                               held(all_frames + warps * frames_bytes + lane * sizeof(reals)),
                               kept_lines,
                               tree.cuts[warp * parts],
                               tree.cuts[(warp + 1) * parts]};
    own.keep_factors(warp, warps);
    own.start_at_root();
    __syncthreads();
    reals values{};
    if (pass.coefficients) {
        values = add_across_warps(own.outputs(pass.coefficients));
    }
    if (pass.outputs) {
        if (warp == 0) {
            write_outputs(pass, values);
        }
        return;
    }
#pragma unroll
    for (unsigned row = 0; row < lane_rows; row++) {
        values[row] = pass.amount(first + row, values[row]);
    }
    if (pass.squares()) {
        own.template add_sums<true>(pass, values, {queue});
    } else {
        own.template add_sums<false>(pass, values, {queue});
    }
}

} // namespace ev::subspace
#endif
