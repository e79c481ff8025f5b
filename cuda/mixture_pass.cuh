/* A mixture's pass over its rows. A block takes one try through a chunk of tiles, and for each:
 *
 *   costs        a warp takes two classes, and a lane four rows
 *   memberships  a thread takes a row
 *   sums         a thread takes one item of one class, over all of the tile's rows
 *
 * Costs and memberships stay in shared memory, and the second reading of the cells hits the cache.
 * Each of the chunk's sums belongs to one thread. Its additions are atomic only so that it need not
 * wait for them, and their order is fixed. */
#ifndef EVOLVD_CUDA_MIXTURE_PASS_CUH
#define EVOLVD_CUDA_MIXTURE_PASS_CUH

#include "scoring/mixture_cycle.h"
#include "stream.cuh"

namespace ev::mixture {

constexpr unsigned pass_threads = 256;
constexpr unsigned resident_pass_blocks = 4;
constexpr unsigned tile_rows = EV_MIXTURE_TILE_ROWS;
constexpr unsigned tile_quads = tile_rows / 4;
constexpr unsigned share_quads = tile_quads + 1; /* so that classes start in different banks */
constexpr unsigned levels_per_item = 4;
/* With more, comparing each row with every level costs more than adding it to its own. */
constexpr unsigned most_compared_levels = 32;

static_assert(tile_quads == warp_lanes);

enum class item_kind : uint32_t { weight, normal, gapped, levels, many_levels, linear, product };

/* What one thread sums. */
struct alignas(16) item {
    item_kind kind;
    uint32_t statistic;
    uint32_t column, centre;             /* a centre is a coefficient's index */
    uint32_t other_column, other_centre; /* of a product */
    uint32_t first_level, level_count;
};

/* Where a try's arrays are. */
struct place {
    ev_mixture_try *attempt;
    char *cycle;
    double *partials; /* [chunk][ev_cycle_sum_count] */
    double *sums;     /* the same array, if there is one chunk */
};

struct pass {
    ev_mixture mixture;
    const item *items;
    unsigned item_count;
    const place *places;
    size_t first_tile, end_tile;
    unsigned chunks, chunk_tiles;
};

constexpr size_t share_bytes(size_t classes) {
    return (classes + classes % 2) * share_quads * sizeof(float4);
}

/* A lane's four rows in two classes. */
struct cost_sheet {
    float2 rows[4];

    __device__ explicit cost_sheet(float2 each) : rows{each, each, each, each} {
    }

    template <typename Cells, typename Step> __device__ void with(Cells cells, Step step) {
        step(rows[0], cells.x);
        step(rows[1], cells.y);
        step(rows[2], cells.z);
        step(rows[3], cells.w);
    }
};

/* A tile's cells, and a try's coefficients. */
struct tile_view {
    const float4 *cells;
    const float *coefficients;
    unsigned stride;

    __device__ float4 reals(unsigned column, unsigned quad) const {
        return __ldg(cells + column * tile_quads + quad);
    }

    __device__ uint4 levels(unsigned column, unsigned quad) const {
        return __ldg(reinterpret_cast<const uint4 *>(cells) + column * tile_quads + quad);
    }

    __device__ float coefficient(unsigned at, unsigned index) const {
        return __ldg(coefficients + at * stride + index);
    }

