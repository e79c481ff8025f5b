/* Runs the tiles of scoring/coding_tile.h with a thread for each row. A warp's numbers are
 * interleaved, so that its accesses are coalesced and free of bank conflicts. */
#ifndef EVOLVD_CUDA_LINEAR_CODING_KERNELS_CUH
#define EVOLVD_CUDA_LINEAR_CODING_KERNELS_CUH

#include "stream.cuh"

#include "evolvd/random.h"
#include "scoring/coding_plan.h"

#include <cfloat>

#define EV_INLINE static __device__ __forceinline__
#define EV_OUTLINE EV_INLINE
#define EV_LANES 1
#define EV_LANE(value, lane) ((void)(lane), (value))
#define EV_APART ev::warp_lanes
#define EV_PRAGMA(text) _Pragma(#text)
#define EV_UNROLL(times) EV_PRAGMA(unroll times)

namespace ev::coding {

using ev_floats = float;
using ev_ints = int32_t;
using ev_bits = uint32_t;

// clang-format off
EV_INLINE float ev_splat(float value) { return value; }
EV_INLINE float ev_select(bool mask, float yes, float no) { return mask ? yes : no; }
EV_INLINE int32_t ev_select_ints(bool mask, int32_t yes, int32_t no) { return mask ? yes : no; }
EV_INLINE bool ev_any(bool mask) { return mask; }
EV_INLINE float ev_abs(float a) { return fabsf(a); }
EV_INLINE float ev_min(float a, float b) { return fminf(a, b); }
EV_INLINE float ev_max(float a, float b) { return fmaxf(a, b); }
EV_INLINE float ev_sqrt(float a) { return sqrtf(a); }
EV_INLINE float ev_exp(float a) { return __expf(a); }
EV_INLINE float ev_log(float a) { return __logf(a); }
EV_INLINE float ev_cos(float a) { return __cosf(a); }
EV_INLINE float ev_to_floats(uint32_t small) { return float(small); }
EV_INLINE unsigned ev_lowest_bit(uint32_t bits) { return __ffs(int(bits)) - 1; }
EV_INLINE unsigned ev_highest_bit(uint32_t bits) { return 31 - __clz(int(bits)); }
EV_INLINE unsigned ev_count_bits(uint32_t bits) { return __popc(bits); }
// clang-format on

/* Sums are added as integers, whose order does not matter. Codes have no bound, so a sum has two
 * words, of which the coarse one is seldom touched. The fine one takes 2^39 at most at a time,
 * which leaves room for evolution's many additions from enough rows to fill the GPU. */
constexpr float coarse_unit = 16;
constexpr float fine_per_one = 68719476736.0F; /* 2^36 */
constexpr size_t most_additions = size_t{1} << 23U;

struct ev_coding_sink {
    unsigned long long *fine, *coarse; /* laid out as the sums are; or null */
    float scale;                       /* brings the largest weight near 1; 0 in an idle thread */
};

EV_INLINE void add_scaled(const ev_coding_sink *sink, size_t index, float value) {
    float coarse = rintf(value * (1 / coarse_unit));
    long long fine = __float2ll_rn((value - coarse * coarse_unit) * fine_per_one);
    atomicAdd(sink->fine + index, static_cast<unsigned long long>(fine));
    if (coarse != 0) {
        atomicAdd(sink->coarse + index, static_cast<unsigned long long>(__float2ll_rn(coarse)));
    }
}

EV_INLINE void ev_sink_add(const ev_coding_sink *sink, size_t index, float value) {
    if (sink->fine && value != 0) {
        add_scaled(sink, index, value * sink->scale);
    }
}

EV_INLINE void ev_sink_add_cause(const ev_coding_sink *sink, const ev_coding_plan *plan,
                                 size_t cause, float active, float square) {
    bool counts = sink->scale != 0 && active != 0;
    if (!sink->fine || !__any_sync(all_lanes, counts)) {
        return;
    }
    active = warp_sum(counts ? active * sink->scale : 0);
    square =
        plan->prior == EV_CODING_BERNOULLI ? active : warp_sum(counts ? square * sink->scale : 0);
    if (lane_index() < 2) {
        add_scaled(sink,
                   lane_index() ? plan->sums.second + cause * (plan->causes + 1)
                                : plan->sums.active + cause,
                   lane_index() ? square : active);
    }
}

#include "scoring/coding_evolution.h"
#include "scoring/coding_sampling.h"
#include "scoring/coding_truncation.h"

/* Some of a pass's rows, packed. Arrays that are not wanted are null. */
struct chunk {
    size_t rows;
    size_t first; /* the row's number in the matrix is list[row], or else first + row */
    const size_t *list;
    const uint64_t *keys; /* by that number */
    float *products;      /* [cause * stride + row]; the stride is whole warps */
    size_t stride;
    const float *weights;
    uint16_t *chosen;
    ev_coding_state *states;
    float *evidence, *codes, *activity;
    ev_coding_sink sink;

