/* The subspace kernel. A block has 32 rows, one for each lane, and each of its warps walks a part
 * of the tree in grid_plan.h, passing over a subtree when no lane has a point at its top. Lanes
 * that have the same point add their terms together first, so a point costs one atomic. */
#ifndef EVOLVD_CUDA_GRID_SUBSPACE_CUH
#define EVOLVD_CUDA_GRID_SUBSPACE_CUH

#include "grid.cuh"

namespace ev::subspace {

constexpr unsigned most_threads = EV_GRID_PARTS * warp_lanes;

/* What a warp found at one depth, in shared memory. */
template <typename Real> struct frame {
    Real values[warp_lanes];
    uint32_t slots[warp_lanes];
    uint32_t peers[warp_lanes]; /* the lanes that are in the same cell */
};

template <typename Real> size_t shared_bytes(const ev_subspace_tree &tree, size_t warps) {
    return warps * ((tree.depth + 1) * sizeof(frame<Real>) + warp_lanes * sizeof(Real));
}

__device__ inline float lesser(float a, float b) {
    return fminf(a, b);
}

__device__ inline double lesser(double a, double b) {
    return a < b ? a : b;
}

template <typename Real> __device__ Real widest_hat(Real x) {
    return 2 * lesser(x, 1 - x);
}

/* What the subspace's own dimension multiplies by. Plain hats replace the root's, so they are
 * divided by it; where that is zero, so are they. */
template <typename Real, bool modified>
__device__ Real factor_at(float x, float cells, unsigned *side) {
    float cell = floorf(fminf(x * cells, cells - 1));
    Real rising = x * cells - cell; /* exact */
    Real falling = 1 - rising;
    *side = __float_as_uint(cell + 0x1p23F) & 1U;
    Real half = lesser(rising, falling);
    if (modified) {
        return 2 * (cell == 0 ? falling : cell == cells - 1 ? rising : half);
    }
    return 2 * half / (widest_hat<Real>(x) + Real(1e-30));
}

template <typename Real, bool modified> struct walker {
    const ev_subspace *subspaces;
    const uint32_t *children;
    const float *columns; /* at this lane's row */
    frame<Real> *frames;
    unsigned begin, end;

    __device__ void start_at_root(unsigned dimensions) const {
        Real value = 1;
        for (unsigned dimension = 0; !modified && dimension < dimensions; dimension++) {
            value *= widest_hat<Real>(columns[dimension * EV_GRID_BLOCK_ROWS]);
        }
        unsigned lane = lane_index();
        frames[0].values[lane] = value;
        frames[0].slots[lane] = EV_GRID_ROOT_SLOT;
        frames[0].peers[lane] = all_lanes;
    }

    /* Calls visit(slot, value, peers) on all lanes, for each subspace in which one has a point. */
    template <bool with_peers, typename Visit> __device__ void walk(Visit visit) const {
        unsigned lane = lane_index();
        if (begin == 0) {
            visit(EV_GRID_ROOT_SLOT, frames[0].values[lane], frames[0].peers[lane]);
        }
        for (unsigned at = 1; at < end;) {
            uint4 words = __ldg(reinterpret_cast<const uint4 *>(subspaces + at));
            ev_subspace subspace;
            memcpy(&subspace, &words, sizeof subspace);
            /* Of what comes before the part, only the ancestors are needed. */
            if (subspace.skip <= begin) {
                at = subspace.skip;
                continue;
            }
            unsigned side = 0;
            Real factor = factor_at<Real, modified>(
                __ldg(columns + unsigned{subspace.dimension} * EV_GRID_BLOCK_ROWS), subspace.cells,
                &side);
            const frame<Real> &parent = frames[subspace.parent_depth];
            uint32_t slot = parent.slots[lane];
            if (slot != EV_GRID_NO_SLOT) {
                slot = __ldg(children + (subspace.table + 2 * slot + side));
            }
            frame<Real> *own = frames + subspace.depth;
            Real value = own[-1].values[lane] * factor;
            uint32_t peers = 0;
            if (with_peers) {
                peers = parent.peers[lane] & (__ballot_sync(all_lanes, side) ^ (side - 1));
                own->peers[lane] = peers;
            }
            own->values[lane] = value;
            own->slots[lane] = slot;
            if (!__any_sync(all_lanes, slot != EV_GRID_NO_SLOT)) {
                at = subspace.skip;
                continue;
            }
            if (at >= begin) {
                visit(slot, value, peers);
            }
            at++;
        }
    }

    __device__ Real output(const Real *coefficients) const {
        /* A term is added one step late, by when its coefficient has arrived. */
        Real total = 0;
        Real coefficient = 0;
        Real waiting = 0;
        walk<false>([&](uint32_t slot, Real value, uint32_t /*peers*/) {
            total += coefficient * waiting;
            coefficient = __ldg(coefficients + slot);
            waiting = value;
        });
        return total + coefficient * waiting;
    }

    /* Peers form a list, which is summed into its head by doubling the links. The last lane has no
     * later peer, so the link -1 leads to itself. */
    __device__ void add_sums(const grid_pass<Real> &pass, Real amount) const {
        bool squared = pass.squares();
        uint32_t earlier_lanes = (1U << lane_index()) - 1;
        uint32_t later_lanes = ~earlier_lanes << 1U;
        walk<true>([&](uint32_t slot, Real value, uint32_t peers) {
            Real term = (squared ? value * value : value) * amount;
            int next = __ffs(int(peers & later_lanes)) - 1;
            bool is_head = (peers & earlier_lanes) == 0;
#pragma unroll
            for (unsigned reach = 1; reach < warp_lanes; reach *= 2) {
                Real later = __shfl_sync(all_lanes, term, next);
                if (next >= 0) {
                    term += later;
                }
                if (2 * reach < warp_lanes) {
                    next = __shfl_sync(all_lanes, next, next);
                }
            }
            if (is_head && slot != EV_GRID_NO_SLOT) {
                pass.add(slot, term);
            }
        });
    }
};

template <typename Real, bool modified>
__global__ void __launch_bounds__(most_threads) run(grid_pass<Real> pass, ev_subspace_tree tree) {
    extern __shared__ uint4 walk_memory[];
    unsigned warps = blockDim.x / warp_lanes;
    unsigned warp = warp_index();
    Real *shares = reinterpret_cast<Real *>(walk_memory);
    auto *frames = reinterpret_cast<frame<Real> *>(shares + blockDim.x);
    size_t row = size_t{blockIdx.x} * warp_lanes + lane_index();
    unsigned parts = EV_GRID_PARTS / warps;
    walker<Real, modified> own{tree.subspaces,          tree.children,
                               pass.columns_at(row),    frames + warp * (tree.depth + 1),
                               tree.cuts[warp * parts], tree.cuts[(warp + 1) * parts]};
    own.start_at_root(pass.dimensions);
    Real output = 0;
    if (pass.coefficients) {
        shares[threadIdx.x] = own.output(pass.coefficients);
        __syncthreads();
        for (unsigned other = 0; other < warps; other++) {
            output += shares[other * warp_lanes + lane_index()];
        }
    }
    if (!pass.outputs) {
        own.add_sums(pass, pass.amount(row, output));
    } else if (warp == 0 && row < pass.rows) {
        pass.outputs[row] = output;
    }
}

} // namespace ev::subspace
#endif