    __device__ float2 pair(unsigned at, unsigned index) const {
        return __ldg(reinterpret_cast<const float2 *>(coefficients + at * stride + index));
    }
};

__device__ inline float2 multiply_add(float x, float2 scale, float2 offset) {
    return {fmaf(x, scale.x, offset.x), fmaf(x, scale.y, offset.y)};
}

__device__ inline float2 add_square(float2 z, float2 to) {
    return {fmaf(z.x, z.x, to.x), fmaf(z.y, z.y, to.y)};
}

__device__ inline void add(float2 &to, float2 value) {
    to = {to.x + value.x, to.y + value.y};
}

__device__ inline void cost_block(const tile_view &tile, const ev_mixture_term &term,
                                  unsigned index, cost_sheet &costs) {
    unsigned size = term.size;
    unsigned column = term.column;
    unsigned offsets = term.coefficient + size;
    unsigned pair = offsets + size;
    for (unsigned i = 0; i < size; i++) {
        cost_sheet z(tile.pair(offsets + i, index));
#pragma unroll 2
        for (unsigned j = 0; j <= i; j++) {
            float2 scale = tile.pair(pair++, index);
            z.with(tile.reals(column + j, lane_index()),
                   [&](float2 &sum, float x) { sum = multiply_add(x, scale, sum); });
        }
        for (unsigned row = 0; row < 4; row++) {
            costs.rows[row] = add_square(z.rows[row], costs.rows[row]);
        }
    }
}

/* Terms before the blocks have a column each, and normals' coefficients follow one another. */
__device__ inline cost_sheet cost_pair(const ev_mixture &mixture, const tile_view &tile,
                                       unsigned index) {
    cost_sheet costs(tile.pair(0, index));
    unsigned at = 0;
    unsigned own = 1;
#pragma unroll 4
    for (; at < mixture.kind_ends[EV_MIXTURE_NORMAL]; at++, own += EV_OFFSET + 1) {
        float2 scale = tile.pair(own + EV_SCALE, index);
        float2 offset = tile.pair(own + EV_OFFSET, index);
        costs.with(tile.reals(at, lane_index()), [&](float2 &cost, float x) {
            cost = add_square(multiply_add(x, scale, offset), cost);
        });
    }
#pragma unroll 2
    for (; at < mixture.kind_ends[EV_MIXTURE_GAPPED]; at++, own += EV_MISSING_COST + 1) {
        float2 scale = tile.pair(own + EV_SCALE, index);
        float2 offset = tile.pair(own + EV_OFFSET, index);
        float2 known = tile.pair(own + EV_KNOWN_COST, index);
        float2 missing = tile.pair(own + EV_MISSING_COST, index);
        costs.with(tile.reals(at, lane_index()), [&](float2 &cost, float x) {
            add(cost, isnan(x) ? missing : add_square(multiply_add(x, scale, offset), known));
        });
    }
#pragma unroll 2
    for (; at < mixture.kind_ends[EV_MIXTURE_LEVELS]; at++) {
        own = __ldg(&mixture.terms[at].coefficient);
        costs.with(tile.levels(at, lane_index()),
                   [&](float2 &cost, unsigned level) { add(cost, tile.pair(own + level, index)); });
    }
    for (; at < mixture.kind_ends[EV_MIXTURE_BLOCK]; at++) {
        cost_block(tile, mixture.terms[at], index, costs);
    }
    return costs;
}

/* Turns a row's costs into weighted memberships, and gives its log-likelihood. */
__device__ inline float share_row(float *shares, unsigned classes, float weight) {
    constexpr unsigned step = 4 * share_quads;
    float least = INFINITY;
    for (unsigned index = 0; index < classes; index++) {
        least = fminf(least, shares[index * step]);
    }
    float total = 0;
    for (unsigned index = 0; index < classes; index++) {
        float gap = least - shares[index * step];
        float share = gap > -EV_NEGLIGIBLE_COST ? __expf(gap) : 0;
        shares[index * step] = share;
        total += share;
    }
    float factor = weight / total;
    for (unsigned index = 0; index < classes; index++) {
        shares[index * step] *= factor;
    }
    return weight * (logf(total) - least);
}

/* One item of one class. */
struct summer {
    const tile_view &tile;
    const item &what;
    unsigned index;
    const float4 *shares;
    double *sums;

    __device__ void put(unsigned offset, float value) const {
        atomicAdd(sums + (what.statistic + offset) * tile.stride + index, double{value});
    }