    /* Rows of one group share their factors. Without the arrays, each row is a group. */
    size_t groups;
    const uint32_t *group_of, *leaders;
    float *work, *table, *factors; /* see interleaved; `work` is null if it is in shared memory */
};

/* Where `item` starts in an array in which each has `count` numbers. */
EV_INLINE float *interleaved(float *array, size_t item, size_t count) {
    return array + item / warp_lanes * warp_lanes * count + item % warp_lanes;
}

/* Threads past the last row stay, for the warp's sums, and borrow that row's candidates. */
EV_INLINE ev_tile tile_of(const ev_coding_plan &plan, const chunk &rows, size_t index) {
    size_t row = min(index, rows.rows - 1);
    size_t number = rows.list ? rows.list[row] : rows.first + row;
    ev_tile tile = {};
    tile.rows = index == row ? 1 : 0;
    tile.weight = rows.weights ? rows.weights[row] : 1;
    tile.key[0] = rows.keys ? rows.keys[number] : number;
    tile.products = rows.products + index;
    tile.stride = rows.stride;
    tile.sink = {rows.sink.fine, rows.sink.coarse, tile.rows ? rows.sink.scale : 0};
    tile.chosen = rows.chosen + row * plan.candidates;
    tile.states = rows.states + row * plan.kept;
    tile.codes = rows.codes ? rows.codes + row * plan.causes : nullptr;
    tile.activity = rows.activity ? rows.activity + row * plan.causes : nullptr;
    return tile;
}

template <bool in_shared>
EV_INLINE void place_work(const ev_coding_plan &plan, const chunk &rows, ev_tile *tile) {
    extern __shared__ float shared_work[];
    ev_tile_place(&plan, tile,
                  in_shared ? shared_work + threadIdx.x
                            : interleaved(rows.work, thread_index(), ev_coding_work_count(&plan)));
}

/* A block is one warp in all of the kernels that take a plan and a chunk. */
using row_kernel = void (*)(ev_coding_plan, chunk);

template <bool slab> __global__ void choose_candidates(ev_coding_plan plan, chunk rows) {
    if (slab) {
        plan.prior = EV_CODING_SPIKE_AND_SLAB;
    } else if (plan.prior == EV_CODING_SPIKE_AND_SLAB) {
        return; /* never so, which the compiler now knows */
    }
    ev_tile tile = tile_of(plan, rows, thread_index());
    ev_tile_choose(&plan, &tile);
}

template <bool in_shared> __global__ void factorise_groups(ev_coding_plan plan, chunk rows) {
    size_t group = thread_index();
    if (group < rows.groups) {
        ev_tile tile = tile_of(plan, rows, rows.leaders ? rows.leaders[group] : group);
        place_work<in_shared>(plan, rows, &tile);
        tile.factors = interleaved(rows.factors, group, plan.factor_count);
        ev_tile_factorise(&plan, &tile);
    }
}

template <ev_coding_prior prior, bool in_shared>
__global__ void truncate_rows(ev_coding_plan plan, chunk rows) {
    plan.prior = prior;
    size_t index = thread_index();
    size_t row = min(index, rows.rows - 1);
    ev_tile tile = tile_of(plan, rows, index);
    place_work<in_shared>(plan, rows, &tile);
    tile.table = interleaved(rows.table, index, ev_coding_table_count(&plan));
    tile.factors =
        interleaved(rows.factors, rows.group_of ? rows.group_of[row] : row, plan.factor_count);
    rows.evidence[index] = ev_tile_truncate(&plan, &tile);
}

template <bool in_shared> __global__ void sample_rows(ev_coding_plan plan, chunk rows) {
    if (thread_index() < rows.rows) {
        ev_tile tile = tile_of(plan, rows, thread_index());
        place_work<in_shared>(plan, rows, &tile);
        rows.evidence[thread_index()] = ev_tile_sample(&plan, &tile);
    }
}

static __global__ void evolve_rows(ev_coding_plan plan, chunk rows) {
    if (thread_index() < rows.rows) {
        ev_tile tile = tile_of(plan, rows, thread_index());
        tile.table = interleaved(rows.table, thread_index(), ev_coding_table_count(&plan));
        rows.evidence[thread_index()] = ev_tile_evolve(&plan, &tile);
    }
}

/* A block for each row. */
static __global__ void gather_rows(const float *values, const size_t *list, size_t dimensions,
                                   float *packed) {
    const float *from = values + list[blockIdx.x] * dimensions;
    for (size_t at = threadIdx.x; at < dimensions; at += blockDim.x) {
        packed[blockIdx.x * dimensions + at] = from[at];
    }
}

/* A thread for each of the sums takes a chunk's part of it: from `slices` products for `cross`, and
 * from the integers for the rest. */
static __global__ void collect_sums(ev_coding_plan plan, ev_coding_sink sink, const float *cross,
                                    size_t slices, const double *before, double *after) {
    size_t index = thread_index();
    if (index >= plan.sums.count) {
        return;
    }
    double sum = before ? before[index] : 0;
    if (index >= plan.sums.cross && index < plan.sums.second) {
        size_t cells = plan.sums.second - plan.sums.cross;
        for (size_t slice = 0; slice < slices; slice++) {
            sum += cross[slice * cells + index - plan.sums.cross];
        }
    } else {
        size_t from = index;
        if (index >= plan.sums.second) {
            size_t one = (index - plan.sums.second) / plan.causes;
            size_t other = (index - plan.sums.second) % plan.causes;
            from = plan.sums.second + max(one, other) * plan.causes + min(one, other);
        }
        sum += (double(static_cast<long long>(sink.coarse[from])) * coarse_unit +
                double(static_cast<long long>(sink.fine[from])) / fine_per_one) /
               sink.scale;
    }
    after[index] = sum;
}

} // namespace ev::coding
#endif
