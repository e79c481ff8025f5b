/* Gradient histograms in one launch and no copies: the kernel reads its programs from pinned memory
 * and writes its results there. A block takes one program, and each warp one tile of the sample, so
 * the outputs stay in registers while their range is found. */
#include "interpret.cuh"

#include "evolvd/memory.h"

namespace ev {
namespace {

constexpr unsigned most_warps = 32;
static_assert(EV_SAMPLE_MAX_ROWS <= most_warps * tile_rows);

using outputs = lane_values<lane_rows>;

struct block_memory {
    alignas(16) ev_instruction code[EV_PROGRAM_MAX_NODES + 1];
    ev_moments warps[most_warps];
    ev_gradient_range range;
    /* A copy for each lane, in its own bank, so that a warp's additions never collide. */
    int gradients[EV_GRADIENT_BINS][warp_lanes];
    int hessians[EV_GRADIENT_BINS][warp_lanes];
};

__device__ void start_block(block_memory &block, const ev_instruction *code, unsigned length) {
    for (unsigned at = threadIdx.x; at <= length; at += blockDim.x) {
        reinterpret_cast<uint4 *>(block.code)[at] = reinterpret_cast<const uint4 *>(code)[at];
    }
    for (unsigned bin = warp_index(); bin < EV_GRADIENT_BINS; bin += blockDim.x / warp_lanes) {
        block.gradients[bin][lane_index()] = 0;
        block.hessians[bin][lane_index()] = 0;
    }
    __syncthreads();
}

__device__ ev_moments find_extremes(block_memory &block, const outputs &values) {
    float low = values.at[0];
    float high = values.at[0];
    EV_EACH_ROW(row, lane_rows) {
        low = fminf(low, values.at[row]);
        high = fmaxf(high, values.at[row]);
    }
    ev_moments own{warp_min(low), warp_max(high), values.at[0], 0, 0};
    if (lane_index() == 0) {
        block.warps[threadIdx.x / warp_lanes] = own;
    }
    __syncthreads();
    const ev_moments &other = block.warps[min(lane_index(), blockDim.x / warp_lanes - 1)];
    return {warp_min(other.low), warp_max(other.high), block.warps[0].first, 0, 0};
}

__device__ ev_gradient_range find_range(block_memory &block, const outputs &values, size_t rows) {
    ev_moments moments = find_extremes(block, values);
    float scale = ev_moment_scale(moments.low, moments.high);
    float sum = 0;
    float squares = 0;
    EV_EACH_ROW(row, lane_rows) {
        float offset = values.at[row] * scale - moments.first * scale;
        sum += offset;
        squares += offset * offset;
    }
    sum = warp_sum(sum);
    squares = warp_sum(squares);
    if (lane_index() == 0) {
        block.warps[threadIdx.x / warp_lanes].sum = sum;
        block.warps[threadIdx.x / warp_lanes].squares = squares;
    }
    __syncthreads();
    if (warp_index() == 0) {
        bool present = lane_index() < blockDim.x / warp_lanes;
        moments.sum = warp_sum(present ? block.warps[lane_index()].sum : 0);
        moments.squares = warp_sum(present ? block.warps[lane_index()].squares : 0);
        if (lane_index() == 0) {
            block.range = ev_gradient_range_of(moments, rows);
        }
    }
    __syncthreads();
    return block.range;
}

__device__ void add_to_bins(block_memory &block, const outputs &values, ev_gradient_range range,
                            const ev_gradient *tile_gradients) {
    EV_EACH_ROW(pair, lane_rows / 2) {
        int4 both = __ldg(reinterpret_cast<const int4 *>(tile_gradients + row_in_tile(2 * pair)));
        EV_EACH_ROW(second, 2) {
            float place = (values.at[2 * pair + second] - range.low) * range.bins_per_unit;
            auto bin = unsigned(fminf(fmaxf(place, 0), EV_GRADIENT_BINS - 1));
            atomicAdd(&block.gradients[bin][lane_index()], second ? both.z : both.x);
            atomicAdd(&block.hessians[bin][lane_index()], second ? both.w : both.y);
        }
    }
}

__global__ void __launch_bounds__(most_warps *warp_lanes)
    histogram_gradients(gpu_sample sample, const program_entry *entries, const ev_instruction *code,
                        ev_gradient_histogram *histograms) {
    __shared__ block_memory block;
    __shared__ program_entry entry;
    if (threadIdx.x == 0) {
        entry = entries[blockIdx.x];
    }
    __syncthreads();
    start_block(block, code + entry.first, entry.length);
    unsigned tile = warp_index();
    outputs values = interpret<lane_rows>(block.code, entry.length, sample.tiles.tile(tile));
    ev_gradient_range range = find_range(block, values, sample.rows);
    if (range.bins_per_unit > 0) {
        add_to_bins(block, values, range, sample.gradients + tile * tile_rows);
    }
    __syncthreads();
    if (threadIdx.x < EV_GRADIENT_BINS) {
        unsigned bin = threadIdx.x;
        int2 total{};
        for (unsigned copy = 0; copy < warp_lanes; copy++) {
            total.x += block.gradients[bin][copy ^ bin];
            total.y += block.hessians[bin][copy ^ bin];
        }
        /* As pairs, which cross the bus in fewer and fuller writes. */
        ev_gradient_histogram &result = histograms[entry.index];
        reinterpret_cast<int2 *>(result.bins)[bin] = total;
        if (bin == 0) {
            *reinterpret_cast<float2 *>(&result.low) = {range.low, range.high};
        }
    }
}

bool score_batch(ev_cuda_stream *stream, const gpu_sample &sample, const ev_program *programs,
                 size_t count, ev_gradient_histogram *histograms, ev_error *error) {
    layout buffer;
    program_batch batch(programs, count, buffer);
    auto results = buffer.add<ev_gradient_histogram>(count);
    if (!prepare(stream, buffer.bytes, 0, error) ||
        !batch.compile(sample.tiles.features, stream->pinned, error)) {
        return false;
    }
    char *pinned = stream->pinned;
    launch_shape shape{count, groups_of(tile_rows, sample.rows) * warp_lanes};
    bool queued = launch(stream, histogram_gradients, shape, error, sample,
                         batch.entries.in(pinned), batch.code.in(pinned), results.in(pinned));
    if (!finish(stream, queued, error)) {
        return false;
    }
    memcpy(histograms, results.in(pinned), count * sizeof *histograms);
    return true;
}

} // namespace

bool score_gradients(ev_stream *stream, ev_gp_sample *sample, const ev_program *programs,
                     size_t count, ev_gradient_histogram *histograms, ev_error *error) {
    bool ok = true;
    for (size_t first = 0; ok && first < count; first += batch_programs) {
        ok = score_batch(stream->cuda, *reinterpret_cast<const gpu_sample *>(sample),
                         programs + first, ev_min_size(batch_programs, count - first),
                         histograms + first, error);
    }
    return ok;
}

} // namespace ev