    /* Calls step(membership, cells...) for each row; each load(quad) gives four rows' cells. */
    template <typename Step, typename... Loads>
    __device__ void each_row(Step step, Loads... loads) const {
#pragma unroll 4
        for (unsigned quad = 0; quad < tile_quads; quad++) {
            [&](float4 share, auto... cells) {
                step(share.x, cells.x...);
                step(share.y, cells.y...);
                step(share.z, cells.z...);
                step(share.w, cells.w...);
            }(shares[quad], loads(quad)...);
        }
    }

    __device__ auto reals(unsigned column) const {
        return [cells = tile.cells + column * tile_quads](unsigned quad) {
            return __ldg(cells + quad);
        };
    }

    __device__ auto levels() const {
        return [this](unsigned quad) { return tile.levels(what.column, quad); };
    }

    __device__ void weight() const {
        float total = 0;
        each_row([&](float share) { total += share; });
        put(0, total);
    }

    template <bool Gapped> __device__ void normal() const {
        float centre = tile.coefficient(what.centre, index);
        float known = 0;
        float first = 0;
        float second = 0;
        auto step = [&](float share, float x) {
            if (!Gapped || !isnan(x)) {
                float away = x - centre;
                float moment = share * away;
                known += share;
                first += moment;
                second = fmaf(moment, away, second);
            }
        };
        each_row(step, reals(what.column));
        if (Gapped) {
            put(0, known);
        }
        put(1, first);
        put(2, second);
    }

    __device__ void few_levels() const {
        float counts[levels_per_item] = {};
        auto step = [&](float share, unsigned level) {
            for (unsigned i = 0; i < levels_per_item; i++) {
                if (level == what.first_level + i) {
                    counts[i] += share;
                }
            }
        };
        each_row(step, levels());
        for (unsigned i = 0; i < levels_per_item; i++) {
            if (i < what.level_count) {
                put(i, counts[i]);
            }
        }
    }

    __device__ void many_levels() const {
        auto step = [&](float share, unsigned level) {
            if (share > 0) {
                put(level, share);
            }
        };
        each_row(step, levels());
    }

    __device__ void linear() const {
        float centre = tile.coefficient(what.centre, index);
        float total = 0;
        each_row([&](float share, float x) { total = fmaf(share, x - centre, total); },
                 reals(what.column));
        put(0, total);
    }

    __device__ void product() const {
        float a = tile.coefficient(what.centre, index);
        float b = tile.coefficient(what.other_centre, index);
        float total = 0;
        each_row(
            [&](float share, float x, float y) { total = fmaf(share * (x - a), y - b, total); },
            reals(what.column), reals(what.other_column));
        put(0, total);
    }

