/* The kernels behind score_auc and score_pairs; scoring/bins.h describes the bins. A warp has one
 * program. Outputs go from registers to a histogram in shared memory and are never stored. */
#ifndef EVOLVD_CUDA_AUC_KERNELS_CUH
#define EVOLVD_CUDA_AUC_KERNELS_CUH

#include "interpret.cuh"

#include <cuda_fp16.h>

namespace ev {

/* The rows of one tile that are on one side. */
struct tile_part {
    uint32_t tile;
    uint32_t rows;
    uint32_t mask[tile_rows / 32];

    /* Bit i is set if this lane's ith row is in the part. */
    __device__ unsigned lane_mask() const {
        unsigned bits = 0;
        EV_EACH_ROW(four, lane_rows / 4) {
            unsigned row = row_in_tile(4 * four);
            bits |= (mask[row / 32] >> (row % 32) & 0xfU) << (4 * four);
        }
        return bits;
    }
};

/* The parts that one block takes. */
struct alignas(16) part_run {
    uint32_t first;
    uint32_t end;
    uint32_t side;
};

struct sweep_plan {
    uint32_t runs;
    uint32_t warps; /* in a block */
};

/* Starts as zeros. */
struct program_totals {
    ev_binning binning;
    uint32_t highest;         /* EV_AUC_PAPER: the ordered bits of the largest output */
    uint32_t highest_negated; /* and of the largest negated output */
};

struct auc_work {
    tiled_rows rows;
    const tile_part *parts;
    const part_run *runs;
    sweep_plan plan;
    uint32_t sides;
    uint32_t programs;
    const program_entry *entries;
    const ev_instruction *code;
    program_totals *totals; /* in the order of the entries */
    uint32_t *counts;       /* likewise, and starting as zeros */

    __device__ uint32_t *histogram(unsigned program, unsigned side) const {
        return counts + size_t{program * sides + side} * EV_AUC_BINS;
    }
};

/* More warps hide more latency and share more columns, which is worth having only 64 registers. */
constexpr unsigned sweep_warps = 32;
constexpr unsigned tiles_between_waits = 4;
constexpr unsigned small_block_warps = 4;

__device__ inline unsigned program_of_warp(unsigned block) {
    return block * (blockDim.x / warp_lanes) + warp_index();
}

/* The upper median of the finite ones among two values a lane, or 0. */
__device__ inline float finite_median(float first, float second) {
    const float own[] = {isfinite(first) ? first : INFINITY, isfinite(second) ? second : INFINITY};
    unsigned count = warp_sum(unsigned(own[0] < INFINITY) + unsigned(own[1] < INFINITY));
    unsigned below[2] = {};
    for (unsigned lane = 0; lane < warp_lanes; lane++) {
        for (float value : own) {
            float other = __shfl_sync(all_lanes, value, int(lane));
            below[0] += other < own[0];
            below[1] += other < own[1];
        }
    }
    float median = warp_max(fmaxf(below[0] <= count / 2 ? own[0] : -INFINITY,
                                  below[1] <= count / 2 ? own[1] : -INFINITY));
    return count > 0 ? median : 0;
}

/* The probes are the first rows of their tile, so half of the lanes evaluate four each. */
__global__ void find_fine_bins(auc_work work, tiled_rows probes) {
    static_assert(EV_AUC_PROBES == 2 * warp_lanes);
    unsigned program = program_of_warp(blockIdx.x);
    if (program >= work.programs) {
        return;
    }
    program_entry entry = work.entries[program];
    auto four = interpret<4>(work.code + entry.first, entry.length, probes.values);
    float own[2];
    EV_EACH_ROW(index, 2) {
        float handed_over = __shfl_xor_sync(all_lanes, four.at[2 + index], warp_lanes / 2);
        own[index] = lane_index() < warp_lanes / 2 ? four.at[index] : handed_over;
    }
    float centre = finite_median(own[0], own[1]);
    unsigned first = ev_exponent_of(own[0] - centre) % 0xffU;
    unsigned second = ev_exponent_of(own[1] - centre) % 0xffU;
    ev_binning binning = ev_fine_binning(centre, warp_sum(first + second),
                                         warp_sum(unsigned(first > 0) + unsigned(second > 0)));
    if (lane_index() == 0) {
        work.totals[program].binning = binning;
    }
}

/* A sweep hands each tile's outputs to one of the three collectors below. */
struct range_collector {
    float low = INFINITY;
    float high = -INFINITY;

    __device__ range_collector(const program_totals &, uint32_t *) {
    }

    template <typename Filter> __device__ void take(const float (&at)[lane_rows], Filter counts) {
        EV_EACH_ROW(row, lane_rows) {
            if (counts(row) && isfinite(at[row])) {
                low = fminf(low, at[row]);
                high = fmaxf(high, at[row]);
            }
        }
    }

    __device__ void hand_in(program_totals &totals, uint32_t *) const {
        uint32_t highest = to_ordered_bits(warp_max(high));
        uint32_t highest_negated = to_ordered_bits(-warp_min(low));
        if (lane_index() == 0) {
            atomicMax(&totals.highest, highest);
            atomicMax(&totals.highest_negated, highest_negated);
        }
    }
};

struct histogram_collector {
    uint32_t *bins; /* this warp's own */

    __device__ explicit histogram_collector(uint32_t *shared) : bins(shared) {
        for (unsigned bin = lane_index(); bin < EV_AUC_BINS / 4; bin += warp_lanes) {
            reinterpret_cast<uint4 *>(bins)[bin] = {};
        }
        __syncwarp();
    }

