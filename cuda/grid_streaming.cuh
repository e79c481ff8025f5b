/* The streaming kernel. A block has one block of rows, of which each lane holds eight, and its
 * warps take turns with the batches. A lane keeps a batch's 8 x 8 products in registers, so six
 * loads feed the 192 arithmetic instructions of a factor. */
#ifndef EVOLVD_CUDA_GRID_STREAMING_CUH
#define EVOLVD_CUDA_GRID_STREAMING_CUH

#include "grid.cuh"

namespace ev::streaming {

constexpr unsigned threads = EV_GRID_BLOCK_ROWS;
constexpr unsigned warps = threads / warp_lanes;
constexpr unsigned lane_rows = EV_GRID_BLOCK_ROWS / warp_lanes;
constexpr unsigned members = EV_GRID_BATCH;

/* Two runs of four, so that each of a warp's loads is of consecutive memory. */
__device__ inline unsigned row_of(unsigned own_row) {
    return own_row / 4 * 4 * warp_lanes + lane_index() * 4 + own_row % 4;
}

template <typename Item, typename Real>
__device__ __forceinline__ void load_eight(const Item *from, unsigned gap, Real (&to)[8]) {
    four<Item> low = *reinterpret_cast<const four<Item> *>(from);
    four<Item> high = *reinterpret_cast<const four<Item> *>(from + gap);
#pragma unroll
    for (unsigned at = 0; at < 4; at++) {
        to[at] = low[at];
        to[at + 4] = high[at];
    }
}

/* Without the flushing of subnormal numbers that the build asks for, this is one instruction, not
 * three. */
__device__ inline float hat(float distance) {
#ifdef __CUDA_ARCH__
    float value;
    asm("sub.sat.f32 %0, 1.0, %1;" : "=f"(value) : "f"(magnitude(distance)));
    return value;
#else
    return __saturatef(1 - magnitude(distance));
#endif
}

__device__ inline double hat(double distance) {
    double value = 1 - fabs(distance);
    return __double2hiint(value) < 0 ? 0 : value;
}

template <bool first, typename Real>
__device__ __forceinline__ void apply(const ev_grid_factor *factor, const float *columns,
                                      Real (&values)[members][lane_rows]) {
    Real x[lane_rows];
    Real scales[members];
    Real centres[members];
    load_eight(columns + factor->dimension * EV_GRID_BLOCK_ROWS, 4 * warp_lanes, x);
    load_eight(factor->scales, 4, scales);
    load_eight(factor->centres, 4, centres);
#pragma unroll
    for (unsigned member = 0; member < members; member++) {
#pragma unroll
        for (unsigned row = 0; row < lane_rows; row++) {
            Real value = hat(x[row] * scales[member] - centres[member]);
            values[member][row] = first ? value : values[member][row] * value;
        }
    }
}

template <typename Real>
__device__ __forceinline__ void batch_values(const ev_grid_batches &batches, unsigned batch,
                                             const float *columns,
                                             Real (&values)[members][lane_rows]) {
    const ev_grid_factor *factor = batches.factors + batches.starts[batch];
    const ev_grid_factor *end = batches.factors + batches.starts[batch + 1];
    apply<true>(factor, columns, values);
#pragma unroll 1
    for (factor++; factor < end; factor++) {
        apply<false>(factor, columns, values);
    }
}

/* The sum over the warp of totals[lane / 4]. Each exchange halves what a lane still holds. */
template <typename Real> __device__ __forceinline__ Real sum_members(Real (&totals)[members]) {
#pragma unroll
    for (unsigned kept = members / 2; kept > 0; kept /= 2) {
        bool upper = (lane_index() & (4 * kept)) != 0;
#pragma unroll
        for (unsigned at = 0; at < kept; at++) {
            Real given = upper ? totals[at] : totals[at + kept];
            Real own = upper ? totals[at + kept] : totals[at];
            totals[at] = own + __shfl_xor_sync(all_lanes, given, int(4 * kept));
        }
    }
    Real total = totals[0] + __shfl_xor_sync(all_lanes, totals[0], 2);
    return total + __shfl_xor_sync(all_lanes, total, 1);
}

/* Writes this warp's share of each row's output. */
template <typename Real>
__device__ void find_outputs(const grid_pass<Real> &pass, const ev_grid_batches &batches,
                             const float *columns, Real *shares) {
    Real outputs[lane_rows] = {};
    for (unsigned batch = warp_index(); batch < unsigned(batches.count); batch += warps) {
        Real coefficients[members];
        Real values[members][lane_rows];
        load_eight(pass.coefficients + batch * members, 4, coefficients);
        batch_values(batches, batch, columns, values);
#pragma unroll
        for (unsigned at = 0; at < members * lane_rows; at++) {
            outputs[at % lane_rows] +=
                values[at / lane_rows][at % lane_rows] * coefficients[at / lane_rows];
        }
    }
#pragma unroll
    for (unsigned row = 0; row < lane_rows; row++) {
        shares[row_of(row)] = outputs[row];
    }
}

template <bool squared, typename Real>
__device__ void add_sums(const grid_pass<Real> &pass, const ev_grid_batches &batches,
                         const float *columns, const Real *block_amounts) {
    Real amounts[lane_rows];
    load_eight(block_amounts + row_of(0), 4 * warp_lanes, amounts);
    for (unsigned batch = warp_index(); batch < unsigned(batches.count); batch += warps) {
        unsigned slot = batch * members + lane_index() / 4;
        Real lift = batches.lifts[slot];
        Real values[members][lane_rows];
        Real totals[members] = {};
        batch_values(batches, batch, columns, values);
#pragma unroll
        for (unsigned at = 0; at < members * lane_rows; at++) {
            Real value = values[at % members][at / members];
            totals[at % members] += (squared ? value * value : value) * amounts[at / members];
        }
        Real total = sum_members(totals) * (squared ? lift * lift : lift);
        if (lane_index() % 4 == 0 && total != 0) {
            pass.add(slot, total);
        }
    }
}

template <typename Real>
__global__ void __launch_bounds__(threads, resident_blocks<Real>)
    run(grid_pass<Real> pass, ev_grid_batches batches) {
    __shared__ four<Real> memory[warps][threads / 4];
    auto shares = [&](unsigned warp) { return reinterpret_cast<Real *>(memory[warp]); };
    size_t first = size_t{blockIdx.x} * threads;
    size_t row = first + threadIdx.x;
    const float *columns = pass.columns_at(first) + row_of(0);
    Real output = 0;
    if (pass.coefficients) {
        find_outputs(pass, batches, columns, shares(warp_index()));
        __syncthreads();
        for (unsigned warp = 0; warp < warps; warp++) {
            output += shares(warp)[threadIdx.x];
        }
    }
    if (pass.outputs) {
        if (row < pass.rows) {
            pass.outputs[row] = output;
        }
        return;
    }
    shares(0)[threadIdx.x] = pass.amount(row, output);
    __syncthreads();
    if (pass.squares()) {
        add_sums<true>(pass, batches, columns, shares(0));
    } else {
        add_sums<false>(pass, batches, columns, shares(0));
    }
}

} // namespace ev::streaming
#endif