    __device__ void run() const {
        switch (what.kind) {
        case item_kind::weight:
            return weight();
        case item_kind::normal:
            return normal<false>();
        case item_kind::gapped:
            return normal<true>();
        case item_kind::levels:
            return few_levels();
        case item_kind::many_levels:
            return many_levels();
        case item_kind::linear:
            return linear();
        case item_kind::product:
            return product();
        }
    }
};

__device__ inline void prefetch([[maybe_unused]] const float4 *cells) {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" : : "l"(cells));
#endif
}

/* Every thread gives a value, and thread 0 gets their sum. `room` is shared, and not in use. */
__device__ inline double block_sum(double value, double *room) {
    value = warp_sum(value);
    if (lane_index() == 0) {
        room[threadIdx.x / warp_lanes] = value;
    }
    __syncthreads();
    for (unsigned warp = 1; threadIdx.x == 0 && warp < pass_threads / warp_lanes; warp++) {
        value += room[warp];
    }
    return value;
}

__global__ void __launch_bounds__(pass_threads, resident_pass_blocks)
    run_pass(const __grid_constant__ pass work) {
    extern __shared__ float4 shares[];
    const ev_mixture &mixture = work.mixture;
    const place where = work.places[blockIdx.x / work.chunks];
    if (where.attempt->done) {
        return;
    }
    unsigned chunk = blockIdx.x % work.chunks;
    unsigned classes = where.attempt->classes;
    unsigned stride = ev_class_stride(where.attempt->room);
    unsigned sum_count = (mixture.statistics + 1) * stride;
    double *sums = where.partials + size_t{chunk} * sum_count;
    for (unsigned i = threadIdx.x; i < sum_count; i += pass_threads) {
        sums[i] = 0;
    }
    size_t first = work.first_tile + size_t{chunk} * work.chunk_tiles;
    auto tiles = unsigned(min(size_t{work.chunk_tiles}, work.end_tile - first));
    unsigned quads = (mixture.columns + 1) * tile_quads;
    tile_view tile{reinterpret_cast<const float4 *>(mixture.cells) + first * quads,
                   reinterpret_cast<const float *>(where.cycle), stride};
    double log_likelihood = 0;
    for (; tiles > 0; tiles--, tile.cells += quads) {
        constexpr unsigned line_quads = 8;
        for (unsigned quad = threadIdx.x * line_quads; tiles > 1 && quad < quads;
             quad += pass_threads * line_quads) {
            prefetch(tile.cells + quads + quad);
        }
        for (unsigned index = 2 * warp_index(); index < classes;
             index += 2 * pass_threads / warp_lanes) {
            const auto [rows] = cost_pair(mixture, tile, index);
            float4 *out = shares + index * share_quads + lane_index();
            out[0] = {rows[0].x, rows[1].x, rows[2].x, rows[3].x};
            out[share_quads] = {rows[0].y, rows[1].y, rows[2].y, rows[3].y};
        }
        const auto *weights = reinterpret_cast<const float *>(tile.cells + quads - tile_quads);
        float weight = __ldg(weights + threadIdx.x % tile_rows);
        __syncthreads();
        if (threadIdx.x < tile_rows) {
            log_likelihood +=
                share_row(reinterpret_cast<float *>(shares) + threadIdx.x, classes, weight);
        }
        __syncthreads();
        for (unsigned i = threadIdx.x; i < work.item_count * classes; i += pass_threads) {
            const item what = work.items[i / classes];
            unsigned index = i % classes;
            summer{tile, what, index, shares + index * share_quads, sums}.run();
        }
        __syncthreads();
    }
    log_likelihood = block_sum(log_likelihood, reinterpret_cast<double *>(shares));
    if (threadIdx.x == 0) {
        sums[mixture.statistics * stride] = log_likelihood;
    }
}

constexpr unsigned most_adding_warps = 32;

/* A lane takes one sum, and a block's warps take turns at the chunks. */
__global__ void __launch_bounds__(most_adding_warps *warp_lanes)
    add_chunks(const __grid_constant__ pass work, unsigned blocks_per_try) {
    __shared__ double totals[most_adding_warps][warp_lanes];
    const place where = work.places[blockIdx.x / blocks_per_try];
    size_t sum_count = ev_cycle_sum_count(&work.mixture, where.attempt->room);
    size_t first = size_t{blockIdx.x % blocks_per_try} * warp_lanes;
    if (where.attempt->done || first >= sum_count) {
        return;
    }
    size_t at = first + lane_index();
    unsigned warp = threadIdx.x / warp_lanes;
    unsigned warps = blockDim.x / warp_lanes;
    double total = 0;
    if (at < sum_count) {
#pragma unroll 8
        for (unsigned chunk = warp; chunk < work.chunks; chunk += warps) {
            total += where.partials[chunk * sum_count + at];
        }
    }
    totals[warp][lane_index()] = total;
    __syncthreads();
    if (warp == 0 && at < sum_count) {
        for (unsigned other = 1; other < warps; other++) {
            total += totals[other][lane_index()];
        }
        where.sums[at] = total;
    }
}

} // namespace ev::mixture
#endif