    __device__ void hand_in(program_totals &, uint32_t *counts) const {
        __syncwarp();
        for (unsigned bin = lane_index(); bin < EV_AUC_BINS; bin += warp_lanes) {
            if (bins[bin] > 0) {
                atomicAdd(&counts[bin], bins[bin]);
            }
        }
    }
};

struct paper_collector : histogram_collector {
    ev_binning binning;

    __device__ paper_collector(const program_totals &totals, uint32_t *shared)
        : histogram_collector(shared),
          binning(ev_paper_binning(-from_ordered_bits(totals.highest_negated),
                                   from_ordered_bits(totals.highest))) {
    }

    template <typename Filter> __device__ void take(const float (&at)[lane_rows], Filter counts) {
        constexpr float last = EV_PAPER_THRESHOLDS - 1;
        EV_EACH_ROW(row, lane_rows) {
            float place = (0.5F * at[row] - binning.origin) / binning.scale * last;
            if (counts(row)) {
                atomicAdd(&bins[ev_fine_bin_at(unsigned(fminf(fmaxf(place, 0), last)))], 1);
            }
        }
    }
};

__device__ inline uint32_t to_halves(float low, float high) {
#if __CUDA_ARCH__ >= 800
    uint32_t halves;
    asm("cvt.rz.f16x2.f32 %0, %1, %2;" : "=r"(halves) : "f"(high), "f"(low));
    return halves;
#else
    return __half_as_ushort(__float2half_rz(low)) |
           uint32_t{__half_as_ushort(__float2half_rz(high))} << 16U;
#endif
}

struct fine_collector : histogram_collector {
    float factor;
    float term; /* exact, since the scale is a power of two */

    __device__ fine_collector(const program_totals &totals, uint32_t *shared)
        : histogram_collector(shared), factor(-totals.binning.scale),
          term(totals.binning.origin * totals.binning.scale) {
    }

    template <typename Filter> __device__ void take(const float (&at)[lane_rows], Filter counts) {
        EV_EACH_ROW(pair, lane_rows / 2) {
            uint32_t halves =
                to_halves(fmaf(at[2 * pair], factor, term), fmaf(at[2 * pair + 1], factor, term));
            if (counts(2 * pair)) {
                atomicAdd(&bins[(halves & 0xffffU) >> 6U], 1);
            }
            if (counts(2 * pair + 1)) {
                atomicAdd(&bins[halves >> 22U], 1);
            }
        }
    }
};

/* A block runs its programs over some tiles of one side. Its warps stay within a few tiles of each
 * other, so that most columns come from the first-level cache, and neighbouring blocks take the
 * same tiles, so that the rest come from the second. */
template <typename Collector>
__global__ void __launch_bounds__(sweep_warps *warp_lanes) sweep(auc_work work) {
    extern __shared__ uint4 histograms[];
    auto groups = unsigned(groups_of(blockDim.x / warp_lanes, work.programs));
    part_run run = work.runs[blockIdx.x / groups];

    /* Spare warps of the last group repeat its last program and hand in nothing. */
    unsigned wanted = program_of_warp(blockIdx.x % groups);
    unsigned program = min(wanted, work.programs - 1);
    program_entry entry = work.entries[program];
    Collector collector(work.totals[program],
                        reinterpret_cast<uint32_t *>(histograms) + warp_index() * EV_AUC_BINS);
    for (uint32_t at = run.first; at < run.end; at++) {
        const tile_part *part = work.parts + at;
        bool whole = part->rows == tile_rows;
        auto outputs =
            interpret<lane_rows>(work.code + entry.first, entry.length, work.rows.tile(part->tile));
        if (whole) {
            collector.take(outputs.at, [](unsigned) { return true; });
        } else {
            unsigned mask = part->lane_mask();
            collector.take(outputs.at, [=](unsigned row) { return (mask >> row & 1U) != 0; });
        }
        if ((at - run.first) % tiles_between_waits == tiles_between_waits - 1) {
            __syncthreads();
        }
    }
    if (wanted == program) {
        collector.hand_in(work.totals[program], work.histogram(program, run.side));
    }
}

/* See ev_sides_aucs. A warp compares one side of one program with every later side. */
__global__ void count_half_wins(auc_work work, uint64_t *half_wins) {
    constexpr unsigned steps = EV_AUC_BINS / warp_lanes;
    unsigned program = program_of_warp(blockIdx.x) / (work.sides - 1);
    unsigned low = program_of_warp(blockIdx.x) % (work.sides - 1);
    if (program >= work.programs) {
        return;
    }
    auto count_at = [&](unsigned side, unsigned step) {
        return work.histogram(program, side)[ev_fine_bin_at(step * warp_lanes + lane_index())];
    };
    uint32_t beaten[steps]; /* the half wins of one row in each of this lane's bins */
    uint32_t below = 0;
    EV_EACH_ROW(step, steps) {
        uint32_t tied = count_at(low, step);
        uint32_t so_far = warp_scan(tied);
        beaten[step] = 2 * (below + so_far) - tied;
        below += __shfl_sync(all_lanes, so_far, int(warp_lanes - 1));
    }
    half_wins += size_t{work.entries[program].index} * (work.sides * (work.sides - 1) / 2);
    for (unsigned high = low + 1; high < work.sides; high++) {
        uint64_t wins = 0;
        EV_EACH_ROW(step, steps) {
            wins += uint64_t{count_at(high, step)} * beaten[step];
        }
        wins = warp_sum(wins);
        if (lane_index() == 0) {
            half_wins[high * (high - 1) / 2 + low] = wins;
        }
    }
}

} // namespace ev
#endif
